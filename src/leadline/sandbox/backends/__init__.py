"""The ways to isolate a command, and what they share."""
