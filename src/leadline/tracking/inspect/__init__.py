"""Inspect AI's logs, read and written."""
