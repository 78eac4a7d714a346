"""YAML without its guesses: a value stays text, with its place, until a parameter's type says what it is."""

import contextlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from benchlib import readers
from benchlib.core import BenchlibError, unknown
from benchlib.machine import without_keys

COLOUR = re.compile(r"(?<![^\s\[,])#([0-9a-f]{8}|[0-9a-f]{6}|[0-9a-f]{3})\b", re.I)
SECRET = re.compile(r"api[_-]?key|authorization|password", re.I)
JSON_LITERAL = re.compile(r"true|false|-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?", re.I | re.A)
MAX_VALUES = 100_000


@dataclass(frozen=True)
class Value:
    """Text, a list or a mapping from the file, with the place that an error about it names."""

    content: "str | list[Value] | dict[str, Value]"
    place: str
    quoted: bool = False

    def error(self, cause: object) -> BenchlibError:
        return BenchlibError(f"{self.place}: {cause}")

    def text(self, what: str) -> str:
        if not isinstance(self.content, str):
            raise self.error(f"{what} must be one value.")
        return self.content

    def items(self) -> "list[Value]":
        """The items of a list. One value stands for a list of one."""
        return self.content if isinstance(self.content, list) else [self]

    def mapping(self, what: str, known: Iterable[str] | None = None) -> "dict[str, Value]":
        """Names with their values. Where the names are `known`, they may come in any letter case."""
        if not isinstance(self.content, dict):
            raise self.error(f"{what} must hold names with their values, as in `name: value`.")
        if known is None:
            return self.content
        found = {}
        for name, value in self.content.items():
            folded = readers.fold(name)
            if folded in found:
                raise value.error(f"{name} is given twice.")
            if folded not in known:
                raise value.error(unknown(f"entry of {what}", name, known))
            found[folded] = value
        return found

    def plain(self, typed: bool) -> Any:
        """As Python's text, lists and dicts. With `typed`, unquoted numbers and booleans are read as in JSON."""
        if isinstance(self.content, list):
            return [item.plain(typed) for item in self.content]
        if isinstance(self.content, dict):
            return {name: item.plain(typed) for name, item in self.content.items()}
        if self.quoted:
            return self.content
        if self.content.lower() in ("null", "~"):
            return None
        if typed and JSON_LITERAL.fullmatch(self.content):
            return json.loads(self.content.lower())
        return self.content


def read(path: Path) -> Value:
    """The whole file as one Value."""
    text = readers.read_text(path)
    try:
        _refuse_excess(text, path)
        _refuse_bare_colours(text, path)
        root = yaml.compose(text, yaml.BaseLoader)
        if root is None:
            raise BenchlibError(f"{path}: the file is empty.")
        return _value(root, path)
    except yaml.MarkedYAMLError as error:  # its own message quotes the line, which might hold a key
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BenchlibError(f"{path}, line {line}: not valid YAML ({error.problem}).") from None
    except yaml.reader.ReaderError as error:
        raise BenchlibError(f"{path}: not valid YAML ({error.reason}).") from None
    except (yaml.YAMLError, RecursionError):
        raise BenchlibError(f"{path}: not valid YAML (it holds itself).") from None


def scalar(text: str, place: str, quoted: bool = False) -> Value:
    """Text as a Value, unless it holds one of the environment's keys."""
    if len(text) >= 16 and without_keys(text) != text:
        raise BenchlibError(f"{place}: this holds a key. Keys belong in environment variables alone.")
    return Value(text, place, quoted)


def _refuse_excess(text: str, path: Path) -> None:
    """A few lines of anchors can stand for billions of values, so count the values before building any."""
    total = 0
    sizes: dict[str | None, int] = {}  # the number of values behind each anchor
    opened: list[
        tuple[str | None, int]
    ] = []  # for each open list or mapping: its anchor, and the total before
    with contextlib.suppress(yaml.YAMLError):  # parsing reports it
        for event in yaml.parse(text, yaml.BaseLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, total))
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, start = opened.pop()
                sizes[anchor] = total - start
            total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
            line = event.start_mark.line + 1
            if total > MAX_VALUES:
                raise BenchlibError(f"{path}, line {line}: beyond the limit of {MAX_VALUES:,} values.")
            if len(opened) > readers.MAX_DEPTH:
                raise BenchlibError(f"{path}, line {line}: beyond the limit of {readers.MAX_DEPTH} levels.")


def _refuse_bare_colours(text: str, path: Path) -> None:
    """YAML takes `#ff0000` for a comment, which can shorten a list without any error."""
    try:
        tokens = list(yaml.scan(text, yaml.BaseLoader))
    except yaml.YAMLError:
        return  # parsing reports it
    scalars = [token for token in tokens if isinstance(token, yaml.ScalarToken)]
    harmless = [range(token.start_mark.index, token.end_mark.index) for token in scalars]
    for sign in re.finditer("#", text):
        start = sign.start()
        if any(start in span for span in harmless):
            continue
        colour = COLOUR.match(text, start)
        if colour:
            line = text.count("\n", 0, start) + 1
            raise BenchlibError(
                f'{path}, line {line}: YAML reads {colour[0]} as a comment. Write "{colour[0]}".'
            )
        end_of_line = f"{text}\n".index("\n", start)
        harmless.append(range(start, end_of_line))  # a real comment, which may mention a colour


def _value(node: yaml.Node, path: Path, key: yaml.Node | None = None) -> Value:
    """A node and all below it. The place of a mapping's value is the line of its `key`."""
    place = f"{path}, line {(key or node).start_mark.line + 1}"
    if isinstance(node, yaml.SequenceNode):
        return Value([_value(item, path) for item in node.value], place)
    if isinstance(node, yaml.ScalarNode):
        if not node.value and not node.style:
            raise BenchlibError(f"{place}: a value is missing. Write `name: value`, or null to unset one.")
        return scalar(node.value, place, quoted=bool(node.style))
    return Value(_mapping(node, path), place)


def _mapping(node: yaml.Node, path: Path) -> dict[str, Value]:
    content: dict[str, Value] = {}
    for key, item in node.value:
        written = _value(key, path)
        name = written.text("A name")
        if name in content:
            raise written.error(f"{name} is given twice.")
        if SECRET.fullmatch(name):
            raise written.error("keys belong in environment variables alone.")
        content[name] = _value(item, path, key)
    return content
