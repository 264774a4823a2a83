"""Data releases: hashing one, building its database, and keeping its snapshot."""
