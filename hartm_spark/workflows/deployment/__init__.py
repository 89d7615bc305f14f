"""Internal: the workflows that a cluster and a scheduler need."""
