"""`hartm serve`: the browser with the whole collection behind it. docs/serving.md describes it."""
