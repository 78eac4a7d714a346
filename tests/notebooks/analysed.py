"""Real run folders with answers that a test dictates, and notebooks played in this process."""

from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import matplotlib.pyplot as plt
import nbformat
from IPython.display import display

import benchlib as bl
from benchlib import files
from benchlib.benchmarks import blink

HOSTILE = "<script>alert(1)</script> $\\bad{$"


def questions(count=20, categories=("Depth",), key=None):
    """Tasks q0, q1, ... with four choices. The answer is A, unless `key` gives the task's number another."""
    tasks = [
        blink.question(
            f"q{n}", categories[n % len(categories)], f"{n}?", list("wxyz"), (key or {}).get(n, 0), []
        )
        for n in range(count)
    ]
    return blink.build(tasks, {"data": "own", "official": False})


def solving(numbers):
    return lambda n: "A" if n in numbers else "B"


def store(model, letter, bench=None, out=None, name="blink", **more):
    """A run of `python:MODEL`, which gives `letter(n)` for task n. None is a request that fails."""

    def answer(prompt, images):
        given = letter(int(prompt))
        if given is None:
            raise bl.NotMeasured("The server is down.")
        return given

    def direct(task, ask):
        return ask(task.id[1:])

    answer.__name__ = answer.__qualname__ = model
    folder = f"runs/{out or files.slug(model)}"
    return bl.run(direct, bench or questions(), answer, out=folder, name=name, concurrency=1, **more)


def cells(notebook):
    return [
        cell
        for cell in nbformat.read(files.shipped("notebooks", f"{notebook}.ipynb"), 4).cells
        if cell.cell_type == "code"
    ]


def play(notebook, until=None, edit=("", ""), **parameters):
    """The notebook's variables after its last cell, or the one with the id `until`.

    `edit` replaces some of its code. Charts are not saved, which is slow and which the tests of the commands do.
    """
    names = {"display": display}
    with mock.patch("matplotlib.figure.Figure.savefig"), plt.rc_context():
        for cell in cells(notebook):
            exec(cell.source.replace(*edit), names)
            plt.close("all")
            if cell.id == "parameters":
                names.update(parameters)
            if cell.id == until:
                break
    return SimpleNamespace(**names)


def finding(notebook):
    return Path("runs", notebook, "finding.txt").read_text()
