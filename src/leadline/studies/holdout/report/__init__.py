"""What a holdout report says and shows."""
