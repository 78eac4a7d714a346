"""A notebook's parameters, read from its parameters cell with `ast`, and values checked against their types."""

import ast
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from benchlib.core import BenchlibError, unknown

TRUTH = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
WORDS = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "str": "text",
    "dict": "a JSON object",
}


@dataclass(frozen=True)
class Parameter:
    name: str
    kinds: tuple[str, ...]  # the alternatives of its annotation, such as ("list[str]", "None")
    default: Any

    def convert(self, value: Any) -> Any:
        """The value as the notebook expects it, from the command line's text or from YAML."""
        if "None" in self.kinds and (value is None or str(value).strip().lower() in ("none", "null", "")):
            return None
        for kind in self.kinds:
            try:
                return _convert(kind, value)
            except (ValueError, KeyError, TypeError, SyntaxError):
                continue
        expected = " or ".join(_describe(kind) for kind in self.kinds if kind != "None")
        raise BenchlibError(f"The parameter {self.name} must be {expected}, not {value!r}.")


def _describe(kind: str) -> str:
    return (
        f"a comma list (each {_describe(kind[5:-1] or 'str')})"
        if kind.startswith("list")
        else WORDS.get(kind.partition("[")[0], kind)
    )


def _convert(kind: str, value: Any) -> Any:
    outer, _, inner = kind.removesuffix("]").partition("[")
    if value is None or outer == "None":
        raise ValueError
    if outer == "list":
        if isinstance(value, str):
            items = value.strip().removeprefix("[").removesuffix("]") if value.strip()[:1] == "[" else value
            value = [item.strip().strip("'\"") for item in items.split(",") if item.strip()]
        return [
            _convert(inner or "Any", item) for item in (value if isinstance(value, list | tuple) else [value])
        ]
    if outer == "dict":
        return dict(**(json.loads(value) if isinstance(value, str) else value))
    if outer not in WORDS:
        return value
    if isinstance(value, list | dict):
        raise ValueError
    if outer == "str":
        return str(value) if isinstance(value, int | float) else value  # a Path or a Model is welcome too
    if outer == "bool":
        return TRUTH[str(value).strip().lower()]
    number = int(str(value)) if outer == "int" else float(str(value))
    if not math.isfinite(number):
        raise ValueError
    return number


def declared(source: str) -> dict[str, Parameter]:
    """The parameters in a cell. One without an annotation has the type of its default."""
    parameters = {}
    for node in ast.parse(
        "\n".join(line for line in source.split("\n") if line[:1] not in "%!" or not line)
    ).body:
        if isinstance(node, ast.AnnAssign | ast.Assign) and node.value:
            name = ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0])
            try:
                default = ast.literal_eval(node.value)
            except ValueError:
                default = None
            kind = "Any | None" if default is None else type(default).__name__
            kind = f"list[{type(default[0]).__name__}]" if isinstance(default, list) and default else kind
            kind = ast.unparse(node.annotation) if isinstance(node, ast.AnnAssign) else kind
            parameters[name] = Parameter(name, tuple(kind.split(" | ")), default)
    return parameters


def convert(parameters: Mapping[str, Parameter], values: Mapping[str, Any]) -> dict[str, Any]:
    for name in values:
        if name not in parameters:
            raise unknown("parameter", name, parameters)
    return {name: parameters[name].convert(value) for name, value in values.items()}


def check_parameters(namespace: dict[str, Any]) -> None:
    """Call with `globals()` after the parameters cell, so that plain papermill is checked like `benchlib run`.

    papermill only warns of a misspelt name, and passes `false` as a string that counts as true.
    """
    cells = namespace.get("In", [])
    injected = [place for place, source in enumerate(cells) if source.startswith("# Parameters\n")]
    if injected:
        given = declared(cells[injected[-1]])
        namespace.update(
            convert(declared(cells[injected[-1] - 1]), {name: namespace[name] for name in given})
        )
