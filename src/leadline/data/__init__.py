"""Readers for the files that users bring, and the data releases that are made of them."""
