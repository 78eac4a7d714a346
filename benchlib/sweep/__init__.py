"""Sweeps: a grid of notebook runs, called jobs, on this machine or a Dask cluster. See docs/sweeps.md.

`document`, `axes` and `grid` read the file. `driver` hands the jobs to `host`, through a `pool` of threads or a
`cluster`, and `telling` prints how they fare. `single` does the same for the one job of `benchlib run`.

Each job has a `kernel`, with a `link` to its host. There `paying` asks the sweep's one `ledger` before every new
request, in the words of `messages`. Before that, `rehearsing` finds the requests without making them, `tokens` and
`estimate` put a range on each, and `quote` prints the sum.
"""
