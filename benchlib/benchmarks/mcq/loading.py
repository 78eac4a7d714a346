"""From a set's tables to the tasks that are asked for, with their images."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from benchlib import files
from benchlib.benchmarks import prompts as templates
from benchlib.benchmarks import selection
from benchlib.benchmarks.mcq import pictures, rotations, sources
from benchlib.benchmarks.mcq.building import build
from benchlib.benchmarks.mcq.columns import Columns, Given
from benchlib.benchmarks.mcq.questions import Questions
from benchlib.benchmarks.mcq.reading import MMMU_ID, Row, read_row, with_listed_choices
from benchlib.core import BenchlibError, Benchmark, ModelLike, Task, unknown
from benchlib.readers import Record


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
    tables = sources.find(data, split)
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


def _read(
    tables: sources.Tables, columns: Columns, split: str | None, answers: str | None, encoding: str | None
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


def _of_split(rows: list[Row], split: str | None, tables: sources.Tables) -> list[Row]:
    """The rows whose column `split` names it. If no row's does, the files' names must."""
    if not split or split == sources.ALL:
        return rows
    chosen = [row for row in rows if sources.same_split(row.split, split)]
    if chosen or tables.split:
        return chosen or rows
    present = sorted({row.split for row in rows} - {""})
    if present:
        raise BenchlibError(f"{tables.paths[0]}: {unknown('split', split, present)}")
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
