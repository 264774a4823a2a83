"""Reads change-mappings, and compares them."""
