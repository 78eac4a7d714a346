"""Why is my score different? Walks from another tool's score to benchlib's, one cause at a time.

Each reply starts with the tool's verdict. A step gives benchlib's verdict to the replies that have its cause,
and takes the mean again. So the changes add up to the whole difference, and none is a remainder.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from benchlib.core import BenchlibError
from benchlib.replies import FAILED
from benchlib.runs import frames

START = "their score"
FAILURES = "failed requests"
UNGRADED = "questions that only they score"
UNJUDGED = "questions that only benchlib scores"
TRUNCATED = "truncated replies"
ROTATIONS = "other rotations"
READING = "replies read differently"
KEY = "another answer key"
AVERAGE = "another average"
RARE = (UNGRADED, UNJUDGED, ROTATIONS)  # steps that are left out where no reply has them
COLUMNS = ["run", "model", "split", "cause", "replies", "change", "score", "task_ids"]
OPTIONAL = ["split", "their_group", "their_answer", "their_failed_rotation", "answer", "extracted", "finish"]


def walk(frame: pd.DataFrame) -> pd.DataFrame:
    """Explain the difference between another tool's score and benchlib's.

    Args:
        frame: Results with the column `their_score`, from `bl.grade` or `bl.results`.

    Returns:
        For each run and split, a row for each step. The first has their `score` and the last benchlib's, from
        0 to 1. A step has its `cause`, its `change` of the score, and the number of `replies` whose verdict it
        changes, with their `task_ids`.

    Example:
        >>> import pandas as pd
        >>> import benchlib as bl
        >>> table = pd.DataFrame({"id": [1, 2], "question": "Red?", "A": "yes", "B": "no", "answer": "B"})
        >>> table = table.assign(reply=["B", "As it is blue, (B)."], their_score=[1, 0])
        >>> bl.outside.walk(bl.grade("mcq", table))[["cause", "change", "score", "task_ids"]]
                              cause  change  score task_ids
        0               their score     0.0    0.5       []
        1           failed requests     0.0    0.5       []
        2         truncated replies     0.0    0.5       []
        3  replies read differently     0.5    1.0      [2]
        4        another answer key     0.0    1.0       []
        5           another average     0.0    1.0       []
    """
    if not has_verdicts(frame):
        raise BenchlibError("These results have no `their_score`. Grade a file that holds a tool's verdicts.")
    steps = []
    for run, split, rows in parts(frame):
        if has_verdicts(rows):
            place = {"run": run, "model": rows.model.iloc[0], "split": split}
            steps += [place | step for step in _steps(rows)]
    return pd.DataFrame(steps, columns=COLUMNS)


def has_verdicts(frame: pd.DataFrame) -> bool:
    return "their_score" in frame and bool(frame.their_score.notna().any())


def their_score(frame: pd.DataFrame) -> float:
    """The tool's score over all splits of one run, under its own average. `walk` has that of each split."""
    rows = pd.concat([part for _, _, part in parts(frame)], ignore_index=True)
    return mean(rows.their_score.astype(float), rows.their_group)


def about(frame: pd.DataFrame, run: str) -> Mapping[str, Any]:
    """A run's manifest, or nothing if it was graded without `out` and the frame has lost it."""
    manifests = frame.attrs.get("manifests", {})
    if run in manifests:
        return manifests[run]
    return frames.manifest(run) if frames.is_run(run) else {}


def parts(frame: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """The rows of each run and split, as the tools report them, with a row for each verdict that is only theirs."""
    plain = frames.without_texts(frame)
    plain.attrs = {}  # pandas copies them in every operation
    for run, rows in plain.groupby("run", sort=False):
        ungraded = pd.DataFrame(about(frame, str(run)).get("theirs", {}).get("ungraded", []))
        if len(ungraded) and _is_whole(rows, about(frame, str(run))):
            rows = pd.concat([rows, ungraded.assign(model=rows.model.iloc[0], average=rows.average.iloc[0])])
        absent = [name for name in OPTIONAL if name not in rows]
        rows = rows.reindex(columns=[*rows, *absent]).reset_index(drop=True)
        for split, part in rows.groupby(rows.split.astype(object).fillna(""), sort=False):
            yield str(run), str(split), part


def _is_whole(rows: pd.DataFrame, manifest: Mapping[str, Any]) -> bool:
    """Whether the user has not picked some of the run's questions."""
    return bool(rows.task_id.nunique() == manifest["tasks"])


def mean(scores: pd.Series, groups: pd.Series | None) -> float:
    """The mean of the scores that there are: over their groups, if they have any."""
    if groups is None or groups.isna().all():
        return float(scores.mean())
    return float(scores.groupby(groups, dropna=False).mean().mean())


def _steps(rows: pd.DataFrame) -> Iterator[dict[str, Any]]:
    verdicts = rows.their_score.astype(float)
    score = mean(verdicts, rows.their_group)
    yield _step(START, score, score, [])

    for cause, applies, ours in _causes(rows):
        unchanged = (verdicts == ours) | (verdicts.isna() & ours.isna())
        changed = applies & ~unchanged
        if changed.any() or cause not in RARE:
            verdicts = verdicts.mask(changed, ours)
            before, score = score, mean(verdicts, rows.their_group)
            yield _step(cause, before, score, rows.task_id[changed].tolist())

    our_groups = rows.category if rows.average.iloc[0] == "categories" else None
    yield _step(AVERAGE, score, mean(verdicts, our_groups), [])


def _causes(rows: pd.DataFrame) -> list[tuple[str, pd.Series, pd.Series]]:
    """Each cause, the rows that can have it, and the verdicts that they get. Their key holds until the last."""
    has_other_key = rows.their_answer.notna() & rows.score.notna() & (rows.their_answer != rows.answer)
    by_their_key = rows.score.mask(has_other_key, (rows.extracted == rows.their_answer).astype(float))
    every = pd.Series(True, rows.index)
    return [
        (FAILURES, rows.finish == FAILED, by_their_key),
        (UNGRADED, rows.score.isna(), by_their_key),
        (UNJUDGED, rows.their_score.isna(), by_their_key),
        (TRUNCATED, rows.finish == "length", by_their_key),
        (ROTATIONS, rows.their_failed_rotation.notna(), by_their_key),
        (READING, every, by_their_key),
        (KEY, every, rows.score),
    ]


def _step(cause: str, before: float, score: float, task_ids: list[str]) -> dict[str, Any]:
    return {
        "cause": cause,
        "replies": len(task_ids),
        "change": score - before,
        "score": score,
        "task_ids": task_ids,
    }
