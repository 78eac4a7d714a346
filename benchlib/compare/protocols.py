"""The same replies under the kit's rules and the authors'."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files, grading, stats, watching
from benchlib.asking import Overseer
from benchlib.compare.board import Board
from benchlib.compare.differences import contrast, holm
from benchlib.core import BenchlibError, NotMeasured

KEY = ["task_id", "setting", "sample", "round"]
VERDICT = ["score", "status", "extracted", "detail"]


@dataclass(frozen=True)
class Regraded:
    scores: (
        pd.DataFrame
    )  # a row for each entry: its last round under both, on the replies that both can grade
    flips: pd.DataFrame  # a row for each reply, of any round, whose score differs
    notes: list[str]


class _Refusal(Overseer):
    def fetch(self, *request: Any, **more: Any) -> dict[str, Any]:
        raise NotMeasured("This needs a request, and ask_judge is off.")


@contextlib.contextmanager
def _no_requests() -> Iterator[None]:
    before = watching.default()
    watching.set_default(_Refusal())
    try:
        yield
    finally:
        watching.set_default(before)


def _graded(run: str, benchmark: str, protocol: str, stored: pd.DataFrame, spare_judge: bool) -> pd.DataFrame:
    try:
        again = grading.grade(benchmark, run, protocol=protocol)
    except BenchlibError:
        if not spare_judge:
            raise
        # The judge's key may be absent. Without the judge, what it decided before would seem to flip.
        again = grading.grade(benchmark, run, protocol=protocol, judge="")
        judged = {
            call["key"] for _, call in files.journal(Path(run, "calls.jsonl")) if call["role"] == "grade"
        }
        needed = stored[~stored["calls"].map(judged.isdisjoint)].set_index(KEY[:3]).index
        again["score"] = again.score.mask(again.set_index(KEY[:3]).index.isin(needed))
    again.attrs.clear()
    return stats.scorable(again)


def regrade(board: Board, ask_judge: bool = False) -> Regraded:
    """Grade each run under the protocol that it did not use.

    Without `ask_judge` no request is sent: a reply that needs a verdict which is not cached is left out.
    """
    scores, flips, notes = [], [], []
    for run, stored in board.frame.groupby("run", sort=False):
        rules, name = board.manifests[str(run)]["rules"], stored.entry.iloc[0]
        if rules.get("protocol") not in ("kit", "upstream") or stored.score.isna().all():
            continue
        own, other = ("kit", "upstream") if rules["protocol"] == "kit" else ("upstream", "kit")
        try:
            with contextlib.nullcontext() if ask_judge else _no_requests():
                again = _graded(
                    str(run), board.benchmark, other, stored, bool(rules.get("judge")) and not ask_judge
                )
        except BenchlibError as error:
            notes.append(f"{name} could not be graded under {other} rules: {error}")
            continue
        if (stored.score.notna().sum() > again.score.notna().sum()) and rules.get("judge") and not ask_judge:
            notes.append(
                f"{name}: its judge was not asked, so replies that need it are left out (see ask_judge)."
            )
        both = stored.merge(again[[*KEY, *VERDICT]], on=KEY, how="left", suffixes=(f"_{own}", f"_{other}"))
        gradable = both.score_kit.notna() & both.score_upstream.notna()
        flipped = gradable & (both.score_kit != both.score_upstream)
        flips.append(both[flipped & ~both.carried.astype(bool)])
        for entry, rows in both[both["round"] == both["round"].max()].groupby("entry", sort=False):
            scores.append({"entry": entry} | _summary(rows[gradable[rows.index]], len(rows)))
    if not scores:
        return Regraded(pd.DataFrame(), pd.DataFrame(), notes)
    table = pd.DataFrame(scores).sort_values("kit", ascending=False, kind="stable", ignore_index=True)
    table.insert(table.columns.get_loc("p") + 1, "p_adjusted", holm(table.p))
    verdicts = [f"{name}_{side}" for name in VERDICT for side in ("kit", "upstream")]
    columns = ["entry", "task_id", "sample", "round", *verdicts, "reply"]
    return Regraded(table, pd.concat(flips, ignore_index=True)[columns], notes)


def _summary(rows: pd.DataFrame, total: int) -> dict[str, object]:
    tasks = rows[["task_id", "cluster", "category", "average"]]
    sides = {side: tasks.assign(score=rows[f"score_{side}"]) for side in ("kit", "upstream")}
    test = contrast(sides["kit"], sides["upstream"])
    return (
        {side: stats.score(part).score.item() if len(rows) else float("nan") for side, part in sides.items()}
        | {name: test[name] for name in ("difference", "low", "high", "p")}
        | {"only_kit": int((rows.score_kit > rows.score_upstream).sum())}
        | {"only_upstream": int((rows.score_kit < rows.score_upstream).sum())}
        | {"replies": len(rows), "left_out": total - len(rows)}
    )
