"""BLINK: multiple-choice questions in 14 categories of perception. Fu et al., ECCV 2024, arXiv 2404.12390.

What is not particular to BLINK is in `benchlib.choices`. The parts of it that notebooks use are offered here too.
"""

import functools
from collections.abc import Mapping, Sequence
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
    texts = templates.kit("blink")
    if prompts not in ("kit", "upstream"):
        texts = templates.override(texts, templates.read(prompts), prompts)
    choose = functools.partial(selection.select, categories=categories, ids=ids, limit=limit)
    if count is None and seed is None:
        tasks, source = read_tasks(data, split.lower(), categories, choose, images)
    elif data == "starter":
        tasks, source = _generated(split.lower(), categories, choose, count, seed)
    else:
        raise BenchlibError("count and seed choose generated questions, so they need data='starter'.")
    source |= {"categories": categories, "limit": limit, "prompts": str(prompts)}
    return build(tasks, source, texts, protocol, judge, rotate)


def published() -> pd.DataFrame:
    """A row for each model, split and category. The category "overall" is the mean of the 14."""
    table = pd.read_csv(files.shipped("data", "blink", "published.csv"))
    table = table.melt(["model", "split"], var_name="category", value_name="score").dropna()
    return table.assign(score=table.score / 100).reset_index(drop=True)


def _comparable(rows: pd.DataFrame, manifest: Mapping[str, Any], k: int) -> pd.DataFrame | None:
    """For whole categories of `val`, with the published key: the mean of their published scores."""
    sizes, source = rows.groupby("category").task_id.nunique(), manifest["source"]
    is_whole = all(size == CATEGORIES[name][0] for name, size in sizes.to_dict().items())
    same_key = REFLECTANCE not in sizes or source.get("reflectance_key") == PUBLISHED_REFLECTANCE_KEY
    if (
        k > 1
        or source.get("split") != "val"
        or manifest["rules"].get("rotate")
        or not (is_whole and same_key)
    ):
        return None
    names = ["overall"] if len(sizes) == len(CATEGORIES) else sizes.index
    table = published()
    table = table[(table.split == "val") & table.category.isin(names)]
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
) -> tuple[list[Task], dict[str, Any]]:
    """The questions that `choose` takes from at least these categories, and where they came from."""
    if split not in SIZES:
        raise core.unknown("split", split, SIZES)
    if data == "starter":
        return _generated(split, categories, choose)
    if data == "hub":
        names = dict.fromkeys(selection.names(categories, list(CATEGORIES), "category"))
        places = [hub.download(REPOSITORY, REVISION, [f"{name}/{split}*"]) / name for name in names]
    else:
        places = _places(hub.local_path(data), categories)
    folders: dict[Record, Path] = {}  # where each record's images are
    for place in places:
        records = _records(place, split)
        if not records:
            expected = f"CATEGORY/{split}-*.parquet as on the Hub, save_to_disk folders, or a tasks.jsonl"
            raise BenchlibError(f"{place}: holds no {split} question. Expected {expected}.")
        folders |= dict.fromkeys(records, place if place.is_dir() else place.parent)
    has_official_ids = all(split_of(idx) for idx in map(_id, folders) if idx)
    official = has_official_ids and not any(map(datafiles.is_json, places))
    read = datafiles.Rows(folders, lambda record: _task(record, folders[record], images), official)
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


def _places(path: Path, categories: selection.Names) -> list[Path]:
    """A folder's tasks.jsonl, or its folders of these categories, or else the path itself."""
    if (path / "tasks.jsonl").is_file():
        return [path / "tasks.jsonl"]
    inside = [folder for folder in sorted(path.glob("*/")) if fold(folder.name) in SPELLING]
    if not inside:
        return [path]
    folders = {SPELLING[fold(folder.name)]: folder for folder in inside}
    wanted = selection.names(categories, list(folders), f"category in {path}:")
    return [folder for name, folder in folders.items() if name in wanted]


def _records(place: Path, split: str) -> list[Record]:
    """The records of the split. Only an official id names one, so a user's own are in both."""
    records = tables.rows(place) if datafiles.is_json(place) else datafiles.hub_records(place, split) or []
    return [record for record in records if split_of(_id(record)) in (split, None)]


def _id(record: Record) -> str:
    return record.text("idx", "id", default="").strip()


def _task(record: Record, folder: Path, images: files.PathLike | None) -> Task:
    idx = record.text("idx", "id").strip()
    # In some of the Hub's categories, sub_task names a part of the category, so the id decides.
    category = category_of(idx) or record.text("sub_task", "category", default="Uncategorized")
    category = SPELLING.get(fold(category), category.strip())
    given = datafiles.image_values(record, "image", "images")
    pictures = [in_cell(value, folder, images) for value in given]
    if not pictures:
        raise record.error("'image_1' is missing")
    prompt = record.text("prompt", default="")
    text = record.text("question", default=prompt or None)
    choices = _choices(record)
    fields = {"prompt": prompt} if prompt else {}
    return question(idx, category, text, choices, _key(record, choices), pictures, fields=fields)


def _choices(record: Record) -> list[str]:
    given = record.get("choices", "options")
    if isinstance(given, dict):  # {"A": "cat", "B": "dog"}
        by_place = {index_of(letter): text for letter, text in given.items()}
        given = None if None in by_place else [by_place.get(place) for place in range(len(LETTERS))]
    choices = questions.plain_choices(given, record.place) if isinstance(given, list) else []
    if not 2 <= len(choices) <= len(LETTERS):
        raise record.error(f"'choices' must be a list of 2 to {len(LETTERS)} texts")
    return choices


def _key(record: Record, choices: Sequence[str]) -> int | None:
    """Which choice is right, or None if the answer is hidden. It is given by its letter, its text or both."""
    answer = record.text(*ANSWER_FIELDS, default="").strip()
    if answer.lower() == "hidden":
        return None
    if answer.replace(".", "").isdigit():
        raise datafiles.Ambiguous(f"{record.place}: {answer} could count from 0 or from 1. Give a letter.")
    named = [place for place, choice in enumerate(choices) if fold(answer) in _spellings(place, choice)]
    if not named:
        raise record.error(f"'answer' must be the letter of one of its choices, or 'hidden', not {answer!r}")
    if len({choices[place] for place in named}) > 1:
        raise datafiles.Ambiguous(f"{record.place}: {answer!r} names two choices. Give a letter in brackets.")
    return named[0]


def _spellings(place: int, choice: str) -> list[str]:
    letter = LETTERS[place]
    marks = (letter, label(place), f"{letter}.", f"{letter})", f"{letter}:")
    return [fold(text) for text in (choice, *marks, *(f"{mark} {choice}" for mark in marks)) if text]


def _generated(
    split: str,
    categories: selection.Names,
    choose: datafiles.Choose,
    count: int | None = None,
    seed: int | None = None,
) -> tuple[list[Task], dict[str, Any]]:
    """The questions that `choose` takes, and their source. The marker probe is there only if it is named."""
    from benchlib.benchmarks.blink.markers import scenes  # heavy, and only these questions need it

    if split != "val":
        raise BenchlibError("The starter questions have no test split: give data='hub' or a path.")
    count = None if count is None else datafiles.check_whole("count", count, 1, MAX_COUNT)
    seed = 0 if seed is None else datafiles.check_whole("seed", seed, least=0)
    kinds = scenes.MARKED + scenes.UNMARKED
    if categories:
        known = sorted({category for category, _ in scenes.KINDS})
        wanted = selection.names(categories, known, "category")
        kinds = [kind for kind in scenes.KINDS.values() if kind.category in wanted]
    source: dict[str, Any] = {"data": "starter", "official": False}
    if count or seed:
        source |= {"count": count, "seed": seed}
    return list(choose(scenes.generate(kinds, count, seed))), source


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
    notes = _data_notes(tasks, source)
    if protocol == "upstream":
        if judging is None and any(STORED not in task.labels for task in tasks):
            notes.append(
                "The authors gave GPT-3.5 what their rule leaves. With no judge, the kit's rules read it."
            )
        notes += prediction_notes(tasks)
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
    if protocol == "kit":
        return verdicts.grade(task, reply, ask, judge)
    if STORED in task.labels:
        return _by_prediction(task, reply, task.labels[STORED])
    if choice := _authors_rule(reply.raw, len(task.hidden["choices"])):
        return verdicts.verdict(task, reply, choice, by_letter=True)
    if judge:
        return verdicts.grade_unread(task, reply, Choice(None, "none"), ask, judge)
    return verdicts.grade(task, reply, ask)


def _by_prediction(task: Task, reply: Reply, stored: str) -> Grade:
    """The authors count a stored prediction only if it is exactly the key."""
    labels = [label(place) for place in range(len(task.hidden["choices"]))]
    choice = Choice(labels.index(stored) if stored in labels else None, "stored", stored)
    if stored in (*labels, NO_CHOICE, "") or task.reference is None:
        return verdicts.verdict(task, reply, choice, by_letter=True)
    detail = f"The stored prediction {stored[:80]!r} is not exactly {task.reference}."
    return Grade(Status.WRONG, detail=detail, extra=verdicts.columns(task, choice))


def _authors_rule(text: str, count: int) -> Choice | None:
    """A bare letter, or the only `(B)` that stands as a word in the last paragraph or else in the whole."""
    if text in list(LETTERS[:count]):
        return Choice(LETTERS.index(text), "upstream", text)
    for words in (text.split("\n\n")[-1].split(), text.split()):
        places = [place for place in range(count) if label(place) in words]
        if len(places) == 1:
            return Choice(places[0], "upstream", label(places[0]))
    return None


def _data_notes(tasks: Sequence[Task], source: Mapping[str, Any]) -> list[str]:
    """How these questions differ from those behind the published scores."""
    notes = datafiles.notes(source)
    categories = {task.category for task in tasks}
    full_size = SIZES.get(source.get("split") or "val")  # None for a mix of both splits
    if source["official"] and full_size and len(tasks) != full_size:
        notes.append(
            f"This is {len(tasks):,} tasks in {len(categories)} of the {len(CATEGORIES)} categories, "
            f"and published overall scores are over all {full_size:,}."
        )
    if hidden := sum(task.reference is None for task in tasks):
        notes.append(
            f"{hidden:,} of {len(tasks):,} answers are hidden, and get no score. "
            "For that of the test split, submit `benchlib export RUN --format evalai`."
        )
    key = source.get("reflectance_key")
    if key and REFLECTANCE in categories:
        published = "is that of the published scores, which the authors corrected on 2025-09-03"
        other = "is not that of the published scores: compare them without that category"
        notes.append(f"The {REFLECTANCE} key {published if key == PUBLISHED_REFLECTANCE_KEY else other}.")
    return notes


def prediction_notes(tasks: Sequence[Task]) -> list[str]:
    """The note for stored predictions that the authors' scoring cannot count, since they are not just `(B)`."""
    stored = [task.labels[STORED] for task in tasks if task.labels.get(STORED)]
    exact = {NO_CHOICE, *map(label, range(len(LETTERS)))}
    loose = [text for text in stored if text not in exact and not reports_failure(text)]
    if len(loose) <= len(stored) / 4:
        return []
    return [
        f"{len(loose)} of {len(stored)} stored predictions, such as {loose[0][:40]!r}, are not exactly a letter "
        "in brackets, so the authors' rule counts them as wrong. protocol=kit reads bare letters and prose."
    ]
