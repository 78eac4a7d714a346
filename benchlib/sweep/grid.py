"""From a sweep file to its cells, with every name and type checked."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchlib import files, models
from benchlib.core import BenchlibError, Model, unknown
from benchlib.notebook import execute
from benchlib.notebook.parameters import WORDS, Parameter
from benchlib.sweep import document
from benchlib.sweep.document import Value

ENTRIES = ("out", "parameters", "grid", "parallel", "budget", "prices", "report")
MAX_CELLS = 10_000
Notebooks = Callable[[Value], tuple[Path, dict[str, Parameter]]]


@dataclass(frozen=True)
class Cell:
    label: str  # the notebook, and what sets this cell apart from the others
    job: execute.Job


@dataclass(frozen=True)
class Sweep:
    out: Path
    cells: Sequence[Cell]
    parallel: int | None
    budget: Mapping[str, int]  # of "requests" and "tokens"
    prices: Mapping[str, Mapping[str, float]]
    report: execute.Job | None


def find(name: str) -> Path:
    """A sweep file by its path, or a shipped one by its name."""
    shipped = {path.stem: path for path in sorted(files.shipped("notebooks", "sweeps").glob("*.yaml"))}
    if (path := Path(name).expanduser()).is_file() or path.suffix:
        return path
    if name not in shipped:
        raise unknown("sweep", name, shipped)
    return shipped[name]


def read(name: str, pairs: Sequence[tuple[str, str]] = (), out: str | None = None) -> Sweep:
    """`pairs` and `out` come from the command line, and replace what the file says."""
    path = find(name)
    top = document.read(path).mapping("the sweep", ENTRIES)
    folder = Path(out or (top["out"].text("out") if "out" in top else f"runs/{path.stem}")).expanduser()
    if folder.exists() and not folder.is_dir():
        raise BenchlibError(f"{folder} is a file, and `out` must be a folder.")
    if (folder / "manifest.json").exists():
        raise BenchlibError(f"{folder} holds a single run. Choose another `out` for the sweep.")

    @functools.cache
    def notebook(given: str) -> tuple[Path, dict[str, Parameter]]:
        found = beside if not Path(given).is_file() and (beside := path.parent / given).is_file() else None
        found = found or execute.find(given)
        if "out" not in (known := execute.declared(found)):
            raise BenchlibError(f"{found} needs a parameter `out`, which the sweep sets.")
        return found, known

    def notebooks(value: Value) -> tuple[Path, dict[str, Parameter]]:
        given = value.text("notebook")
        try:
            return notebook(given)
        except BenchlibError as error:
            raise value.error(error) from None

    limits = top["budget"].mapping("budget", ("requests", "tokens")) if "budget" in top else {}
    prices = _prices(top["prices"]) if "prices" in top else {}
    cells = _cells(_combinations(path, top, pairs, notebooks), folder, notebooks)
    report = top.get("report", Value("compare", str(path)))
    wanted = report.text("report").lower() not in ("none", "null", "false", "no", "~")
    return Sweep(
        folder,
        cells,
        int(_number(top["parallel"], "parallel", least=1)) if "parallel" in top else None,
        {unit: int(_number(value, unit)) for unit, value in limits.items()},
        prices,
        _report(*notebooks(report), folder, prices) if wanted else None,
    )


def _number(value: Value, what: str, least: int = 0, whole: bool = True) -> float:
    try:
        number = float(value.text(what))
    except ValueError:
        number = math.nan
    if not least <= number < math.inf or (whole and number % 1):
        raise value.error(
            f"{what} must be a {'whole ' * whole}number from {least} up, not {value.content!r}."
        )
    return number


def _prices(given: Value) -> dict[str, dict[str, float]]:
    prices = {}
    for model, value in given.mapping("prices").items():
        sides = value.mapping("a price", ("input", "output"))
        if len(sides) < 2:
            raise value.error("a price needs both `input` and `output`, each for a million tokens.")
        prices[Model(model).name] = {side: _number(n, side, whole=False) for side, n in sides.items()}
    return prices


def _report(path: Path, known: Mapping[str, Parameter], out: Path, prices: Mapping[str, Any]) -> execute.Job:
    several = "runs" in known and any(kind.startswith("list") for kind in known["runs"].kinds)
    given = {"runs": [str(out)] if several else str(out), **({"prices": prices} if prices else {})}
    return execute.plan(str(path), given, out / "compare")


def _combinations(
    path: Path, top: Mapping[str, Value], pairs: Sequence[tuple[str, str]], notebooks: Notebooks
) -> list[dict[str, Value]]:
    """The parameters of each cell, `notebook` among them."""
    common = top["parameters"].mapping("parameters") if "parameters" in top else {}
    axes = top["grid"].mapping("grid") if "grid" in top else {}
    for name, axis in axes.items():
        if not axis.items():
            raise axis.error(f"{name} has no values.")
    replaced: dict[str, list[Value]] = {}
    for name, text in pairs:
        replaced.setdefault(name, []).append(document.scalar(text, f"-p {name}"))
    if (count := math.prod(len(axis.items()) for axis in axes.values())) > MAX_CELLS:
        raise BenchlibError(f"{path}: the grid has {count:,} cells, and the limit is {MAX_CELLS:,}.")
    combinations = []
    for entries in itertools.product(*(axis.items() for axis in axes.values())):
        chosen = dict(zip(axes, entries, strict=True))
        named = [e.content.get("notebook") for e in entries if isinstance(e.content, dict)]
        if not (
            notebook := next(filter(None, [*named, chosen.get("notebook"), common.get("notebook")]), None)
        ):
            raise BenchlibError(f"{path}: a cell has no notebook. Add `notebook: [v2c]` to `grid`.")
        known, own = notebooks(notebook)[1], {}
        for axis_name, entry in chosen.items():
            # A mapping holds parameters, unless the axis is itself a parameter that takes one: `options`.
            takes_one = axis_name in known and any(k.startswith("dict") for k in known[axis_name].kinds)
            is_bundle = isinstance(entry.content, dict) and not takes_one
            for name, value in (entry.mapping(axis_name) if is_bundle else {axis_name: entry}).items():
                if name in own:
                    raise value.error(f"two axes of the grid set {name}.")
                own[name] = value
        combinations.append(common | own)
    for name, values in replaced.items():
        is_new = not any(name in given for given in combinations)
        combinations = [
            changed
            for given in combinations
            for changed in ([given | {name: v} for v in values] if is_new or name in given else [given])
        ]
    return combinations


def _convert(name: str, value: Value, notebook: Path, known: Mapping[str, Parameter]) -> Any:
    try:
        if name == "out":
            raise BenchlibError("the sweep names each cell's folder. Set `out` at the top of the file.")
        if name not in known:
            raise unknown(f"parameter of {notebook.stem}", name, known)
        kinds = {kind.removeprefix("list[").rstrip("]") for kind in known[name].kinds} - {"None"}
        converted = known[name].convert(value.plain(typed=not kinds <= WORDS.keys() - {"dict"}))
        if name in execute.MODELS and isinstance(converted, str):
            models.parse(Model(converted))
    except BenchlibError as error:
        raise value.error(error) from None
    return converted


def _cells(combinations: Sequence[dict[str, Value]], out: Path, notebooks: Notebooks) -> list[Cell]:
    """A cell's folder depends on its own parameters alone, so a grid can grow. Equal cells are one."""
    jobs: dict[str, execute.Job] = {}
    for given in combinations:
        notebook = given.pop("notebook")
        path, known = notebooks(notebook)
        values = {name: _convert(name, value, path, known) for name, value in given.items()}
        own = {n: v for n, v in sorted(values.items()) if v != known[n].default and n not in execute.UNSEEN}
        model = values.get("model", known["model"].default) if "model" in known else None
        words = [path.stem, Model(model).name if isinstance(model, str) else ""]
        words += [n if v is True else f"{n}-{v}" for n, v in own.items() if isinstance(v, int | float)]
        words += [name for name in execute.MODELS if name != "model" and name in own]
        name = f"{files.slug('-'.join(filter(None, words)))}-{files.digest([path.stem, own])[:8]}"
        if name not in jobs:
            jobs[name] = execute.plan(str(path), values, out / name, keys=False)
        elif jobs[name].path.resolve() != path.resolve():
            raise notebook.error(f"two notebooks are called {path.name}. Rename one.")
    first = next(iter(jobs.values())).values
    same = {n for n in first if all(job.values.get(n) == first[n] for job in jobs.values())} | {"out"}
    return [
        Cell(" ".join([job.path.stem, *(f"{n}={v}" for n, v in job.values.items() if n not in same)]), job)
        for job in jobs.values()
    ]
