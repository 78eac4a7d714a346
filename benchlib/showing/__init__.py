"""Runs for a reader: as a report, on the terminal, as exported files, and with their cost."""
