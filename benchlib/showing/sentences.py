"""Results in words. A finding states its numbers, and the one comparison that they support."""

import collections
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchlib.core import Status, counted, first_few
from benchlib.runs import frames
from benchlib.scoring import labels, losses, pairs, ranking, stats

MAX_LISTED = 3  # scores that are all spelled out
MIN_SHARE = 0.1  # of the measured samples; from here on, replies without an answer get a note
MIN_HELP = 0.1  # facts that lift the score by less leave no room to show a loss to seeing
MIN_BLIND = 0.75  # a score with no picture from which the tasks say little about sight
UNANSWERED = {
    Status.TRUNCATED: "were cut off by the token cap",
    Status.REFUSED: "were refusals",
    Status.NO_ANSWER: "held no answer that could be read",
}
VERDICT = ["status", "score", "detail", "finish", "extracted"]


def names(table: pd.DataFrame, before: str = "k") -> pd.Series:
    """Names each row of a table by those columns in front of `before` in which the rows differ, or by its model."""
    keys = itertools.takewhile(lambda name: name != before, table)
    telling = table.filter([key for key in keys if table[key].nunique(dropna=False) > 1] or ["model"])
    words = telling.astype(object).fillna("").astype(str)
    if "run" in words and all(map(frames.is_run, words.run)):
        apart = labels.told_apart(pd.Series("", words.run.unique()))
        words["run"] = words.run.map(apart).str.removeprefix(" · ")
    for key in telling.select_dtypes("number"):
        words[key] = f"{key} " + words[key]
    return pd.Series([" · ".join(filter(None, row)) or "The model" for row in words.to_numpy()], table.index)


def points(value: float, low: float, high: float, sign: str = "") -> str:
    """`25 (10 to 41)`. An end that is not zero is never written as zero, since its sign is the finding."""
    decimals = next((n for n in range(4) if all(end == 0 or round(100 * end, n) for end in (low, high))), 4)
    value, low, high = 100 * value, 100 * low, 100 * high
    return f"{value:{sign}z.{decimals}f} ({low:z.{decimals}f} to {high:z.{decimals}f})".replace("-", "−")


def _score(row: Any) -> str:
    """A score with its interval. Where samples were not measured, the range that they leave open comes first."""
    metric = f" pass@{row.k}" if row.k > 1 else ""
    measured = f"{row.score:.1%}{metric} (95% interval {100 * row.low:.1f} to {100 * row.high:.1f})"
    if not row.not_measured:
        return f"{measured} on {counted(row.tasks, 'task')}"
    lacking = f"{row.not_measured:,} of {row.not_measured + row.samples:,} samples were not measured"
    return f"{_open_range(row)}: {lacking}, and the rest give {measured}"


def _open_range(row: Any) -> str:
    return f"from {100 * row.at_least:.1f} to {row.at_most:.1%}"


def of_scores(frame: pd.DataFrame, k: int = 1, chance: float | None = None) -> str:
    """The scores after the last round. Many are ranked if they are of one experiment on the same tasks."""
    last = stats.last_round(frames.without_texts(frame))
    table = stats.score(last, k=k)
    table = ranking.ranked(table.assign(entry=names(table)))
    if len(table) > MAX_LISTED and _is_one_contest(last):
        return of_ranking(table)
    found, count = _each(table), table.score.count()
    if count > MAX_LISTED:
        span = f"from {table.score.min():.1%} to {table.score.max():.1%}"
        found = [f"{count} scores range {span}. They differ in experiment or tasks, so they are not ranked."]
    if count == 1 and chance is not None:
        found.append(_against_chance(table.iloc[0], chance))
    if count and len(last) < len(frame):
        found.append("Scores are those of the last round.")
    return " ".join(found + _without_score(table))


def _is_one_contest(frame: pd.DataFrame) -> bool:
    tasks = frame.groupby(stats.keys(frame), dropna=False).task_id.nunique()
    kinds = frame.filter(["benchmark", "experiment", "data", "protocol"]).nunique()
    return all(tasks == frame.task_id.nunique()) and all(kinds <= 1)


def _against_chance(row: pd.Series, chance: float) -> str:
    low, high = min(row.low, row.get("at_least", 1)), max(row.high, row.get("at_most", 0))
    if low <= chance <= high:
        return f"That cannot be told from guessing, which scores {chance:.1%}."
    return f"That is {'better' if low > chance else 'worse'} than guessing, which scores {chance:.1%}."


def _each(table: pd.DataFrame) -> list[str]:
    return [f"{row.entry} scores {_score(row)}." for row in table.dropna(subset="score").itertuples()]


def _without_score(table: pd.DataFrame) -> list[str]:
    entries = list(table.entry[table.score.isna()])
    return [f"Too little was measured to give a score for {first_few(entries)}."] if entries else []


def of_ranking(table: pd.DataFrame) -> str:
    """Who leads one contest of a `leaderboard`, and who has no rank."""
    ranked = table.dropna(subset="rank")
    if len(ranked) < 2:
        return " ".join(_each(table) + _without_score(table))
    (first, second), leaders = ranked.head(2).itertuples(), list(ranked.entry[ranked["rank"] == 1])
    scores = "scores" if len(ranked) == table.score.count() else "ranked scores"
    highest = f"the highest of {len(ranked)} {scores}, {_score(first)}."
    if len(leaders) > 1:
        text = f"{first_few(leaders)} share {highest}"
    else:
        text = f"{first.entry} has {highest} Next is {second.entry} with {second.score:.1%}."
    others = table.drop(ranked.index).dropna(subset="score")
    if unranked := [f"{row.entry} ({_open_range(row)})" for row in others.itertuples()]:
        text += f" What was not measured could change the place of {first_few(unranked)}."
    return " ".join([text, *_without_score(table)])


def of_effects(table: pd.DataFrame, called: pd.Series | None = None) -> str:
    """Which differences in a table from `effects` are clear of zero, the largest first. `called` names its rows."""
    table = table.assign(name=names(table, "baseline") if called is None else called)
    table = table.dropna(subset="difference")
    table = table.sort_values("difference", key=abs, ascending=False, kind="stable")
    if table.empty:
        return "No task was measured on both sides, so nothing can be compared."
    rows = table[["name", "difference", "low", "high"]].to_numpy()
    words = np.array([f"{name} {points(gap, low, high, '+')}" for name, gap, low, high in rows])
    real = list(words[(table.low > 0) | (table.high < 0)])
    start = f"Against {first_few(list(table.baseline.astype(str).unique()), MAX_LISTED)}, in points"
    if len(words) == 1:
        verdict = "is clear of zero" if real else "holds zero, which shows neither a difference nor equality"
        return f"{start}: {words[0]}. The 95% interval {verdict}."
    intervals = f"{len(words)} intervals, which hold together at 95%"
    if not real:
        return f"{start}, the largest difference is {words[0]}. All {intervals}, include zero."
    return f"{start}: {'; '.join(real[:5])}. Zero is outside {len(real)} of {intervals}."


def findings(frame: pd.DataFrame) -> list[str]:
    """Answer "seeing or reasoning?" in a paragraph for each run on the picture.

    Example:
        >>> frame = pd.DataFrame({"experiment": ["v2c"] * 50 + ["gt_t2c"] * 50, "task_id": [*range(50)] * 2})
        >>> print(*findings(frame.assign(model="m", score=[0] * 55 + [1] * 45)))
        Of 100 points on 50 tasks, m solves 0 (0 to 7) from the picture, and loses 90 (...) to seeing and
        10 (4 to 21) to reasoning. It mainly fails to see.
    """
    found = losses.splits(frame)
    called = names(pd.DataFrame([split.names for split in found]))
    return [_of_split(name, split) for name, split in zip(called, found, strict=True)]


def _of_split(name: str, split: losses.Split) -> str:
    shown, blind = stats.per_task(split.rows), stats.per_task(split.blind)
    tasks = shown.loc[split.tasks.index] if len(split.tasks) else shown.dropna(subset="score")
    if tasks.empty:
        return f"{name} has no score from the picture."
    blind = blind.filter(tasks.index, axis="index").dropna(subset="score")
    solved, guessed = (stats.interval(rows.score, rows.cluster, rows.stratum) for rows in (tasks, blind))
    text = f"Of 100 points on {counted(len(tasks), 'task')}, {name} solves {points(*solved)} from the picture"
    if len(split.tasks):
        shares = losses.shares(split.tasks)
        *others, last = [f"{points(*shares[cause])} to {cause}" for cause in shares if cause != "solved"]
        text += f", and loses {', '.join(others)} and {last.replace('cut off', 'the token cap')}"
    found = [f"{text}.", _verdict(split, guessed)]
    if split.margin:
        found.append(f"Samples that were not measured could move a part by {100 * split.margin:.3g} points.")
    cut = split.blind.reindex(columns=VERDICT).status.eq(Status.TRUNCATED).mean()
    if cut >= MIN_SHARE:
        found.append(f"With no picture, the token cap cut off {cut:.0%} of its replies.")
    elif len(blind):
        gain = pairs.contrast(tasks, blind)
        added = points(gain["difference"], gain["low"], gain["high"])
        found.append(f"With no picture it scores {points(*guessed)}, to which the picture adds {added}.")
    return " ".join(found)


def _verdict(split: losses.Split, guessed: losses.Estimate) -> str:
    """The first of these that the numbers support."""
    blind, blind_low, _ = guessed  # NaN without such a run
    if blind >= MIN_BLIND and blind_low > 0.5:
        return "The tasks can be solved without the picture, so they say little about sight."
    if split.tasks.empty:
        return "No task was measured with the facts as text, so the rest cannot be split."
    shares, larger = losses.shares(split.tasks), losses.larger(split)
    seeing, reasoning, cut = (shares.get(cause, [0])[0] for cause in ("seeing", "reasoning", "cut off"))
    facts_help = 1 - reasoning - cut >= MIN_HELP + (0 if pd.isna(blind) else blind)
    verdicts = {
        "The token cap costs it most: raise max_tokens.": cut > max(seeing, reasoning),
        "The picture does better than the facts, so these are no measure of sight.": shares["seeing"][2] < 0,
        "It solves all that was measured, so there is no loss to split.": split.tasks.picture.min() == 1,
        "It mainly fails to see.": larger == "seeing",
        "It mainly fails to reason.": larger == "reasoning" and facts_help,
        "It mainly fails to reason: even the facts hardly help it, so its sight is not tested.": larger,
        "These tasks cannot tell which loss is larger.": True,
    }
    return next(text for text, holds in verdicts.items() if holds)


def notes(frame: pd.DataFrame) -> list[str]:
    """What a reader must know before quoting the scores. Each is said once, with the runs of which it is true."""
    rows = stats.last_round(frame.filter(["run", *stats.NAMES, "setting", "round", *VERDICT]))
    rows.attrs = {}  # pandas would copy the manifests at each step
    runs = list(stats.grouped(rows, stats.keys(rows.drop(columns="round", errors="ignore"))))
    by_note = collections.defaultdict(list)
    for name, (_, own) in zip(names(pd.DataFrame(place for place, _ in runs)), runs, strict=True):
        about = manifest(frame, own.run.iloc[0]) if "run" in own else {}
        for note in dict.fromkeys([*_of_replies(own), *about.get("notes", ())]):
            by_note[note].append(name)
    return [note if len(own) == len(runs) else f"{first_few(own)}: {note}" for note, own in by_note.items()]


def manifest(frame: pd.DataFrame, run: Any) -> frames.Manifest:
    """What one of the results' runs says of itself. It has no folder if it was graded without `out`."""
    return frame.attrs.get("manifests", {}).get(run) or frames.read_manifest(Path(run)) or {}


def _of_replies(rows: pd.DataFrame) -> Iterator[str]:
    rows = rows.reindex(columns=VERDICT)
    lacking, measured = rows[rows.score.isna()], rows.dropna(subset="score")
    if len(lacking):
        causes = lacking.detail.mode()[:1]
        cause = "".join(f" The commonest cause: {cause[:500].rstrip('.')}." for cause in causes if cause)
        yield f"{len(lacking):,} of {len(rows):,} samples were not measured, and do not count as wrong.{cause}"
    has_chosen = measured.extracted.astype(str).str.fullmatch(r"\([A-Z]\)")  # then the cap cost it nothing
    is_cut = (measured.finish == "length") & (measured.score == 0) & ~has_chosen
    statuses = measured.status.astype(object).mask(is_cut, Status.TRUNCATED)
    for status, words in UNANSWERED.items():
        if (share := statuses.eq(status).mean()) >= MIN_SHARE:
            yield f"{share:.0%} of the replies {words}, and count as wrong."
