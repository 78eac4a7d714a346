"""Finds plain text, in any case, in the tasks' questions and in the replies."""

import functools
import re
from typing import NamedTuple

import pandas as pd

from benchlib.runs import frames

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
                whole = "\n".join(
                    self.frame[name].loc[[hit.Index]].fillna("").item() for name in frames.TEXTS
                )
            found += _excerpt(hit.place, whole, text)
        return found

    def _in_replies(self, text: str) -> pd.Series:
        """Searches whole columns, since picking rows first would copy their texts."""
        return _contains(self.frame.reply, text) | _contains(self.frame.reasoning, text)


def _questions(run: str) -> pd.Series:
    """The text of each of the run's tasks, by its id: all its fields, and the id itself."""
    texts = {
        task["id"]: "\n".join([*map(str, task["fields"].values()), task["id"]])
        for task in frames.stored_tasks(run)
    }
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
