"""Says why answers were wrong."""
