"""Holds a run's scores to an accepted baseline."""
