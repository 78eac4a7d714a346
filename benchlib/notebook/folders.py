"""The folder of a job that is given none. Stored runs are found again by its name, so that must never change."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.core import Model

UNSEEN = ("out", "concurrency")  # the parameters that leave the results as they are
# What the shipped notebooks gained after their first release. Left at None, it is no part of a name.
# The marker notebooks have always had a count and a seed. Those are numbers, so they stay in their names.
ADDED = (
    "system",
    "encoding",
    "count",
    "seed",
    "paint",
    "control",
    "split",
    "title",
    "columns",
    "answers",
    "tags",
)
MOST_TRIES = 20_000  # of earlier names. With 24 parameters, that finds a folder from before any four of them.


def default(notebook: Path, defaults: Mapping[str, Any], values: Mapping[str, Any]) -> Path:
    """runs/NOTEBOOK-MODEL-HASH, or the folder that this job got before its notebook had some parameters."""
    settings = deciding({**defaults, **values}, defaults)
    words = [notebook.stem]
    if settings.get("model"):
        words.append(files.slug(Model(settings["model"]).name))
    start = "-".join(words)

    def name_without(left_out: tuple[str, ...]) -> str:
        kept = {name: value for name, value in settings.items() if name not in left_out}
        return f"{start}-{files.digest(kept)[:8]}"

    untouched = [name for name in settings if settings[name] == defaults[name]]
    usual = name_without(tuple(name for name in untouched if name in ADDED and defaults[name] is None))
    existing = {path.name for path in Path("runs").glob("*") if path.name.startswith(start)}
    if existing and usual not in existing:
        for added_since in itertools.islice(_subsets(untouched), MOST_TRIES):
            if name_without(added_since) in existing:
                return Path("runs", name_without(added_since))
    return Path("runs", usual)


def deciding(values: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The values that can change a result. Streaming does not."""
    kept = {name: value for name, value in values.items() if name not in UNSEEN}
    if kept.get("paint") == 1:  # the runs from before this parameter have that paint
        kept["paint"] = None
    options = kept.get("options")
    if isinstance(options, dict) and "stream" in options:
        others = {name: value for name, value in options.items() if name != "stream"}
        kept["options"] = others or _no_options(defaults["options"])
    return kept


def _no_options(default: Any) -> dict[str, Any] | None:
    """How this notebook writes that there are none."""
    return None if default is None else {}


def _subsets(names: list[str]) -> Iterator[tuple[str, ...]]:
    """The smallest first."""
    for size in range(len(names) + 1):
        yield from itertools.combinations(names, size)
