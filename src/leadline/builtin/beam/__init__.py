"""The `beam` study's task."""
