"""Data releases: hashing one, building its database, and pinning it for DVC."""
