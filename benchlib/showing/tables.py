"""Tables for a reader: in percent, as text and as HTML."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchlib.files.markup import Html, render

PERCENT = ["score", "published", "kit", "upstream", "picture", "facts", "chance"]
PERCENT += ["lowest", "highest", "worst_case"]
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
    "tied_with": "tied with",
    "p_adjusted": "p (Holm)",
}


class Cell(NamedTuple):
    text: str  # one line
    side: str  # "right" in a column of numbers, and else "left"
    is_bold: bool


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
    for name, values in table.filter(UNITS).infer_objects().select_dtypes("number").items():
        shown[name] = (100 * values).round(1) + 0.0  # adding 0.0 turns -0.0 into 0.0
    for low, high in RANGES.items():
        if low in table and high in table:
            shown[low] = list(map(span, table[low], shown.pop(high)))
    for name, values in table.filter(["p", "p_adjusted"]).items():
        shown[name] = values.map("{:.4f}".format, na_action="ignore").mask(values < 0.0001, "<0.0001")
    optional = shown.filter(["left_out", "at_least", "lacks", "cautions"])
    return shown.drop(columns=[name for name in optional if not shown[name].any()]).rename(columns=HEADERS)


def span(low: float, high: float) -> str:
    """`−2.5 to 40.0` for two fractions. An end that is not zero is never written as zero: its sign is a finding."""
    if pd.isna(low) or np.isclose(low, high):
        return ""
    ends = round(100 * low, 4), round(100 * high, 4)
    text = " to ".join(format(end, ".1g" if 0 < abs(end) < 0.05 else "z.1f") for end in ends)
    return text.replace("-", "−")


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
    header, *body = cells(rows.iloc[:limit], bold, missing="n/a")
    return Html(render("table.html", header=header, body=body, total=len(rows)))


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a named index as columns, and one row of headers."""
    table = table.reset_index(allow_duplicates=True) if any(table.index.names) else table
    headers = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in table]
    return table.set_axis(headers, axis="columns")


def cells(table: pd.DataFrame, bold: pd.DataFrame | None = None, missing: str = "") -> list[list[Cell]]:
    """The header and the rows of `flat(table)`. `bold` may lack rows and columns."""
    shown, columns = flat(table).infer_objects(), []
    marks = np.zeros(shown.shape, bool)
    if bold is not None:
        marks[:, -table.shape[1] :] = bold.reindex_like(table).isin([True]) & table.notna()
    for (name, values), own in zip(shown.items(), marks.T, strict=True):
        side = "right" if pd.api.types.is_numeric_dtype(values) else "left"
        marked = zip([str(name), *_texts(values, missing)], [False, *own], strict=True)
        columns.append([Cell(" ".join(text.split()), side, is_bold) for text, is_bold in marked])
    return list(map(list, zip(*columns, strict=True))) or [[]]


def _texts(column: pd.Series, missing: str) -> list[str]:
    """Floats get the fewest decimals that show them all, from one to four."""
    if column.dtype.kind != "f" or column.empty:
        return list(column.astype("str").fillna(missing))
    with pd.option_context("display.precision", 4):
        return column.astype(float).to_string(index=False, na_rep=missing).split("\n")
