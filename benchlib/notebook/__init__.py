"""Parameterized notebooks.

`reading` finds a notebook and `parameters` checks values against its parameters cell. `jobs` makes a job of the
two, `execute` runs the job through papermill, and `report` writes the result as one page.
"""
