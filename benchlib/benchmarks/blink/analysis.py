"""What belongs beside a BLINK score: its other averages, the answer key that it rests on, and the baselines."""

from collections.abc import Iterable, Sequence

import pandas as pd

from benchlib import files, stats
from benchlib.benchmarks.blink.categories import PUBLISHED_REFLECTANCE_KEY, REFLECTANCE, REFLECTANCE_SIZE
from benchlib.benchmarks.blink.specialists import BASELINES, SHORTCUTS
from benchlib.choices import controls
from benchlib.choices.controls import coverage, macro_mean, named_groups
from benchlib.core import Benchmark, NotMeasured, Task, unknown

MODEL, SHORTCUT, SPECIALIST = "model", "shortcut, not a model", "specialist, not a model"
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
        >>> kinds = [("Counting", 0), ("Counting", 0), ("Counting", 0), ("Jigsaw", 1)]
        >>> tasks = [blink.question(f"q{n}", kind, "?", ["1", "2"], key, []) for n, (kind, key) in enumerate(kinds)]
        >>> bench = blink.build(tasks, {"data": "own", "official": False})
        >>> frame = bl.run(lambda task, ask: ask(task.fields["prompt"]), bench, lambda prompt, images: "A")
        >>> blink.averages(frame)[["mean", "score"]]
                                  mean  score
        0  macro: mean over categories   0.50
        1       micro: mean over tasks   0.75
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
        Lines that name the categories that a score lacks, give the micro scores, name models that nearly always
        give one letter, and warn if the Relative_Reflectance key is not that of the published scores.
        Each is there only if it applies.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blink
        >>> tasks = [blink.question(f"q{n}", "Own", f"Is {n} even?", ["yes", "no"], n % 2, []) for n in range(10)]
        >>> bench = blink.build(tasks, {"data": "own", "official": False})
        >>> frame = bl.run(lambda task, ask: ask(task.fields["prompt"]), bench, lambda prompt, images: "A")
        >>> blink.remarks(frame)
        ['... gives (A) in 100% of its answers: its score says more about that letter than about the images.']
    """
    lacking = [
        f"The score of {name}{coverage(rows)} is not comparable with a mean of all categories. "
        f"Not measured: {', '.join(controls.unmeasured_categories(rows))}."
        for name, rows in named_groups(frame)
        if coverage(rows)
    ]
    return [*lacking, *_micro_remarks(frame), *controls.one_letter_remarks(frame), *_key_remarks(frame)]


def _micro_remarks(frame: pd.DataFrame) -> list[str]:
    scores = []
    for name, rows in named_groups(frame):
        if rows.score.notna().any() and rows.category.nunique() > 1:
            micro = rows.groupby("task_id").score.mean().mean()
            scores.append(f"{name} {100 * micro:.1f}{coverage(rows)}")
    if not scores:
        return []
    return [f"Scores are means over categories (macro). Over tasks (micro): {', '.join(scores)}."]


def _key_remarks(frame: pd.DataFrame) -> list[str]:
    """The warning about the Relative_Reflectance key, with each score without that category."""
    warning = _key_warning(frame)
    if warning is None:
        return []
    scores = []
    for name, rows in named_groups(frame):
        rest = rows[rows.category != REFLECTANCE]
        measured = rest.dropna(subset="score")
        if not measured.empty:
            scores.append(f"{name} {100 * macro_mean(measured, measured.score):.1f}{coverage(rest)}")
    return [f"{warning} Without that category: {', '.join(scores)}." if scores else warning]


def _key_warning(frame: pd.DataFrame) -> str | None:
    if "answer" not in frame:
        return None
    rows = frame[frame.task_id.str.startswith(f"val_{REFLECTANCE}_")].dropna(subset="answer")
    if "rotated" in rows:
        rows = rows[rows.rotated.isna()]  # a rotated question's key moved with its choices
    if rows.empty:
        return None
    differing = (rows.groupby("task_id").answer.nunique() > 1).sum()
    if differing:
        return f"These scores rest on different {REFLECTANCE} keys: {differing} answers differ."
    key = dict(zip(rows.task_id, rows.answer, strict=True))
    if files.digest(key) == PUBLISHED_REFLECTANCE_KEY:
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
    measured_by = both.groupby(["category", "task_id"]).model.transform("nunique")
    by_all = both[measured_by == both.groupby("category").model.transform("nunique")]
    table = stats.score(by_all.sort_values("category", kind="stable"), by="category")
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
        question = {"category": task.category, "task_id": task.id, "cluster": task.cluster or task.id}
        rows.append({"model": f"baseline:{name}", **question, "score": float(reply.text == task.reference)})
    return rows
