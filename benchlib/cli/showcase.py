"""`benchlib demo`: the shipped notebooks, small enough for two CPU cores."""

from pathlib import Path
from typing import Any

import click

from benchlib.cli import printing
from benchlib.notebook import execute, jobs

CODING = {"ids": ["w1", "w2", "w3", "w4", "s1"], "max_tokens": 160}
ABLATION = {"categories": "depth", "limit": 6, "colors": "red,gray", "max_tokens": 16}
NOTEBOOKS: dict[str, dict[str, Any]] = {
    "v2c": CODING,
    "v2t2c": CODING,
    "gt_t2c": CODING,
    "marker_color": ABLATION,
}


def demo(model: str, out: Path) -> None:
    """Check all the notebooks, then run them and print their scores."""
    planned = [jobs.plan(name, {"model": model, **values}, out / name) for name, values in NOTEBOOKS.items()]
    reports = [execute.execute(job) for job in planned]
    click.echo()
    printing.runs(out)
    for report in reports:
        click.echo(f"Report: {report}")
