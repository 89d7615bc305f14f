"""Internal: one reader per input format. registry.py lists them."""
