"""Internal: the E-step of one batch."""
