"""Replies that were made outside benchlib, and why another tool's score for them is different.

`plain` reads a table of them, and `presets` turns other tools' files into such tables. This file walks from the
tool's score to benchlib's. Each reply starts with the tool's verdict. A step gives benchlib's verdict to the replies
that have its cause, and takes the mean again. So the changes add up to the whole difference.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from benchlib.core import BenchlibError, counted, first_few
from benchlib.files import markup
from benchlib.runs import frames
from benchlib.runs.replies import FAILED

COLUMNS = ["run", "model", "split", "cause", "replies", "change", "score", "task_ids"]
OURS = ("split", "answer", "extracted", "finish", "reply", "words", "detail")
THEIRS = [f"their_{name}" for name in ("score", "answer", "group", "failed_rotation", "extracted", "log")]
AVERAGES = {None: "the mean over questions", "pair": "the share of pairs with both right"}


class Part(NamedTuple):
    """The results of one run and split, as the tools report them, with those that only the tool scored."""

    name: str
    place: dict[str, Any]  # its run, model and split
    rows: pd.DataFrame
    theirs: Mapping[str, Any]

    def their_mean(self, scores: pd.Series) -> float:
        groups = scores.astype(float).groupby(self.rows.their_group, dropna=False)
        return float(groups.agg("min" if self.theirs.get("averaged_over") == "pair" else "mean").mean())

    def their_average(self) -> str:
        column = self.theirs.get("averaged_over")
        return AVERAGES.get(column, f"the mean of each {column}'s mean")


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
    return pd.concat([steps[COLUMNS] for _, steps, _ in _walks(frame)], ignore_index=True)


def has_verdicts(frame: pd.DataFrame) -> bool:
    return "their_score" in frame and frame.their_score.count() > 0


def their_score(frame: pd.DataFrame) -> float:
    """The tool's score over all splits of one run, under its own average. `walk` has that of each split."""
    [part] = _parts(frame, by_split=False)
    return part.their_mean(part.rows.their_score)


def _parts(frame: pd.DataFrame, by_split: bool = True) -> Iterator[Part]:
    """Only those of other tools. A frame that was graded without `out` may have lost its manifests."""
    manifests, frame = frame.attrs.get("manifests", {}), frame.copy(deep=False)
    frame.attrs = {}  # pandas copies them in every operation
    for run, rows in frame.groupby("run", sort=False):
        manifest = manifests.get(run) or (frames.manifest(str(run)) if frames.is_run(str(run)) else {})
        theirs, model = manifest.get("theirs", {}), rows.model.iloc[0]
        if not theirs and not has_verdicts(rows):
            continue
        is_whole = rows.task_id.nunique() == manifest.get("tasks")  # the user has not picked some
        if theirs.get("ungraded") and is_whole:
            rows = pd.concat([rows, pd.DataFrame(theirs["ungraded"])], ignore_index=True)
        rows = rows.reindex(columns=list({*rows, *OURS, *THEIRS})).reset_index(drop=True)
        splits = rows.split.astype(object).where(rows.split.notna() & by_split, "")
        for split, part in rows.groupby(splits, sort=False):
            names = dict.fromkeys([model, manifest.get("source", {}).get("title"), split])
            place = {"run": run, "model": model, "split": split}
            yield Part(", ".join(filter(None, names)), place, part, theirs)


def _steps(part: Part) -> pd.DataFrame:
    """The rows of `walk`, each with its `meaning`. Their key holds until the last cause."""
    rows, verdicts = part.rows, part.rows.their_score.astype(float)
    has_other_key = rows.their_answer.notna() & rows.score.notna() & (rows.their_answer != rows.answer)
    by_their_key = rows.score.mask(has_other_key, (rows.extracted == rows.their_answer).astype(float))
    causes = {  # the rows that can have each, and what it means
        "failed requests": (rows.finish == FAILED, "They score these. benchlib does not measure them."),
        "questions that only they score": (rows.score.isna(), "Open, not in the data, or not measured."),
        "questions that only benchlib scores": (verdicts.isna(), "The file has no verdict on these."),
        "truncated replies": (rows.finish == "length", "They count only if they had stated an answer."),
        "other rotations": (rows.their_failed_rotation.notna(), "They failed in a copy that the file lacks."),
        "replies read differently": (True, "The two tools find different choices in these replies."),
        "another answer key": (True, "The file's answer is not that of the key that benchlib was given."),
    }
    start = part.their_mean(verdicts)
    found = [("their score", start, list[str](), f"Their verdicts, as {part.their_average()}.")]
    for cause, (applies, meaning) in causes.items():
        ours = rows.score if cause == "another answer key" else by_their_key
        changed = applies & (verdicts.fillna(-1) != ours.fillna(-1))
        if changed.any() or not cause.startswith(("questions", "other")):  # those are rare
            verdicts = verdicts.mask(changed, ours)
            found.append((cause, part.their_mean(verdicts), rows.task_id[changed].tolist(), meaning))
    if rows.average.iloc[0] == "categories":
        score, average = verdicts.groupby(rows.category).mean().mean(), "each category's mean"
    else:
        score, average = verdicts.mean(), "the questions"
    found.append(("another average", score, [], f"benchlib takes the mean of {average}."))
    steps = pd.DataFrame(found, columns=["cause", "score", "task_ids", "meaning"])
    changes = steps.score - steps.score.shift(fill_value=start)
    return steps.assign(replies=steps.task_ids.map(len), change=changes, **part.place)


def _walks(frame: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, Part]]:
    """Each walk's heading, and its steps with their figures as text."""
    for part in _parts(frame):
        if has_verdicts(part.rows):
            steps = _steps(part)
            changes = [f"{100 * change:+.2f}" if abs(change) > 1e-12 else "0" for change in steps.change[1:]]
            percents, tool = list(map(_percent, steps.score)), part.theirs.get("tool", "the other tool")
            heading = f"{part.name}: from {tool}'s {percents[0]} to benchlib's {percents[-1]}"
            yield heading, steps.assign(points=["", *changes], percent=percents), part


def _percent(score: float) -> str:
    return "n/a" if pd.isna(score) else f"{100 * score:.2f}"


def lines(frame: pd.DataFrame) -> Iterator[str]:
    """The walks as lines of text. Each step names its first few replies."""
    for heading, steps, _ in _walks(frame):
        yield f"\nWhy is the score different? {heading}"
        width = steps.cause.map(len).max()
        for step in steps.to_dict("records"):
            detail = step["meaning"] if step["cause"] in ("their score", "another average") else ""
            if step["replies"]:
                detail = f"{counted(step['replies'], 'reply', 'replies')}, to {first_few(step['task_ids'])}"
            yield f"  {step['cause']:<{width}} {step['points']:>7} {step['percent']:>7}  {detail}".rstrip()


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
    walks = []
    for heading, steps, part in _walks(frame):
        tasks = frames.stored_tasks(part.place["run"])
        prompts = {task["id"]: task["fields"].get("prompt") for task in tasks}
        rows = part.rows.assign(prompt=part.rows.task_id.map(prompts)).astype(object).fillna("")
        walks.append((heading, list(steps.itertuples()), {row.task_id: row for row in rows.itertuples()}))
    return markup.Html(markup.render("outside/walk.html", walks=walks))


def remarks(frame: pd.DataFrame) -> Iterator[str]:
    """benchlib's score as the tool would count it, and the tool's own figure, where no walk shows them."""
    for part in _parts(frame):
        rows, reported = part.rows, part.theirs.get("reported", {}).get(part.place["split"] or "none")
        if not has_verdicts(rows) and "copy_of" not in rows and rows.score.count():
            score = _percent(part.their_mean(rows.score.mask(rows.finish == FAILED, 0)))
            yield f"{part.name}: As {part.their_average()}, with failed requests as wrong, benchlib's score is {score}."
        if reported is not None and _percent(reported) != _percent(part.their_mean(rows.their_score)):
            yield f"{part.name}: The _acc.csv of VLMEvalKit reports {_percent(reported)}."
