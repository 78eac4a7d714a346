"""Why is my score different? Walks from another tool's score to benchlib's, one cause at a time.

Each reply starts with the tool's verdict. A step gives benchlib's verdict to the replies that have its cause,
and takes the mean again. So the changes add up to the whole difference, and none is a remainder.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from benchlib import frames, markup
from benchlib.benchmarks.outside import plain
from benchlib.core import BenchlibError, counted, first_few
from benchlib.runs.replies import FAILED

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
MEANINGS = {
    FAILURES: "They score a failed request like a reply. benchlib does not measure it.",
    UNGRADED: "benchlib gives these no score: they are not multiple choice, not in the data, or not measured.",
    UNJUDGED: "The file has no verdict on these.",
    TRUNCATED: "These were cut off. benchlib counts one only if it had stated its answer.",
    ROTATIONS: "They count these as wrong for a reply to another rotation, which the file lacks.",
    READING: "The two tools find different choices in these replies.",
    KEY: "The file's answer is not that of the key that benchlib was given.",
}
SHOWN = [
    *("task_id", "reply", "answer", "extracted", "words", "detail"),
    *("their_answer", "their_extracted", "their_log"),
]
MAX_LISTED = 500  # replies of one step in a report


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
            before = mean(rows.their_score.astype(float), rows.their_group)
            for cause, score, ids in _steps(rows):
                steps.append((run, rows.model.iloc[0], split, cause, len(ids), score - before, score, ids))
                before = score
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
        manifest = about(frame, str(run))
        ungraded = pd.DataFrame(manifest.get("theirs", {}).get("ungraded", []))
        if len(ungraded) and rows.task_id.nunique() == manifest["tasks"]:  # the user has not picked some
            rows = pd.concat([rows, ungraded.assign(model=rows.model.iloc[0], average=rows.average.iloc[0])])
        absent = [name for name in OPTIONAL if name not in rows]
        rows = rows.reindex(columns=[*rows, *absent]).reset_index(drop=True)
        for split, part in rows.groupby(rows.split.astype(object).fillna(""), sort=False):
            yield str(run), str(split), part


def mean(scores: pd.Series, groups: pd.Series | None) -> float:
    """The mean of the scores that there are: over their groups, if they have any."""
    if groups is None or groups.isna().all():
        return float(scores.mean())
    return float(scores.groupby(groups, dropna=False).mean().mean())


def _steps(rows: pd.DataFrame) -> Iterator[tuple[str, float, list[str]]]:
    """Each step's cause, the score after it, and the ids of the replies whose verdict it changes."""
    verdicts = rows.their_score.astype(float)
    yield START, mean(verdicts, rows.their_group), []
    for cause, applies, ours in _causes(rows):
        unchanged = (verdicts == ours) | (verdicts.isna() & ours.isna())
        changed = applies & ~unchanged
        if changed.any() or cause not in RARE:
            verdicts = verdicts.mask(changed, ours)
            yield cause, mean(verdicts, rows.their_group), rows.task_id[changed].tolist()
    our_groups = rows.category if rows.average.iloc[0] == "categories" else None
    yield AVERAGE, mean(verdicts, our_groups), []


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


# The walk, and the tool's own figure, in words: for the terminal and for a report


class Told(NamedTuple):
    """The walk of one run and split."""

    run: str
    heading: str
    steps: list[dict[str, Any]]  # rows of `walk`, each with its `meaning`


def walks(frame: pd.DataFrame) -> list[Told]:
    """The walks of these results. There is none without verdicts."""
    if not has_verdicts(frame):
        return []
    told = []
    for (run, split), steps in walk(frame).groupby(["run", "split"], sort=False):
        manifest = about(frame, str(run))
        theirs = manifest.get("theirs", {})
        heading = (
            f"{_name(steps, manifest, str(split))}: from {theirs.get('tool', plain.TOOL)}'s "
            f"{_percent(steps.score.iloc[0])} to benchlib's {_percent(steps.score.iloc[-1])}"
        )
        their_mean = _mean_over(theirs.get("averaged_over"))
        ours = _mean_over("category" if manifest.get("average") == "categories" else None)
        averages = (
            f"Both take {ours}." if their_mean == ours else f"They take {their_mean}, and benchlib {ours}."
        )
        rows = steps.assign(meaning=steps.cause.map({**MEANINGS, START: "", AVERAGE: averages}))
        told.append(Told(str(run), heading, rows.to_dict("records")))
    return told


def _name(rows: pd.DataFrame, manifest: Mapping[str, Any], split: str) -> str:
    """The model, the set and the split, as far as they are known."""
    names = [rows.model.iloc[0], manifest.get("source", {}).get("title"), split]
    return ", ".join(dict.fromkeys(filter(None, names)))


def _mean_over(column: str | None) -> str:
    return f"the mean of each {column}'s mean" if column else "the mean over questions"


def _percent(score: float) -> str:
    return "n/a" if pd.isna(score) else f"{100 * score:.2f}"


def _points(step: dict[str, Any]) -> str:
    if step["cause"] == START:
        return ""
    if pd.isna(step["change"]):
        return "n/a"
    return f"{100 * step['change']:+.2f}" if abs(step["change"]) > 1e-12 else "0"


def lines(frame: pd.DataFrame) -> list[str]:
    """The walks as lines of text. Each step names its first few replies."""
    found = []
    for told in walks(frame):
        found += ["", f"Why is the score different? {told.heading}"]
        width = max(len(step["cause"]) for step in told.steps)
        for step in told.steps:
            detail = step["meaning"] if step["cause"] == AVERAGE else ""
            if step["replies"]:
                detail = f"{counted(step['replies'], 'reply', 'replies')}, to {first_few(step['task_ids'])}"
            figures = f"{_points(step):>7} {_percent(step['score']):>7}"
            found.append(f"  {step['cause']:<{width}} {figures}  {detail}".rstrip())
    return found


def section(frame: pd.DataFrame) -> markup.Html:
    """Show the walk from another tool's score to benchlib's, with the replies of each step.

    Args:
        frame: Results, from `bl.grade` or `bl.results`.

    Returns:
        HTML, which a notebook displays. It is empty for results without `their_score`.

    Example:
        >>> import pandas as pd
        >>> import benchlib as bl
        >>> row = {"id": 1, "question": "Red?", "A": "yes", "B": "no", "answer": "B", "reply": "No.", "hit": 0}
        >>> "replies read differently" in bl.outside.section(bl.grade("mcq", pd.DataFrame([row]))).markup
        True
    """
    told = walks(frame)
    for run, _, steps in told:
        rows = _shown(frame, run)
        for step in steps:
            listed = pd.DataFrame({"task_id": step["task_ids"][:MAX_LISTED]}, dtype=rows.task_id.dtype)
            listed = listed.merge(rows, how="left").astype(object).fillna("")
            listed["prompt"] = [_prompt(run, task_id) for task_id in listed.task_id]
            step.update(points=_points(step), percent=_percent(step["score"]), rows=listed.to_dict("records"))
    return markup.Html(markup.render("outside/walk.html", walks=told))


def _prompt(run: str, task_id: str) -> str:
    """The question with its choices, if the results were kept in a folder."""
    task = frames.stored_task(run, task_id) if frames.is_run(run) else None
    return task["fields"].get("prompt", "") if task else ""


def _shown(frame: pd.DataFrame, run: str) -> pd.DataFrame:
    """What the report shows of each of a run's questions, also of those that only the tool scored."""
    ungraded = pd.DataFrame(about(frame, run).get("theirs", {}).get("ungraded", []))
    rows = pd.concat([frame[frame.run == run], ungraded]).drop_duplicates("task_id")
    verdicts = rows.their_score.map({1: "right", 0: "wrong"}).fillna("no verdict")
    return rows.reindex(columns=SHOWN).assign(their_verdict=verdicts.to_numpy())


def remarks(frame: pd.DataFrame) -> list[str]:
    """benchlib's score as the tool would count it, and the tool's own figure, where no walk shows them."""
    found = []
    imported = [run for run in frame.run.unique() if "theirs" in about(frame, run)]
    for run, split, rows in parts(frame[frame.run.isin(imported)]):
        manifest = about(frame, run)
        theirs = manifest["theirs"]
        if theirs["tool"] == plain.TOOL or rows.score.isna().all():
            continue
        is_one_split = len(rows) < (frame.run == run).sum()
        sentences = [] if has_verdicts(rows) else _their_way(rows, manifest, is_one_split)
        sentences += _their_figure(rows, theirs, split)
        if sentences:
            found.append(f"{_name(rows, manifest, split)}: {' '.join(sentences)}")
    return found


def _their_figure(rows: pd.DataFrame, theirs: Mapping[str, Any], split: str) -> list[str]:
    """The score that the tool reported, unless it is the one that the walk starts from."""
    reported = theirs["reported"].get(split or "none")
    if reported is None:
        return []
    sentence = f"The _acc.csv of {theirs['tool']} reports {_percent(reported)}."
    if not has_verdicts(rows):
        return [sentence]
    of_verdicts = _percent(mean(rows.their_score.astype(float), rows.their_group))
    if of_verdicts == _percent(reported):
        return []
    return [sentence, f"These verdicts give {of_verdicts}, so it is of another judge, run or average."]


def _their_way(rows: pd.DataFrame, manifest: Mapping[str, Any], is_one_split: bool) -> list[str]:
    """Where the tool's way of counting differs from benchlib's, the score that it would give."""
    theirs = manifest["theirs"]
    if "copy_of" in rows:
        return [f"{theirs['tool']} counts a question only if all its rotations are right."]
    ways = []
    if theirs["averaged_over"] or rows.average.iloc[0] == "categories":
        ways.append(_mean_over(theirs["averaged_over"]))
    if is_one_split:
        ways.append("each split apart")
    failed = rows.finish == FAILED
    if failed.any():
        ways.append("failed requests as wrong")
    if not ways:
        return []
    score = _percent(mean(rows.score.mask(failed, 0), rows.their_group))
    scope = " on the multiple-choice questions" if manifest["source"].get("not_multiple_choice") else ""
    return [f"Counted as {theirs['tool']} does ({', '.join(ways)}), the score is {score}{scope}."]
