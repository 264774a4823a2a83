"""What a readiness report says and shows."""
