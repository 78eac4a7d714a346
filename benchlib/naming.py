"""Names runs by what differs between them, so that nobody has to tell two folders' hashes apart."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.runs import frames
from benchlib.runs.folder import Manifest

LONGEST = 40  # characters of a value


def told_apart(names: pd.Series) -> pd.Series:
    """The names, whose index is the runs' folders, each made long enough to be unique.

    Tags that differ are always named. Other facts are, where they differ between runs that share a name.
    """
    manifests = {run: frames.manifest(run) for run in names.index}
    tags = _table({run: about.get("tags", {}) for run, about in manifests.items()})
    for tag in tags:
        if tags[tag].nunique() > 1:
            names = _extended(names, tags[tag])
    for fact in _facts(manifests):
        helps = fact.groupby(names).transform("nunique") > 1
        names = _extended(names, fact.where(helps, ""))
    return names


def _facts(manifests: Mapping[str, Manifest]) -> Iterator[pd.Series]:
    """What can tell runs apart, as words for each run. The most telling comes first."""
    for field in ("options", "rules"):
        table = _table({run: dict(about).get(field) for run, about in manifests.items()})
        yield from (table[name] for name in table)
    yield pd.Series({run: _shortened("; ".join(about["settings"])) for run, about in manifests.items()})
    for facts_of in (_setup, _switches):
        table = _table({run: facts_of(about) for run, about in manifests.items()})
        yield from (table[name] for name in table)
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


def _switches(about: Manifest) -> dict[str, Any]:
    """The numbers and flags that the method reads, such as `join`."""
    values = (about["method"] or {}).get("values", {})
    return {name: value for name, value in values.items() if isinstance(value, int | float)}


def _versions(manifests: Mapping[str, Manifest]) -> pd.Series:
    """Numbers the edits of an experiment's method and prompts, from the oldest."""
    runs = pd.DataFrame(
        {
            "created": about.get("created", ""),
            "experiment": about["experiment"],
            "method": files.digest([_method(about), about["prompts"]]),
        }
        for about in manifests.values()
    )
    runs = runs.set_axis(list(manifests)).sort_values("created", kind="stable")
    numbers = runs.groupby("experiment").method.transform(lambda methods: pd.factorize(methods)[0] + 1)
    return "version " + numbers.astype(str).loc[list(manifests)]


def _method(about: Manifest) -> object:
    """Graded replies have their own hash in place of a method's, and other replies are no edit."""
    return about.get("method_source") or (None if about.get("graded_from") else about["method"])


def _table(values_by_run: Mapping[str, Any]) -> pd.DataFrame:
    """`name=value` for each run and name, or nothing where the run has no such value."""
    words = [
        {name: f"{name}={_shortened(value)}" for name, value in values.items() if value is not None}
        for values in values_by_run.values()
    ]
    return pd.DataFrame(words, index=list(values_by_run)).fillna("")


def _shortened(value: object) -> str:
    text = " ".join(str(value).split())
    half = LONGEST // 2
    return text if len(text) <= LONGEST else f"{text[:half]}…{text[-half:]}"


def _extended(names: pd.Series, words: pd.Series) -> pd.Series:
    return names.mask(words != "", names + " · " + words)
