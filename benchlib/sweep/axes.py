"""From a sweep file's `parameters` and `grid` to the parameters of each job, still as the file wrote them."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from benchlib.core import BenchlibError
from benchlib.notebook.parameters import Parameter
from benchlib.sweep import document
from benchlib.sweep.document import Value

MAX_JOBS = 10_000
Combination = dict[str, Value]  # one job's parameters, `notebook` among them
Notebooks = Callable[[Value], tuple[Path, dict[str, Parameter]]]  # from a name to its path and parameters


def combinations(
    path: Path, top: Mapping[str, Value], pairs: Sequence[tuple[str, str]], notebooks: Notebooks
) -> list[Combination]:
    """Every way to choose one entry from each axis. `pairs` are the command line's replacements."""
    common = top["parameters"].mapping("parameters") if "parameters" in top else {}
    axes = top["grid"].mapping("grid") if "grid" in top else {}
    for name, axis in axes.items():
        if not axis.items():
            raise axis.error(f"{name} has no values.")
    replacements: dict[str, list[Value]] = {}
    for name, text in pairs:
        replacements.setdefault(name, []).append(document.scalar(text, f"-p {name}"))
    count = math.prod(len(axis.items()) for axis in axes.values())
    if count > MAX_JOBS:
        raise BenchlibError(f"{path}: the grid has {count:,} jobs, and the limit is {MAX_JOBS:,}.")

    found = []
    for entries in itertools.product(*(axis.items() for axis in axes.values())):
        chosen = dict(zip(axes, entries, strict=True))
        notebook = _notebook(chosen) or common.get("notebook")
        if notebook is None:
            raise BenchlibError(f"{path}: a job has no notebook. Add `notebook: [v2c]` to `grid`.")
        _, known = notebooks(notebook)
        found.append(common | _parameters(chosen, known))
    for name, values in replacements.items():
        found = _replace(found, name, values)
    return found


def _notebook(chosen: Mapping[str, Value]) -> Value | None:
    """The notebook that the chosen entries name: inside a mapping, or on an axis of its own."""
    for entry in chosen.values():
        if isinstance(entry.content, dict) and "notebook" in entry.content:
            return entry.content["notebook"]
    return chosen.get("notebook")


def _parameters(chosen: Mapping[str, Value], known: Mapping[str, Parameter]) -> Combination:
    """The parameters that the chosen entries set.

    A mapping holds parameters, unless its axis is itself a parameter that takes a mapping, such as `options`.
    """
    parameters: Combination = {}
    for axis, entry in chosen.items():
        takes_mapping = axis in known and known[axis].takes("dict")
        holds_parameters = isinstance(entry.content, dict) and not takes_mapping
        named = entry.mapping(axis) if holds_parameters else {axis: entry}
        for name, value in named.items():
            if name in parameters:
                raise value.error(f"two axes of the grid set {name}.")
            parameters[name] = value
    return parameters


def _replace(given: Sequence[Combination], name: str, values: Sequence[Value]) -> list[Combination]:
    """Give `name` each of the values wherever it is set. If it is set nowhere, do so everywhere."""
    is_new = not any(name in combination for combination in given)
    changed = []
    for combination in given:
        if is_new or name in combination:
            changed += [combination | {name: value} for value in values]
        else:
            changed.append(combination)
    return changed
