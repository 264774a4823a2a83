"""Reads users' tables, in whichever form they were saved."""
