"""The same replies under the kit's rules and the authors'."""

from collections.abc import Iterator

import pandas as pd

from benchlib import benchmarks
from benchlib.asking import progress
from benchlib.core import BenchlibError, Reply, Task
from benchlib.runs import frames, replies
from benchlib.runs.grade import grade, without_failures
from benchlib.scoring import pairs, stats
from benchlib.scoring.boards import Board

KEY = ["task_id", "setting", "sample", "round"]
VERDICT = [*KEY, "score", "extracted"]
KEPT = [*VERDICT, "entry", "cluster", "category", "average", "reply"]
FLIP = ["benchmark", "entry", "task_id", "sample", "score_kit", "score_upstream"]
FLIP += ["extracted_kit", "extracted_upstream", "reply"]
OTHER = {"kit": "upstream", "upstream": "kit"}


def regrade(boards: list[Board], ask_judge: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Grade each run under the other protocol too. Without `ask_judge`, no request is sent.

    Returns:
        Each entry's scores under `kit` and `upstream` with their `difference`, on the replies that both can grade
        (`left_out` counts the others); and each reply whose score differs.
    """
    scores, flips = [], [pd.DataFrame()]
    for board in boards:
        try:
            for entry, asked in under_both(board, ask_judge):
                rows = asked.dropna(subset=["score_kit", "score_upstream"]).assign(benchmark=board.title)
                names = {"benchmark": board.title, "entry": entry}
                scores.append({**names, **_gap(rows), "left_out": len(asked) - len(rows)})
                flips.append(rows.loc[rows.score_kit != rows.score_upstream, FLIP])
        except BenchlibError as error:
            progress.say(f"{board.title} could not be graded under both protocols: {error}")
    return pd.DataFrame(scores), pd.concat(flips, ignore_index=True)


def _gap(rows: pd.DataFrame) -> dict[str, float]:
    by_task = rows.groupby("task_id", sort=False)
    kit, upstream, tasks = by_task.score_kit.mean(), by_task.score_upstream.mean(), by_task.head(1)
    strata = tasks.category.where(tasks.average == "categories")
    gap, low, high = pairs.interval(kit - upstream, tasks.cluster, strata)
    weights = stats.weights(len(tasks), strata)
    means = {"kit": weights @ kit, "upstream": weights @ upstream} if len(rows) else {}
    return means | {"difference": gap, "low": low, "high": high}


def under_both(board: Board, ask_judge: bool) -> Iterator[tuple[object, pd.DataFrame]]:
    """Each entry with the replies of its last round, which have a `score` and an `extracted` for each protocol."""
    for run, rows in stats.last_round(board.frame).groupby("run", sort=False):
        about = board.manifests[str(run)]
        own, name = about["rules"].get("protocol"), about["benchmark"]
        if own not in OTHER or not benchmarks.about(name).paper or rows.score.isna().all():
            continue
        if getattr(benchmarks.module(name), "RUNS_NO_CODE", False) and not about["rules"].get("judge"):
            again = _reread(str(run), rows.dropna(subset="reply"), about, OTHER[own])
        else:
            again = stats.scorable(grade(name, str(run), protocol=OTHER[own], ask_judge=ask_judge))
        both = rows[KEPT].merge(again[VERDICT], "left", KEY, suffixes=(f"_{own}", f"_{OTHER[own]}"))
        yield from both.groupby("entry", sort=False)


def _reread(run: str, rows: pd.DataFrame, about: frames.Manifest, protocol: str) -> pd.DataFrame:
    """The verdicts of `bl.grade`, without reading the run's images or writing a folder."""
    tasks = [Task(**{**record, "images": ()}) for record in frames.stored_tasks(run)]
    rules = about["rules"] | {"protocol": protocol}
    bench = without_failures(benchmarks.module(about["benchmark"]).build(tasks, about["source"], **rules))
    by_id, grades = {task.id: task for task in bench}, []
    stored = rows[["task_id", "reply", "reasoning", "finish"]].fillna("")
    for task_id, text, reasoning, finish in stored.to_numpy():
        task, reply = by_id[task_id], Reply(text, reasoning, finish=finish or None)
        grades.append(bench.grade(task, reply if about["endpoint"] else replies.marked(reply, task)))
    return rows.assign(score=[one.score for one in grades], extracted=[one.extracted for one in grades])
