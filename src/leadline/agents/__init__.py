"""What can be tested: model loops, coding CLIs, commands and functions, with their tools."""
