"""Sweeps: a grid of notebook runs, called jobs, on this machine or a Dask cluster. See docs/sweeps.md.

`document`, `axes` and `grid` read the file. `driver` hands the jobs to `host`, on threads or through `cluster`,
and `telling` prints how they fare. Each job has a `kernel`, which asks the sweep's one `ledger`, by way of its
host, before every new request. `messages` holds the words that they exchange.
"""
