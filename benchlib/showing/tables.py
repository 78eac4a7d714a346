"""Tables for a reader: in percent, as text and as HTML."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from benchlib.files.markup import Html, render

PERCENT = [
    "score",
    "published",
    "kit",
    "upstream",
    "picture",
    "facts",
    "chance",
    "lowest",
    "highest",
    "worst_case",
]
POINTS = ["difference", "share", "range", "noise", "noise_high", "most", "least"]
UNITS = dict.fromkeys(PERCENT, "%") | dict.fromkeys(POINTS, "points")
RANGES = {"low": "high", "difference_low": "difference_high", "at_least": "at_most"}
HEADERS = {name: f"{name.replace('_', ' ')} ({unit})" for name, unit in UNITS.items()} | {
    "low": "95% interval",
    "difference_low": "95% interval of the difference",
    "at_least": "open range (%)",
    "not_measured": "not measured",
    "left_out": "tasks left out",
    "only_baseline": "only baseline",
    "tied_with": "tied ranks",
    "p_adjusted": "p (Holm)",
}


def scores(table: pd.DataFrame) -> pd.DataFrame:
    """A table as a paper prints it: in percent or points, with each interval in one column.

    Args:
        table: A table from `score`, `paired`, `effects`, `losses`, `leaderboard` or `study`.

    Returns:
        A rounded copy, with units in its headers. A score with unmeasured samples has the range that they leave open.

    Example:
        >>> table = pd.DataFrame({"difference": [0.1234], "low": 0.05, "high": 0.2, "p_adjusted": 0.00002})
        >>> scores(table)
           difference (points) 95% interval p (Holm)
        0                 12.3  5.0 to 20.0  <0.0001
    """
    shown = table.copy()
    for name in table.filter(UNITS).infer_objects().select_dtypes("number"):
        shown[name] = (100 * table[name].astype(float)).round(1) + 0.0  # adding 0.0 turns -0.0 into 0.0
    for low, high in RANGES.items():
        if low in table and high in table:
            shown[low] = list(map(span, table[low], shown.pop(high)))
    for name in table.filter(["p", "p_adjusted"]):
        shown[name] = ["" if pd.isna(p) else "<0.0001" if p < 0.0001 else f"{p:.4f}" for p in table[name]]
    if {"tied_with", "rank", "entry"} <= set(table):
        shown["tied_with"] = _tied_ranks(table)
    empty = [
        name for name in shown.filter(["left_out", "at_least", "lacks", "cautions"]) if not shown[name].any()
    ]
    return shown.drop(columns=empty).rename(columns=HEADERS)


def span(low: float, high: float) -> str:
    """`−2.5 to 40.0` for two fractions. An end that is not zero is never written as zero: its sign is a finding."""
    if pd.isna(low) or np.isclose(low, high):
        return ""
    ends = [round(100 * end, 4) for end in (low, high)]
    return " to ".join(f"{end:.1g}" if 0 < abs(end) < 0.05 else f"{end:z.1f}" for end in ends).replace(
        "-", "−"
    )


def _tied_ranks(table: pd.DataFrame) -> list[str]:
    rows = [(row.get("benchmark"), row) for row in table.to_dict("records")]
    rank = {(board, row["entry"]): row["rank"] for board, row in rows}
    tied = [[rank.get((board, entry)) for entry in [row["entry"], *row["tied_with"]]] for board, row in rows]
    return [_stretches(ranks) if pd.notna(ranks[0]) else "" for ranks in tied]


def _stretches(ranks: Iterable[Any]) -> str:
    """`2 to 4, 7` for [2, 3, 4, 7]."""
    known = sorted({int(rank) for rank in ranks if pd.notna(rank)})
    stretches = [list(own) for _, own in itertools.groupby(known, key=lambda rank: rank - known.index(rank))]
    return ", ".join(f"{own[0]} to {own[-1]}" if len(own) > 1 else str(own[0]) for own in stretches)


def table(rows: pd.DataFrame, bold: pd.DataFrame | None = None, limit: int | None = None) -> Html:
    """A table as HTML. Its index is shown only if it has a name, and a missing value as n/a.

    Args:
        rows: Any DataFrame.
        bold: A frame like it, which is True where a value is to be bold.
        limit: The most rows to show. By default all.

    Example:
        >>> table(pd.DataFrame({"model": ["<b>"], "score": [None]})).markup
        '...>&lt;b&gt;</td><td ...>n/a</td>...'
    """
    shown = rows.iloc[:limit]
    header, *body = as_text(shown, missing="n/a")
    marks, sides = is_bold(shown, bold), ["right" if number else "left" for number in is_number(shown)]
    return Html(render("table.html", header=header, body=body, bold=marks, sides=sides, total=len(rows)))


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a named index as columns, and one row of headers."""
    table = table.reset_index(allow_duplicates=True) if any(table.index.names) else table
    headers = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in table]
    return table.set_axis(headers, axis="columns")


def is_number(table: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(kind) for kind in flat(table).dtypes]


def is_bold(table: pd.DataFrame, bold: pd.DataFrame | None) -> np.ndarray:
    """For each value of `flat(table)`, whether it is True in `bold`, which may lack rows and columns."""
    marks = np.zeros(flat(table).shape, bool)
    if bold is not None:
        marks[:, marks.shape[1] - table.shape[1] :] = bold.reindex_like(table).isin([True]) & table.notna()
    return marks


def as_text(table: pd.DataFrame, missing: str = "") -> list[list[str]]:
    """The header and the rows of `flat(table)`, each value as one line of text."""
    columns = [[str(name), *_texts(column, missing)] for name, column in flat(table).items()]
    return [[" ".join(text.split()) for text in row] for row in zip(*columns, strict=True)] or [[]]


def _texts(column: pd.Series, missing: str) -> list[str]:
    """Numbers get the fewest decimals that show them all, up to four. Percent and points have at least one."""
    numbers = [value for value in column.dropna() if isinstance(value, float)]
    fewest = int(str(column.name).endswith(("%)", "(points)")))
    exact = (f".{n}f" for n in range(fewest, 5) if all(round(number, n) == number for number in numbers))
    form = next(exact, ".4g" if max(map(abs, numbers), default=0) < 1000 else ".1f")
    texts = [format(value, form) if isinstance(value, float) else str(value) for value in column]
    return [missing if is_missing else text for text, is_missing in zip(texts, column.isna(), strict=True)]
