"""From runs to findings: what `bl.compare` offers. docs/compare.md is the manual."""

from benchlib import benchmarks, files
from benchlib.runs import frames
from benchlib.scoring.boards import Board, board
from benchlib.scoring.losses import blame, can_split, losses
from benchlib.scoring.pairs import effects, every_pair, holm, paired, ranges, swaps
from benchlib.scoring.ranking import edits, leaderboard, study
from benchlib.scoring.spending import cost
from benchlib.showing.plot import plot_differences, plot_leaderboard, plot_losses
from benchlib.showing.sentences import findings, of_effects, of_ranking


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
