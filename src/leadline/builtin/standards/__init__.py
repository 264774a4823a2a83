"""The `standards` study's offline advisor."""
