"""Finds the tables of a set of questions, in a file, a folder or on the Hub, and reads their rows."""

import glob
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from benchlib import files
from benchlib.benchmarks import hub
from benchlib.benchmarks.mcq.columns import FILE_NAME, HIDDEN, Columns
from benchlib.core import BenchlibError, Task, first_few, unknown
from benchlib.files import tables
from benchlib.files.readers import Record, fold
from benchlib.runs import frames

SPLITS = ("validation", "testmini", "test", "dev", "train")  # in the order of preference
ALL = "all"  # as a split, or as a config
SAVED = "state.json"  # it stands for a `save_to_disk` folder
NOT_TABLES = ("dataset_info.json", "dataset_infos.json", "dataset_dict.json")
HUB_ID = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:/(?P<config>[^@]+))?(?:@(?P<revision>\S+))?")
CONFIGS_ARE_SUBJECTS = ("mmmu/mmmu", "blink-benchmark/blink")
SAYS_NOTHING = re.compile(r"tasks|questions|data|dataset|metadata|hub|\d+|\w+_\d+_of_\d+")  # as a title

Splits = Mapping[PurePath, Sequence[str]]  # for each file, the splits that it may stand for


@dataclass
class Set:
    """The tables of one split, and what reading them has shown."""

    folder: Path
    paths: Sequence[Path]
    title: str
    split: str | None = None  # the one that the files stand for
    revision: str | None = None  # the commit, for a data set from the Hub
    table_at: dict[str, Path] = field(default_factory=dict)  # by a row's place
    sample: Record = field(default_factory=lambda: Record({}, ""))  # a value of each column

    def records(self, columns: Columns, encoding: str | None) -> Iterator[Record]:
        """Every row. After the last, the columns are checked."""
        sample: dict[str, object] = {}
        for path in self.paths:
            for record in _rows(path, columns, encoding):
                self.table_at[record.place] = path
                sample |= {name: record.get(name) for name in record.names.values() if not sample.get(name)}
                yield record
        if not sample:
            raise BenchlibError(f"{self.paths[0]}: holds no question.")
        self.sample = Record(sample, str(self.paths[0]))
        columns.check(self.sample)

    def category(self, record: Record) -> str:
        """The name of the row's folder, if the tables lie in several."""
        has_folders = self.paths[0].parent != self.paths[-1].parent
        return self.table_at[record.place].parent.name if has_folders else ""

    def of_split(self, drafts: list[Task], split: str | None) -> list[Task]:
        """The rows whose column `split` names it. If no row's does, the files must stand for it."""
        chosen = [draft for draft in drafts if split_name(draft.hidden["split"]) == split]
        if chosen or self.split or split in (None, ALL):
            return chosen or drafts
        present = sorted({draft.hidden["split"] for draft in drafts} - {""})
        raise self.sample.error(f"has no split {split!r}. Choose from: {', '.join([*present, ALL])}")


def _rows(path: Path, columns: Columns, encoding: str | None) -> Iterator[Record]:
    if path.name == SAVED:
        for number, saved in enumerate(hub.rows(path.parent, "") or [], 1):
            yield tables.record(saved, f"{path.parent}, row {number}")
        return
    for row in tables.rows(path, columns.header_words(), encoding):
        # The Hub's copies of VLMEvalKit's tables, such as MMBench, hold the text `nan` for an empty cell.
        if path.suffix == ".parquet" and columns.is_vlmevalkit(row):
            row.values = {name: None if value == "nan" else value for name, value in row.values.items()}
        yield row


def split_name(text: str) -> str:
    """One spelling for each split: `VAL` and `valid` are `validation`."""
    return "validation" if fold(text) in ("val", "valid") else text.strip().lower()


def find(data: files.PathLike, split: str | None, columns: Columns, encoding: str | None) -> Set:
    """The set that `data` names. Without `split`, a file whole, and else the first of SPLITS that has answers."""
    if data == "starter":
        path = files.shipped("data", "mcq", "starter", "questions.csv")
        return Set(path.parent, [path], "Shapes")
    path = Path(data).expanduser()
    if path.is_file():
        return Set(path.parent, [path], _title(path), split if split in _words(PurePath(path.name)) else None)
    sets = _in_folder(path, split) if path.is_dir() else _on_hub(str(data), split)
    unanswered = []
    for found in sets:
        if any(columns.answer(record).lower() not in HIDDEN for record in found.records(columns, encoding)):
            return found
        unanswered.append(found)
    return unanswered[0]


def _title(path: Path) -> str:
    """A file's or folder's name. For one such as `questions.csv` or `test/`, the name of the folder above."""
    name = path.stem if path.is_file() else path.absolute().name
    above = path.absolute().parent
    is_general = SAYS_NOTHING.fullmatch(fold(name)) or split_name(name) in SPLITS
    return _title(above) if is_general and above.name else name


def _in_folder(folder: Path, split: str | None) -> Iterator[Set]:
    title = _title(folder.resolve())
    if (folder / SAVED).is_file():
        yield Set(folder, [folder / SAVED], title, split if split == split_name(folder.name) else None)
        return
    found = [path for pattern in ("*", "*/*", "*/*/*") for path in sorted(folder.glob(pattern))]
    runs = set(frames.find(folder, required=False))
    names = [path.relative_to(folder) for path in found if runs.isdisjoint(path.parents)]
    for chosen, name in _choose({name: _words(name) for name in names}, split, folder):
        yield Set(folder, [folder / table for table in chosen], title, name)


def _on_hub(data: str, split: str | None) -> Iterator[Set]:
    """Downloads a split's tables and, unless they are Parquet files, which hold theirs, the images."""
    parts, path = HUB_ID.fullmatch(data), Path(data)
    if not parts or path.suffix.lower() in tables.SUFFIXES or Path(path.parts[0]).is_dir():
        raise BenchlibError(
            f"data must be 'starter', a path, or a data set's id such as MMMU/MMMU, and {path} does not exist."
        )
    repository, config = parts["repository"], parts["config"] or ""
    title = " ".join([repository.partition("/")[2], *PurePath(config).parts])
    folder, names = hub.listing(repository, parts["revision"] or "main")
    for chosen, name in _choose(_of_config(repository, config, folder, names), split, title):
        patterns = [glob.escape(table.as_posix()) for table in chosen]
        if chosen[0].suffix != ".parquet":
            patterns += sorted({f"*{PurePath(name).suffix}" for name in names if FILE_NAME.search(name)})
        folder = hub.download(repository, folder.name, patterns)
        yield Set(folder, [folder / table for table in chosen], title, name, revision=folder.name)


def _of_config(repository: str, config: str, folder: Path, names: Sequence[str]) -> Splits:
    """The files of a config that the card describes, or else of the folder with that name."""
    configs, default = hub.configs(folder)
    config = config or (ALL if repository.lower() in CONFIGS_ARE_SUBJECTS else default or "")
    wanted = [config] if config in configs else list(configs) if config == ALL else []
    in_folder = [path for path in map(PurePath, names) if config == ALL or path.is_relative_to(config)]
    if configs and not wanted and not (config and in_folder):
        raise BenchlibError(f"Name a config, as in {repository}/CONFIG: {', '.join([*configs, ALL])}.")
    splits: dict[PurePath, list[str]] = {}
    for each in wanted:
        for split, pattern in configs[each].items():
            # Offline, a split may have no file. A stand-in then fails to download, if it is the one chosen.
            matching = list(filter(pattern.match, names)) or [f"{each}/{split}.parquet"]
            for path in map(PurePath, matching):
                splits.setdefault(path, []).extend([split_name(split)] if split else _words(path))
    return splits or {path: _words(path) for path in in_folder}


def _words(name: PurePath) -> list[str]:
    """The splits that a file may be named after, as `dev-00000-of-00001.parquet` and `dev/questions.csv` are."""
    words = re.split(r"[/.-]", name.as_posix())
    if name.suffix != ".parquet":  # as in MMBench_DEV_EN.tsv. The Hub's `test_hard` is a split of its own.
        words += re.split(r"[/._-]", name.as_posix())
    return [split_name(word) for word in words]


def _choose(splits: Splits, split: str | None, place: object) -> Iterator[tuple[list[PurePath], str | None]]:
    """The tables of the split and its name or, if none is given, of each split that is worth a try."""
    names = [name for name in splits if _is_table(name)]
    parquet = [name for name in names if name.suffix.lower() == ".parquet"]
    names = parquet or [name for name in names if len(name.parts) == 1] or names
    if not names:
        raise BenchlibError(f"{place}: holds no table of questions (.csv, .tsv, .xlsx, .parquet, .json).")
    present = [known for known in SPLITS if any(known in splits[name] for name in names)]
    wanted = [split] if split else [known for known in present if known != "train"] or present
    for each in wanted or [""]:
        of_split = [name for name in names if each in splits[name] or (each == ALL and parquet)]
        if present and not of_split and each != ALL:
            raise BenchlibError(f"{place}: {unknown('split', each, present)}")
        chosen = of_split or names
        if not parquet and len({name.parent for name in chosen}) < len(chosen):
            raise BenchlibError(
                f"{place}: holds several tables ({first_few(list(map(str, chosen)))}). Name one."
            )
        yield chosen, each if of_split else None


def _is_table(name: PurePath) -> bool:
    is_hidden = any(part.startswith((".", "~$", "__")) for part in name.parts)
    return name.suffix.lower() in tables.SUFFIXES and not is_hidden and name.name not in NOT_TABLES
