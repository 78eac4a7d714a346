"""Turns frames into numbers, and draws and words nothing. docs/statistics.md has the methods."""
