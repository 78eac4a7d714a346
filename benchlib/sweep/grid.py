"""From a sweep file to its jobs, with every name and type checked."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchlib import files, frames, models, pricing
from benchlib.core import BenchlibError, Model, unknown
from benchlib.notebook import folders, jobs, reading
from benchlib.notebook.jobs import Job
from benchlib.notebook.parameters import Parameter
from benchlib.pricing import Prices
from benchlib.sweep import axes, document
from benchlib.sweep.axes import Combination
from benchlib.sweep.axes import Notebooks as Notebooks
from benchlib.sweep.document import Value
from benchlib.sweep.ledger import UNITS, USD

ENTRIES = ("out", "parameters", "grid", "parallel", "budget", "prices", "batch", "report")
NO_REPORT = ("none", "null", "false", "no", "~")
REPORT_FOLDER = "compare"
FROM_TEXT = {"int", "float", "bool", "str", "None"}  # the types that a parameter can read from text by itself
LONGEST_TEXT = 60  # characters of a sentence in a job's label


@dataclass(frozen=True)
class LabelledJob:
    label: str  # the notebook, and what sets this job apart from the others
    job: Job


# Names that outside scripts may use.
Cell = LabelledJob
MAX_CELLS = axes.MAX_JOBS


@dataclass(frozen=True)
class Sweep:
    """A sweep file, read and checked."""

    out: Path
    cells: Sequence[LabelledJob]  # benchlib reads them through `jobs` and `label`
    parallel: int | None
    budget: Mapping[str, float]  # of "requests", "tokens" and "usd"
    prices: Prices
    report: Job | None
    batch: bool = False

    @property
    def jobs(self) -> list[Job]:
        return [labelled.job for labelled in self.cells]

    def label(self, job: Job) -> str:
        """What the sweep calls a job when it prints."""
        return self._labels[job.name]

    @functools.cached_property
    def _labels(self) -> dict[str, str]:
        return {labelled.job.name: labelled.label for labelled in self.cells}


def find(name: str) -> Path:
    """A sweep file by its path, or a shipped one by its name."""
    path = Path(name).expanduser()
    if path.is_file() or path.suffix:
        return path
    shipped = {file.stem: file for file in sorted(files.shipped("notebooks", "sweeps").glob("*.yaml"))}
    if name not in shipped:
        raise unknown("sweep", name, shipped)
    return shipped[name]


def read(name: str, pairs: Sequence[tuple[str, str]] = (), out: str | None = None) -> Sweep:
    """Read and check a sweep file. `pairs` and `out` come from the command line, and replace what it says."""
    path = find(name)
    top = document.read(path).mapping("the sweep", ENTRIES)
    if not out:
        out = top["out"].text("out") if "out" in top else f"runs/{path.stem}"
    folder = Path(out).expanduser()
    _check_folder(folder)
    notebooks = _notebook_finder(path.parent)

    limits = top["budget"].mapping("budget", (*UNITS, USD)) if "budget" in top else {}
    prices = {**pricing.given(), **(_prices(top["prices"]) if "prices" in top else {})}
    batch = "batch" in top and _truth(top["batch"], "batch")
    if batch and "tokens" in limits:
        raise limits["tokens"].error("a budget of tokens cannot be kept in batches. Use `usd` or `requests`.")
    planned = _jobs(axes.combinations(path, top, pairs, notebooks), folder, notebooks)
    return Sweep(
        folder,
        _labelled(planned),
        parallel=_whole_number(top["parallel"], "parallel", least=1) if "parallel" in top else None,
        budget={unit: _limit(value, unit) for unit, value in limits.items()},
        prices=prices,
        report=_report(top.get("report", Value("compare", str(path))), notebooks, folder, prices),
        batch=batch,
    )


def _check_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise BenchlibError(f"{folder} is a file, and `out` must be a folder.")
    if frames.is_run(folder):
        raise BenchlibError(f"{folder} holds a single run. Choose another `out` for the sweep.")


def _notebook_finder(beside: Path) -> Notebooks:
    """Finds a notebook from the working directory, then in the folder `beside`, then among the shipped."""

    @functools.cache
    def by_name(name: str) -> tuple[Path, dict[str, Parameter]]:
        is_beside = not Path(name).is_file() and (beside / name).is_file()
        path = beside / name if is_beside else reading.find(name)
        known = reading.declared(path)
        if "out" not in known:
            raise BenchlibError(f"{path} needs a parameter `out`, which the sweep sets.")
        return path, known

    def by_value(value: Value) -> tuple[Path, dict[str, Parameter]]:
        name = value.text("notebook")
        try:
            return by_name(name)
        except BenchlibError as error:
            raise value.error(error) from None

    return by_value


def _float_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _whole_number(value: Value, what: str, least: int = 0) -> int:
    number = _float_or_nan(value.text(what))
    if not number.is_integer() or number < least:
        raise value.error(f"{what} must be a whole number from {least} up, not {value.content!r}.")
    return int(number)


def _price(value: Value, side: str) -> float:
    number = _float_or_nan(value.text(side))
    if not math.isfinite(number) or number < 0:
        raise value.error(f"{side} must be a number from 0 up, not {value.content!r}.")
    return number


def _limit(value: Value, unit: str) -> float:
    return _price(value, unit) if unit == USD else _whole_number(value, unit)


def _truth(value: Value, what: str) -> bool:
    text = value.text(what).lower()
    if text not in ("true", "yes", "false", "no"):
        raise value.error(f"{what} must be true or false, not {value.content!r}.")
    return text in ("true", "yes")


def _prices(given: Value) -> Prices:
    prices = {}
    for model, value in given.mapping("prices").items():
        sides = value.mapping("a price", ("input", "output"))
        if len(sides) < 2:
            raise value.error("a price needs both `input` and `output`, each for a million tokens.")
        prices[Model(model).name] = {side: _price(amount, side) for side, amount in sides.items()}
    return prices


def _report(notebook: Value, notebooks: Notebooks, out: Path, prices: Prices) -> Job | None:
    """The job that compares the sweep's runs, unless the file wants none."""
    if notebook.text("report").lower() in NO_REPORT:
        return None
    path, known = notebooks(notebook)
    takes_list = "runs" in known and known["runs"].takes("list")
    given: dict[str, Any] = {"runs": [str(out)] if takes_list else str(out)}
    if prices and "prices" in known:
        given["prices"] = prices
    return jobs.plan(str(path), given, out / REPORT_FOLDER)


def _jobs(combinations: Sequence[Combination], out: Path, notebooks: Notebooks) -> list[Job]:
    """A job for each combination. Equal combinations are one job."""
    by_name: dict[str, Job] = {}
    for given in combinations:
        notebook = given.pop("notebook")
        path, known = notebooks(notebook)
        values = {name: _convert(name, value, path, known) for name, value in given.items()}
        name = _folder_name(path, known, values)
        if name not in by_name:
            by_name[name] = jobs.plan(str(path), values, out / name, keys=False)
        elif by_name[name].path.resolve() != path.resolve():
            raise notebook.error(f"two notebooks are called {path.name}. Rename one.")
    return list(by_name.values())


def _convert(name: str, value: Value, notebook: Path, known: Mapping[str, Parameter]) -> Any:
    """The value as its parameter's type. An error names its line."""
    if name == "out":
        raise value.error("the sweep names each job's folder. Set `out` at the top of the file.")
    if name not in known:
        raise value.error(unknown(f"parameter of {notebook.stem}", name, known))
    item_kinds = {kind.removeprefix("list[").rstrip("]") for kind in known[name].kinds}
    reads_text = item_kinds.issubset(FROM_TEXT)
    try:
        converted = known[name].convert(value.plain(typed=not reads_text))
        if name in jobs.MODELS and isinstance(converted, str):
            models.parse(Model(converted))
    except BenchlibError as error:
        raise value.error(error) from None
    return converted


def _folder_name(notebook: Path, known: Mapping[str, Parameter], values: Mapping[str, Any]) -> str:
    """A job's folder. It depends on the job's own parameters alone, so a grid can grow.

    Stored sweeps resume by this name, so it must never change.
    """
    defaults = {name: parameter.default for name, parameter in known.items()}
    deciding = folders.deciding(values, defaults)
    changed = {name: value for name, value in sorted(deciding.items()) if value != defaults[name]}
    words = [notebook.stem]
    model = values.get("model", known["model"].default) if "model" in known else None
    if isinstance(model, str):
        words.append(Model(model).name)
    for name, value in changed.items():
        if value is True:
            words.append(name)
        elif isinstance(value, int | float):
            words.append(f"{name}-{value}")
    words += [name for name in jobs.MODELS if name != "model" and name in changed]
    return f"{files.slug('-'.join(words))}-{files.digest([notebook.stem, changed])[:8]}"


def _labelled(planned: Sequence[Job]) -> list[LabelledJob]:
    """Label each job with its notebook and with the parameters that not all jobs share."""
    shared = {"out"}
    for name, value in planned[0].values.items():
        if all(job.values.get(name) == value for job in planned):
            shared.add(name)
    labelled = []
    for job in planned:
        own = [f"{name}={_brief(value)}" for name, value in job.values.items() if name not in shared]
        labelled.append(LabelledJob(" ".join([job.path.stem, *own]), job))
    return labelled


def _brief(value: Any) -> str:
    """A value for a label. Prose, such as a system prompt, is cut, and a hash tells it from others."""
    if isinstance(value, str) and " " in value and len(value) > LONGEST_TEXT:
        return f"{value[:LONGEST_TEXT]}... ({files.digest(value)[:4]})"
    return str(value)
