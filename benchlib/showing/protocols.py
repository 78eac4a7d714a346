"""The same replies under the kit's rules and the authors'."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from benchlib import benchmarks
from benchlib.compare.board import Board
from benchlib.compare.differences import contrast, holm
from benchlib.core import BenchlibError, Benchmark, Grade, Reply, Status, Task
from benchlib.runs import frames
from benchlib.runs.frames import Manifest, Row, row_key
from benchlib.runs.grade import grade
from benchlib.runs.regrade import without_failures
from benchlib.runs.replies import marked
from benchlib.scoring import stats

KEY = ["task_id", "setting", "sample", "round"]
SCORES = ["score_kit", "score_upstream"]  # only a reply that has both counts
VERDICT = ["score", "status", "extracted", "detail"]
NEEDED = [*KEY, *VERDICT, "run", "benchmark", "entry", "cluster", "category", "average"]
NEEDED += ["reply", "carried", "calls"]
OTHER_PROTOCOL = {"kit": "upstream", "upstream": "kit"}


@dataclass(frozen=True)
class Regraded:
    """A board's replies under both protocols."""

    scores: pd.DataFrame  # a row for each entry: its last round, on the replies that both can grade
    flips: pd.DataFrame  # a row for each reply, of any round, whose score differs
    notes: list[str]


def regrade(board: Board, ask_judge: bool = False) -> Regraded:
    """Grade each run under the protocol that it did not use. A run that used neither is skipped.

    Args:
        board: A board from `boards`.
        ask_judge: Whether each run's own judge may be asked. Without it no request is sent, and a reply that
            needs a verdict which is not cached is left out.

    Returns:
        Each entry's `scores` under both protocols, the `flips` of single replies, and `notes` for the reader.

    Example:
        >>> import benchlib as bl
        >>> bench = bl.load("blink", limit=2)
        >>> _ = bl.run(lambda task, ask: task.reference, bench, "baseline:random", out="runs/right")
        >>> [board] = bl.compare.boards("runs/right")
        >>> bl.compare.regrade(board).scores[["kit", "upstream", "replies"]]
           kit  upstream  replies
        0  1.0       1.0        2
    """
    if benchmarks.about(board.benchmark).any_set:
        return Regraded(pd.DataFrame(), pd.DataFrame(), ["benchlib has no authors' rules for this set."])
    scores, flips, notes = [], [], []
    for run, stored in board.frame[NEEDED].groupby("run", sort=False):
        rules, name = board.manifests[str(run)]["rules"], stored.entry.iloc[0]
        own = rules.get("protocol")
        if own not in ("kit", "upstream") or stored.score.isna().all():
            continue
        other = OTHER_PROTOCOL[own]
        judge_is_spared = bool(rules.get("judge")) and not ask_judge
        try:
            again = _graded(stored, other, ask_judge)
        except BenchlibError as error:
            notes.append(f"{name} could not be graded under {other} rules: {error}")
            continue
        if judge_is_spared and again.score.count() < stored.score.count():
            notes.append(
                f"{name}: its judge was not asked, so replies that need it are left out (see ask_judge)."
            )
        both = stored.merge(again[[*KEY, *VERDICT]], on=KEY, how="left", suffixes=(f"_{own}", f"_{other}"))
        flips.append(_flips(both))
        last_round = both[both["round"] == both["round"].max()]
        scores += [_summary(str(entry), rows) for entry, rows in last_round.groupby("entry", sort=False)]
    if not scores:
        return Regraded(pd.DataFrame(), pd.DataFrame(), notes)
    table = pd.DataFrame(scores).sort_values("kit", ascending=False, kind="stable")
    table = table.sort_values("lacks", key=lambda words: words != "", kind="stable", ignore_index=True)
    if not any(table.lacks):
        table = table.drop(columns="lacks")
    table.insert(table.columns.get_loc("p") + 1, "p_adjusted", holm(table.p))
    return Regraded(table, pd.concat(flips, ignore_index=True), notes)


def _graded(stored: pd.DataFrame, protocol: str, ask_judge: bool) -> pd.DataFrame:
    """The results of one run, graded under this protocol."""
    benchmark, run = stored.benchmark.iloc[0], stored.run.iloc[0]
    if _only_reads_text(frames.manifest(run)):
        return reread(run, protocol)
    again = grade(benchmark, run, protocol=protocol, ask_judge=ask_judge)
    again.attrs.clear()
    return stats.scorable(again)


def _flips(both: pd.DataFrame) -> pd.DataFrame:
    """The replies whose score depends on the protocol, with both verdicts."""
    rows = both.dropna(subset=SCORES)
    flipped = (rows.score_kit != rows.score_upstream) & ~rows.carried.astype(bool)
    verdicts = [f"{name}_{protocol}" for name in VERDICT for protocol in ("kit", "upstream")]
    return rows.loc[flipped, ["entry", "task_id", "sample", "round", *verdicts, "reply"]]


def _summary(entry: str, both: pd.DataFrame) -> dict[str, object]:
    """An entry's score under each protocol, and their paired difference."""
    rows = both.dropna(subset=SCORES)
    tasks = rows[["task_id", "cluster", "category", "average"]]
    kit, upstream = tasks.assign(score=rows.score_kit), tasks.assign(score=rows.score_upstream)
    test = contrast(kit, upstream)
    every_task = both[["task_id", "category"]].drop_duplicates("task_id")
    is_gradable = every_task.task_id.isin(rows.task_id).tolist()
    return {
        "entry": entry,
        "kit": stats.score(kit).score.item() if len(rows) else math.nan,
        "upstream": stats.score(upstream).score.item() if len(rows) else math.nan,
        **{name: test[name] for name in ("difference", "low", "high", "p")},
        "only_kit": int((rows.score_kit > rows.score_upstream).sum()),
        "only_upstream": int((rows.score_kit < rows.score_upstream).sum()),
        "replies": len(rows),
        "left_out": len(both) - len(rows),
        "lacks": stats.lacking(every_task.category.tolist(), is_gradable),
    }


def _only_reads_text(manifest: Manifest) -> bool:
    """Whether grading this run neither runs code nor asks a judge."""
    if manifest["benchmark"] not in benchmarks.NAMES or manifest["rules"].get("judge"):
        return False
    return getattr(benchmarks.module(manifest["benchmark"]), "RUNS_NO_CODE", False)


def reread(run: str, protocol: str) -> pd.DataFrame:
    """The verdicts that `bl.grade` gives under this protocol, without reading the run's images or writing a folder."""
    manifest = frames.manifest(run)
    records: list[Any] = frames.stored_tasks(run)
    tasks = [Task(**{**record, "images": ()}) for record in records]
    rules = {**manifest["rules"], "protocol": protocol}
    bench = benchmarks.module(manifest["benchmark"]).build(tasks, manifest["source"], **rules)
    bench, by_id = without_failures(bench), {task.id: task for task in bench}
    rows = []
    for key, row in {row_key(row): row for row in frames.stored_rows(run)}.items():
        grade = _grade(bench, by_id[row["task_id"]], row, was_imported=manifest["endpoint"] is None)
        rows.append([*key, grade.score, str(grade.status), grade.extracted, grade.detail])
    return pd.DataFrame(rows, columns=[*KEY, *VERDICT]).astype({"score": float})


def _grade(bench: Benchmark, task: Task, row: Row, was_imported: bool) -> Grade:
    if row["reply"] is None:
        return Grade(Status.NOT_MEASURED)
    reply = Reply(row["reply"], reasoning=row["reasoning"] or "", finish=row["finish"])
    return bench.grade(task, marked(reply, task) if was_imported else reply)
