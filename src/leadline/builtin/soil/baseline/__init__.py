"""A baseline that picks files and columns by the words in their names."""
