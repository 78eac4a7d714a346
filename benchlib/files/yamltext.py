"""YAML without its guesses: a value stays text, with its place, until its reader says what it is."""

import itertools
import json
import re
from collections.abc import Collection, Iterator
from typing import Any

import yaml

from benchlib.errors import BenchlibError, unknown
from benchlib.files.machine import holds_key

COLOUR = re.compile(r"^[^#\n]*(#([0-9a-f]{8}|[0-9a-f]{6}|[0-9a-f]{3}))\b", re.I | re.M)  # starts a comment
NUMBER = re.compile(r"-?((0|[1-9]\d*)(\.\d+)?|\.\d+)(e[+-]?\d+)?", re.I | re.A)
MAX_VALUES = 100_000  # a few lines of anchors can stand for billions


class Text(str):
    """One name or value of a file."""

    place = ""
    quoted = False


def text(value: str, place: str, quoted: bool = False) -> Text:
    if holds_key(value):
        raise BenchlibError(f"{place}: this holds a key. Keys belong in environment variables alone.")
    found = Text(value)
    found.place, found.quoted = place, quoted
    return found


def error(at: str, cause: object) -> BenchlibError:
    """The error for a name or a value, which says where that stands."""
    return BenchlibError(f"{at.place}: {cause}" if isinstance(at, Text) else str(cause))


def read(source: str, origin: object) -> Any:
    """The document as Texts, lists and dicts. `origin` is what its errors call it."""
    try:
        _refuse_bare_colours(source, origin)
        root = yaml.compose(source, yaml.BaseLoader)
        if root is None:
            raise BenchlibError(f"{origin}: the file is empty.")
        return _value(root, origin, itertools.count())
    except yaml.MarkedYAMLError as failure:  # its own message quotes the line, which might hold a key
        line = failure.problem_mark.line + 1 if failure.problem_mark else 1
        raise BenchlibError(f"{origin}, line {line}: not valid YAML ({failure.problem}).") from None
    except (yaml.YAMLError, RecursionError):
        raise BenchlibError(f"{origin}: too deep, or it holds itself or a control character.") from None


def mapping(value: Any, what: str, known: Collection[str] = ()) -> dict[str, Any]:
    """Names with their values. Where the names are `known`, they may come in any letter case."""
    if not isinstance(value, dict):
        raise error(what, f"{what} must hold names with their values, as in `name: value`.")
    found = {}
    for name, item in value.items():
        folded = text(str(name).lower(), getattr(name, "place", what)) if known else name
        if folded in found:
            raise error(name, f"{name} is given twice.")
        if known and folded not in known:
            raise error(name, unknown(f"entry of {what}", name, known))
        found[folded] = item
    return found


def amount(value: Any, what: str) -> float:
    """A finite number from 0 up. `010` and `0,15` are none."""
    if not NUMBER.fullmatch(str(value)) or not 0 <= float(value) < float("inf"):
        raise error(what, f"{what} must be a number from 0 up, such as 0.15, not {value!r}.")
    return float(value)


def plain(value: Any, typed: bool) -> Any:
    """As Python's own types. With `typed`, unquoted numbers and booleans are read as in JSON."""
    if isinstance(value, list):
        return [plain(item, typed) for item in value]
    if isinstance(value, dict):
        return {str(name): plain(item, typed) for name, item in value.items()}
    word = "" if value.quoted else value.lower()
    if word in ("null", "~"):
        return None
    if typed and NUMBER.fullmatch(word):
        return int(word) if word.lstrip("-").isdigit() else float(word)
    return json.loads(word) if typed and word in ("true", "false") else str(value)


def _refuse_bare_colours(source: str, origin: object) -> None:
    """YAML takes `#ff0000` for a comment, which can shorten a list without any error."""
    for before, after in itertools.pairwise(yaml.scan(source, yaml.BaseLoader)):
        gap = source[before.end_mark.index : after.start_mark.index]
        if found := COLOUR.search(gap):
            line, colour = before.end_mark.line + gap.count("\n", 0, found.start()) + 1, found[1]
            raise BenchlibError(f'{origin}, line {line}: YAML reads {colour} as a comment. Write "{colour}".')


def _value(node: yaml.Node, origin: object, count: Iterator[int]) -> Any:
    place = f"{origin}, line {node.start_mark.line + 1}"
    if next(count) > MAX_VALUES:
        raise BenchlibError(f"{place}: beyond the limit of {MAX_VALUES:,} values.")
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, origin, count) for item in node.value]
    if isinstance(node, yaml.ScalarNode):
        if not node.value and not node.style:
            raise BenchlibError(
                f"{place}: a value is missing. Write `name: value`, 0.15 for 0,15, and null to unset."
            )
        return text(node.value, place, quoted=bool(node.style))
    found = {}
    for key, item in node.value:
        name = _value(key, origin, count)
        if not isinstance(name, Text):
            raise BenchlibError(f"{place}: a name must be one value.")
        if name in found:
            raise error(name, f"{name} is given twice.")
        if holds_key({name: None}):
            raise error(name, "keys belong in environment variables alone.")
        found[name] = _value(item, origin, count)
    return found
