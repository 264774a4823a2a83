"""Files that survive a crash: atomic writes, scratch files and caches."""
