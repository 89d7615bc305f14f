"""Internal: what is added to the counts before they are normalised."""
