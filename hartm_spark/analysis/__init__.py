"""Internal: what can be said about a trained model and its documents."""
