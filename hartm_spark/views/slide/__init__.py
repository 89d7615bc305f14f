"""The tree as a picture for a 16:9 slide: its rows, their places, and the files."""
