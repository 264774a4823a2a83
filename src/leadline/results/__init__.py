"""Scores side by side: score sheets, comparisons and the gate."""
