"""Parameterized notebooks: their parameters, their execution through papermill, and their reports."""
