"""Internal: formats in which a file is one document."""
