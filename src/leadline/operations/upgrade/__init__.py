"""`leadline upgrade`. With `config/old_files.py`, it is the only code that knows old names."""
