"""Any multiple-choice set, graded by `benchlib.choices`. docs/mcq.md is the manual.

This file finds a set's tables and makes the Benchmark. `questions` makes a task of each row, with `columns` and
`pictures`.
"""

import functools
import glob
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

import pandas as pd

from benchlib import core, files, frames
from benchlib.benchmarks import About, hub, selection
from benchlib.benchmarks import prompts as templates
from benchlib.benchmarks.mcq import pictures, rotations
from benchlib.benchmarks.mcq.columns import FILE_NAME, Columns, Given
from benchlib.benchmarks.mcq.pictures import interleave
from benchlib.benchmarks.mcq.questions import MMMU_ID, Questions, Row, read_row, with_listed_choices
from benchlib.benchmarks.mcq.rotations import all_right
from benchlib.choices import verdicts
from benchlib.choices.controls import consistency, guess, one_letter_remarks, shortcuts
from benchlib.choices.questions import sampling, side_by_side
from benchlib.core import Ask, BenchlibError, Benchmark, Grade, Model, ModelLike, Reply, Task
from benchlib.files import tables
from benchlib.files.readers import Record, fold

RUNS_NO_CODE = True
SPLITS = ("validation", "testmini", "test", "dev", "train")  # the first that is there is the default
ALL = "all"  # as a split
HUB_ID = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:/(?P<subset>[^@]+))?(?:@(?P<revision>\S+))?")
SAYS_NOTHING = re.compile(r"(tasks|questions|data|dataset|metadata|hub|\d+|\w+_\d+_of_\d+)")  # as a title
NOT_TABLES = ("dataset_info.json", "dataset_infos.json", "dataset_dict.json")
RULES = ("protocol", "judge", "rotate")
STARTER_NOTE = "These are benchlib's starter questions: they show how the notebook works, and measure little."
NAMES_OTHER_CHOICES = re.compile(r"(?i:\bof the above\b)|\b[A-E]\)? (?:and|or|&) \(?[B-F]\b")
__all__ = ["all_right", "consistency", "interleave", "shortcuts", "side_by_side"]


def remarks(frame: pd.DataFrame) -> list[str]:
    """The scores with every rotation right, and a warning for each model that nearly always gives one letter."""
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
) -> Benchmark:
    """Load a multiple-choice set. `bl.load("mcq", ...)` calls this.

    Args:
        data: "starter", a table (CSV, TSV, Excel, JSON Lines or Parquet), a folder of tables, or the id of a
            data set on the Hub, as `OWNER/NAME` or `OWNER/NAME/FOLDER@REVISION`.
        split: Only the files that are named after it, or the rows whose column `split` holds it. By default
            a file's every row, and a folder's validation split. "all" takes every split.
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
    texts = templates.kit("mcq")
    if prompts != "kit":
        texts = templates.override(texts, templates.read(prompts), prompts)
    roles = Columns(columns)
    tables = find_tables(data, split)
    found = _read(tables, roles, split, answers, encoding)
    tasks = _with_images(_select(found.tasks, categories, ids, limit), found)
    source = {
        "data": str(data),
        "title": title or tables.title,
        "split": tables.split or split,
        "revision": tables.revision,
        "columns": roles.given,
        "encoding": encoding,
        "categories": categories,
        "limit": limit,
        "prompts": str(prompts),
        **found.source(),
    }
    return build(tasks, source, texts, protocol, judge, rotate)


def published() -> pd.DataFrame:
    """No rows: benchlib holds no figures for a user's set."""
    return pd.DataFrame(columns=["model", "score"])


# The tables, and the tasks that are asked for


@dataclass(frozen=True)
class Tables:
    """The files of a set, or its one `save_to_disk` folder."""

    paths: Sequence[Path]
    title: str
    split: str | None = None  # the one that the files' names stand for
    revision: str | None = None  # only for a data set from the Hub

    def records(self, path: Path, wanted: Collection[str], encoding: str | None) -> Iterator[Record]:
        if not path.is_file():
            for number, saved in enumerate(hub.rows(path, self.split or "") or [], 1):
                yield tables.record(saved, f"{path}, row {number}")
            return
        for row in tables.rows(path, wanted, encoding):
            # The Hub's copies of VLMEvalKit's tables, such as MMBench, hold the text `nan` for an empty cell.
            if path.suffix == ".parquet" and row.has("index") and row.has("A"):
                row.values = {name: None if value == "nan" else value for name, value in row.values.items()}
            yield row


def same_split(one: str, other: str) -> bool:
    """In any letter case. `val` and `valid` are `validation`."""
    spellings = {fold(one), fold(other)}
    return len(spellings) == 1 or spellings <= {"val", "valid", "validation"}


def find_tables(data: files.PathLike, split: str | None) -> Tables:
    """The tables that `data` names. Where files are named after splits, only those of one split."""
    if data == "starter":
        return Tables([files.shipped("data", "mcq", "starter", "questions.csv")], "Shapes")
    path = Path(data).expanduser()
    if path.is_file():
        return Tables([path], _title(path), split if split and _is_of(PurePath(path.name), split) else None)
    if path.is_dir():
        return _in_folder(path, split)
    on_hub = HUB_ID.fullmatch(str(data))
    if not on_hub or path.suffix.lower() in tables.SUFFIXES or Path(path.parts[0]).is_dir():
        raise BenchlibError(
            f"data must be 'starter', a path, or a data set's id such as MMMU/MMMU, and {path} does not exist."
        )
    return _from_hub(on_hub["repository"], on_hub["subset"] or "", on_hub["revision"] or "main", split)


def _title(path: Path) -> str:
    """A file's or folder's name. For one such as `questions.csv` or `test/`, the name of the folder above."""
    name = path.stem if path.is_file() else path.absolute().name
    is_general = SAYS_NOTHING.fullmatch(fold(name)) or any(same_split(name, split) for split in SPLITS)
    above = path.absolute().parent
    return _title(above) if is_general and above.name else name


def _in_folder(folder: Path, split: str | None) -> Tables:
    title = _title(folder.resolve())
    if (folder / "state.json").is_file():
        return Tables([folder], title, split if split and same_split(folder.name, split) else None)
    runs = frames.find(folder, required=False)
    found = [path for pattern in ("*", "*/*", "*/*/*") for path in sorted(folder.glob(pattern))]
    names = [path.relative_to(folder) for path in found if not set(runs) & set(path.parents)]
    chosen, split = _choose(names, split, folder)
    paths = [folder / name for name in chosen]
    return Tables([path.parent if path.name == "state.json" else path for path in paths], title, split)


def _from_hub(repository: str, subset: str, revision: str, split: str | None) -> Tables:
    """Downloads the split's tables and, unless they are Parquet files, which hold theirs, the images."""
    title = " ".join([repository.partition("/")[2], *PurePath(subset).parts])
    names = [PurePath(name) for name in hub.listing(repository, revision)]
    chosen, split = _choose([name for name in names if name.is_relative_to(subset)], split, title)
    patterns = [glob.escape(name.as_posix()) for name in chosen]
    if chosen[0].suffix != ".parquet":
        patterns += sorted({f"*{name.suffix}" for name in names if FILE_NAME.search(name.name)})
    folder = hub.download(repository, revision, patterns)
    return Tables([folder / name for name in chosen], title, split, revision)


def _choose(names: Sequence[PurePath], split: str | None, place: object) -> tuple[list[PurePath], str | None]:
    """The tables among these files, and the split that their names stand for."""
    tables = [name for name in names if _is_table(name)]
    parquet = [name for name in tables if name.suffix.lower() == ".parquet"]
    tables = parquet or [name for name in tables if len(name.parts) == 1] or tables
    if not tables:
        raise BenchlibError(f"{place}: holds no table of questions (.csv, .tsv, .xlsx, .parquet, .json).")
    if split == ALL and parquet:
        return parquet, ALL
    present = [known for known in SPLITS if any(_is_of(name, known) for name in tables)]
    split = split or next(iter(present), None)
    of_split = [name for name in tables if split and _is_of(name, split)]
    if present and not of_split and split != ALL:
        raise BenchlibError(f"{place}: {core.unknown('split', split, present)}")
    tables = of_split or tables
    if not parquet and len({name.parent for name in tables}) < len(tables):
        raise BenchlibError(
            f"{place}: holds several tables ({core.first_few(list(map(str, tables)))}). Name one."
        )
    return tables, split if of_split else None


def _is_table(name: PurePath) -> bool:
    is_hidden = any(part.startswith((".", "~$", "__")) for part in name.parts)
    return name.suffix.lower() in tables.SUFFIXES and not is_hidden and name.name not in NOT_TABLES


def _is_of(name: PurePath, split: str) -> bool:
    """Whether a file is named after the split, as `dev-00000-of-00001.parquet` and `dev/questions.csv` are."""
    words = re.split(r"[/.-]", name.as_posix())
    if name.suffix != ".parquet":  # as in MMBench_DEV_EN.tsv. The Hub's `test_hard` is a split of its own.
        words += re.split(r"[/._-]", name.as_posix())
    return any(same_split(word, split) for word in words)


def _read(
    tables: Tables, columns: Columns, split: str | None, answers: str | None, encoding: str | None
) -> Questions:
    """The split's questions. Its `rows` hold those of the other splits too, since they may share images."""
    found = Questions(is_published=tables.revision is not None)
    sample: dict[str, Any] = {}  # a value of each column
    has_folders = len({path.parent for path in tables.paths}) > 1
    for path in tables.paths:
        for record in tables.records(path, columns.header_words(), encoding):
            sample |= {name: record.get(name) for name in record.names.values() if not sample.get(name)}
            if path.suffix == ".parquet" and MMMU_ID.fullmatch(str(record.get("id"))):
                found.is_published = True
            row = None
            with found.leaving_out_faults():
                row = read_row(record, len(found.rows) + len(found.faults) + 1, columns, path)
            if row:
                found.add(replace(row, category=row.category or (path.parent.name if has_folders else "")))
    if not sample:
        raise BenchlibError(f"{tables.paths[0]}: holds no question.")
    header = Record(sample, str(tables.paths[0]))
    columns.check(header)
    if not columns.names(header, "choices"):
        found.rows = {idx: with_listed_choices(row) for idx, row in found.rows.items()}
        if sum(bool(row.choices) for row in found.rows.values()) <= len(found.rows) / 2:
            raise columns.missing(header, "choices")
    found.make_tasks(_of_split(list(found.rows.values()), split, tables), answers)
    if len(found.faults) > len(found.tasks):  # the copy is broken, or its columns are not understood
        raise BenchlibError(found.faults[0])
    if not found.tasks:
        raise BenchlibError(f"{tables.paths[0]}: none of its questions is multiple choice with one answer.")
    return found


def _of_split(rows: list[Row], split: str | None, tables: Tables) -> list[Row]:
    """The rows whose column `split` names it. If no row's does, the files' names must."""
    if not split or split == ALL:
        return rows
    chosen = [row for row in rows if same_split(row.split, split)]
    if chosen or tables.split:
        return chosen or rows
    present = sorted({row.split for row in rows} - {""})
    if present:
        raise BenchlibError(f"{tables.paths[0]}: {core.unknown('split', split, present)}")
    raise BenchlibError(f"{tables.paths[0]}: has no column 'split' to find {split!r} in. Leave split out.")


def _select(
    tasks: Sequence[Task], categories: selection.Names, ids: selection.Names, limit: int | None
) -> list[Task]:
    """As `selection.select`, but the rotated copies of a question stay together and count as one."""
    originals = {rotations.original(task): task for task in selection.select(tasks, categories, ids)}
    one_of_each = [replace(task, id=original) for original, task in originals.items()]
    chosen = {task.id for task in selection.select(one_of_each, limit=limit)}
    return [task for task in tasks if rotations.original(task) in chosen]


def _with_images(tasks: Sequence[Task], found: Questions) -> list[Task]:
    """The tasks with their images, each of which has been decoded once."""
    by_id = {row.id.removesuffix(".0"): row.images for row in found.rows.values()}
    sound: dict[bytes, bytes] = {}
    finished = []
    for task in tasks:
        row = found.rows[task.id]
        assert row.table is not None
        with found.leaving_out_faults():
            try:
                images = pictures.checked(pictures.contents(row.images, row.table, by_id), sound)
            except BenchlibError as error:
                raise BenchlibError(f"{row.place}: {error}") from error
            finished.append(replace(task, images=images))
    if not finished:
        raise BenchlibError(found.faults[-1])
    return finished


# The rules, and the notes that a score needs


def build(
    tasks: Sequence[Task],
    source: Mapping[str, Any],
    prompts: Mapping[str, str] = {},
    protocol: str = "kit",
    judge: ModelLike | None = None,
    rotate: bool | str = False,
) -> Benchmark:
    """Make a benchmark of multiple-choice tasks, whose score is the mean over questions.

    Args:
        tasks: The questions, as `mcq.load` or `choices.questions.question` makes them.
        source: Where they came from. It needs `data`, a name or path, and may have a `title`.
        prompts: Templates for the experiment to use.
        protocol: Only "kit": replies are read by benchlib's rules.
        judge: A model that reads the replies that the rules leave.
        rotate: True moves every choice to the next letter. "all" asks each question in all its rotations.

    Returns:
        The Benchmark, to give to `bl.run`.

    Example:
        >>> from benchlib.benchmarks import mcq
        >>> from benchlib.choices.questions import question
        >>> task = question("q1", "Colour", "Is it red?", ["yes", "no"], 1, images=[])
        >>> [task.reference for task in mcq.build([task], {"data": "own"}, rotate="all")]
        ['(B)', '(A)']
    """
    if protocol != "kit":
        raise BenchlibError(
            f"mcq reads replies by benchlib's rules, so protocol must be 'kit', not {protocol!r}."
        )
    if rotate not in (False, True, "all"):
        raise BenchlibError(f"rotate must be true, false or 'all', not {rotate!r}.")
    if rotate == "all":
        tasks = rotations.every(tasks)
    elif rotate:
        tasks = [rotations.once(task) for task in tasks]
    judging = Model.of(judge) if judge else None
    return Benchmark(
        "mcq",
        tasks,
        functools.partial(_grade, judge=judging, rotate=rotate),
        prompts,
        source={"official": False, **source},
        rules={"protocol": protocol, "judge": judging.address if judging else None, "rotate": rotate},
        notes=[*_source_notes(source), *_question_notes(tasks, bool(rotate))],
        defaults=sampling,
        baselines={"random": guess},
        judges=[judging] if judging else [],
    )


def _grade(task: Task, reply: Reply, ask: Ask | None, judge: Model | None, rotate: bool | str) -> Grade:
    """With `rotate`, the reply is to the rotated question, whichever form of the task is given."""
    return verdicts.grade(rotations.once(task) if rotate is True else task, reply, ask, judge)


def _source_notes(source: Mapping[str, Any]) -> list[str]:
    notes = [STARTER_NOTE] if source["data"] == "starter" else []
    if source.get("not_multiple_choice"):
        notes.append(
            f"Left out: {core.counted(source['not_multiple_choice'], 'question')} of the set, for not being multiple "
            "choice with one answer. A published score may include them."
        )
    faults = source.get("faulty_rows")
    if faults:
        notes.append(f"Left out: {core.counted(len(faults), 'faulty row')}. {' '.join(faults[:3])}")
    if source.get("answers", "").startswith("from"):
        notes.append(f"The answers are read as the choices' numbers, counted {source['answers']}.")
    return notes


def _question_notes(tasks: Sequence[Task], rotated: bool) -> list[str]:
    """Each note counts the questions that it is true of, and names a few."""
    has_images = any(task.images for task in tasks)
    checks = {
        "have a hidden or empty answer, and get no score": lambda task: task.reference is None,
        "have an empty choice, which keeps its letter": lambda task: not all(task.hidden["choices"]),
        "name an image that they lack": lambda task: has_images and _lacks_an_image(task),
        "have a choice such as 'both A and B', whose meaning rotation changes": lambda task: (
            rotated and any(map(NAMES_OTHER_CHOICES.search, task.hidden["choices"]))
        ),
    }
    notes = []
    for words, applies in checks.items():
        ids = [task.id for task in tasks if applies(task)]
        if ids:
            notes.append(f"{len(ids):,} of {len(tasks):,} questions {words} ({core.first_few(ids)}).")
    return notes


def _lacks_an_image(task: Task) -> bool:
    prompt = task.fields["prompt"]
    return max(pictures.named(prompt), default=0) > len(task.images) or "<missing image" in prompt
