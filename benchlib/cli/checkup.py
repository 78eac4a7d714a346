"""`benchlib doctor`: what is installed, and how to get what is missing."""

import importlib.metadata
import os
import platform
from collections.abc import Iterator
from typing import NamedTuple

import click

from benchlib import __version__, coding, files, render
from benchlib.asking.address import SERVERS
from benchlib.core import BenchlibError, Reply, Status

# For each purpose: its packages, and what pip installs to get them.
PACKAGES = {
    "core": (
        ["papermill", "ipykernel", "jupyterlab", "pandas", "seaborn", "datasets", "openai", "pylint"],
        ".",
    ),
    "local models": (["torch", "torchvision", "transformers", "accelerate", "timm"], ".[local]"),
    "clusters": (["dask", "distributed"], ".[cluster]"),
}


class Line(NamedTuple):
    """One finding."""

    present: bool
    what: str
    state: str  # or, if it is missing, how to get it


def packages() -> Iterator[Line]:
    for purpose, (names, extra) in PACKAGES.items():
        try:
            versions = [f"{name} {importlib.metadata.version(name)}" for name in names]
        except importlib.metadata.PackageNotFoundError as error:
            yield Line(False, purpose, f'no {error.name}: run pip install "{extra}" in the benchlib checkout')
        else:
            yield Line(True, purpose, ", ".join(versions))


def renderers() -> Iterator[Line]:
    for kind in render.KINDS:
        advice = render.missing(kind)
        if advice:
            yield Line(False, kind, advice)
        else:
            yield Line(True, kind, "the renderer is installed")


def keys() -> Iterator[Line]:
    for kind, provider in SERVERS.items():
        variable = provider.key_variable
        if not variable:
            continue
        if os.environ.get(variable):
            yield Line(True, f"{kind}:", f"{variable} is set")
        else:
            yield Line(False, f"{kind}:", f"set {variable} to use it")


def isolation() -> Line:
    """How well the sandbox isolates a program. Raises if code cannot be graded at all."""
    level = coding.RUNNER.check()["isolation"]
    trial = coding.grade(Reply("def solution():\n    return 1"), "solution", "assert solution() == 1", 10)
    if trial.status != Status.CORRECT:
        raise BenchlibError(f"The sandbox failed a correct program: {trial.status}. {trial.detail}")
    if level in ("process", "seccomp"):
        advice = f"{level} only: use Linux 5.13 or later with Landlock enabled, or macOS"
        return Line(False, "isolation", advice)
    return Line(True, "isolation", level)


def doctor() -> None:
    click.echo(f"benchlib {__version__}, Python {platform.python_version()}, cache in {files.cache_folder()}")
    for check in (packages, renderers, keys):
        for line in check():
            _print(line)
    _print(isolation())  # last, since it may raise


def _print(line: Line) -> None:
    verdict = "ok" if line.present else "missing"
    click.echo(f"{verdict:8}{line.what:14}{line.state}")
