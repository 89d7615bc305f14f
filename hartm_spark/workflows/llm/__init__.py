"""`hartm rename --llm`: ask a language model for a short label for each topic."""
