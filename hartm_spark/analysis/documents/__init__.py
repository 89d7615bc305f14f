"""Internal: the rows of the documents table."""
