"""Reads a sweep file: its jobs are the product of its axes, with every name and type checked."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.asking import backends, prices
from benchlib.asking.budget import UNITS
from benchlib.cli import jobs
from benchlib.cli.jobs import Job
from benchlib.core import BenchlibError, Model, unknown
from benchlib.files import readers, yamltext
from benchlib.runs import folder, frames, parameters

ENTRIES = ("out", "parameters", "grid", "parallel", "budget", "prices", "batch", "report")
MAX_JOBS = 10_000
MAX_LABEL = 60  # characters of a sentence in a job's label
Pairs = Sequence[tuple[str, str]]
Known = Mapping[str, parameters.Parameter]


@dataclass(frozen=True)
class Sweep:
    out: Path
    jobs: Mapping[str, Job]  # by label
    parallel: int | None
    budget: Mapping[str, float]
    prices: prices.Prices
    batch: bool
    report: Job | None


def read(name: str, pairs: Pairs = (), out: str | None = None) -> Sweep:
    """`pairs` and `out` come from the command line, and replace what the file says."""
    path = _find(name)
    top = yamltext.mapping(yamltext.read(readers.read_text(path), path), f"{path}", ENTRIES)
    where = Path(out or _converted("str", top, "out") or f"runs/{path.stem}").expanduser()
    if where.is_file() or frames.is_run(where):
        raise BenchlibError(f"{where} is a file or holds a single run. Choose another `out` for the sweep.")
    budget = {str(unit): _limit(unit, value) for unit, value in _section(top, "budget", UNITS).items()}
    known_prices = {**prices.given(), **prices.checked(top.get("prices"))}
    batch, parallel = bool(_converted("bool", top, "batch")), _converted("int", top, "parallel")
    if batch and "tokens" in budget:
        raise yamltext.error(top["batch"], "batches cannot keep a budget of tokens. Use `usd` or `requests`.")
    if parallel is not None and parallel < 1:
        raise yamltext.error(top["parallel"], "parallel must be a whole number from 1 up.")

    planned: dict[Path, Job] = {}  # equal combinations are one job
    for given in _combinations(path, top, pairs):
        notebook, known = _notebook(given.pop("notebook"), path.parent)
        values = {str(name): _value(name, value, notebook, known) for name, value in given.items()}
        job = jobs.plan(notebook, values, top=where)
        if planned.setdefault(job.out, job).path.resolve() != notebook.resolve():
            raise BenchlibError(f"{path}: two notebooks are called {notebook.name}. Rename one.")
    report = _report(top.get("report", "compare"), path.parent, where, known_prices)
    return Sweep(where, _labelled(list(planned.values())), parallel, budget, known_prices, batch, report)


def _find(name: str) -> Path:
    path = Path(name).expanduser()
    shipped = {file.stem: file for file in sorted(files.shipped("notebooks", "sweeps").glob("*.yaml"))}
    if not (path.is_file() or path.suffix or name in shipped):
        raise unknown("sweep", name, shipped)
    return path if path.is_file() or path.suffix else shipped[name]


def _section(top: Mapping[str, Any], name: str, known: Sequence[str] = ()) -> dict[str, Any]:
    as_written = next((one for one in top if one == name), name)  # which knows its line
    return yamltext.mapping(top.get(name, {}), as_written, known)


def _limit(unit: str, value: Any) -> float:
    amount = yamltext.amount(value, unit)
    if unit != "usd" and not amount.is_integer():
        raise yamltext.error(unit, f"{unit} must be a whole number from 0 up.")
    return amount


def _converted(kind: str, top: Mapping[str, Any], name: str) -> Any:
    try:
        return parameters.Parameter(name, (kind, "None"), None).convert(top.get(name))
    except BenchlibError as error:
        raise yamltext.error(top[name], error) from None


def _notebook(name: Any, beside: Path) -> tuple[Path, Known]:
    try:
        return _found(str(name), beside, Path.cwd())
    except BenchlibError as error:
        raise yamltext.error(name, error) from None


@functools.cache
def _found(name: str, beside: Path, cwd: Path) -> tuple[Path, Known]:
    path = jobs.find(name, beside)
    known = jobs.declared(path)
    if "out" not in known:
        raise BenchlibError(f"{path} needs a parameter `out`, which the sweep sets.")
    return path, known


def _combinations(path: Path, top: Mapping[str, Any], pairs: Pairs) -> list[dict[str, Any]]:
    """Every way to choose one entry from each axis, as the file writes it."""
    common, grid = _section(top, "parameters"), _section(top, "grid")
    axes = {name: axis if isinstance(axis, list) else [axis] for name, axis in grid.items()}
    if empty := [name for name, axis in axes.items() if not axis]:
        raise yamltext.error(empty[0], f"{empty[0]} has no values.")
    if (count := math.prod(map(len, axes.values()))) > MAX_JOBS:
        raise BenchlibError(f"{path}: the grid has {count:,} jobs, and the limit is {MAX_JOBS:,}.")
    found = []
    for entries in itertools.product(*axes.values()):
        chosen = dict(zip(axes, entries, strict=True))
        inner = [entry["notebook"] for entry in entries if isinstance(entry, dict) and "notebook" in entry]
        notebook = inner[0] if inner else chosen.get("notebook", common.get("notebook"))
        if notebook is None:
            raise BenchlibError(f"{path}: a job has no notebook. Add `notebook: [v2c]` to `grid`.")
        found.append(common | _parameters(chosen, _notebook(notebook, path.parent)[1]))
    for name in dict(pairs):  # each replaces the name wherever it is set, or else everywhere
        place = yamltext.text(name, f"-p {name}")
        values = [yamltext.text(text, place.place) for other, text in pairs if other == name]
        is_new = not any(name in one for one in found)
        found = [one | {place: value} if is_new or name in one else one for one in found for value in values]
    return found


def _parameters(chosen: Mapping[str, Any], known: Known) -> dict[str, Any]:
    """A mapping holds parameters, unless its axis is itself a parameter that takes one, such as `options`."""
    found: dict[str, Any] = {}
    for axis, entry in chosen.items():
        holds_parameters = isinstance(entry, dict) and not (axis in known and known[axis].takes("dict"))
        for name, value in entry.items() if holds_parameters else [(axis, entry)]:
            if name in found:
                raise yamltext.error(name, f"two axes of the grid set {name}.")
            found[name] = value
    return found


def _value(name: str, value: Any, notebook: Path, known: Known) -> Any:
    """The value as its parameter's type. An error names its line."""
    try:
        if name == "out":
            raise BenchlibError("the sweep names each job's folder. Set `out` at the top of the file.")
        if name not in known:
            raise unknown(f"parameter of {notebook.stem}", name, known)
        kinds = {kind.removeprefix("list[").rstrip("]") for kind in known[name].kinds}
        is_simple = kinds <= {"int", "float", "bool", "str", "None"}
        converted = known[name].convert(yamltext.plain(value, typed=not is_simple))
        if name in ("model", *folder.SECOND_MODELS) and isinstance(converted, str):
            backends.check_name(Model(converted))
    except BenchlibError as error:
        raise yamltext.error(value if isinstance(value, str) else name, error) from None
    return converted


def _report(notebook: Any, beside: Path, out: Path, known_prices: prices.Prices) -> Job | None:
    if str(notebook).lower() in ("none", "null", "false", "no", "~"):
        return None
    path, known = _notebook(notebook, beside)
    takes_list = "runs" in known and known["runs"].takes("list")
    given: dict[str, Any] = {"runs": [str(out)] if takes_list else str(out)}
    if known_prices and "prices" in known:
        given["prices"] = known_prices
    return jobs.plan(path, given, out / "compare")


def _labelled(planned: Sequence[Job]) -> dict[str, Job]:
    """The jobs by their notebook and by the parameters that not all of them share."""
    first = planned[0].values
    shared = {name for name in first if all(job.values.get(name) == first[name] for job in planned)}
    found = {}
    for job in planned:
        own = [f"{name}={_brief(value)}" for name, value in job.values.items() if name not in shared]
        label = " ".join([job.path.stem, *own])
        found[job.out.name if label in found else label] = job
    return found


def _brief(value: Any) -> str:
    """Prose, such as a system prompt, is cut, and a hash tells it from other prose."""
    is_long = isinstance(value, str) and " " in value and len(value) > MAX_LABEL
    return f"{value[:MAX_LABEL]}... ({files.digest(value)[:4]})" if is_long else str(value)
