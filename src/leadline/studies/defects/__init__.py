"""Seeded defects: break a dataset's profile in a known way, and check what a standards advisor then does."""
