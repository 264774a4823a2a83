"""What the scored results show, as the sections of a report."""
