"""Finds the tables of a set of questions, in a file, a folder or on the Hub, and reads their rows."""

import glob
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.benchmarks import datafiles, hub
from benchlib.benchmarks.mcq import columns, pictures
from benchlib.benchmarks.mcq.columns import Roles, Row
from benchlib.benchmarks.mcq.pictures import Pictures
from benchlib.core import BenchlibError, Task, first_few, unknown
from benchlib.files import tables
from benchlib.files.readers import Record, fold
from benchlib.runs import frames

SPLITS = ("validation", "testmini", "test", "dev", "train")  # in the order of preference
STARTERS = {"mcq": "Shapes", "vqa": "Bar charts"}  # the titles of the sets that come with benchlib
ALL = "all"  # as a split, or as a config
HUB_ID = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:/(?P<config>[^@]+))?(?:@(?P<revision>\S+))?")
CONFIGS_ARE_SUBJECTS = ("mmmu/mmmu", "blink-benchmark/blink")
SAYS_NOTHING = re.compile(r"tasks|questions|data|dataset|metadata|hub|\d+|\w+_\d+_of_\d+")  # as a title

Splits = Mapping[Path, list[str]]  # for each file, the splits that it may stand for


@dataclass
class Set:
    """The tables of one split."""

    folder: Path
    paths: list[Path]
    title: str
    split: str | None = None  # the one that the files stand for
    revision: str | None = None  # the commit, for a data set from the Hub
    sample: Row = field(init=False)  # a value of each column, once the rows have been read

    def rows(self, given: Roles, encoding: str | None) -> Iterator[Row]:
        """Every row. After the last, the columns are checked. Tables in several folders have those as categories."""
        header = list(itertools.chain(*given.values(), *columns.USUAL.values(), "ab"))
        has_folders = self.paths[0].parent != self.paths[-1].parent
        sample: dict[str, object] = {}
        for path in self.paths:
            for record in tables.rows(path, header, encoding):
                # The Hub's copies of VLMEvalKit's tables, such as MMBench, hold the text `nan` for an empty cell.
                if path.suffix == ".parquet" and record.has("index") and record.has("A"):
                    record.values |= {name: None for name, value in record.values.items() if value == "nan"}
                sample |= {name: value for name, value in record.values.items() if not sample.get(name)}
                yield Row(record, given, path, path.parent.name if has_folders else "all")
        if not sample:
            raise BenchlibError(f"{self.paths[0]}: holds no question.")
        self.sample = Row(Record(sample, str(self.paths[0])), given)
        columns.check(self.sample, given)

    def of_split(self, drafts: list[Task], split: str | None) -> list[Task]:
        """The rows whose column `split` names it. If no row's does, the files must stand for it."""
        chosen = [draft for draft in drafts if split_name(draft.hidden["split"]) == split]
        if chosen or split in (None, ALL, self.split, *_words(Path(*self.paths[0].parts[-2:]))):
            return chosen or drafts
        raise unknown("split", split, sorted({draft.hidden["split"] or ALL for draft in drafts}))


def split_name(text: str) -> str:
    """One spelling for each split: `VAL` and `valid` are `validation`."""
    return "validation" if fold(text) in ("val", "valid") else text.strip().lower()


def read(
    benchmark: str,
    drafted: Callable[[Iterator[Row], Pictures], datafiles.Rows],
    data: files.PathLike,
    split: str | None,
    named: columns.Given | None,
    encoding: str | None,
    images: files.PathLike | None,
) -> tuple[Row, Pictures, datafiles.Rows, list[Task], dict[str, Any]]:
    """A set's sample, its pictures, a draft of every row, those of the split, and what a run's `source` says."""
    given, split = columns.stated(named or {}), split_name(split or "") or None
    found = _find(benchmark, data, split, given, encoding)
    album = Pictures(found.folder, images)
    rows = drafted(found.rows(given, encoding), album)
    pictures.check(found.sample, rows.tasks)
    source: dict[str, Any] = {"data": str(data), "title": found.title, "split": found.split or split}
    source |= {"revision": found.revision, "columns": given, "encoding": encoding}
    source |= {"images": str(images)} if images else {}
    return found.sample, album, rows, found.of_split(rows.tasks, split), source


def _find(benchmark: str, data: files.PathLike, split: str | None, given: Roles, encoding: str | None) -> Set:
    """The set that `data` names. Without `split`, a file whole, and else the first of SPLITS that has answers."""
    if data == "starter":
        path = files.shipped("data", benchmark, "starter", "questions.csv")
        return Set(path.parent, [path], STARTERS[benchmark])
    path = Path(data).expanduser()
    if path.is_file():
        return Set(path.parent, [path], _title(path.absolute()))
    unanswered = []
    for found in _in_folder(path, split) if path.is_dir() else _on_hub(path, split):
        if any(row.answer().lower() not in columns.HIDDEN for row in found.rows(given, encoding)):
            return found
        unanswered.append(found)
    return unanswered[0]


def _title(path: Path) -> str:
    """A file's or folder's name. For one such as `questions.csv` or `test/`, the name of the folder above."""
    name = path.stem if path.is_file() else path.name
    is_general = SAYS_NOTHING.fullmatch(fold(name)) or split_name(name) in SPLITS
    return _title(path.parent) if is_general and path.parent.name else name


def _in_folder(folder: Path, split: str | None) -> Iterator[Set]:
    runs = set(frames.find(folder, required=False))
    found = [path for pattern in ("*", "*/*", "*/*/*") for path in sorted(folder.glob(pattern))]
    names = [path.relative_to(folder) for path in found if runs.isdisjoint(path.parents)]
    for chosen, name in _choose({name: _words(name) for name in names}, split, folder):
        yield Set(folder, [folder / table for table in chosen], _title(folder.resolve()), name)


def _on_hub(data: Path, split: str | None) -> Iterator[Set]:
    """Downloads a split's tables and, unless they are Parquet files, which hold theirs, the images."""
    parts = HUB_ID.fullmatch(str(data))
    if not parts or data.suffix.lower() in tables.SUFFIXES or Path(data.parts[0]).is_dir():
        raise BenchlibError(
            f"data must be 'starter', a path, or a data set's id such as MMMU/MMMU, and {data} does not exist."
        )
    repository, config, revision = parts.groups("")
    title = " ".join([Path(repository).name, *Path(config).parts])
    folder, names = hub.listing(repository, revision or "main")
    for chosen, name in _choose(_of_config(repository, config, folder, names), split, title):
        patterns = [glob.escape(str(table)) for table in chosen]
        if chosen[0].suffix != ".parquet":
            patterns += sorted({f"*{found[0]}" for found in map(columns.FILE_NAME.search, names) if found})
        folder = hub.download(repository, folder.name, patterns)
        yield Set(folder, [folder / table for table in chosen], title, name, revision=folder.name)


def _of_config(repository: str, config: str, folder: Path, names: Sequence[str]) -> Splits:
    """The files of a config that the card describes, or else of the folder with that name."""
    configs, default = hub.configs(folder)
    config = config or (ALL if repository.lower() in CONFIGS_ARE_SUBJECTS else default or "")
    splits: dict[Path, list[str]] = {}
    for each, split, pattern in configs:
        if config in (each, ALL):
            # Offline, a split may have no file. A stand-in then fails to download, if it is the one chosen.
            for path in map(Path, list(filter(pattern.match, names)) or [f"{each}/{split}.parquet"]):
                splits.setdefault(path, []).extend([split_name(split)] if split else _words(path))
    in_folder = [path for path in map(Path, names) if config == ALL or path.is_relative_to(config)]
    if configs and not splits and not (config and in_folder):
        listed = ", ".join(dict.fromkeys(each for each, _, _ in configs))
        raise BenchlibError(f"Name a config, as in {repository}/CONFIG: {listed}, {ALL}.")
    return splits or {path: _words(path) for path in in_folder}


def _words(name: Path) -> list[str]:
    """The splits that a file may be named after, as `dev-00000-of-00001.parquet` and `MMBench_DEV_EN.tsv` are."""
    words = re.split(r"[/.-]", str(name))
    if name.suffix != ".parquet":  # the Hub's `test_hard` is a split of its own
        words += re.split(r"[/._-]", str(name))
    return list(map(split_name, words))


def _choose(splits: Splits, split: str | None, place: object) -> Iterator[tuple[list[Path], str | None]]:
    """The tables of the split and its name or, if none is given, of each split that is worth a try."""
    names = list(filter(tables.is_table, splits))
    shards = [name for name in names if name.suffix.lower() in tables.ARROW_SUFFIXES]
    names = shards or [name for name in names if len(name.parts) == 1] or names
    if not names:
        raise BenchlibError(f"{place}: holds no table of questions (.csv, .tsv, .xlsx, .parquet, .json).")
    present = [known for known in SPLITS if any(known in splits[name] for name in names)]
    wanted = [split] if split else [known for known in present if known != "train"] or present
    for each in wanted or [""]:
        of_split = [name for name in names if each in splits[name] or (each == ALL and shards)]
        if present and not of_split and each != ALL:
            raise BenchlibError(f"{place}: {unknown('split', each, present)}")
        chosen = of_split or names
        if not shards and len({name.parent for name in chosen}) < len(chosen):
            several = first_few(list(map(str, chosen)))
            raise BenchlibError(f"{place}: holds several tables ({several}). Name one.")
        yield chosen, each if of_split else None
