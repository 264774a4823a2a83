"""From a case's stored trials to its scores."""
