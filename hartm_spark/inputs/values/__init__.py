"""Internal: what one cell of a row may hold."""
