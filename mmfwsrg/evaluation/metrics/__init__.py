"""One file for each family of scores."""
