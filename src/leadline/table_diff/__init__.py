"""Scores that are functions of tables."""
