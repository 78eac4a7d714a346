"""`benchlib doctor`."""

import importlib.metadata
import os
import platform
from collections.abc import Iterator

import click

from benchlib import __version__, coding, files, models, render
from benchlib.core import BenchlibError, Reply, Status

PACKAGES = {
    "core": (
        ["papermill", "ipykernel", "jupyterlab", "pandas", "seaborn", "datasets", "openai", "pylint"],
        ".",
    ),
    "local models": (["torch", "torchvision", "transformers", "accelerate", "timm"], ".[local]"),
    "clusters": (["dask", "distributed"], ".[cluster]"),
}
Line = tuple[bool, str, str]  # whether it is there, what it is, and its state or how to get it


def packages() -> Iterator[Line]:
    for purpose, (names, extra) in PACKAGES.items():
        try:
            yield True, purpose, ", ".join(f"{name} {importlib.metadata.version(name)}" for name in names)
        except importlib.metadata.PackageNotFoundError as error:
            yield False, purpose, f'no {error.name}: run pip install "{extra}" in the benchlib checkout'


def isolation() -> Line:
    """Raises if code cannot be graded at all."""
    level = coding.RUNNER.check()["isolation"]
    trial = coding.grade(Reply("def solution():\n    return 1"), "solution", "assert solution() == 1", 10)
    if trial.status != Status.CORRECT:
        raise BenchlibError(f"The sandbox failed a correct program: {trial.status}. {trial.detail}")
    if level == "process":
        return False, "isolation", "process only: use Linux 5.13 or later with Landlock enabled, or macOS"
    return True, "isolation", level


def renderers() -> Iterator[Line]:
    for kind in render.KINDS:
        advice = render.missing(kind)
        yield not advice, kind, advice or "the renderer is installed"


def keys() -> Iterator[Line]:
    for kind, (_, _, variable) in models.SERVERS.items():
        if variable:
            there = bool(os.environ.get(variable))
            yield there, f"{kind}:", f"{variable} is set" if there else f"set {variable} to use it"


def doctor() -> None:
    click.echo(f"benchlib {__version__}, Python {platform.python_version()}, cache in {files.cache_folder()}")
    for lines in (packages, renderers, keys, lambda: [isolation()]):
        for there, what, state in lines():
            click.echo(f"{'ok' if there else 'missing':8}{what:14}{state}")
