"""Internal: the bytes and the text of a file, wherever it is packed."""
