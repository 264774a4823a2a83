"""Published catalogs of releases, and the buckets that hold their files."""
