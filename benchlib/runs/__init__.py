"""Runs: `run` plans one, `playing` plays its samples, and `folder` stores it."""
