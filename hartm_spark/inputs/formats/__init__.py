"""Internal: one module per file format."""
