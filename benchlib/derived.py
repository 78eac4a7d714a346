"""The columns that no row stores: its cost, its reply's length, its run's tags and the options that differ."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from benchlib import pricing
from benchlib.records import Call, Manifest

COLUMNS = ["cost", "reply_length"]


def added(frame: pd.DataFrame, about: Manifest, calls: Iterable[Call]) -> pd.DataFrame:
    """One run's results with COLUMNS and its tags. A column that the run has of its own stays as it is."""
    columns = {"cost": _costs(calls, frame.calls), "reply_length": frame.reply.str.len().astype("Int64")}
    return _with_columns(frame, {**columns, **about.get("tags", {})})


def _costs(calls: Iterable[Call], keys_by_row: Iterable[list[str]]) -> list[float]:
    """The dollars of each row's requests, without a judge's. NaN if it has none, or one of unknown cost."""
    prices = pricing.given()
    dollars: dict[str, float] = {}
    of_judge = set()
    for call in calls:
        if call["role"] == "grade":
            of_judge.add(call["key"])
        elif "error" not in call:
            cost = 0.0 if pricing.is_unbilled(call["model"], prices) else pricing.cost(call, prices)
            dollars[call["key"]] = math.nan if cost is None else cost
    amounts = ([dollars.get(key, math.nan) for key in keys if key not in of_judge] for keys in keys_by_row)
    return [sum(of_row) if of_row else math.nan for of_row in amounts]


def together(parts: Sequence[pd.DataFrame], manifests: Sequence[Manifest]) -> pd.DataFrame:
    """Several runs' results as one frame, with a column for each option in which the runs differ."""
    options = [_options(about) for about in manifests]
    names = dict.fromkeys(name for of_run in options for name in of_run)
    differing = [name for name in names if len({of_run.get(name) for of_run in options}) > 1]
    labelled = [
        _with_columns(part, {name: value for name, value in of_run.items() if name in differing})
        for part, of_run in zip(parts, options, strict=True)
    ]
    return pd.concat(labelled, ignore_index=True)


def _options(about: Manifest) -> dict[str, Any]:
    """A run's options and system prompt. A list or a dict becomes text, so that rows can be grouped by it."""
    options = {**about["options"], "system": about.get("system")}
    return {
        name: json.dumps(value, sort_keys=True) if isinstance(value, list | dict) else value
        for name, value in options.items()
        if value is not None
    }


def _with_columns(frame: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """The frame with those of the columns that it lacks."""
    missing = {name: values for name, values in columns.items() if name not in frame}
    return pd.concat([frame, pd.DataFrame(missing, index=frame.index)], axis="columns") if missing else frame
