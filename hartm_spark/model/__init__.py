"""Internal: trained models as values, with no I/O and no training."""
