"""Which tasks the explorer lists: plain pandas, with no widget. A and B are the two runs on view."""

import functools
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchlib import benchmarks
from benchlib.core import BenchlibError
from benchlib.runs import frames
from benchlib.scoring import stats
from benchlib.scoring.labels import told_apart

ALL = "all"  # a menu's option that filters nothing
TOLERANCE = 1e-9  # runs disagree on a task if their mean scores differ by more
QUESTION, REPLY_A, REPLY_B = "the question", "A's reply", "B's reply"
EVERYWHERE, ONLY_B = "questions and replies", "B's replies"
SCOPES = {
    EVERYWHERE: (QUESTION, REPLY_A, REPLY_B),
    "questions": (QUESTION,),
    "replies": (REPLY_A, REPLY_B),
    "A's replies": (REPLY_A,),
    ONLY_B: (REPLY_B,),
}
NO_HITS = pd.DataFrame(columns=["task_id", "run", "place"])
CONTEXT = 70  # characters shown on each side of what was found
RIGHT, WRONG, PARTLY, NOT_MEASURED = "right", "wrong", "partly right", "not measured"
VERDICTS = (RIGHT, WRONG, PARTLY, NOT_MEASURED)
AS_RUN, A_AHEAD, B_AHEAD = "as run", "A ahead first", "B ahead first"
ORDERS = (AS_RUN, A_AHEAD, B_AHEAD)
PAGE = 12  # tasks in the grid; they fill rows of 2, 3, 4 or 6


def named(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with a column `name` that tells its runs apart, and `task_set`, within which ids name one task."""
    if frame.empty:
        raise BenchlibError("There are no rows to show.")
    runs = frame.drop_duplicates("run").set_index("run", drop=False)
    sets = runs.run.map(_title)
    names = runs.model + " · " + runs.experiment
    if sets.nunique() > runs.benchmark.nunique():
        names = sets + " · " + names
    names = told_apart(names)
    return frame.assign(name=frame.run.map(names), task_set=frame.run.map(sets)).reset_index(drop=True)


def _title(run: str) -> str:
    manifest = frames.manifest(run)
    return benchmarks.title(manifest["benchmark"], manifest["source"])


class Excerpt(NamedTuple):
    """What was found, with the text around it."""

    place: str
    before: str
    found: str
    after: str


class Search:
    """Searches one frame of results. It remembers enough that a change of the other filters costs nothing."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.questions = functools.cache(_questions)
        self.in_replies = functools.lru_cache(maxsize=1)(self._in_replies)

    def hits(self, a: pd.DataFrame, b: pd.DataFrame, text: str, scope: str = EVERYWHERE) -> pd.DataFrame:
        """The `task_id`, `run` and `place` of those rows of A and B that hold the text, by the frame's index."""
        found = []
        for place in SCOPES[scope]:
            rows = (b if place == REPLY_B else a)[["task_id", "run"]]
            if rows.empty:
                continue
            if place == QUESTION:
                questions = self.questions(rows.run.iloc[0])
                holds = rows.task_id.isin(questions.index[_contains(questions, text)])
            else:
                holds = self.in_replies(text).loc[rows.index]
            found.append(rows[holds].assign(place=place))
        return pd.concat(found) if found else NO_HITS

    def excerpts(self, hits: pd.DataFrame, text: str) -> list[Excerpt]:
        """For one task's hits: the first in the question, and the first in each run's replies."""
        found = []
        for hit in hits.drop_duplicates("place").itertuples():
            if hit.place == QUESTION:
                whole = self.questions(hit.run)[hit.task_id]
            else:
                whole = "\n".join(self.frame.loc[hit.Index, list(frames.TEXTS)].fillna(""))
            found += _excerpt(hit.place, whole, text)
        return found

    def _in_replies(self, text: str) -> pd.Series:
        """Searches whole columns, since picking rows first would copy their texts."""
        return _contains(self.frame.reply, text) | _contains(self.frame.reasoning, text)


def _questions(run: str) -> pd.Series:
    """The text of each of the run's tasks, by its id: all its fields, and the id itself."""
    tasks = frames.stored_tasks(run)
    texts = {task["id"]: "\n".join([*map(str, task["fields"].values()), task["id"]]) for task in tasks}
    return pd.Series(texts, dtype=str)


def _contains(texts: pd.Series, text: str) -> pd.Series:
    return texts.str.contains(text, case=False, regex=False, na=False)


def _excerpt(place: str, whole: str, text: str) -> list[Excerpt]:
    match = re.search(re.escape(text), whole, re.IGNORECASE)
    if match is None:  # pandas and `re` disagree on the case of a few letters, such as ß
        return []
    start, end = max(0, match.start() - CONTEXT), match.end() + CONTEXT
    before, after = whole[start : match.start()], whole[match.end() : end]
    if start > 0:
        before = f"…{before}"
    if end < len(whole):
        after = f"{after}…"
    return [Excerpt(place, before, match.group(), after)]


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
    conditions = {NOT_MEASURED: unmeasured > 0, RIGHT: scores.min() == 1, WRONG: scores.max() == 0}
    verdict = np.select(list(conditions.values()), list(conditions), default=PARTLY)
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
