"""A study of the user's own, which needs only cases and a way to grade them."""
