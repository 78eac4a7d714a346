"""Reads a sweep file: its jobs are the product of its axes, with every name and type checked."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pydantic

from benchlib import files
from benchlib.asking import prices
from benchlib.asking.budget import UNITS
from benchlib.cli import jobs
from benchlib.cli.jobs import Job
from benchlib.core import BenchlibError, unknown
from benchlib.files import readers, yamltext
from benchlib.runs import frames, parameters

MAX_JOBS = 10_000
UNSET = ("null", "~")
Pairs = Sequence[tuple[str, str]]


class Entries(pydantic.BaseModel):
    """What a sweep file may hold."""

    out: str = ""
    parameters: dict = {}
    grid: dict = {}
    parallel: pydantic.PositiveInt | None = None
    budget: dict = {}
    prices: dict = {}
    batch: bool = False
    report: str = "compare"


class Sweep(NamedTuple):
    out: Path
    jobs: dict[str, Job]  # by label
    parallel: int | None
    budget: dict[str, float]
    prices: prices.Prices
    batch: bool
    report: Job | None


def read(name: str, pairs: Pairs = (), out: str | None = None) -> Sweep:
    """`pairs` and `out` come from the command line, and replace what the file says."""
    path = _find(name)
    entries = _entries(path)
    where = Path(out or entries.out or f"runs/{path.stem}").expanduser()
    if frames.is_run(where):
        raise BenchlibError(f"{where} holds a single run. Choose another `out` for the sweep.")
    limits = yamltext.mapping(entries.budget, "budget", UNITS)
    budget = {str(unit): yamltext.amount(value, unit) for unit, value in limits.items()}
    if entries.batch and "tokens" in budget:
        raise BenchlibError(f"{path}: batches cannot keep a budget of tokens. Use `usd` or `requests`.")
    known_prices = {**prices.given(), **prices.checked(entries.prices)}

    combinations = list(_combinations(entries, path))
    for name in dict(pairs):  # each replaces the name wherever it is set, or else everywhere
        values = [yamltext.text(text, f"-p {name}") for other, text in pairs if other == name]
        is_new = not any(name in one for one in combinations)
        combinations = [
            one | {name: value} if is_new or name in one else one for one in combinations for value in values
        ]
    planned: dict[Path, Job] = {}  # equal combinations are one job
    for given in combinations:
        notebook, known = _notebook(given["notebook"], path)
        typed = {str(name): _value(name, value, known) for name, value in given.items() if name != "notebook"}
        job = jobs.plan(notebook, typed, top=where)
        if not planned.setdefault(job.out, job).path.samefile(notebook):
            raise BenchlibError(f"{path}: two notebooks are called {notebook.name}. Rename one.")

    report = None
    if entries.report.lower() not in (*UNSET, "none", "false", "no"):
        notebook, known = _notebook(entries.report, path)
        given = {"runs": [str(where)] if "runs" in known and known["runs"].takes(list) else str(where)}
        given |= {"prices": known_prices} if known_prices and "prices" in known else {}
        report = jobs.plan(notebook, given, where / "compare")
    return Sweep(
        where, _labelled(planned.values()), entries.parallel, budget, known_prices, entries.batch, report
    )


def _find(name: str) -> Path:
    path = Path(name).expanduser()
    if path.is_file() or path.suffix:
        return path
    shipped = {file.stem: file for file in files.shipped("notebooks", "sweeps").glob("*.yaml")}
    if name not in shipped:
        raise unknown("sweep", name, sorted(shipped))
    return shipped[name]


def _entries(path: Path) -> Entries:
    top = yamltext.mapping(yamltext.read(readers.read_text(path), path), str(path), Entries.model_fields)
    try:
        return Entries(
            **{name: value for name, value in top.items() if name == "report" or value not in UNSET}
        )
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        [name] = [name for name in top if name == first["loc"][0]]  # which knows its line
        raise yamltext.error(name, f"{name}: {first['msg']}.") from None


def _notebook(name: Any, sweep: Path) -> tuple[Path, dict[str, parameters.Parameter]]:
    path = jobs.find(str(name), sweep.parent)
    known = jobs.declared(path)
    if "out" not in known:
        raise BenchlibError(f"{path} needs a parameter `out`, which the sweep sets.")
    return path, known


def _combinations(entries: Entries, path: Path) -> Iterator[dict[str, Any]]:
    """Every way to choose one entry from each axis, as the file writes it."""
    axes = {name: axis if isinstance(axis, list) else [axis] for name, axis in entries.grid.items()}
    if not 0 < (count := math.prod(map(len, axes.values()))) <= MAX_JOBS:
        raise BenchlibError(f"{path}: the grid has {count:,} jobs, and may have from 1 to {MAX_JOBS:,}.")
    for row in itertools.product(*axes.values()):
        chosen, found = dict(zip(axes, row, strict=True)), {}
        places = [*(entry for entry in row if isinstance(entry, dict)), chosen, entries.parameters]
        notebooks = [place["notebook"] for place in places if "notebook" in place]
        if not notebooks:
            raise BenchlibError(f"{path}: a job has no notebook. Add `notebook: [v2c]` to `grid`.")
        _, known = _notebook(notebooks[0], path)
        for axis, entry in chosen.items():
            # A mapping holds parameters, unless its axis is itself a parameter that takes one, such as `options`.
            holds_parameters = isinstance(entry, dict) and not (axis in known and known[axis].takes(dict))
            for name, value in entry.items() if holds_parameters else [(axis, entry)]:
                if name in found:
                    raise yamltext.error(name, f"two axes of the grid set {name}.")
                found[name] = value
        yield entries.parameters | found


def _value(name: str, value: Any, known: dict[str, parameters.Parameter]) -> Any:
    """The value as its parameter's type. An error names its line."""
    try:
        if name == "out":
            raise BenchlibError("the sweep names each job's folder. Set `out` at the top of the file.")
        is_text = name in known and {str, list[str]} & set(known[name].kinds)
        return parameters.convert(known, {name: yamltext.plain(value, typed=not is_text)})[name]
    except BenchlibError as error:
        raise yamltext.error(value if isinstance(value, str) else name, error) from None


def _labelled(planned: Collection[Job]) -> dict[str, Job]:
    """The jobs by their notebook and by the parameters that not all of them share."""
    first, *_ = planned
    shared = [
        name for name, value in first.values.items() if all(job.values.get(name) == value for job in planned)
    ]
    found = {}
    for job in planned:
        own = [f"{name}={value!s:.80}" for name, value in job.values.items() if name not in shared]
        label = " ".join([job.path.stem, *own])
        found[job.out.name if label in found else label] = job
    return found
