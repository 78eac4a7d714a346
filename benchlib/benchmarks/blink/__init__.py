"""BLINK: multiple-choice questions in 14 categories of perception. Fu et al., ECCV 2024, arXiv 2404.12390.

What is not particular to BLINK is in `benchlib.choices`. The parts of it that notebooks use are offered here too.
"""

import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import core, files
from benchlib.benchmarks import About, datafiles, hub, selection
from benchlib.benchmarks import prompts as templates
from benchlib.benchmarks.blink import upstream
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
from benchlib.benchmarks.blink.upstream import download_replies
from benchlib.benchmarks.blink.wording import PROBE
from benchlib.choices import questions, verdicts
from benchlib.choices.controls import consistency, guess, shortcuts
from benchlib.choices.questions import LETTERS, index_of, label, question, rotated, side_by_side
from benchlib.core import Ask, BenchlibError, Benchmark, Grade, Model, ModelLike, Reply, Task
from benchlib.files import images, readers
from benchlib.files.readers import Record, fold
from benchlib.runs.replies import reports_failure

__all__ = ["averages", "baseline_scores", "consistency", "download_replies", "shortcuts", "side_by_side"]

RUNS_NO_CODE = True
ABOUT = About(
    title="BLINK",
    paper="Fu et al., arXiv 2404.12390",
    remarks=remarks,
    prompt_note=", around each question's own prompt from the data",
    versioned_keys={REFLECTANCE: "reflectance_key"},
    published_names={"OPUS": "Claude 3 OPUS", "GeminiProVision": "Gemini Pro 1.0"},
)
REPOSITORY, REVISION = "BLINK-Benchmark/BLINK", "a3666eb249237ba3d5eca8db21176cc47967e040"
ANSWER_FIELDS = ("answer", "label", "correct_answer", "ground_truth", "gt", "gold", "target", "solution")
OTHER_FIELDS = ("idx", "id", "question", "prompt", "sub_task", "category", "explanation", "prediction")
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

    Returns:
        The Benchmark, to give to `bl.run`.

    Example:
        >>> import json, pathlib
        >>> import benchlib as bl
        >>> from PIL import Image
        >>> Image.new("RGB", (8, 8), "red").save("red.png")
        >>> own = {"idx": "q1", "question": "Red?", "choices": ["yes", "no"], "answer": "A", "image_1": "red.png"}
        >>> _ = pathlib.Path("questions.jsonl").write_text(json.dumps(own))
        >>> bl.load("blink", "questions.jsonl")["q1"].reference
        '(A)'
        >>> bl.load("blink", "questions.jsonl", rotate=True)["q1"].reference
        '(B)'
    """
    texts = templates.kit("blink")
    if prompts not in ("kit", "upstream"):
        texts = templates.override(texts, templates.read(prompts), prompts)
    choose = functools.partial(selection.select, categories=categories, ids=ids, limit=limit)
    if count is None and seed is None:
        tasks, source = read_tasks(data, split.lower(), categories, choose)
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
        if not records and len(places) > 1:
            raise BenchlibError(f"{place}: holds no {split} question.")
        folders |= dict.fromkeys(records, place if place.is_dir() else place.parent)
    if not folders:
        raise BenchlibError(
            f"{data}: holds no {split} question. Expected CATEGORY/{split}-*.parquet as on the Hub, "
            "save_to_disk folders, or a tasks.jsonl."
        )
    is_data_set = not any(_json_file(place) for place in places)
    ids = [_id(record) for record in folders]
    has_official_ids = any(ids) and all(split_of(idx) for idx in ids if idx)
    official = data == "hub" or (is_data_set and has_official_ids)
    twice = "the idx {id!r} is used twice"
    read = datafiles.Rows(list(folders), lambda record: _task(record, folders[record]), official, twice)
    tasks = list(choose(read.tasks))
    if is_data_set:
        tasks = read.finished(tasks, datafiles.with_sound_images)
    return tasks, read.source(data, REVISION) | describe(read.tasks, data)


def read_ids(data: files.PathLike) -> set[str]:
    """The ids of the `val` questions, and of a user's own, at a path."""
    places = _places(hub.local_path(data), None)
    return {_id(record) for place in places for record in _records(place, "val")}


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
    """The folders of the categories that are asked for, or the path itself if it has no such folders."""
    if not path.is_dir() or (path / "tasks.jsonl").exists():
        return [path]
    folders = {
        SPELLING[fold(folder.name)]: folder
        for folder in sorted(path.iterdir())
        if folder.is_dir() and fold(folder.name) in SPELLING
    }
    if not folders:
        return [path]
    wanted = selection.names(categories, list(folders), f"category in {path}:")
    return [folder for name, folder in folders.items() if name in wanted]


def _json_file(place: Path) -> Path | None:
    file = place / "tasks.jsonl" if place.is_dir() else place
    return file if datafiles.is_json(file) and file.is_file() else None


def _records(place: Path, split: str) -> list[Record]:
    """The records of the split. Only an official id names one, so a user's own are in both."""
    file = _json_file(place)
    records = readers.read_records(file) if file else datafiles.hub_records(place, split) or []
    return [record for record in records if split_of(_id(record)) in (split, None)]


def _id(record: Record) -> str:
    given = record.get("idx", "id")
    return "" if given is None else str(given).strip()


def _task(record: Record, folder: Path) -> Task:
    idx = record.text("idx", "id").strip()
    choices = _choices(record)
    answer_index = _answer_index(record, choices)
    # In some of the Hub's categories, sub_task names a part of the category, so the id decides.
    category = category_of(idx) or record.text("sub_task", "category", default="Uncategorized")
    given = datafiles.image_values(record, "image", "images")
    pictures = [images.from_record(record, value, folder) for value in given]
    if not pictures:
        raise record.error("'image_1' is missing")
    prompt = record.text("prompt", default="")
    text = record.text("question", default=prompt or None)
    category = SPELLING.get(fold(category), category.strip())
    fields = {"prompt": prompt} if prompt else {}
    return question(idx, category, text, choices, answer_index, pictures, fields=fields)


def _choices(record: Record) -> list[str]:
    given = record.get("choices", "options")
    if isinstance(given, dict):  # {"A": "cat", "B": "dog"}
        by_place = {index_of(letter): text for letter, text in given.items()}
        given = None if None in by_place else [by_place.get(place) for place in range(len(LETTERS))]
    choices = questions.plain_choices(given, record.place) if isinstance(given, list) else []
    if not 2 <= len(choices) <= len(LETTERS):
        raise record.error(f"'choices' must be a list of 2 to {len(LETTERS)} texts")
    return choices


def _answer_index(record: Record, choices: Sequence[str]) -> int | None:
    """Which choice is right, or None if the answer is hidden. It is given by its letter, its text or both."""
    name = next((name for name in ANSWER_FIELDS if record.get(name) not in (None, "")), None)
    if name is None:
        _check_no_stray_answer(record, choices)
        return None
    answer = record.text(name, default="hidden").strip()
    if answer.lower() == "hidden":
        return None
    index = index_of(answer)
    if index is not None and index < len(choices):
        return index
    if answer.replace(".", "").isdigit():
        raise record.error(
            f"{name!r} must be a letter such as B. {answer} could count from 0 or from 1, or be a choice's text"
        )
    named = [place for place, choice in enumerate(choices) if fold(answer) in _spellings(place, choice)]
    if len(named) != 1:
        raise record.error(f"{name!r} must be the letter of one of its choices, or 'hidden', not {answer!r}")
    return named[0]


def _spellings(place: int, choice: str) -> list[str]:
    letter = LETTERS[place]
    marks = (label(place), f"{letter}.", f"{letter})", f"{letter}:")
    return [fold(text) for text in (choice, *marks, *(f"{mark} {choice}" for mark in marks))]


def _check_no_stray_answer(record: Record, choices: Sequence[str]) -> None:
    """A question with no answer is asked and paid for, and gets no score. So look for one under another name."""
    for name in record.values:
        value = record.get(name)
        if name in OTHER_FIELDS or value == "" or not isinstance(value, str | int):
            continue
        names_a_choice = index_of(value) in range(len(choices)) or value in choices
        if names_a_choice or re.search("answer|correct|label", name):
            raise record.error(
                f"'answer' is missing. If {name!r} holds it, give it there as a letter; else write 'hidden'"
            )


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
    """Make a benchmark of multiple-choice tasks that is graded as BLINK is.

    Args:
        tasks: The questions, as `blink.question` makes them.
        source: Where they came from. It needs `data`, a name or path, and `official`, whether they are BLINK's.
        prompts: Templates for the experiment to use.
        protocol: Read replies by benchlib's rules ("kit") or by the authors' ("upstream").
        judge: A model that reads the replies that the rules leave.
        rotate: Move every choice to the next letter.

    Returns:
        The Benchmark, to give to `bl.run`.

    Example:
        >>> from benchlib.benchmarks import blink
        >>> task = blink.question("q1", "Colour", "Is it red?", ["yes", "no"], 1, images=[])
        >>> bench = blink.build([task], {"data": "own", "official": False})
        >>> bench.grade(task, "No, it is blue.").score
        1.0
    """
    datafiles.check_protocol(protocol)
    judging = Model.of(judge) if judge else None
    notes = _data_notes(tasks, source)
    has_replies_to_read = any(upstream.STORED not in task.labels for task in tasks)
    if protocol == "upstream" and judging is None and has_replies_to_read:
        notes.append(
            "The authors gave GPT-3.5 what their rule leaves. With no judge, the kit's rules read it."
        )
    if protocol == "upstream":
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
    if rotate:
        task = rotated(task)
    if protocol == "upstream":
        return upstream.grade(task, reply, ask, judge)
    return verdicts.grade(task, reply, ask, judge)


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
    keyless = [task.id for task in tasks if task.reference is None]
    unexplained = [idx for idx in keyless if split_of(idx) != "test"]
    if unexplained:
        notes.append(
            f"{len(unexplained)} of {len(tasks)} tasks have no 'answer', or a hidden one, "
            f"and get no score ({core.first_few(unexplained)})."
        )
    if len(unexplained) < len(keyless):
        notes.append(
            "Test answers are hidden. For their score, submit `benchlib export RUN --format evalai`."
        )
    key = source.get("reflectance_key")
    if key and REFLECTANCE in categories:
        published = "is that of the published scores, which the authors corrected on 2025-09-03"
        other = "is not that of the published scores: compare them without that category"
        notes.append(f"The {REFLECTANCE} key {published if key == PUBLISHED_REFLECTANCE_KEY else other}.")
    return notes


def prediction_notes(tasks: Sequence[Task]) -> list[str]:
    """The note for stored predictions that the authors' scoring cannot count, since they are not just `(B)`."""
    stored = [task.labels[upstream.STORED] for task in tasks if task.labels.get(upstream.STORED)]
    exact = {upstream.NO_CHOICE, *map(label, range(len(LETTERS)))}
    loose = [text for text in stored if text not in exact and not reports_failure(text)]
    if len(loose) <= len(stored) / 4:
        return []
    return [
        f"{len(loose)} of {len(stored)} stored predictions, such as {loose[0][:40]!r}, are not exactly a letter "
        "in brackets, so the authors' rule counts them as wrong. protocol=kit reads bare letters and prose."
    ]
