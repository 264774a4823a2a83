"""Programs that run inside the sandbox. They import nothing from Leadline."""
