"""A notebook's parameters, read from its parameters cell with `ast`, and values checked against their types."""

import ast
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from benchlib.core import BenchlibError, unknown
from benchlib.files.machine import holds_key

TRUTH = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(["false", "no", "off", "0"], False)
# The types that are checked, and what an error message calls them.
WORDS = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "str": "text",
    "dict": "a JSON object",
}


@dataclass(frozen=True)
class Parameter:
    """One line of a parameters cell."""

    name: str
    kinds: tuple[str, ...]  # the alternatives of its annotation, such as ("list[str]", "None")
    default: Any

    def takes(self, container: str) -> bool:
        """Whether its value may be a "list" or a "dict"."""
        return any(kind.startswith(container) for kind in self.kinds)

    def convert(self, value: Any) -> Any:
        """The value as the notebook expects it, from the command line's text or from YAML."""
        if str(value).strip().lower() in ("none", "null", "") and (
            "None" in self.kinds or self.takes("list")
        ):
            return None if "None" in self.kinds else []
        kinds = [kind for kind in self.kinds if kind != "None"]
        for kind in kinds:
            try:
                return _convert(kind, value)
            except (ValueError, TypeError):
                continue
        expected = " or ".join(_describe(kind) for kind in kinds)
        shown = "" if self.takes("dict") or holds_key(value) else f", not {value!r}"  # it may hold a key
        raise BenchlibError(f"The parameter {self.name} must be {expected}{shown}.")


def _split(kind: str) -> tuple[str, str]:
    """The outer and the inner type: "list[int]" gives "list" and "int"."""
    outer, _, inner = kind.removesuffix("]").partition("[")
    return outer, inner


def _describe(kind: str) -> str:
    outer, inner = _split(kind)
    if outer == "list":
        return f"a comma list (each {_describe(inner or 'str')})"
    return WORDS.get(outer, kind)


def _convert(kind: str, value: Any) -> Any:
    """The value as this type. Raises ValueError or TypeError if it is not one."""
    outer, inner = _split(kind)
    if value is None or outer == "None":
        raise ValueError
    if outer == "list":
        return [_convert(inner or "Any", item) for item in _items(value)]
    if outer == "dict":
        mapping = json.loads(value) if isinstance(value, str) else value
        return dict(**mapping)
    if outer in WORDS:
        return _convert_single(outer, value)
    return value


def _items(value: Any) -> list[Any]:
    """The items of a list, of text such as "a, b" or "['a', 'b']", or the one value itself."""
    if isinstance(value, list | tuple):
        return list(value)
    if not isinstance(value, str):
        return [value]
    text = value.strip()
    if text.startswith("["):
        text = text.removeprefix("[").removesuffix("]")
    return [item.strip().strip("'\"") for item in text.split(",") if item.strip()]


def _convert_single(kind: str, value: Any) -> Any:
    if isinstance(value, list | dict):
        raise ValueError
    if kind == "str":
        return str(value) if isinstance(value, int | float) else value  # a Path or a Model is welcome too
    text = str(value).strip().lower()
    if kind == "bool":
        if text not in TRUTH:
            raise ValueError
        return TRUTH[text]
    number = int(text) if kind == "int" else float(text)
    if not math.isfinite(number):
        raise ValueError
    return number


def declared(source: str) -> dict[str, Parameter]:
    """The parameters in a cell. One without an annotation has the type of its default."""
    python = "\n".join(line for line in source.split("\n") if not line.startswith(("%", "!")))
    parameters = {}
    for node in ast.parse(python).body:
        if isinstance(node, ast.AnnAssign) and node.value:
            name = ast.unparse(node.target)
            default = _literal(node.value)
            annotation = _spelled(node.annotation)
        elif isinstance(node, ast.Assign):
            name = ast.unparse(node.targets[0])
            default = _literal(node.value)
            annotation = _annotation_for(default)
        else:
            continue
        parameters[name] = Parameter(name, tuple(annotation.split(" | ")), default)
    return parameters


def _spelled(node: ast.expr) -> str:
    """An annotation in one spelling: `Optional[List[int]]` is `list[int] | None`."""
    match node:
        case ast.Constant(str(quoted)):
            return _spelled(ast.parse(quoted, mode="eval").body)
        case ast.BinOp(left, _, right):
            return f"{_spelled(left)} | {_spelled(right)}"
        case ast.Subscript(outer, inner):
            items = [_spelled(item) for item in (inner.elts if isinstance(inner, ast.Tuple) else [inner])]
            unions = {"Optional": [*items, "None"], "Union": items}
            name = _spelled(outer)
            return (
                " | ".join(unions[name])
                if name in unions
                else f"{name}[{', '.join(items).replace(' | ', '|')}]"
            )
    name = ast.unparse(node).rpartition(".")[2]
    return {"List": "list", "Sequence": "list", "Dict": "dict", "Mapping": "dict"}.get(name, name)


def _literal(node: ast.expr) -> Any:
    """The value of a literal, or None for an expression that would have to be run."""
    try:
        return ast.literal_eval(node)
    except ValueError:
        return None


def _annotation_for(default: Any) -> str:
    if default is None:
        return "Any | None"
    if isinstance(default, list) and default:
        return f"list[{type(default[0]).__name__}]"
    return type(default).__name__


def convert(parameters: Mapping[str, Parameter], values: Mapping[str, Any]) -> dict[str, Any]:
    """Each value as its parameter's type. An unknown name is an error."""
    for name in values:
        if name not in parameters:
            raise unknown("parameter", name, parameters)
        if holds_key(values[name]):
            raise BenchlibError(
                f"The parameter {name} holds a key. Keys belong in environment variables alone."
            )
    return {name: parameters[name].convert(value) for name, value in values.items()}


def check_parameters(namespace: dict[str, Any]) -> None:
    """Check the parameters that papermill gave a notebook, and convert them to their declared types.

    Write `bl.check_parameters(globals())` in a cell after the parameters cell, so that plain papermill is
    checked as `benchlib run` is. By itself, papermill only warns of a misspelt name, and passes `false` as
    text, which counts as true. In a notebook that is run by hand, the call does nothing.

    Args:
        namespace: The notebook's `globals()`. Its `In` holds the source of each cell that has run.

    Returns:
        None. The converted values replace the given ones in `namespace`.

    Raises:
        BenchlibError: If the parameters cell lacks a given name, or a value does not fit its type.

    Example:
        After `papermill v2c.ipynb done.ipynb -p cot false`, the notebook's globals hold:

        >>> import benchlib as bl
        >>> cells = ["cot: bool = True", "# Parameters\\ncot = 'false'"]
        >>> namespace = {"In": cells, "cot": "false"}
        >>> bl.check_parameters(namespace)
        >>> namespace["cot"]
        False
    """
    cells = namespace.get("In", [])
    injected = [index for index, source in enumerate(cells) if source.startswith("# Parameters\n")]
    if not injected:
        return
    index = injected[-1]  # papermill puts its cell right after the parameters cell
    known = declared(cells[index - 1])
    given = {name: namespace[name] for name in declared(cells[index])}
    namespace.update(convert(known, given))
