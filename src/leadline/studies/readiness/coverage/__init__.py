"""What a study's questions leave untested, found by planting defects in its release."""
