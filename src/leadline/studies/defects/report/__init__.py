"""What a seeded-defect report says and shows."""
