"""Reads a finished trial's steps for what it ran, and for what it reached."""
