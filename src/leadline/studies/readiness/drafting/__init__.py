"""Drafts questions from a release's own tables."""
