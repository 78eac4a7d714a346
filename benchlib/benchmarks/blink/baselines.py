"""Sets a model's score beside the baselines', on the same questions, with no request and no run folder."""

from collections.abc import Iterable, Sequence

import pandas as pd

from benchlib import stats
from benchlib.choices.controls import named_groups
from benchlib.core import Benchmark, NotMeasured, Task, unknown
from benchlib.specialists import BASELINES, SHORTCUTS

MODEL, SHORTCUT, SPECIALIST = "model", "shortcut, not a model", "specialist, not a model"
COLUMNS = ["category", "model", "kind", *stats.SCORE_COLUMNS]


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
        >>> def always_a(prompt, images):
        ...     return "A"
        >>> frame = bl.run(lambda task, ask: ask(task.fields["prompt"]), bench, always_a)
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
    shared = pd.concat(_shared_questions(rows) for _, rows in both.groupby("category"))
    table = stats.score(shared, by="category")
    return table.assign(kind=table.model.map(kind))[COLUMNS]


def kind(model: str) -> str:
    """Whether this is the name of a model, a shortcut or a specialist."""
    if not model.startswith("baseline:"):
        return MODEL
    name = model.removeprefix("baseline:").partition(" ")[0]
    return SHORTCUT if name in [*SHORTCUTS, "random"] else SPECIALIST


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
        rows.append(
            {
                "model": f"baseline:{name}",
                "category": task.category,
                "task_id": task.id,
                "cluster": task.cluster or task.id,
                "score": float(reply.text == task.reference),
            }
        )
    return rows


def _shared_questions(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of those questions that every model and baseline among them has measured."""
    measured_by = rows.groupby("task_id").model.transform("nunique")
    return rows[measured_by == rows.model.nunique()]
