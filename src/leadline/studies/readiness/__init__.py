"""Readiness: how well agents answer questions from a data release, from raw files, and from neither."""
