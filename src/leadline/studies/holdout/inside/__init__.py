"""Programs that run in the sandbox, where Leadline cannot be imported."""
