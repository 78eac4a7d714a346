"""A notebook's parameters, read from its parameters cell with `ast`. pydantic converts values to their types."""

import ast
import contextlib
import json
import types
import typing
from collections.abc import Mapping
from typing import Any, NamedTuple

import pydantic

from benchlib.core import BenchlibError, unknown
from benchlib.files.machine import holds_key

# The names that an annotation may use. papermill passes on no other containers than lists and dicts.
NAMES = {**vars(typing), "typing": typing, "Path": str}
NAMES |= {"List": list, "Sequence": list, "tuple": list, "Dict": dict, "Mapping": dict}
WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", dict: "a JSON object"}
LENIENT = pydantic.ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, arbitrary_types_allowed=True)


class Parameter(NamedTuple):
    """One line of a parameters cell."""

    name: str
    kinds: tuple[Any, ...]  # the alternatives of its annotation, such as (list[str], NoneType)
    default: Any = None

    def takes(self, container: type) -> bool:
        """Whether its value may be a `list` or a `dict`."""
        return container in (*self.kinds, *map(typing.get_origin, self.kinds))

    def convert(self, value: Any) -> Any:
        """The value as the notebook expects it, from the command line's text or from YAML."""
        kinds = [kind for kind in self.kinds if kind is not types.NoneType]
        if str(value).strip().lower() in ("none", "null", ""):
            if types.NoneType in self.kinds:
                return None
            value = [] if self.takes(list) else value
        for kind in kinds:
            with contextlib.suppress(ValueError):
                return pydantic.TypeAdapter(kind, config=LENIENT).validate_python(_parsed(value, kind))
        expected = " or ".join(WORDS.get(kind, str(kind)) for kind in kinds)
        shown = "" if self.takes(dict) else f", not {value!r}"  # it may hold a key
        raise BenchlibError(f"The parameter {self.name} must be {expected}{shown}.")


def _parsed(value: Any, kind: Any) -> Any:
    """A dict may be given as JSON, and a list as "a, b", as "['a', 'b']" or by its one item."""
    container = typing.get_origin(kind) or kind
    if container is list and isinstance(value, str):
        items = value.strip().removeprefix("[").removesuffix("]").split(",")
        return [item.strip().strip("'\"") for item in items if item.strip()]
    if container is list and not isinstance(value, list | tuple):
        return [value]
    return json.loads(value) if container is dict and isinstance(value, str) else value


def declared(source: str) -> dict[str, Parameter]:
    """The parameters in a cell."""
    python = "\n".join(line for line in source.split("\n") if not line.startswith(("%", "!")))
    parameters = {}
    for node in ast.parse(python).body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            default = None
            with contextlib.suppress(ValueError):  # an expression that would have to be run
                default = ast.literal_eval(node.value)
            parameters[name] = Parameter(name, _kinds(node, default), default)
    return parameters


def _kinds(node: ast.stmt, default: Any) -> tuple[Any, ...]:
    """Without an annotation, a parameter has the type of its default. With an unknown one, it takes anything."""
    if isinstance(node, ast.AnnAssign):
        holder = types.SimpleNamespace(__annotations__={"kind": ast.unparse(node.annotation)})
        with contextlib.suppress(NameError, TypeError, AttributeError):
            kind = typing.get_type_hints(holder, NAMES)["kind"]
            is_union = typing.get_origin(kind) in (typing.Union, types.UnionType)
            return typing.get_args(kind) if is_union else (kind,)
    elif isinstance(default, list) and default:
        return (types.GenericAlias(list, type(default[0])),)
    elif isinstance(default, (list, *WORDS)):
        return (type(default),)
    return Any, types.NoneType


def convert(parameters: Mapping[str, Parameter], values: Mapping[str, Any]) -> dict[str, Any]:
    """Each value as its parameter's type. An unknown name is an error."""
    for name in values:
        if name not in parameters:
            raise unknown("parameter", name, parameters)
        if holds_key(values[name]):
            raise BenchlibError(f"The parameter {name} holds a key. Keys belong in the environment alone.")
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
    for index in injected[-1:]:  # papermill puts its cell right after the parameters cell
        given = {name: namespace[name] for name in declared(cells[index])}
        namespace.update(convert(declared(cells[index - 1]), given))
