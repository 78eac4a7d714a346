"""BLINK: multiple-choice questions in 14 categories of perception. Fu et al., ECCV 2024, arXiv 2404.12390.

What is not particular to BLINK is in `benchlib.choices`. The parts of it that notebooks use are offered here too.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import core, files
from benchlib.benchmarks import About, datafiles, hub, selection
from benchlib.benchmarks import prompts as templates
from benchlib.benchmarks.blink.analysis import averages, baseline_scores, remarks
from benchlib.benchmarks.blink.categories import (
    CATEGORIES,
    PUBLISHED_REFLECTANCE_KEY,
    REFLECTANCE,
    REFLECTANCE_SIZE,
    SIZES,
    SPELLING,
    category_of,
    split_of,
)
from benchlib.benchmarks.blink.specialists import BASELINES
from benchlib.benchmarks.blink.upstream import NO_CHOICE, STORED, download_replies
from benchlib.benchmarks.blink.wording import PROBE
from benchlib.choices import questions, verdicts
from benchlib.choices.controls import consistency, guess, shortcuts
from benchlib.choices.mentions import Choice
from benchlib.choices.questions import LETTERS, index_of, label, question, rotated, side_by_side
from benchlib.core import Ask, BenchlibError, Benchmark, Grade, Model, ModelLike, Reply, Status, Task
from benchlib.files import tables
from benchlib.files.images import in_cell
from benchlib.files.readers import Record, fold
from benchlib.runs.replies import reports_failure

__all__ = ["averages", "baseline_scores", "consistency", "download_replies", "shortcuts", "side_by_side"]

RUNS_NO_CODE = True
REPOSITORY, REVISION = "BLINK-Benchmark/BLINK", "a3666eb249237ba3d5eca8db21176cc47967e040"
ANSWER_FIELDS = ("answer", "label", "correct_answer", "ground_truth", "gt", "gold", "target", "solution")
MAX_COUNT = 500  # questions of one kind
RULES = ("protocol", "judge", "rotate")


def load(
    data: files.PathLike = "starter",
    categories: selection.Names = None,
    ids: selection.Names = None,
    limit: int | None = None,
    split: str = "val",
    protocol: str = "kit",
    prompts: files.PathLike = "kit",
    judge: ModelLike | None = None,
    rotate: bool = False,
    count: int | None = None,
    seed: int | None = None,
    images: files.PathLike | None = None,
) -> Benchmark:
    """Load BLINK. `bl.load("blink", ...)` calls this.

    Args:
        data: "starter" (generated questions), "hub" (the real ones), or the path of a copy or a tasks.jsonl.
        categories: Only these of the 14 categories. "starter" also has "Marker_Probe", if it is named here.
        ids: Only these questions.
        limit: At most this many questions, taken from the categories in turn.
        split: "val", or "test", whose answers are hidden.
        protocol: Read replies by benchlib's rules ("kit") or by the authors' ("upstream").
        prompts: "kit", or a file that replaces templates. "upstream" equals "kit", since each question
            always comes with the authors' prompt.
        judge: A model that reads the replies that the rules leave.
        rotate: Move every choice to the next letter.
        count: For "starter": how many questions of each kind to generate, up to 500.
        seed: For "starter": another seed gives other questions. By default 0.
        images: A folder from which a tasks.jsonl may take pictures, besides its own.

    Returns:
        The Benchmark, to give to `bl.run`.

    Example:
        >>> import benchlib as bl
        >>> bl.load("blink", categories="Jigsaw")[0].hidden["choices"]
        ['the second image', 'the third image']
    """
    texts = templates.of_set("blink", "kit" if prompts == "upstream" else prompts)
    if data != "starter" and (count or seed):
        raise BenchlibError("count and seed choose generated questions, so they need data='starter'.")
    choose = functools.partial(selection.select, categories=categories, ids=ids, limit=limit)
    tasks, source = read_tasks(data, split.lower(), categories, choose, images, count, seed or 0)
    source |= {"categories": categories, "limit": limit, "prompts": str(prompts)}
    return build(tasks, source, texts, protocol, judge, rotate)


def published() -> pd.DataFrame:
    """A row for each model, split and category. The category "overall" is the mean of the 14."""
    table = pd.read_csv(files.shipped("data", "blink", "published.csv"))
    table = table.melt(["model", "split"], var_name="category", value_name="score").dropna()
    return table.assign(score=table.score / 100).reset_index(drop=True)


def _comparable(rows: pd.DataFrame, manifest: Mapping[str, Any], k: int) -> pd.DataFrame | None:
    """For whole categories of `val`, with the published key: the mean of their published scores."""
    sizes, source = rows.groupby("category").task_id.nunique().to_dict(), manifest["source"]
    is_whole = source.get("split") == "val" and all(sizes[name] == CATEGORIES[name][0] for name in sizes)
    same_key = REFLECTANCE not in sizes or source.get("reflectance_key") == PUBLISHED_REFLECTANCE_KEY
    if k > 1 or manifest["rules"].get("rotate") or not (is_whole and same_key):
        return None
    table = published().query("split == 'val'")
    table = table[table.category.isin(["overall"] if len(sizes) == len(CATEGORIES) else sizes)]
    return table.groupby("model", sort=False).score.mean().reset_index()


ABOUT = About(title="BLINK", paper="Fu et al., arXiv 2404.12390", remarks=remarks, comparable=_comparable)


def published_specialists() -> pd.DataFrame:
    """The specialists that BLINK's authors measured, each on all `val` questions of one category.

    Returns:
        A row for each of six categories: its `category`, the specialist as `model`, the `split`, and the `score`
        from 0 to 1.

    Example:
        >>> from benchlib.benchmarks import blink
        >>> blink.published_specialists().head(1)
                 category          model split   score
        0  Relative_Depth  DepthAnything   val  0.9758
    """
    table = pd.read_csv(files.shipped("data", "blink", "specialists.csv"))
    return table.assign(score=table.score / 100)


# The questions


def read_tasks(
    data: files.PathLike,
    split: str = "val",
    categories: selection.Names = None,
    choose: datafiles.Choose = list,
    images: files.PathLike | None = None,
    count: int | None = None,
    seed: int = 0,
) -> tuple[list[Task], dict[str, Any]]:
    """The questions that `choose` takes from at least these categories, and where they came from."""
    if split not in SIZES:
        raise core.unknown("split", split, SIZES)
    if data == "starter":
        from benchlib.benchmarks.blink.markers import scenes  # heavy, and only these questions need it

        if split != "val":
            raise BenchlibError("The starter questions have no test split: give data='hub' or a path.")
        count = None if count is None else datafiles.check_whole("count", count, 1, MAX_COUNT)
        seed = datafiles.check_whole("seed", seed, least=0)
        which = {"count": count, "seed": seed} if count or seed else {}
        tasks = list(choose(scenes.generate(categories, count, seed)))
        return tasks, {"data": data, "official": False, **which}
    place_of: dict[Record, Path] = {}
    for place in _places(data, split, categories):
        rows = tables.rows(place) if datafiles.is_json(place) else datafiles.hub_records(place, split) or []
        # Only an official id names a split, so a user's own are in both.
        records = {row: place for row in rows if split_of(_id(row)) in (split, None)}
        if not records:
            expected = f"CATEGORY/{split}-*.parquet as on the Hub, save_to_disk folders, or a tasks.jsonl"
            raise BenchlibError(f"{place}: holds no {split} question. Expected {expected}.")
        place_of |= records
    official = not datafiles.is_json(place) and all(split_of(idx) for idx in map(_id, place_of) if idx)
    read = datafiles.Rows(place_of, lambda record: _task(record, place_of[record], images), official)
    tasks = read.finished(choose(read.tasks), datafiles.with_sound_images)
    return tasks, read.source(data, REVISION) | describe(read.tasks, data)


def describe(tasks: Sequence[Task], data: files.PathLike) -> dict[str, Any]:
    """The source of these tasks. Relative_Reflectance has two keys in use, so its own is hashed apart."""
    splits = {split_of(task.id) for task in tasks}  # None stands for the ids that are not official
    key = {task.id: task.reference for task in tasks if task.category == REFLECTANCE and task.reference}
    return {
        "data": str(data),
        "official": None not in splits,
        "split": "+".join(sorted(split for split in splits if split)) or None,
        "reflectance_key": files.digest(key) if len(key) == REFLECTANCE_SIZE else None,
    }


def _places(data: files.PathLike, split: str, categories: selection.Names) -> list[Path]:
    """The folders of these categories, or a folder's tasks.jsonl, or else the path itself."""
    if data == "hub":
        names = dict.fromkeys(selection.names(categories, list(CATEGORIES), "category"))
        return [hub.download(REPOSITORY, REVISION, [f"{name}/{split}*"]) / name for name in names]
    path = hub.local_path(data)
    if (own := path / "tasks.jsonl").is_file():
        return [own]
    folders = {name: one for one in sorted(path.glob("*/")) if (name := SPELLING.get(fold(one.name)))}
    if not folders:
        return [path]
    wanted = selection.names(categories, list(folders), f"category in {path}:")
    return [folders[name] for name in folders if name in wanted]


def _id(record: Record) -> str:
    return record.text("idx", "id", default="").strip()


def _task(record: Record, place: Path, images: files.PathLike | None) -> Task:
    idx = record.text("idx", "id").strip()
    # In some of the Hub's categories, sub_task names a part of the category, so the id decides.
    category = category_of(idx) or record.text("sub_task", "category", default="Uncategorized")
    category = SPELLING.get(fold(category), category.strip())
    folder = place if place.is_dir() else place.parent
    cells = datafiles.image_values(record, "image", "images") or [None]
    pictures = [in_cell(cell, folder, images) for cell in cells]
    given = record.get("choices", "options")
    if isinstance(given, dict):  # {"A": "cat", "B": "dog"}
        by_place = {index_of(letter): text for letter, text in given.items()}
        given = None if None in by_place else list(map(by_place.get, range(len(LETTERS))))
    if not isinstance(given, list):
        raise record.error("'choices' must be a list of texts")
    choices = questions.plain_choices(given)
    prompt = record.text("prompt", default="")
    text = record.text("question", default=prompt or None)
    return question(idx, category, text, choices, key_of(record, choices), pictures, prompt)


def key_of(record: Record, choices: Sequence[str]) -> int | None:
    """Which choice is right, or None if the answer is hidden. It is given by its letter, its text or both."""
    answer = record.text(*ANSWER_FIELDS, default="").strip()
    if answer.lower() == "hidden":
        return None
    if answer.replace(".", "").isdigit():
        raise datafiles.Ambiguous(f"{answer} could count from 0 or from 1. Give a letter.")
    named = [place for place, choice in enumerate(choices) if fold(answer) in _spellings(place, choice)]
    if not named:
        raise record.error(f"'answer' must be the letter of one of its choices, or 'hidden', not {answer!r}")
    if len({choices[place] for place in named}) > 1:
        raise datafiles.Ambiguous(f"{answer!r} names two choices. Give a letter in brackets.")
    return named[0]


def _spellings(place: int, choice: str) -> list[str]:
    marks = [form.format(LETTERS[place]) for form in ("{}", "({})", "{}.", "{})", "{}:")]
    texts = [choice, choice.removeprefix("About the "), *marks, *(f"{mark} {choice}" for mark in marks)]
    return [fold(text) for text in texts if text]


# The rules, and the notes that a score needs


def build(
    tasks: Sequence[Task],
    source: Mapping[str, Any],
    prompts: Mapping[str, str] = {},
    protocol: str = "kit",
    judge: ModelLike | None = None,
    rotate: bool = False,
) -> Benchmark:
    """Make a benchmark of any tasks from `question`, with the rules that `load` describes.

    `source` needs `data`, a name or path, and `official`, whether the tasks are BLINK's.
    """
    datafiles.check_protocol(protocol)
    judging = Model.of(judge) if judge else None
    notes = [*datafiles.notes(source), *_notes(tasks, source)]
    if protocol == "upstream":
        notes += _upstream_notes(tasks, judge)
    return Benchmark(
        "blink",
        [rotated(task) for task in tasks] if rotate else tasks,
        functools.partial(_grade, protocol=protocol, judge=judging, rotate=rotate),
        prompts,
        average="categories",
        source=source,
        rules={"protocol": protocol, "judge": judging.address if judging else None, "rotate": rotate},
        notes=notes,
        defaults=questions.sampling,
        baselines={"random": guess, **BASELINES},
        judges=[judging] if judging else [],
        images_first_in=[PROBE],  # given the picture last, small models forget how they were to answer
    )


def _grade(
    task: Task, reply: Reply, ask: Ask | None, protocol: str, judge: ModelLike | None, rotate: bool
) -> Grade:
    """With `rotate`, the reply is to the rotated question, whichever form of the task is given."""
    task = rotated(task) if rotate else task
    if protocol == "upstream":
        labels = list(map(label, range(len(task.hidden["choices"]))))
        if (stored := task.labels.get(STORED)) is not None:
            return _by_prediction(task, reply, stored, labels)
        if choice := _authors_rule(reply.raw, labels):
            return verdicts.verdict(task, reply, choice, by_letter=True)
        if judge:
            return verdicts.grade_unread(task, reply, Choice(None, "none"), ask, judge)
    return verdicts.grade(task, reply, ask, judge)


def _by_prediction(task: Task, reply: Reply, stored: str, labels: list[str]) -> Grade:
    """The authors count a stored prediction only if it is exactly the key."""
    choice = Choice(index_of(stored) if stored in labels else None, "stored", stored)
    if stored in (*labels, NO_CHOICE, "") or task.reference is None:
        return verdicts.verdict(task, reply, choice, by_letter=True)
    detail = f"The stored prediction {stored[:80]!r} is not exactly {task.reference}."
    return Grade(Status.WRONG, detail=detail, extra=verdicts.columns(task, choice))


def _authors_rule(text: str, labels: list[str]) -> Choice | None:
    """A bare letter, or the only `(B)` that stands as a word in the last paragraph or else in the whole."""
    if f"({text})" in labels:
        return Choice(index_of(text), "upstream", text)
    for part in (text.split("\n\n")[-1], text):
        if len(named := set(labels) & set(part.split())) == 1:
            return Choice(index_of(*named), "upstream", *named)
    return None


def _notes(tasks: Sequence[Task], source: Mapping[str, Any]) -> Iterator[str]:
    """How these questions differ from those behind the published scores."""
    full_size = SIZES.get(source.get("split") or "val")  # None for a mix of both splits
    if source["official"] and full_size and len(tasks) != full_size:
        yield (
            f"This is {len(tasks):,} tasks in {len({task.category for task in tasks})} of the 14 categories, "
            f"and published overall scores are over all {full_size:,}."
        )
    if hidden := sum(task.reference is None for task in tasks):
        yield (
            f"{hidden:,} of {len(tasks):,} answers are hidden, and get no score. "
            "For that of the test split, submit `benchlib export RUN --format evalai`."
        )


def _upstream_notes(tasks: Sequence[Task], judge: ModelLike | None) -> Iterator[str]:
    """Where the authors' protocol is not followed, or cannot count what is stored."""
    stored = [task.labels[STORED] for task in tasks if STORED in task.labels]
    if not judge and len(stored) < len(tasks):
        yield "The authors gave GPT-3.5 what their rule leaves. With no judge, the kit's rules read it."
    loose = [text for text in stored if not verdicts.BLANK.fullmatch(text) and not reports_failure(text)]
    if len(loose) > len(stored) / 4:
        yield (
            f"{len(loose)} of {len(stored)} stored predictions are not exactly a letter in brackets, "
            "so the authors' rule counts them as wrong. protocol=kit reads bare letters and prose."
        )
