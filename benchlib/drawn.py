"""Reads a seaborn chart back: which row of a table each of its bars or points stands for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.category import UnitData
from matplotlib.container import BarContainer
from matplotlib.patches import Rectangle

from benchlib.core import BenchlibError, first_few

GROUP_WIDTH = 0.8  # of the bars that share a tick, in seaborn
VALUES = ["score", "difference", "share"]
ESTIMATES = [*VALUES, "low", "high", "tasks", "samples", "not_measured", "left_out"]


@dataclass(frozen=True)
class Mark:
    """A bar or a point. A row with no value has a mark too, where its bar would be."""

    place: float  # along the axis of the groups
    value: float
    color: Any
    bar: Rectangle | None = None


class Chart:
    """A chart that seaborn has just drawn from a table. Its labels and its legend name the columns."""

    def __init__(self, ax: Axes, table: pd.DataFrame) -> None:
        self.ax = ax
        self.horizontal = has_names(ax.yaxis)
        self.group_axis: Axis = ax.yaxis if self.horizontal else ax.xaxis
        self.value_axis: Axis = ax.xaxis if self.horizontal else ax.yaxis
        self.group, self.value = self.group_axis.get_label_text(), self.value_axis.get_label_text()
        if self.group not in table or self.value not in table:
            raise BenchlibError(
                "The chart's axes do not name columns of this table. "
                "Add the intervals straight after seaborn's call, before any label is changed."
            )
        legend = ax.get_legend()
        title = legend.get_title().get_text() if legend else ""
        self.hue = title if title in table else None
        self.levels = [text.get_text() for text in legend.get_texts()] if legend and self.hue else []
        self._check(table)
        rows = table.assign(tick=self._ticks(table[self.group])).dropna(
            subset="tick"
        )  # `order` may omit some
        if self.hue:
            rows = rows[rows[self.hue].astype(str).isin(self.levels)]
        self.rows = rows.reset_index(drop=True)

    def xy(self, place: Any, value: Any) -> tuple[Any, Any]:
        return (value, place) if self.horizontal else (place, value)

    def _check(self, table: pd.DataFrame) -> None:
        if self.group in VALUES and self.value not in VALUES:
            raise BenchlibError(f"seaborn took {self.group} for the groups. Give it orient='y'.")
        keys = list(dict.fromkeys([self.group, self.hue or self.group]))
        for name in keys:
            if table[name].isna().any():
                raise BenchlibError(
                    f"seaborn left out the rows that have no {name}. Fill or drop them first."
                )
        if self.hue and table[self.hue].astype(str).str.match("_|$").any():
            raise BenchlibError(
                f"A legend omits a {self.hue} that is empty or starts with _. Rename it first."
            )
        if table.duplicated(keys).any():
            apart = [
                str(name)
                for name in table.columns.difference([*keys, *ESTIMATES, self.value, "lacks"], sort=False)
                if table[name].astype(str).groupby([table[key] for key in keys]).nunique().max() > 1
            ]
            raise BenchlibError(
                f"Several rows have the same {' and '.join(keys)}, and seaborn would average them. "
                f"Select rows, or show {first_few(apart) or 'what differs'} as the hue, with its legend."
            )

    def _ticks(self, groups: pd.Series) -> pd.Series:
        if not has_names(self.group_axis):
            return groups.astype(float)
        names = [label.get_text() for label in self.group_axis.get_ticklabels()]
        return groups.astype(str).map(dict(zip(names, self.group_axis.get_ticklocs(), strict=True)))

    def marks(self) -> list[Mark]:
        """The mark of each of `rows`. Every drawn value is checked against its row's."""
        measured = self.rows.dropna(subset=self.value)
        series = [marks for marks in self._series() if marks]
        if self.hue:
            parts = [measured[measured[self.hue].astype(str) == level] for level in self.levels]
            parts = [part for part in parts if len(part)]
        else:
            parts, series = [measured], [[mark for marks in series for mark in marks]]
        if [len(part) for part in parts] != [len(marks) for marks in series]:
            raise _mismatch()
        found: dict[int, Mark] = {}
        for part, marks in zip(parts, series, strict=True):
            part, marks = part.sort_values("tick"), sorted(marks, key=lambda mark: mark.place)
            if not np.allclose(part[self.value].to_numpy(float), [mark.value for mark in marks]):
                raise _mismatch()
            found.update(zip(part.index, marks, strict=True))
        return [
            found.get(number) or self._gap(row) for number, row in enumerate(self.rows.to_dict("records"))
        ]

    def _series(self) -> Iterator[list[Mark]]:
        """seaborn draws a set of bars or a line for each level of the hue, in the legend's order."""
        for bars in self.ax.containers:
            if isinstance(bars, BarContainer):
                yield [self._bar_mark(bar) for bar in bars]
        for line in self.ax.lines:
            points = [self.xy(*point) for point in np.asarray(line.get_xydata())]
            yield [Mark(place, value, line.get_color()) for place, value in points if np.isfinite(value)]

    def _bar_mark(self, bar: Rectangle) -> Mark:
        place, _ = self.xy(*bar.get_center())
        _, value = self.xy(bar.get_width(), bar.get_height())
        return Mark(place, value, bar.get_facecolor(), bar)

    def side_by_side(self) -> int:
        """How many marks have room at each tick."""
        return len(self.levels) if self.rows.tick.duplicated().any() else 1

    def _gap(self, row: dict[Any, Any]) -> Mark:
        if self.side_by_side() == 1:
            return Mark(row["tick"], np.nan, None)
        level = self.levels.index(str(row[self.hue]))
        shift = GROUP_WIDTH * ((level + 0.5) / len(self.levels) - 0.5) if has_names(self.group_axis) else 0
        return Mark(row["tick"] + shift, np.nan, None)


def has_names(axis: Axis) -> bool:
    """Whether the axis has a tick for each group, and is no scale of numbers."""
    return isinstance(axis.get_units(), UnitData)


def _mismatch() -> BenchlibError:
    return BenchlibError(
        "The chart does not show this table's rows. Draw one seaborn chart of it on empty axes, "
        "with legend='full' if its hue is a number, and add the intervals next."
    )
