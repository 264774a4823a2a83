"""The `climate` study's data."""
