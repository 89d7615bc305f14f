"""Internal: the hartm command."""
