"""Runs model code outside this process: each job in a fresh, confined fork of a warm worker.

A *harness* is a Python file with a `main(**arguments)`. The worker imports it once, so its imports are
paid for once; `main` runs only in the fork, and what it returns comes back as JSON. It may also have a
`warm_up()` for the worker's start and a `prepare(**arguments)` for before each fork. Those two run unconfined.
A harness of several files is a package, given by its `__init__.py`.

In reading order: `pool` hands out jobs, caches their outcomes, and starts and ends the workers. `worker` is the
script that they run, and `confine` chooses between the rules of `linux` and `macos`.
"""

from benchlib.grading.sandbox.confine import isolation
from benchlib.grading.sandbox.pool import Outcome, Sandbox, python_paths

__all__ = ["Outcome", "Sandbox", "isolation", "python_paths"]
