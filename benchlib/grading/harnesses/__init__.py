"""What runs in the confined processes. Each is loaded by its path: it imports its siblings, and no benchlib."""
