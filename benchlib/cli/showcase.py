"""`benchlib demo`: the notebook `demo`, which is small enough for two CPU cores."""

from dataclasses import replace
from pathlib import Path

import click

from benchlib.cli import printing
from benchlib.notebook import execute, jobs

CODING = {"ids": ["w1", "w2", "w4"]}
FOLDER = Path("runs/demo")


def demo(model: str, out: Path, seed: int = 0) -> None:
    """Run the demo, and print its scores, its page and, last of all, its finding."""
    job = jobs.plan("demo", {"model": model, "seed": seed, **CODING}, out)
    report = execute.execute(replace(job, movable=out == FOLDER))
    click.echo(f"\nReport: {report}\n")
    printing.runs(report.parent)
