"""Scripts that run in the confined processes. Each is loaded by its path, and imports no benchlib."""
