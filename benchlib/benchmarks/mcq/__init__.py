"""Any multiple-choice set, graded by `benchlib.choices`. docs/mcq.md is the manual.

`sets` finds its tables, `columns` their roles and `pictures` their images; `questions` adds the choices and the key.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from benchlib import core, files
from benchlib.benchmarks import About, datafiles, selection
from benchlib.benchmarks import prompts as templates
from benchlib.benchmarks.mcq import pictures, questions, rotations, sets
from benchlib.benchmarks.mcq.columns import OPEN_QUESTIONS, Given
from benchlib.benchmarks.mcq.pictures import interleave
from benchlib.benchmarks.mcq.questions import drafted
from benchlib.benchmarks.mcq.rotations import all_right
from benchlib.choices import verdicts
from benchlib.choices.controls import consistency, guess, one_letter_remarks, shortcuts
from benchlib.choices.questions import sampling, side_by_side
from benchlib.core import BenchlibError, Benchmark, Model, ModelLike, Task

RUNS_NO_CODE = True
RULES = ("protocol", "judge", "rotate")
STARTER_NOTE = "These are benchlib's starter questions: they show how the notebook works, and measure little."
NAMES_OTHER_CHOICES = re.compile(r"(?i:\bof the above\b)|\b[A-E]\)? (?:and|or|&) \(?[B-F]\b")
__all__ = ["all_right", "consistency", "interleave", "shortcuts", "side_by_side"]


def remarks(frame: pd.DataFrame) -> list[str]:
    """How rotated copies are counted, and a warning for each model that nearly always gives one letter."""
    return [*rotations.remarks(frame), *one_letter_remarks(frame)]


ABOUT = About(title="mcq", remarks=remarks, any_set=True)


def load(
    data: files.PathLike = "starter",
    split: str | None = None,
    title: str | None = None,
    columns: Given | None = None,
    answers: str | None = None,
    encoding: str | None = None,
    categories: selection.Names = None,
    ids: selection.Names = None,
    limit: int | None = None,
    protocol: str = "kit",
    prompts: files.PathLike = "kit",
    judge: ModelLike | None = None,
    rotate: bool | str = False,
    images: files.PathLike | None = None,
) -> Benchmark:
    """Load a multiple-choice set. `bl.load("mcq", ...)` calls this.

    Args:
        data: "starter", a table (CSV, TSV, Excel, JSON Lines or Parquet), a folder of tables, or the id of a
            data set on the Hub, as `OWNER/NAME` or `OWNER/NAME/CONFIG@REVISION`.
        split: Only the files that are named after it, or the rows whose column `split` holds it. By default
            a file's every row, and of a folder the first split with answers. "all" takes every split.
        title: What reports call the set. By default the name of its file or folder.
        columns: The column for a role, where it lacks a usual name: `{"question": "query"}`. The roles are id,
            question, hint, choices, answer, image, category, split, cluster, copy_of and facts.
        answers: How the key names a choice, if that is not plain: "letter", "text", "from 0" or "from 1".
        encoding: Of a text file that is not Unicode, such as "cp1252".
        categories: Only these.
        ids: Only these questions.
        limit: At most this many questions, taken from the categories in turn.
        protocol: Only "kit".
        prompts: "kit", or a file that replaces templates.
        judge: A model that reads the replies that the rules leave.
        rotate: True moves every choice to the next letter. "all" asks each question in all its rotations.
        images: A folder of images that the table may name, beside its own.

    Returns:
        The Benchmark, to give to `bl.run`.

    Example:
        >>> import pathlib
        >>> import benchlib as bl
        >>> _ = pathlib.Path("sums.csv").write_text("id,sum,A,B,answer,level\\n007,1+1?,2,None,A,easy\\n")
        >>> task = bl.load("mcq", "sums.csv", columns={"question": "sum"})["007"]
        >>> task.hidden["choices"], task.reference, task.labels
        (['2', 'None'], '(A)', {'level': 'easy'})
    """
    texts = templates.of_set("mcq", prompts)
    sample, album, rows, drafts, source = sets.read("mcq", drafted, data, split, columns, encoding, images)
    questions.add_pictured_choices(drafts, sample)
    tasks, about = questions.keyed(rows, drafts, answers, to_ask=True)
    if not tasks:
        raise sample.error(f"none of its questions is multiple choice with one answer. {OPEN_QUESTIONS}")
    tasks = album.attached(_select(tasks, categories, ids, limit), rows)
    source |= {"title": title or source["title"], "categories": categories, "limit": limit}
    source |= {"prompts": str(prompts), **about}
    return build(tasks, source, texts, protocol, judge, rotate)


def published() -> pd.DataFrame:
    """No rows: benchlib holds no figures for a user's set."""
    return pd.DataFrame(columns=["model", "score"])


def _select(
    tasks: Sequence[Task], categories: selection.Names, ids: selection.Names, limit: int | None
) -> list[Task]:
    """As `selection.select`, but the rotated copies of a question stay together and count as one."""
    originals = {rotations.original(task): task for task in selection.select(tasks, categories, ids)}
    one_of_each = [replace(task, id=original) for original, task in originals.items()]
    chosen = {task.id for task in selection.select(one_of_each, limit=limit)}
    return [task for task in tasks if rotations.original(task) in chosen]


def build(
    tasks: Sequence[Task],
    source: Mapping[str, Any],
    prompts: Mapping[str, str] = {},
    protocol: str = "kit",
    judge: ModelLike | None = None,
    rotate: bool | str = False,
) -> Benchmark:
    """A benchmark of these tasks. `source` needs `data`, a name or path. The other arguments are as in `load`."""
    if protocol != "kit":
        raise core.unknown("protocol", protocol, ["kit"])
    if rotate not in (False, True, "all"):
        raise BenchlibError(f"rotate must be true, false or 'all', not {rotate!r}.")
    if rotate == "all":
        tasks = list(rotations.every(tasks))
    elif rotate:
        tasks = list(map(rotations.once, tasks))
    judging = Model.of(judge) if judge else None
    return Benchmark(
        "mcq",
        tasks,
        functools.partial(verdicts.grade, judge=judging),
        prompts,
        source={"official": False, **source},
        rules={"protocol": protocol, "judge": judging.address if judging else None, "rotate": rotate},
        notes=list(_notes(tasks, source, bool(rotate))),
        defaults=sampling,
        baselines={"random": guess},
        judges=[judging] if judging else [],
    )


def _notes(tasks: Sequence[Task], source: Mapping[str, Any], rotated: bool) -> Iterator[str]:
    yield from [STARTER_NOTE] if source["data"] == "starter" else datafiles.notes(source)
    if others := source.get("not_multiple_choice"):
        yield (
            f"Left out: {core.counted(others, 'question')} of the set, for not being multiple choice with one "
            f"answer. A published score may include them. {OPEN_QUESTIONS}."
        )
    if source.get("answers", "").startswith("from"):
        yield f"The answers are read as the choices' numbers, counted {source['answers']}."
    has_images = any(task.images for task in tasks)
    checks = {
        "have a hidden or empty answer, and get no score": lambda task: task.reference is None,
        "have an empty choice, which keeps its letter": lambda task: not all(task.hidden["choices"]),
        "have only letters as their choices": lambda task: task.hidden["choices"][:2] == ["A", "B"],
        "name an image that they lack": lambda task: has_images and pictures.lacks_one(task),
        "have a choice such as 'both A and B', whose meaning rotation changes": lambda task: (
            rotated and any(map(NAMES_OTHER_CHOICES.search, task.hidden["choices"]))
        ),
    }
    for words, applies in checks.items():
        if ids := [task.id for task in tasks if applies(task)]:
            yield f"{len(ids):,} of {len(tasks):,} questions {words} ({core.first_few(ids)})."
