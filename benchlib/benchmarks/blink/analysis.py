"""What belongs beside a BLINK score: its other averages, the answer key that it rests on, and the baselines."""

from collections.abc import Iterable

import pandas as pd

from benchlib import files
from benchlib.benchmarks.blink import specialists
from benchlib.benchmarks.blink.categories import PUBLISHED_REFLECTANCE_KEY, REFLECTANCE
from benchlib.choices.controls import named_groups, one_letter_remarks, percent
from benchlib.core import Benchmark, NotMeasured, Task
from benchlib.scoring import stats

KINDS = {
    **{f"baseline:{name}": "shortcut, not a model" for name in [*specialists.SHORTCUTS, "random"]},
    **{f"baseline:{name}": "specialist, not a model" for name in specialists.SPECIALISTS},
}
ROW = ["model", "category", "task_id", "cluster", "score"]
COLUMNS = ["category", "model", "kind", *stats.SCORE_COLUMNS]


def averages(frame: pd.DataFrame) -> pd.DataFrame:
    """Score the same results under each way of averaging.

    Args:
        frame: BLINK results, from `bl.run` or `bl.results`.

    Returns:
        A table like `bl.score`'s, whose column `mean` names the average: macro, micro, and, if
        Relative_Reflectance is one of several categories, macro without it.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blink
        >>> frame = bl.run(lambda task, ask: "A", bl.load("blink", categories="Jigsaw"), "baseline:random")
        >>> list(blink.averages(frame)["mean"])
        ['macro: mean over categories', 'micro: mean over tasks']
    """
    means = [("macro: mean over categories", frame, "categories"), ("micro: mean over tasks", frame, "tasks")]
    rest = frame[frame.category != REFLECTANCE]
    if 0 < len(rest) < len(frame):
        means.append((f"macro without {REFLECTANCE}", rest, "categories"))
    tables = [stats.score(rows.assign(mean=name), "mean", average=average) for name, rows, average in means]
    return pd.concat(tables, ignore_index=True)


def remarks(frame: pd.DataFrame) -> list[str]:
    """Say what a reader of these results should know, beyond each run's own notes.

    Args:
        frame: BLINK results, from `bl.run` or `bl.results`.

    Returns:
        Those that apply of: the micro scores, models that nearly always give one letter, and a warning if
        the Relative_Reflectance key is not the published one. A score that lacks categories is marked.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blink
        >>> frame = bl.run(lambda task, ask: "A", bl.load("blink", limit=10), "baseline:random")
        >>> blink.remarks(frame)[-1]
        '... gives (A) in 100% of its answers: its score says more about that letter than about the images.'
    """
    lines = []
    if frame.category.nunique() > 1 and (micro := _listed(frame, "tasks")):
        lines.append(f"Scores are means over categories (macro). Over tasks (micro): {micro}.")
    lines += one_letter_remarks(frame)
    if warning := _key_warning(frame):
        rest = _listed(frame[frame.category != REFLECTANCE], "categories")
        lines.append(f"{warning} Without that category: {rest}." if rest else warning)
    return lines


def _listed(frame: pd.DataFrame, average: str) -> str:
    """Each name with its score."""
    groups = [(name, rows) for name, rows in named_groups(frame) if rows.score.count()]
    return ", ".join(f"{name} {percent(rows, rows.score, average):.1f}" for name, rows in groups)


def _key_warning(frame: pd.DataFrame) -> str:
    rows = frame.reindex(columns=["task_id", "answer", "rotated"]).dropna(subset="answer")
    rows = rows[rows.task_id.str.startswith(f"val_{REFLECTANCE}_") & rows.rotated.isna()]
    keys = rows.groupby("task_id").answer
    if differing := sum(keys.nunique() > 1):
        return f"These scores rest on different {REFLECTANCE} keys: {differing} answers differ."
    if rows.empty or files.digest(keys.first().to_dict()) == PUBLISHED_REFLECTANCE_KEY:
        return ""
    return f"This {REFLECTANCE} key is not the one behind the published scores, or only a part of it."


def baseline_scores(
    frame: pd.DataFrame, bench: Benchmark, names: Iterable[str] = specialists.SHORTCUTS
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
    answers = [_answer(name, task) for name in names for task in bench if task.id in asked]
    baselines = pd.DataFrame(filter(None, answers), columns=ROW)
    if baselines.empty:
        return pd.DataFrame(columns=COLUMNS)
    runs = pd.concat(rows.assign(model=name) for name, rows in named_groups(measured))
    both = pd.concat([runs[ROW], baselines[~baselines.model.isin(runs.model)]], ignore_index=True)
    both = both[both.category.isin(baselines.category)].sort_values("category", kind="stable")
    measured_by = both.groupby("task_id").model.transform("nunique")
    by_all = measured_by == both.groupby("category").model.transform("nunique")
    table = stats.score(both[by_all], by="category")
    return table.assign(kind=[KINDS.get(name.split(" ")[0], "model") for name in table.model])[COLUMNS]


def _answer(name: str, task: Task) -> tuple | None:
    """A baseline's `ROW` for a task, if it can answer."""
    try:
        reply = specialists.named(name)(task, task.fields["prompt"], task.images)
    except NotMeasured:
        return None
    score = float(reply.text == task.reference)
    return f"baseline:{name}", task.category, task.id, task.cluster or task.id, score
