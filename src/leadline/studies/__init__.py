"""The kinds of study. None imports another."""
