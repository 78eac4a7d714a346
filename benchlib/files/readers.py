"""Users' files, as people and their programs save them. Every error names the file, the place and the cause."""

import contextlib
import functools
import io
import itertools
import json
import math
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchlib.errors import BenchlibError
from benchlib.files import yamltext

MAX_BYTES = 8 << 30
NOT_SPACE = re.compile(r"\S")
GAP = re.compile(r"[\s_-]+")
UNDECODED = re.compile("[\udc80-\udcff]")  # what stands for bytes that are not text


@contextlib.contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BenchlibError(f"{path}: larger than the limit of {MAX_BYTES >> 30} GB.")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise BenchlibError(f"{path}: {error.strerror}.") from error


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Unicode text, as the `json` module takes it, or text in the named encoding. Any line ending will do."""
    not_text = f"not {encoding or 'UTF-8'} text. Save it as UTF-8"
    try:
        with opened(path) as file:
            text = io.TextIOWrapper(file, encoding or json.detect_encoding(file.peek()), "surrogateescape")
            for number, line in enumerate(text, 1):
                if not line.isascii() and UNDECODED.search(line):
                    raise BenchlibError(f"{path}, line {number}: {not_text}.")
                yield line.removeprefix("\N{BYTE ORDER MARK}")
    except LookupError as error:
        raise BenchlibError(f"Unknown encoding {encoding!r}. Give a name such as cp1252 or gbk.") from error
    except UnicodeError as error:
        raise BenchlibError(f"{path}: {not_text}.") from error


def read_text(path: Path) -> str:
    return "".join(read_lines(path))


def read_json(path: Path) -> Any:
    """The value of a JSON file, or the first one of JSON Lines. None if the file is empty."""
    return next((value for _, value in _json_values(path)), None)


def _json_values(path: Path, encoding: str | None = None) -> Iterator[tuple[int, Any]]:
    """Each with its line. From the first line that is not one whole value, the rest is read at once."""
    lines = read_lines(path, encoding)
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield number, json.loads(line)
        except (ValueError, RecursionError):
            yield from _spanning_lines(path, line + "".join(lines), number)


def _spanning_lines(path: Path, text: str, line: int) -> Iterator[tuple[int, Any]]:
    start, end = 0, 0
    while found := NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            line += text[start : getattr(error, "pos", start)].rstrip().count("\n")
            cause = getattr(error, "msg", error)
            raise BenchlibError(f"{path}, line {line}: not valid JSON ({cause}).") from error
        yield line, value


def json_records(path: Path, encoding: str | None = None) -> Iterator["Record"]:
    """The objects of a JSON Lines file, of a JSON list, or of such a list in an object, as in `{"data": [...]}`."""
    values = _json_values(path, encoding)
    top = list(itertools.islice(values, 2))
    match top:
        case []:
            raise BenchlibError(f"{path}: the file is empty.")
        case [(_, list(entries))]:
            return listed(entries, f"{path},")
        case [(_, dict(whole))]:
            match Record(whole, "").get("data", "questions", "rows"):
                case [dict(), *_] as entries:
                    return listed(entries, f"{path},")
    return (Record(value, f"{path}, line {line}") for line, value in itertools.chain(top, values))


def listed(entries: list[Any], place: str) -> Iterator["Record"]:
    """The objects of a JSON list."""
    return (Record(entry, f"{place} entry {number}") for number, entry in enumerate(entries, 1))


def read_mapping(path: Path) -> dict[str, Any]:
    """A TOML, JSON or YAML file that holds names and values."""
    text = read_text(path)
    parse: Any = {".toml": tomllib.loads, ".json": json.loads}.get(path.suffix.lower())
    try:
        value = parse(text) if parse else yamltext.plain(yamltext.read(text, path), typed=True)
    except (ValueError, RecursionError) as error:
        raise BenchlibError(f"{path}: {error}") from error
    if not isinstance(value, dict):
        raise BenchlibError(f"{path}: expected names with their values.")
    return value


def is_null(value: object) -> bool:
    """None, or the NaN that pandas writes for an empty cell."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_cell(value: Any) -> Any:
    """None for an empty value, and text for a number. Tables turn whole numbers into floats, so 1.0 is "1"."""
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        value = value.tolist()
    if is_null(value):
        return None
    return str(value).removesuffix(".0") if isinstance(value, int | float) else value


def fold(name: object) -> str:
    """A name without its letter case, spacing or hyphens."""
    return _folded(str(name))


@functools.lru_cache(maxsize=1024)  # every row of a table has the same names
def _folded(name: str) -> str:
    return GAP.sub("_", name.strip().casefold())


class Record:
    """One row or object of a user's file. It finds fields in any letter case, and knows where it stands.

    Numbers become text, so `007` and `7` are what they say. Lists, objects and bytes stay as they are.
    """

    def __init__(self, values: Any, place: str) -> None:
        self.place = place
        if not isinstance(values, dict):
            raise self.error(f"expected an object with named fields, not {str(values)[:40]!r}")
        self.names = {fold(name): name for name in values}  # as the file spells them
        self.values = {folded: as_cell(values[name]) for folded, name in self.names.items()}

    def error(self, cause: str) -> BenchlibError:
        return BenchlibError(f"{self.place}: {cause}.")

    def get(self, *names: str) -> Any:
        """The first of these fields that has a value, or None."""
        for name in names:
            if (value := self.values.get(fold(name))) is not None:
                return value
        return None

    def has(self, *names: str) -> bool:
        """Whether any of these fields is there, even if it is null."""
        return any(fold(name) in self.values for name in names)

    def text(self, *names: str, default: str | None = None) -> str:
        """A text field, which is required unless it has a default."""
        value = self.get(*names)
        if isinstance(value, list | dict):
            raise self.error(f"{names[0]!r} must be text")
        if value is not None and str(value).strip():
            return str(value)
        if default is None:
            raise self.error(f"{names[0]!r} is missing or empty")
        return default
