"""From runs to findings: what `bl.compare` offers. docs/compare.md is the manual."""

import pandas as pd

from benchlib import benchmarks, files
from benchlib.asking import progress
from benchlib.core import BenchlibError
from benchlib.runs import frames
from benchlib.scoring import pairs, ranking, stats
from benchlib.scoring.boards import Board, board
from benchlib.scoring.losses import blame, can_split, losses
from benchlib.scoring.pairs import effects, every_pair, holm, paired, ranges, swaps
from benchlib.scoring.pooling import pool
from benchlib.scoring.ranking import edits, head_to_head, leaderboard, study
from benchlib.scoring.spending import cost
from benchlib.showing import protocols
from benchlib.showing.methods import disputes, methods
from benchlib.showing.plot import plot_differences, plot_leaderboard, plot_losses
from benchlib.showing.sentences import findings, of_effects, of_ranking, points

FLIP = ["benchmark", "entry", "task_id", "sample", "score_kit", "score_upstream"]
FLIP += ["extracted_kit", "extracted_upstream", "reply"]


def boards(*folders: files.PathLike) -> list[Board]:
    """Read the runs at or below the folders (by default `runs`), and sort them into boards.

    Returns:
        A board for each benchmark, with official, starter and own data apart, and one for each set and split
        of `mcq`, in the order of their titles.

    Example:
        >>> boards(files.shipped("data", "runs", "256m"))
        [HumanEval-V (starter tasks): 2 entries]
    """
    manifests = {str(run): frames.manifest(run) for run in frames.find(*folders or ["runs"])}
    by_title: dict[str, dict[str, frames.Manifest]] = {}
    for run in sorted(manifests, key=lambda run: manifests[run].get("created", "")):
        by_title.setdefault(_title(manifests[run]), {})[run] = manifests[run]
    return [board(title, own) for title, own in sorted(by_title.items())]


def _title(about: frames.Manifest) -> str:
    source = about["source"]
    if source.get("data") == "starter" and not source.get("official"):
        data = "(starter tasks)"
    elif source.get("official") or benchmarks.about(about["benchmark"]).any_set:
        data = source.get("split") or ""
    else:
        data = "(generated twin tasks)" if source.get("generated") else "(own data)"
    return f"{benchmarks.title(about['benchmark'], source)} {data}".strip()


def of_study(table: pd.DataFrame) -> str:
    """The finding of a `study`: who leads, or across several contests, which differences are clear of zero."""
    contest, gaps = ranking.largest(table), table.dropna(subset="difference")
    leader = of_ranking(contest.assign(entry=contest.name).drop(columns="tied_with"))
    leader = f"{contest.benchmark.iloc[0]}, {contest.contest.iloc[0]}: {leader}"
    if gaps.empty:
        return leader
    gaps = gaps.assign(low=gaps.difference_low, high=gaps.difference_high)
    if len(contest) == len(table):
        return f"{leader} {of_effects(gaps, gaps.name)}"
    baselines = table.set_index(["benchmark", "entry"]).loc[
        list(zip(gaps.benchmark, gaps.baseline, strict=True))
    ]
    names = baselines.name if set(gaps.model) & set(baselines.model) else baselines.model
    called = gaps.name + " in " + gaps.contest + " on " + gaps.benchmark + ","
    return of_effects(gaps.assign(baseline=names.to_numpy()), called)


def regrade(boards: list[Board], ask_judge: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Grade each run under the other protocol too. Without `ask_judge`, no request is sent.

    Returns:
        Each entry's scores under `kit` and `upstream` with their `difference`, on the replies that both can grade
        (`left_out` counts the others); and each reply whose score differs.
    """
    scores, flips = [], [pd.DataFrame()]
    for own in boards:
        try:
            replies = protocols.under_both(own, ask_judge)
        except BenchlibError as error:
            progress.say(f"{own.title} could not be graded under both protocols: {error}")
            continue
        for entry, asked in replies.groupby("entry", sort=False) if len(replies) else []:
            rows = asked.dropna(subset=["score_kit", "score_upstream"]).assign(benchmark=own.title)
            scores.append(
                {"benchmark": own.title, "entry": entry, **_gap(rows), "left_out": len(asked) - len(rows)}
            )
            flips.append(rows.loc[rows.score_kit != rows.score_upstream, FLIP])
    return pd.DataFrame(scores), pd.concat(flips, ignore_index=True)


def _gap(rows: pd.DataFrame) -> dict[str, float]:
    kit, upstream = (stats.per_task(rows, column=f"score_{name}") for name in ("kit", "upstream"))
    weights = stats.weights(len(kit), kit.stratum)
    means = {"kit": weights @ kit.score, "upstream": weights @ upstream.score} if len(rows) else {}
    gap = pairs.interval(kit.score - upstream.score, kit.cluster, kit.stratum)
    return means | dict(zip(["difference", "low", "high"], gap, strict=True))
