"""Tells runs apart, and names them by what differs, so that nobody has to compare two folders' hashes."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files, frames
from benchlib.frames import Manifest

LONGEST = 40  # characters of a value


def told_apart(names: pd.Series) -> pd.Series:
    """The names, whose index is the runs' folders, each made long enough to be unique.

    Tags that differ are always named. Other facts are, where they differ between runs that share a name.
    """
    manifests = {run: frames.manifest(run) for run in names.index}
    for tag in _words(manifests, lambda about: about.get("tags", {})):
        if tag.nunique() > 1:
            names = _extended(names, tag)
    for fact in _facts(manifests):
        helps = fact.groupby(names).transform("nunique") > 1
        names = _extended(names, fact.where(helps, ""))
    return names


def applied(about: Mapping[str, Any]) -> dict[str, Any]:
    """A run's options, without those that had no effect, such as a temperature that the server ignores."""
    options = about["options"] or {}
    return {name: value for name, value in options.items() if name not in about.get("unapplied", ())}


def method_version(about: Manifest) -> str | None:
    """The hash of the method's source. Early runs stored only that, and graded replies have neither."""
    source = about.get("method_source")
    return source_hash(source) if source else (about["method"] or {}).get("source")


def source_hash(source: str) -> str:
    return files.digest(source)[:16]


def _facts(manifests: Mapping[str, Manifest]) -> Iterator[pd.Series]:
    """What can tell runs apart, as words for each run. The most telling comes first."""
    yield from _words(manifests, applied)
    yield from _words(manifests, lambda about: about["rules"])
    yield pd.Series({run: _shortened("; ".join(about["settings"])) for run, about in manifests.items()})
    yield from _words(manifests, _setup)
    yield from _words(manifests, switches)
    yield _versions(manifests)
    yield pd.Series({run: Path(run).name for run in manifests})
    yield pd.Series({run: run for run in manifests})


def _setup(about: Manifest) -> dict[str, Any]:
    return {
        "system": about.get("system"),
        "data": about["source"].get("data"),
        "split": about["source"].get("split"),
        **{name: dict(about)[name] for name in ("tasks", "samples", "rounds", "endpoint")},
    }


def switches(about: Manifest) -> dict[str, Any]:
    """The numbers and flags that the method reads, such as `join`."""
    values = (about["method"] or {}).get("values", {})
    return {name: value for name, value in values.items() if isinstance(value, int | float)}


def _versions(manifests: Mapping[str, Manifest]) -> pd.Series:
    """Numbers the edits of an experiment's method and prompts, from the oldest."""
    numbers = {}
    edits: dict[str, list[object]] = {}  # by experiment
    for run, about in sorted(manifests.items(), key=lambda pair: pair[1].get("created", "")):
        edit, known = (method_version(about), about["prompts"]), edits.setdefault(about["experiment"], [])
        if edit not in known:
            known.append(edit)
        numbers[run] = f"version {known.index(edit) + 1}"
    return pd.Series(numbers).loc[list(manifests)]


def _words(manifests: Mapping[str, Manifest], values_of: Callable[[Manifest], Any]) -> list[pd.Series]:
    """For each name among the runs' values: `name=value` by run, or nothing where a run has no such value."""
    words = [
        {name: f"{name}={_shortened(value)}" for name, value in values_of(about).items() if value is not None}
        for about in manifests.values()
    ]
    return [column for _, column in pd.DataFrame(words, index=list(manifests)).fillna("").items()]


def _shortened(value: object) -> str:
    text = " ".join(str(value).split())
    half = LONGEST // 2
    return text if len(text) <= LONGEST else f"{text[:half]}…{text[-half:]}"


def _extended(names: pd.Series, words: pd.Series) -> pd.Series:
    return names.mask(words != "", names + " · " + words)
