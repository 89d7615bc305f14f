"""Internal: corrections to a trained tree, as functions from one hierarchy to another."""
