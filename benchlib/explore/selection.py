"""Which tasks the explorer lists: plain pandas, with no widget. A and B are the two runs on view."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchlib import stats
from benchlib.explore.columns import ALL, TOLERANCE
from benchlib.explore.search import EVERYWHERE, NO_HITS, ONLY_B, Search
from benchlib.runs import frames

RIGHT, WRONG, PARTLY, NOT_MEASURED = "right", "wrong", "partly right", "not measured"
VERDICTS = (RIGHT, WRONG, PARTLY, NOT_MEASURED)
AS_RUN, A_AHEAD, B_AHEAD = "as run", "A ahead first", "B ahead first"
ORDERS = (AS_RUN, A_AHEAD, B_AHEAD)
PAGE = 12  # tasks in the grid; they fill rows of 2, 3, 4 or 6


@dataclass(frozen=True)
class Filters:
    """What a task must be like to be listed. All of these hold at once."""

    category: str = ALL
    status: str = ALL  # of any of A's rows
    verdict_a: str = ALL
    verdict_b: str = ALL
    disagree: bool = False
    text: str = ""
    scope: str = EVERYWHERE
    order: str = AS_RUN

    @property
    def needs_b(self) -> bool:
        return self.verdict_b != ALL or self.disagree or self.order != AS_RUN or self.scope == ONLY_B


class Selected(NamedTuple):
    tasks: pd.DataFrame  # rows of `compared`
    hits: pd.DataFrame  # where the text was found, as from `Search.hits`


def sides(frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """What can be chosen as A or B: each run of a named frame, and each setting of a run that has several.

    The rows keep their index and leave their texts behind.
    """
    found = {}
    for name, rows in frames.without_texts(frame).groupby("name", sort=False):
        found[str(name)] = rows
        if rows.setting.nunique() > 1:
            for setting, own in rows.groupby("setting", sort=False):
                found[f"{name} · {setting}"] = own.assign(name=f"{name} · {setting}")
    return found


def outcomes(rows: pd.DataFrame) -> pd.DataFrame:
    """For each task of one run: its `verdict`, its mean `score` and how many samples are `unmeasured`.

    Each sample counts with its last round. A task is right if all its samples score 1, and wrong if all
    score 0. So one sample without a score is enough to make it neither.
    """
    last_rounds = rows.sort_values("round").drop_duplicates(["task_id", "setting", "sample"], keep="last")
    scores = stats.scorable(last_rounds).groupby("task_id").score
    unmeasured = scores.size() - scores.count()
    verdict = np.select(
        [unmeasured > 0, scores.min() == 1, scores.max() == 0], [NOT_MEASURED, RIGHT, WRONG], default=PARTLY
    )
    return pd.DataFrame({"verdict": verdict, "score": scores.mean(), "unmeasured": unmeasured})


def compared(a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
    """A row for each task of A, with both runs' outcomes and A's `lead`. B's are missing where it lacks the task."""
    tasks = a.groupby("task_id", sort=False)[["category"]].first()
    tasks = tasks.join(outcomes(a).add_suffix("_a")).join(outcomes(b).add_suffix("_b"))
    return tasks.assign(lead=tasks.score_a - tasks.score_b)


def select(a: pd.DataFrame, b: pd.DataFrame, filters: Filters, search: Search) -> Selected:
    """The tasks that pass the filters. B may have no rows."""
    tasks = compared(a, b)
    wanted = {"category": filters.category, "verdict_a": filters.verdict_a, "verdict_b": filters.verdict_b}
    for column, value in wanted.items():
        if value != ALL:
            tasks = tasks[tasks[column] == value]
    if filters.disagree:
        tasks = tasks[tasks.lead.abs() > TOLERANCE]
    if filters.status != ALL:
        a = a[a.status == filters.status]  # so the text, too, must be in a reply of this status
        tasks = tasks[tasks.index.isin(a.task_id.unique())]
    hits = NO_HITS
    if filters.text:
        hits = search.hits(a, b, filters.text, filters.scope)
        tasks = tasks[tasks.index.isin(hits.task_id.unique())]
    if filters.order != AS_RUN:
        tasks = tasks.sort_values("lead", ascending=filters.order == B_AHEAD, kind="stable")
    return Selected(tasks, hits)


def matching_ids(ids: pd.Series, typed: str) -> list[str]:
    """The id that was typed; or else those that equal it in any case; or else those that hold it."""
    ids = ids.drop_duplicates()
    lower, wanted = ids.str.lower(), typed.strip().lower()
    for matches in (ids == typed, lower == wanted, lower.str.contains(wanted, regex=False)):
        if matches.any():
            return ids[matches].tolist()
    return []
