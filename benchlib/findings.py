"""A result and its cautions, in words. Like `stats`, it knows only column names."""

import collections
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from benchlib import frames, stats
from benchlib.core import Status, counted, first_few

MOST_LISTED = 3  # scores that are all spelled out
MOST_TASKS = 0.9  # the share of the tasks that a score needs to be ranked
NOTABLE_SHARE = 0.1  # of the measured samples; from here on, replies without an answer get a caution
UNANSWERED = {
    Status.TRUNCATED: "were cut off by the token cap",
    Status.REFUSED: "were refusals",
    Status.NO_ANSWER: "held no answer that could be read",
}
Score = Mapping[str, Any]  # a row of `stats.score`'s table, with its `name`


def names(table: pd.DataFrame) -> list[str]:
    """For each row of a table from `stats.score`: its model, and whatever else tells it from the other rows."""
    keys = list(table.columns[: table.columns.get_loc("k")])
    varying = [key for key in keys if key != "model" and table[key].nunique(dropna=False) > 1]
    found = []
    for row in table.to_dict("records"):
        details = [_detail(key, row[key]) for key in varying if pd.notna(row[key]) and row[key] != ""]
        model = str(row.get("model", "The model"))
        found.append(f"{model} ({', '.join(details)})" if details else model)
    return found


def _detail(key: str, value: object) -> str:
    speaks_for_itself = key in ("benchmark", "experiment", "setting", "data", "run")
    return str(value) if speaks_for_itself else f"{key} {value}"


def last_round(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows of each run's last round."""
    if "round" not in frame or frame["round"].nunique() < 2:
        return frame
    runs = [key for key in ("run", *stats.NAMES) if key in frame]
    last = frame.groupby(runs)["round"].transform("max") if runs else frame["round"].max()
    return frame[frame["round"] == last]


def sentences(
    frame: pd.DataFrame, k: int = 1, chance: float | None = None, table: pd.DataFrame | None = None
) -> list[str]:
    """What the results say: the scores after the last round. `table` gives those, if they are at hand."""
    frame = frames.without_texts(frame)
    final = last_round(frame)
    scores = _scores(stats.score(final, k=k) if table is None else table)
    measured = [score for score in scores if score["tasks"]]
    unmeasured = [score["name"] for score in scores if not score["tasks"]]

    if len(measured) > MOST_LISTED:
        found = _of_many(final, measured, k)
    else:
        found = [_one(score) for score in sorted(measured, key=lambda score: score["left_out"] > 0)]
    if unmeasured:
        found.append(f"There is no score for {first_few(unmeasured)}: {_why_none(final, k)}.")
    if len(scores) == 1 and measured and not measured[0]["left_out"] and chance is not None:
        found.append(_against_chance(measured[0], chance))
    if measured and len(final) < len(frame):
        found.append(_first_round(frame, k) if len(scores) == 1 else "Each score is after its last round.")
    return found


def _scores(table: pd.DataFrame) -> list[Score]:
    """The table's rows with their names, the highest score first."""
    named = table.assign(name=names(table))
    return named.sort_values("score", ascending=False, kind="stable").to_dict("records")


def _of_many(frame: pd.DataFrame, scores: Sequence[Score], k: int) -> list[str]:
    """Who leads on the tasks that all have measured. A score that lacks many tasks is set aside."""
    if any(frame[key].nunique() > 1 for key in ("benchmark", "data") if key in frame):
        return [_unranked(scores)]
    total = frame.task_id.nunique()
    ranked = [score for score in scores if score["tasks"] >= MOST_TASKS * total]
    if len(ranked) < 2:
        return [_unranked(scores)]
    if all(score["tasks"] == total for score in ranked):
        found = [_ranked(ranked, counted(total, "task"))]
    else:
        shared = _on_shared_tasks(frame, ranked, k)
        if not shared:
            return [_unranked(scores)]
        tasks = f"the {shared[0]['tasks']:,} of {total:,} tasks that all of them have measured"
        found = [_ranked(shared, tasks)]
    aside = [score["name"] for score in scores if score["tasks"] < MOST_TASKS * total]
    if aside:
        found.append(f"Too many tasks are lacking to rank {first_few(aside)}.")
    return found


def _on_shared_tasks(frame: pd.DataFrame, scores: Sequence[Score], k: int) -> list[Score]:
    """These scores again, over the tasks that count in each of them. Empty if those are less than half."""
    keys = stats.keys(frame)
    rows = stats.scorable(frame).merge(pd.DataFrame(scores)[keys])
    is_counted = rows.groupby([*keys, "task_id"], dropna=False).score.count() >= k
    is_shared = is_counted.groupby(level="task_id").sum() == len(scores)
    if is_shared.mean() < 0.5:
        return []
    return _scores(stats.score(rows[rows.task_id.map(is_shared)], k=k))


def _percent(score: Score) -> str:
    percent = f"{100 * score['score']:.1f}%"
    return percent if score["k"] == 1 else f"{percent} pass@{score['k']}"


def _interval(score: Score) -> str:
    return f"(95% interval {100 * score['low']:.1f} to {100 * score['high']:.1f})"


def _one(score: Score) -> str:
    start = f"{score['name']} scores {_percent(score)} {_interval(score)}"
    if not score["left_out"]:
        return f"{start} on {counted(score['tasks'], 'task')}."
    tasks = f"{score['tasks']:,} of {score['tasks'] + score['left_out']:,} tasks"
    return f"{start} on only {tasks}, which is not comparable with a full score."


def _ranked(scores: Sequence[Score], tasks: str) -> str:
    best, *rest = scores
    level = [score["name"] for score in scores if _percent(score) == _percent(best)]
    if len(level) == len(scores):
        return f"All {len(scores)} scores on {tasks} are {_percent(best)}."
    if len(level) > 1:
        lead = f"{first_few(level)} share the highest of {len(scores)} scores on {tasks}: {_percent(best)}."
        return f"{lead} The lowest is {_percent(rest[-1])}."
    lead = f"{best['name']} has the highest of {len(scores)} scores on {tasks}: {_percent(best)} {_interval(best)}."
    overlap = ", and their intervals overlap" if rest[0]["high"] >= best["low"] else ""
    return f"{lead} Next is {rest[0]['name']} with {_percent(rest[0])}{overlap}."


def _unranked(scores: Sequence[Score]) -> str:
    highest, *_, lowest = scores
    span = f"from {_percent(lowest)} to {_percent(highest)}"
    return f"{len(scores)} scores range {span}. They are not all on the same tasks, so they are not ranked."


def _why_none(frame: pd.DataFrame, k: int) -> str:
    if k > 1:
        return f"no task has {k} measured samples"
    if "one_sided" in frame and frame.one_sided.isin([True]).any():
        return "only failures could be measured, or nothing at all"
    return "nothing was measured"


def _first_round(frame: pd.DataFrame, k: int) -> str:
    [first] = stats.score(frame[frame["round"] == frame["round"].min()], k=k).to_dict("records")
    start = f"The score is after {frame['round'].nunique()} rounds"
    if pd.isna(first["score"]):
        return f"{start}."
    return f"{start}; the first answers scored {_percent(first)} on {counted(first['tasks'], 'task')}."


def _against_chance(score: Score, chance: float) -> str:
    guessing = f"guessing, which scores {100 * chance:.1f}%"
    if score["low"] > chance:
        return f"That is better than {guessing}."
    if score["high"] < chance:
        return f"That is worse than {guessing}."
    return f"That cannot be told from {guessing}."


def cautions(frame: pd.DataFrame) -> list[str]:
    """What a reader must know before quoting the scores, the gravest first."""
    manifests = frame.attrs.get("manifests", {})
    columns = ("run", "model", "experiment", "round", "status", "score", "detail")
    rows = pd.DataFrame({name: frame[name] for name in columns if name in frame})  # without the attrs
    if "run" not in rows:
        rows["run"] = rows.get("model", "")
    runs = dict(list(last_round(rows).groupby("run", sort=False)))
    labels = _run_labels(runs)

    details = [own.detail[own.score.isna()].dropna() for own in runs.values() if "detail" in own]
    causes = [detail for of_run in details for detail in of_run]
    cause = statistics.mode(causes) if causes else ""
    runs_by_note = collections.defaultdict(list)
    for run in runs:
        stored = manifests.get(run) or (frames.manifest(run) if run and frames.is_run(run) else {})
        for note in stored.get("notes", ()):
            if not (cause and note.endswith(cause)):  # the first caution tells of that failure
                runs_by_note[note].append(labels[run])
    return [
        *_not_measured(runs, labels, cause),
        *(_of_runs(note, own, len(runs)) for note, own in runs_by_note.items()),
        *_unanswered(runs, labels),
    ]


def _run_labels(runs: Mapping[str, pd.DataFrame]) -> dict[str, str]:
    """The shortest names that tell the runs apart."""
    for columns in (["model"], ["model", "experiment"]):
        labels = {
            run: " · ".join(str(rows[name].iloc[0]) for name in columns if name in rows)
            for run, rows in runs.items()
        }
        if len(set(labels.values())) == len(runs):
            return labels
    return {run: run for run in runs}


def _of_runs(text: str, labels: Sequence[str], total: int) -> str:
    return text if len(labels) == total else f"{first_few(labels)}: {text}"


def _not_measured(runs: Mapping[str, pd.DataFrame], labels: Mapping[str, str], cause: str) -> Iterator[str]:
    lacking = {run: rows[rows.score.isna()] for run, rows in runs.items() if rows.score.hasnans}
    if not lacking:
        return
    counts = [
        f"{len(lacking[run]):,} of {counted(len(runs[run]), 'sample')}"
        + (f" of {labels[run]}" if len(runs) > 1 else "")
        for run in sorted(lacking, key=lambda run: -len(lacking[run]))
    ]
    text = f"Not measured, and not counted as wrong: {', '.join(counts[:MOST_LISTED])}"
    if len(counts) > MOST_LISTED:
        text += f", and some of {counted(len(counts) - MOST_LISTED, 'more run')}"
    if cause:
        text += f". The commonest cause: {cause[:500].rstrip('.')}"
    yield f"{text}."


def _unanswered(runs: Mapping[str, pd.DataFrame], labels: Mapping[str, str]) -> Iterator[str]:
    """Scores that say as much about the form of the replies as about the model."""
    statuses = {run: rows.status[rows.score.notna()] for run, rows in runs.items() if "status" in rows}
    shares = {run: own.value_counts(normalize=True) for run, own in statuses.items()}
    for status, words in UNANSWERED.items():
        notable = {run: own[status] for run, own in shares.items() if own.get(status, 0) >= NOTABLE_SHARE}
        if notable and len(runs) == 1:
            yield f"{max(notable.values()):.0%} of the replies {words}, and count as wrong."
        elif notable:
            worst_first = sorted(notable, key=lambda run: -notable[run])
            listed = first_few([f"{notable[run]:.0%} for {labels[run]}" for run in worst_first])
            yield f"Many replies {words}, and count as wrong: {listed}."
