"""Scripts that run in the confined processes. They are loaded by path, and import no benchlib."""
