"""Why two releases give different answers: what changed in each table, and which change moved what."""
