"""Internal: topics that a user defines beforehand, by seed words and example documents."""
