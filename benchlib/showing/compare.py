"""From runs to findings: what `bl.compare` offers. docs/compare.md is the manual."""

import pandas as pd

from benchlib import benchmarks, files
from benchlib.runs import frames
from benchlib.scoring import ranking
from benchlib.scoring.boards import Board, board, pool
from benchlib.scoring.losses import blame, can_split, losses
from benchlib.scoring.pairs import effects, every_pair, holm, paired, ranges, swaps
from benchlib.scoring.ranking import edits, head_to_head, leaderboard, study
from benchlib.scoring.spending import cost
from benchlib.scoring.thresholds import thresholds
from benchlib.showing import sentences
from benchlib.showing.methods import disputes, methods
from benchlib.showing.plot import plot_differences, plot_leaderboard, plot_losses
from benchlib.showing.protocols import regrade
from benchlib.showing.sentences import findings, of_effects, points


def boards(*folders: files.PathLike) -> list[Board]:
    """Read the runs at or below the folders (by default `runs`), and sort them into boards.

    Returns:
        A board for each benchmark, with official, starter and own data apart, and one for each set and split
        of `mcq` or `vqa`, in the order of their titles.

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
    leader = sentences.of_ranking(contest.assign(entry=contest.name))
    leader = f"{contest.benchmark.iloc[0]}, {contest.contest.iloc[0]}: {leader}"
    if gaps.empty:
        return leader
    names = dict(zip(table.entry, table.name, strict=True))
    gaps = gaps.assign(low=gaps.difference_low, high=gaps.difference_high, baseline=gaps.baseline.map(names))
    if len(contest) == len(table):
        return f"{leader} {of_effects(gaps, gaps.name)}"
    return of_effects(gaps, gaps.name + " in " + gaps.contest + " on " + gaps.benchmark + ",")
