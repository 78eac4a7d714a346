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
from benchlib.asking import without_keys
from benchlib.core import BenchlibError, unknown

COLOUR = re.compile(r"(?<![^\s\[,])#([0-9a-f]{8}|[0-9a-f]{6}|[0-9a-f]{3})\b", re.I)
SECRET = re.compile(r"api[_-]?key|authorization|password", re.I)
MAX_VALUES = 100_000


@dataclass(frozen=True)
class Value:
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
        """One value stands for a list of one."""
        return self.content if isinstance(self.content, list) else [self]

    def mapping(self, what: str, known: Iterable[str] | None = None) -> "dict[str, Value]":
        """Names with their values. Where the names are `known`, they may come in any letter case."""
        if not isinstance(self.content, dict):
            raise self.error(f"{what} must hold names with their values, as in `name: value`.")
        if known is None:
            return self.content
        found = {}
        for name, value in self.content.items():
            if (folded := readers.fold(name)) in found:
                raise value.error(f"{name} is given twice.")
            if folded not in known:
                raise value.error(unknown(f"entry of {what}", name, known))
            found[folded] = value
        return found

    def plain(self, typed: bool) -> Any:
        """As text, lists and dicts; or, where no type is declared, `typed` as JSON would have it."""
        if isinstance(self.content, list):
            return [item.plain(typed) for item in self.content]
        if isinstance(self.content, dict):
            return {name: item.plain(typed) for name, item in self.content.items()}
        if self.quoted:
            return self.content
        if self.content.lower() in ("null", "~"):
            return None
        number = r"true|false|-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?"
        is_json = typed and re.fullmatch(number, self.content, re.I | re.A)
        return json.loads(self.content.lower()) if is_json else self.content


def read(path: Path) -> Value:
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
    except (yaml.YAMLError, RecursionError) as error:
        raise BenchlibError(
            f"{path}: not valid YAML ({getattr(error, 'reason', 'it holds itself')})."
        ) from None


def scalar(text: str, place: str, quoted: bool = False) -> Value:
    if len(text) >= 16 and without_keys(text) != text:
        raise BenchlibError(f"{place}: this holds a key. Keys belong in environment variables alone.")
    return Value(text, place, quoted)


def _refuse_excess(text: str, path: Path) -> None:
    """A few lines of anchors can stand for billions of values. Counting them builds none."""
    total, sizes, opened = 0, {}, []
    with contextlib.suppress(yaml.YAMLError):  # parsing reports it
        for event in yaml.parse(text, yaml.BaseLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, total))
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, start = opened.pop()
                sizes[anchor] = total - start
            total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
            if total > MAX_VALUES or len(opened) > readers.MAX_DEPTH:
                limit = f"{MAX_VALUES:,} values" if total > MAX_VALUES else f"{readers.MAX_DEPTH} levels"
                raise BenchlibError(f"{path}, line {event.start_mark.line + 1}: beyond the limit of {limit}.")


def _refuse_bare_colours(text: str, path: Path) -> None:
    """YAML takes `#ff0000` for a comment, which can shorten a list without any error."""
    spans = []
    try:
        for token in yaml.scan(text, yaml.BaseLoader):
            if isinstance(token, yaml.ScalarToken):
                spans.append(range(token.start_mark.index, token.end_mark.index))
    except yaml.YAMLError:
        return  # parsing reports it
    for found in re.finditer("#", text):
        if any(found.start() in span for span in spans):
            continue
        if colour := COLOUR.match(text, found.start()):
            line = text.count("\n", 0, found.start()) + 1
            raise BenchlibError(
                f'{path}, line {line}: YAML reads {colour[0]} as a comment. Write "{colour[0]}".'
            )
        spans.append(range(found.start(), f"{text}\n".index("\n", found.start())))  # a real comment


def _value(node: yaml.Node, path: Path, line: int | None = None) -> Value:
    place = f"{path}, line {(node.start_mark.line if line is None else line) + 1}"
    if isinstance(node, yaml.SequenceNode):
        return Value([_value(item, path) for item in node.value], place)
    if isinstance(node, yaml.ScalarNode):
        if not node.value and not node.style:
            raise BenchlibError(f"{place}: a value is missing. Write `name: value`, or null to unset one.")
        return scalar(node.value, place, quoted=bool(node.style))
    content: dict[str, Value] = {}
    for key, item in node.value:
        name = _value(key, path)
        if name.text("A name") in content:
            raise name.error(f"{name.content} is given twice.")
        if SECRET.fullmatch(key.value):
            raise name.error("keys belong in environment variables alone.")
        content[key.value] = _value(item, path, key.start_mark.line)
    return Value(content, place)
