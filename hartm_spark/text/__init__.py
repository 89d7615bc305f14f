"""Internal: a string to tokens."""
