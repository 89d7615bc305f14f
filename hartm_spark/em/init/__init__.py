"""Internal: where EM starts."""
