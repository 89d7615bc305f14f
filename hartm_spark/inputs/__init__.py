"""Internal: a file to records."""
