"""Finds a set's tables: a file, a folder in the Hub's layout, or a data set on the Hub."""

import glob
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from benchlib import files, sheets
from benchlib.benchmarks import hub
from benchlib.benchmarks.mcq.columns import FILE_NAME
from benchlib.core import BenchlibError, first_few, unknown
from benchlib.readers import Record, fold
from benchlib.runs import frames

SPLITS = ("validation", "testmini", "test", "dev", "train")  # the first that is there is the default
ALL = "all"  # as a split
HUB_ID = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:/(?P<subset>[^@]+))?(?:@(?P<revision>\S+))?")
SAYS_NOTHING = re.compile(r"(tasks|questions|data|dataset|metadata|hub|\d+|\w+_\d+_of_\d+)")  # as a title
NOT_TABLES = ("dataset_info.json", "dataset_infos.json", "dataset_dict.json")


@dataclass(frozen=True)
class Tables:
    """The files of a set, or its one `save_to_disk` folder."""

    paths: Sequence[Path]
    title: str
    split: str | None = None  # the one that the files' names stand for
    revision: str | None = None  # only for a data set from the Hub

    def records(self, path: Path, wanted: Collection[str], encoding: str | None) -> Iterator[Record]:
        if path.suffix == ".parquet":
            return map(_without_nan, sheets.rows(path, wanted))
        if path.is_file():
            return sheets.rows(path, wanted, encoding)
        rows = hub.rows(path, self.split or "") or []
        return (sheets.record(row, f"{path}, row {number}") for number, row in enumerate(rows, 1))


def _without_nan(row: Record) -> Record:
    """The Hub's copies of VLMEvalKit's tables, such as MMBench, hold the text `nan` for an empty cell."""
    if row.has("index") and row.has("A"):
        row.values = {name: None if value == "nan" else value for name, value in row.values.items()}
    return row


def same_split(one: str, other: str) -> bool:
    """In any letter case. `val` and `valid` are `validation`."""
    spellings = {fold(one), fold(other)}
    return len(spellings) == 1 or spellings <= {"val", "valid", "validation"}


def find(data: files.PathLike, split: str | None) -> Tables:
    """The tables that `data` names. Where files are named after splits, only those of one split."""
    if data == "starter":
        return Tables([files.shipped("data", "mcq", "starter", "questions.csv")], "Shapes")
    path = Path(data).expanduser()
    if path.is_file():
        return Tables([path], _title(path), split if split and _is_of(PurePath(path.name), split) else None)
    if path.is_dir():
        return _in_folder(path, split)
    on_hub = HUB_ID.fullmatch(str(data))
    if not on_hub or path.suffix.lower() in sheets.SUFFIXES or Path(path.parts[0]).is_dir():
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
        raise BenchlibError(f"{place}: holds no table of questions ({', '.join(sheets.SUFFIXES)}).")
    if split == ALL and parquet:
        return parquet, ALL
    present = [known for known in SPLITS if any(_is_of(name, known) for name in tables)]
    split = split or next(iter(present), None)
    of_split = [name for name in tables if split and _is_of(name, split)]
    if present and not of_split and split != ALL:
        raise BenchlibError(f"{place}: {unknown('split', split, present)}")
    tables = of_split or tables
    if not parquet and len({name.parent for name in tables}) < len(tables):
        raise BenchlibError(f"{place}: holds several tables ({first_few(list(map(str, tables)))}). Name one.")
    return tables, split if of_split else None


def _is_table(name: PurePath) -> bool:
    is_hidden = any(part.startswith((".", "~$", "__")) for part in name.parts)
    return name.suffix.lower() in sheets.SUFFIXES and not is_hidden and name.name not in NOT_TABLES


def _is_of(name: PurePath, split: str) -> bool:
    """Whether a file is named after the split, as `dev-00000-of-00001.parquet` and `dev/questions.csv` are."""
    words = re.split(r"[/.-]", name.as_posix())
    if name.suffix != ".parquet":  # as in MMBench_DEV_EN.tsv. The Hub's `test_hard` is a split of its own.
        words += re.split(r"[/._-]", name.as_posix())
    return any(same_split(word, split) for word in words)
