"""The same replies under the kit's rules and the authors'."""

import pandas as pd

from benchlib import benchmarks
from benchlib.core import Reply, Task
from benchlib.runs import frames, regrade, replies
from benchlib.runs.grade import grade
from benchlib.scoring import stats
from benchlib.scoring.boards import Board

KEY = ["task_id", "setting", "sample", "round"]
KEPT = [*KEY, "entry", "cluster", "category", "average", "reply"]
OTHER = {"kit": "upstream", "upstream": "kit"}


def under_both(board: Board, ask_judge: bool) -> pd.DataFrame:
    """Grade a board's last rounds under the protocol that each run did not use.

    A row for each reply has `score_kit`, `score_upstream`, `extracted_kit` and `extracted_upstream`.
    """
    parts = []
    for run, rows in stats.last_round(board.frame).groupby("run", sort=False):
        about = board.manifests[str(run)]
        own, name = about["rules"].get("protocol"), about["benchmark"]
        if own not in OTHER or not benchmarks.about(name).paper or rows.score.isna().all():
            continue
        if getattr(benchmarks.module(name), "RUNS_NO_CODE", False) and not about["rules"].get("judge"):
            again = _reread(rows, about, OTHER[own])
        else:
            again = stats.scorable(grade(name, str(run), protocol=OTHER[own], ask_judge=ask_judge))
        verdicts, suffixes = ["score", "extracted"], (f"_{own}", f"_{OTHER[own]}")
        parts.append(rows[KEPT + verdicts].merge(again[KEY + verdicts], "left", KEY, suffixes=suffixes))
    return pd.concat(parts or [pd.DataFrame()], ignore_index=True)


def _reread(rows: pd.DataFrame, about: frames.Manifest, protocol: str) -> pd.DataFrame:
    """The verdicts of `bl.grade`, without reading the run's images or writing a folder."""
    tasks = [Task(**{**record, "images": ()}) for record in frames.stored_tasks(rows.run.iloc[0])]
    rules = {**about["rules"], "protocol": protocol}
    bench = regrade.without_failures(
        benchmarks.module(about["benchmark"]).build(tasks, about["source"], **rules)
    )
    by_id, rows, grades = {task.id: task for task in bench}, rows.dropna(subset="reply"), []
    for task_id, text, reasoning, finish in (
        rows[["task_id", "reply", "reasoning", "finish"]].fillna("").to_numpy()
    ):
        task, reply = by_id[task_id], Reply(text, reasoning, finish=finish or None)
        grades.append(bench.grade(task, reply if about["endpoint"] else replies.marked(reply, task)))
    return rows.assign(score=[one.score for one in grades], extracted=[one.extracted for one in grades])
