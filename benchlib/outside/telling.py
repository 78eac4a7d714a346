"""The walk, and the tool's own figure, in words: for the terminal and for a report."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from benchlib import markup
from benchlib.core import counted, first_few
from benchlib.outside import tables, walking
from benchlib.replies import FAILED
from benchlib.runs import frames

MEANINGS = {
    walking.FAILURES: "They score a failed request like a reply. benchlib does not measure it.",
    walking.UNGRADED: "benchlib gives these no score: they are not multiple choice, not in the data, or not measured.",
    walking.UNJUDGED: "The file has no verdict on these.",
    walking.TRUNCATED: "These were cut off. benchlib counts one only if it had stated its answer.",
    walking.ROTATIONS: "They count these as wrong for a reply to another rotation, which the file lacks.",
    walking.READING: "The two tools find different choices in these replies.",
    walking.KEY: "The file's answer is not that of the key that benchlib was given.",
}
SHOWN = [
    *("task_id", "reply", "answer", "extracted", "words", "detail"),
    *("their_answer", "their_extracted", "their_log"),
]
MOST_LISTED = 500  # replies of one step in a report


class Told(NamedTuple):
    """The walk of one run and split."""

    run: str
    heading: str
    steps: list[dict[str, Any]]  # rows of `walk`, each with its `meaning`


def walks(frame: pd.DataFrame) -> list[Told]:
    """The walks of these results. There is none without verdicts."""
    if not walking.has_verdicts(frame):
        return []
    table = walking.walk(frame)
    told = []
    for (run, split), steps in table.groupby(["run", "split"], sort=False):
        manifest = walking.about(frame, str(run))
        theirs = manifest.get("theirs", {})
        heading = (
            f"{_name(steps, manifest, str(split))}: from {theirs.get('tool', tables.TOOL)}'s "
            f"{_percent(steps.score.iloc[0])} to benchlib's {_percent(steps.score.iloc[-1])}"
        )
        meanings = {
            **MEANINGS,
            walking.AVERAGE: _averages(theirs.get("averaged_over"), manifest.get("average")),
        }
        rows = steps.assign(meaning=steps.cause.map(lambda cause, known=meanings: known.get(cause, "")))
        told.append(Told(str(run), heading, rows.to_dict("records")))
    return told


def _name(rows: pd.DataFrame, manifest: Mapping[str, Any], split: str) -> str:
    """The model, the set and the split, as far as they are known."""
    names = [rows.model.iloc[0], manifest.get("source", {}).get("title"), split]
    return ", ".join(dict.fromkeys(filter(None, names)))


def _averages(their_column: str | None, our_average: str | None) -> str:
    theirs = _mean_over(their_column)
    ours = _mean_over("category" if our_average == "categories" else None)
    return f"Both take {ours}." if theirs == ours else f"They take {theirs}, and benchlib {ours}."


def _mean_over(column: str | None) -> str:
    return f"the mean of each {column}'s mean" if column else "the mean over questions"


def _percent(score: float) -> str:
    return "n/a" if pd.isna(score) else f"{100 * score:.2f}"


def _points(step: dict[str, Any]) -> str:
    if step["cause"] == walking.START:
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
            detail = step["meaning"] if step["cause"] == walking.AVERAGE else ""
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
    for walk in told:
        rows = _shown(frame, walk.run)
        for step in walk.steps:
            listed = pd.DataFrame({"task_id": step["task_ids"][:MOST_LISTED]}, dtype=rows.task_id.dtype)
            listed = listed.merge(rows, how="left").astype(object).fillna("")
            listed["prompt"] = [_prompt(walk.run, task_id) for task_id in listed.task_id]
            step.update(points=_points(step), percent=_percent(step["score"]), rows=listed.to_dict("records"))
    return markup.Html(markup.render("outside/walk.html", walks=told))


def _prompt(run: str, task_id: str) -> str:
    """The question with its choices, if the results were kept in a folder."""
    task = frames.stored_task(run, task_id) if frames.is_run(run) else None
    return task["fields"].get("prompt", "") if task else ""


def _shown(frame: pd.DataFrame, run: str) -> pd.DataFrame:
    """What the report shows of each of a run's questions, also of those that only the tool scored."""
    ungraded = pd.DataFrame(walking.about(frame, run).get("theirs", {}).get("ungraded", []))
    rows = pd.concat([frame[frame.run == run], ungraded]).drop_duplicates("task_id")
    verdicts = rows.their_score.map({1: "right", 0: "wrong"}).fillna("no verdict")
    return rows.reindex(columns=SHOWN).assign(their_verdict=verdicts.to_numpy())


def remarks(frame: pd.DataFrame) -> list[str]:
    """benchlib's score as the tool would count it, and the tool's own figure, where no walk shows them."""
    found = []
    imported = [run for run in frame.run.unique() if "theirs" in walking.about(frame, run)]
    for run, split, rows in walking.parts(frame[frame.run.isin(imported)]):
        manifest = walking.about(frame, run)
        theirs = manifest["theirs"]
        if theirs["tool"] == tables.TOOL or rows.score.isna().all():
            continue
        is_one_split = len(rows) < (frame.run == run).sum()
        sentences = [] if walking.has_verdicts(rows) else _their_way(rows, manifest, is_one_split)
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
    if not walking.has_verdicts(rows):
        return [sentence]
    of_verdicts = _percent(walking.mean(rows.their_score.astype(float), rows.their_group))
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
    score = _percent(walking.mean(rows.score.mask(failed, 0), rows.their_group))
    scope = " on the multiple-choice questions" if manifest["source"].get("not_multiple_choice") else ""
    return [f"Counted as {theirs['tool']} does ({', '.join(ways)}), the score is {score}{scope}."]
