"""Where trials are kept: the project's folders, the store and DVC's packs."""
