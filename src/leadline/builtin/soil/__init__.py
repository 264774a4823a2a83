"""The `soil` study's synthetic corpus and its string-matching baseline."""
