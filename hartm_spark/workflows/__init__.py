"""Internal: one function per use case, on any engine."""
