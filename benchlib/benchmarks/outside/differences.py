"""Why is my score different? Walks from another tool's score to benchlib's, one cause at a time.

Each reply starts with the tool's verdict. A step gives benchlib's verdict to the replies that have its cause,
and takes the mean again. So the changes add up to the whole difference, and none is a remainder.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from benchlib.core import BenchlibError, counted, first_few
from benchlib.files import markup
from benchlib.runs import frames
from benchlib.runs.replies import FAILED

COLUMNS = ["run", "model", "split", "cause", "replies", "change", "score", "task_ids"]
OPTIONAL = [
    "split",
    "answer",
    "extracted",
    "finish",
    "reply",
    "words",
    "detail",
    "their_score",
    "their_answer",
]
OPTIONAL += ["their_group", "their_pair", "their_failed_rotation", "their_extracted", "their_log"]
MAX_LISTED = 500  # replies of one step in a report


class Part(NamedTuple):
    """The results of one run and split, as the tools report them, with those that only the tool scored."""

    run: str
    split: str
    rows: pd.DataFrame
    manifest: Mapping[str, Any]

    @property
    def name(self) -> str:
        names = [self.rows.model.iloc[0], self.manifest.get("source", {}).get("title"), self.split]
        return ", ".join(dict.fromkeys(filter(None, names)))

    @property
    def their_average(self) -> str:
        column = self.manifest.get("theirs", {}).get("averaged_over")
        if column == "pair":
            return "the share of pairs with both right"
        return f"the mean of each {column}'s mean" if column else "the mean over questions"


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
    parts = [part for part in _parts(frame) if has_verdicts(part.rows)]
    return pd.DataFrame([step for part in parts for step in _steps(part)], columns=COLUMNS)


def has_verdicts(frame: pd.DataFrame) -> bool:
    return "their_score" in frame and bool(frame.their_score.notna().any())


def their_score(frame: pd.DataFrame) -> float:
    """The tool's score over all splits of one run, under its own average. `walk` has that of each split."""
    rows = pd.concat([part.rows for part in _parts(frame)], ignore_index=True)
    return _their_mean(rows.their_score.astype(float), rows)


def _parts(frame: pd.DataFrame) -> Iterator[Part]:
    """Only those of other tools. A frame that was graded without `out` may have lost its manifests."""
    manifests, frame = frame.attrs.get("manifests", {}), frame.copy(deep=False)
    frame.attrs = {}  # pandas copies them in every operation
    for run, rows in frame.groupby("run", sort=False):
        manifest = manifests.get(run) or (frames.manifest(str(run)) if frames.is_run(str(run)) else {})
        if "theirs" not in manifest and not has_verdicts(rows):
            continue
        ungraded = pd.DataFrame(manifest.get("theirs", {}).get("ungraded", []))
        if len(ungraded) and rows.task_id.nunique() == manifest["tasks"]:  # the user has not picked some
            rows = pd.concat([rows, ungraded.assign(model=rows.model.iloc[0], average=rows.average.iloc[0])])
        rows = rows.reindex(columns=list(dict.fromkeys([*rows, *OPTIONAL]))).reset_index(drop=True)
        for split, part in rows.groupby(rows.split.astype(object).fillna(""), sort=False):
            yield Part(str(run), str(split), part, manifest)


def _their_mean(scores: pd.Series, rows: pd.DataFrame) -> float:
    if rows.their_pair.notna().any():
        return float(scores.groupby(rows.their_pair).min().mean())
    return float(scores.groupby(rows.their_group, dropna=False).mean().mean())


def _steps(part: Part) -> list[dict[str, Any]]:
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
    found = [
        ("their score", _their_mean(verdicts, rows), list[str](), f"Their verdicts, as {part.their_average}.")
    ]
    for cause, (applies, meaning) in causes.items():
        ours = rows.score if cause == "another answer key" else by_their_key
        changed = applies & (verdicts.fillna(-1) != ours.fillna(-1))
        if changed.any() or not cause.startswith(("questions", "other")):  # those are rare
            verdicts = verdicts.mask(changed, ours)
            found.append((cause, _their_mean(verdicts, rows), rows.task_id[changed].tolist(), meaning))
    if rows.average.iloc[0] == "categories":
        score, average = verdicts.groupby(rows.category).mean().mean(), "each category's mean"
    else:
        score, average = verdicts.mean(), "the questions"
    found.append(("another average", score, [], f"benchlib takes the mean of {average}."))
    steps = pd.DataFrame(found, columns=["cause", "score", "task_ids", "meaning"])
    steps = steps.assign(
        replies=steps.task_ids.map(len), change=steps.score - steps.score.shift(fill_value=found[0][1])
    )
    steps = steps.assign(run=part.run, model=rows.model.iloc[0], split=part.split)
    return [{str(name): value for name, value in step.items()} for step in steps.to_dict("records")]


def _walks(frame: pd.DataFrame) -> Iterator[tuple[str, list[dict[str, Any]], Part]]:
    """Each walk's heading, and its steps with their figures as text."""
    for part in _parts(frame):
        if has_verdicts(part.rows):
            steps = _steps(part)
            for number, step in enumerate(steps):
                points = f"{100 * step['change']:+.2f}" if abs(step["change"]) > 1e-12 else "0"
                step.update(points=points if number else "", percent=_percent(step["score"]))
            tool = part.manifest.get("theirs", {}).get("tool", "the other tool")
            yield (
                f"{part.name}: from {tool}'s {steps[0]['percent']} to benchlib's {steps[-1]['percent']}",
                steps,
                part,
            )


def _percent(score: float) -> str:
    return "n/a" if pd.isna(score) else f"{100 * score:.2f}"


def lines(frame: pd.DataFrame) -> Iterator[str]:
    """The walks as lines of text. Each step names its first few replies."""
    for heading, steps, _ in _walks(frame):
        yield f"\nWhy is the score different? {heading}"
        width = max(len(step["cause"]) for step in steps)
        for step in steps:
            detail = step["meaning"] if step in (steps[0], steps[-1]) else ""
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
        tasks = frames.stored_tasks(part.run) if frames.is_run(part.run) else []
        prompts = {task["id"]: task["fields"].get("prompt") for task in tasks}
        rows = part.rows.assign(prompt=part.rows.task_id.map(prompts)).astype(object).fillna("")
        for step in steps:
            step["rows"] = rows[rows.task_id.isin(step["task_ids"][:MAX_LISTED])].to_dict("records")
        walks.append({"heading": heading, "steps": steps})
    return markup.Html(markup.render("outside/walk.html", walks=walks))


def remarks(frame: pd.DataFrame) -> list[str]:
    """The tool's own figure, and benchlib's score under that tool's average, where no walk shows them."""
    found = []
    for part in _parts(frame):
        rows, theirs, sentences = part.rows, part.manifest.get("theirs", {}), []
        reported = theirs.get("reported", {}).get(part.split or "none")
        of_verdicts = _percent(_their_mean(rows.their_score.astype(float), rows))
        failed = rows.finish == FAILED
        counts_otherwise = theirs.get("averaged_over") or rows.average.iloc[0] == "categories" or part.split
        if not has_verdicts(rows) and "copy_of" not in rows and (counts_otherwise or failed.any()):
            score = _percent(_their_mean(rows.score.mask(failed, 0), rows))
            sentences.append(
                f"As {part.their_average}, with failed requests as wrong, benchlib's score is {score}."
            )
        if reported is not None and _percent(reported) != of_verdicts:
            sentences.append(f"The _acc.csv of {theirs['tool']} reports {_percent(reported)}.")
            if has_verdicts(rows):
                sentences.append(
                    f"These verdicts give {of_verdicts}, so it is of another judge, run or average."
                )
        if sentences and rows.score.notna().any():
            found.append(f"{part.name}: {' '.join(sentences)}")
    return found
