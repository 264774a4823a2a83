"""A seeded-defect study of any system that checks a JSON document or a small table."""
