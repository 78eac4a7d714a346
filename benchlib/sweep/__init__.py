"""Sweeps: a grid of notebook runs, called cells, on this machine or a Dask cluster. See docs/sweeps.md.

`document` and `grid` read the file. `driver` hands the cells to `host`, on threads or through `cluster`. Each
cell has a `kernel`, which asks the sweep's one `ledger`, by way of its host, before every new request.
"""
