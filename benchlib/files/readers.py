"""Users' files, as people and their programs save them. Every error names the file, the place and the cause."""

import functools
import io
import json
import math
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from benchlib.errors import BenchlibError

MAX_BYTES = 1 << 30
MAX_DEPTH = 100
NOT_SPACE = re.compile(r"\S")
GAP = re.compile(r"[\s_-]+")


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BenchlibError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB.")
        return path.read_bytes()
    except OSError as error:
        raise BenchlibError(f"{path}: {error.strerror}.") from error


def read_text(path: Path, encoding: str | None = None) -> str:
    """Unicode text, as the `json` module takes it, or text in the named encoding. Any line ending will do."""
    data = read_bytes(path)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding or json.detect_encoding(data)).read()
    except LookupError as error:
        raise BenchlibError(f"Unknown encoding {encoding!r}. Give a name such as cp1252 or gbk.") from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise BenchlibError(
            f"{path}, line {line}: not {encoding or 'UTF-8'} text. Save it as UTF-8."
        ) from error
    return text.removeprefix("\N{BYTE ORDER MARK}")


def shallow(value: Any) -> Any:
    """The value itself. Raises RecursionError beyond MAX_DEPTH levels, since parsers' own limits vary."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        # By identity, since YAML's aliases can put one list in very many places.
        containers = {id(item): item for item in level if isinstance(item, list | dict)}
        if not containers:
            return value
        level = []
        for container in containers.values():
            level += container.values() if isinstance(container, dict) else container
    raise RecursionError("nested too deeply")


def read_json(path: Path, encoding: str | None = None) -> list[tuple[int, Any]]:
    """The values of a JSON or JSON Lines file, each with the line on which it starts."""
    text = read_text(path, encoding)
    decoder = json.JSONDecoder()
    values = []
    line, start, end = 1, 0, 0
    while found := NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
            values.append((line, shallow(value)))
        except json.JSONDecodeError as error:
            raise BenchlibError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
        except RecursionError as error:
            raise BenchlibError(f"{path}, line {line}: not valid JSON (nested too deeply).") from error
        except ValueError as error:
            raise BenchlibError(f"{path}, line {line}: not valid JSON ({error}).") from error
    if not values:
        raise BenchlibError(f"{path}: the file is empty.")
    return values


def read_records(path: Path, encoding: str | None = None) -> list["Record"]:
    """The objects of a JSON list or a JSON Lines file."""
    values = read_json(path, encoding)
    _, first = values[0]
    if len(values) == 1 and isinstance(first, list):
        return [Record(value, f"{path}, entry {number}") for number, value in enumerate(first, 1)]
    return [Record(value, f"{path}, line {line}") for line, value in values]


def read_mapping(path: Path) -> dict[str, Any]:
    """A TOML, YAML or JSON file that holds names and values."""
    text = read_text(path)
    parse: Any = {".toml": tomllib.loads, ".json": json.loads}.get(path.suffix.lower(), _parse_yaml)
    try:
        value = shallow(parse(text))
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise BenchlibError(f"{path}: {' '.join(str(error).split())}") from error
    if not isinstance(value, dict):
        raise BenchlibError(f"{path}: expected names with their values.")
    return value


def _parse_yaml(text: str) -> Any:
    """Merges of merges take exponential time to load, and deep nesting quadratic, so both are refused first."""
    depth, merges = 0, 0
    for event in yaml.parse(text, yaml.SafeLoader):
        line = event.start_mark.line + 1
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if getattr(event, "value", None) == "<<" or getattr(event, "tag", None) == "tag:yaml.org,2002:merge":
            merges += 1
        if depth > MAX_DEPTH:
            raise ValueError(f"nested too deeply (line {line}).")
        if merges > 1:
            raise ValueError(f"more than one merge key, << (line {line}). Write the values out.")
    return yaml.safe_load(text)


def is_null(value: object) -> bool:
    """None, or the NaN that pandas writes for an empty cell."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_text(value: object) -> str:
    """A value as it is written. Tables turn whole numbers into floats, so 1.0 is "1"."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def fold(name: object) -> str:
    """A name without its letter case, spacing or hyphens."""
    return _folded(str(name))


@functools.lru_cache(maxsize=1024)  # every record of a file has the same names
def _folded(name: str) -> str:
    return GAP.sub("_", name.strip().casefold())


class Record:
    """One object of a user's file. It finds fields in any letter case and knows where it stands."""

    def __init__(self, values: Any, place: str) -> None:
        self.place = place
        if not isinstance(values, Mapping):
            raise self.error(f"expected an object with named fields, not {str(values)[:40]!r}")
        self.values = {fold(name): value for name, value in values.items()}
        self._spellings = list(values)

    @functools.cached_property
    def names(self) -> dict[str, str]:
        """Each field's name as the file spells it."""
        return {fold(name): str(name) for name in self._spellings}

    def error(self, cause: str) -> BenchlibError:
        return BenchlibError(f"{self.place}: {cause}.")

    def get(self, *names: str) -> Any:
        """The first of these fields that has a value, or None."""
        for name in names:
            value = self.values.get(fold(name))
            if not is_null(value):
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
