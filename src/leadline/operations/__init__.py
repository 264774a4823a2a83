"""What each command does. These functions return data, and print nothing."""
