"""Runs in processes of their own, which can be killed. They are forks of one that has done the slow imports."""

import contextlib
import multiprocessing
import os

from tiny import direct, tiny

import benchlib as bl

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["benchlib.runs.run", "openai.resources", "genai_prices.data", "pytest"])


def two_stages(task, ask):
    return ask(f"Repeat {direct(task, ask).text}")


def play(environment, method=direct, count=1, model="openai:m", **options):
    os.environ.clear()
    os.environ.update(environment)
    bl.run(method, tiny(count), model, **options)


@contextlib.contextmanager
def running(**options):
    """A run that gets `kill -9` at the end of the block."""
    process = CONTEXT.Process(target=play, args=(dict(os.environ),), kwargs=options)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()
