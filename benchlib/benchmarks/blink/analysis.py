"""What belongs beside a BLINK score: its other averages, the answer key that it rests on, and the baselines."""

from collections.abc import Iterable, Sequence

import pandas as pd

from benchlib import files
from benchlib.benchmarks.blink.categories import PUBLISHED_REFLECTANCE_KEY, REFLECTANCE, REFLECTANCE_SIZE
from benchlib.benchmarks.blink.specialists import BASELINES, SHORTCUTS, SPECIALISTS
from benchlib.choices import controls
from benchlib.choices.controls import coverage, named_groups
from benchlib.core import Benchmark, NotMeasured, Task, unknown
from benchlib.scoring import stats

KINDS = {
    **{f"baseline:{name}": "specialist, not a model" for name in SPECIALISTS},
    **{f"baseline:{name}": "shortcut, not a model" for name in [*SHORTCUTS, "random"]},
}
COLUMNS = ["category", "model", "kind", *stats.SCORE_COLUMNS]


def averages(frame: pd.DataFrame) -> pd.DataFrame:
    """Score the same results under each way of averaging.

    Args:
        frame: BLINK results, from `bl.run` or `bl.results`.

    Returns:
        A table like `bl.score`'s, whose column `mean` names the average: macro, micro, and, if
        Relative_Reflectance is one of several categories, macro without it. The name of a mean that lacks some,
        since they were not measured, says so.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blink
        >>> frame = bl.run(lambda task, ask: "A", bl.load("blink", categories="Jigsaw"), "baseline:random")
        >>> list(blink.averages(frame)["mean"])
        ['macro: mean over categories', 'micro: mean over tasks']
    """

    def score(rows: pd.DataFrame, name: str, average: str) -> pd.DataFrame:
        named = pd.concat([group.assign(mean=name + coverage(group)) for _, group in named_groups(rows)])
        return stats.score(named, by=[*stats.keys(frame), "mean"], average=average)

    tables = [
        score(frame, "macro: mean over categories", "categories"),
        score(frame, "micro: mean over tasks", "tasks"),
    ]
    rest = frame[frame.category != REFLECTANCE]
    if 0 < len(rest) < len(frame):
        tables.append(score(rest, f"macro without {REFLECTANCE}", "categories"))
    return pd.concat(tables, ignore_index=True)


def remarks(frame: pd.DataFrame) -> list[str]:
    """Say what a reader of these results should know, beyond each run's own notes.

    Args:
        frame: BLINK results, from `bl.run` or `bl.results`.

    Returns:
        Those that apply of: the categories that a score lacks, the micro scores, models that nearly always
        give one letter, and a warning if the Relative_Reflectance key is not the published one.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blink
        >>> frame = bl.run(lambda task, ask: "A", bl.load("blink", limit=10), "baseline:random")
        >>> blink.remarks(frame)[-1]
        '... gives (A) in 100% of its answers: its score says more about that letter than about the images.'
    """
    lines = []
    for name, rows in named_groups(frame):
        if coverage(rows):
            lacking = ", ".join(sorted(set(rows.category) - set(rows.category[rows.score.notna()])))
            lines.append(f"{name} is not comparable with a mean of all categories. Not measured: {lacking}.")
    if frame.category.nunique() > 1 and (micro := _listed(frame, "tasks")):
        lines.append(f"Scores are means over categories (macro). Over tasks (micro): {micro}.")
    lines += controls.one_letter_remarks(frame)
    if warning := _key_warning(frame):
        rest = _listed(frame[frame.category != REFLECTANCE], "categories")
        lines.append(f"{warning} Without that category: {rest}." if rest else warning)
    return lines


def _listed(frame: pd.DataFrame, average: str) -> str:
    """Each name with its score."""
    scores = []
    for name, rows in named_groups(frame):
        if rows.score.notna().any():
            scores.append(f"{name} {100 * controls.mean(rows, rows.score, average):.1f}{coverage(rows)}")
    return ", ".join(scores)


def _key_warning(frame: pd.DataFrame) -> str | None:
    rows = frame.reindex(columns=["task_id", "answer", "rotated"]).dropna(subset="answer")
    rows = rows[rows.task_id.str.startswith(f"val_{REFLECTANCE}_") & rows.rotated.isna()]
    if differing := (rows.groupby("task_id").answer.nunique() > 1).sum():
        return f"These scores rest on different {REFLECTANCE} keys: {differing} answers differ."
    key = dict(zip(rows.task_id, rows.answer, strict=True))
    if not key or files.digest(key) == PUBLISHED_REFLECTANCE_KEY:
        return None
    differs = "differs" if len(key) == REFLECTANCE_SIZE else "may differ"  # a part of a key has no known hash
    return f"This {REFLECTANCE} key {differs} from the one behind the published scores."


def baseline_scores(
    frame: pd.DataFrame, bench: Benchmark, names: Iterable[str] = tuple(SHORTCUTS)
) -> pd.DataFrame:
    """Score the model and the baselines in each category where a baseline applies.

    Args:
        frame: The results of one run or several.
        bench: The benchmark that was run.
        names: The baselines, without `baseline:`. By default the shortcuts: "lower", "darker" and "unmoved".

    Returns:
        A table like `bl.score`'s, with a row for each `category` and `model`. `kind` tells a model from
        a shortcut and a specialist. The rows of a category rest on the same questions: those that all of them
        measured. The table is empty if no baseline applies.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blink
        >>> bench = bl.load("blink", categories="Relative_Depth,Counting")
        >>> frame = bl.run(lambda task, ask: ask("?"), bench, lambda prompt, images: "A")
        >>> blink.baseline_scores(frame, bench)[["category", "kind", "score", "tasks"]].round(2)
                 category                   kind  score  tasks
        0  Relative_Depth                  model   0.50      6
        1  Relative_Depth  shortcut, not a model   0.67      6
    """
    measured = frame.dropna(subset="score")
    asked = set(measured.task_id)
    tasks = [task for task in bench if task.id in asked]
    answers = [row for name in names for row in _answers(name, tasks)]
    if not answers:
        return pd.DataFrame(columns=COLUMNS)
    baselines = pd.DataFrame(answers)
    runs = pd.concat(rows.assign(model=name) for name, rows in named_groups(measured))
    runs = runs[runs.category.isin(baselines.category)][baselines.columns]
    both = pd.concat([runs, baselines[~baselines.model.isin(runs.model)]], ignore_index=True)
    measured_by = both.groupby(["category", "task_id"]).model.transform("nunique")
    by_all = both[measured_by == both.groupby("category").model.transform("nunique")]
    table = stats.score(by_all.sort_values("category", kind="stable"), by="category")
    return table.assign(kind=[KINDS.get(name.split(" ")[0], "model") for name in table.model])[COLUMNS]


def _answers(name: str, tasks: Sequence[Task]) -> list[dict[str, object]]:
    """A row of results for each task that the baseline can answer."""
    if name not in BASELINES:
        raise unknown("baseline", name, BASELINES)
    rows: list[dict[str, object]] = []
    for task in tasks:
        try:
            reply = BASELINES[name](task, task.fields["prompt"], task.images)
        except NotMeasured:
            continue
        question = {"category": task.category, "task_id": task.id, "cluster": task.cluster or task.id}
        rows.append({"model": f"baseline:{name}", **question, "score": float(reply.text == task.reference)})
    return rows
