"""The user's own rows with their topics, in the files that other programs read."""
