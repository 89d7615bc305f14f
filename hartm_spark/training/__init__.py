"""Internal: levels of a hierarchy, trained on a corpus."""
