"""Parameterized notebooks.

`reading` finds a notebook and `parameters` checks values against its parameters cell. `jobs` makes a job of the
two, and `folders` names its folder. `execute` runs the job: `playing` hands it to papermill, `recorder` tells
where it ran if the notebook chose that, and `report` writes the result as one page.
"""
