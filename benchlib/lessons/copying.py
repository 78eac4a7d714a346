"""Takes a learner's function out of its notebook, together with everything that it uses."""

import ast
import copy
import inspect
import sys
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from benchlib.lessons.checking import NotYet


def source(function: Callable[..., Any]) -> str:
    """Write a function as a program that runs on its own, as one in a reply must.

    Args:
        function: A function that was defined in a notebook's cell.

    Returns:
        The imports, constants and helpers that it uses, and then its own source. If it uses something that
        cannot be written down, NotYet names that.
    """
    parts: dict[str, str] = {}
    _add_function(function.__name__, function, parts)
    return "\n".join(parts.values())


def standalone(function: Callable[..., Any]) -> Callable[..., Any]:
    """Freeze a function, so that no later cell changes it, and it changes nothing of theirs.

    Args:
        function: As for `source`.

    Returns:
        A function that works on copies of its arguments, and gives Python's numbers in place of NumPy's.
    """
    names: dict[str, Any] = {}
    exec(source(function), names)  # the learner's own code, which has run in this kernel already
    frozen = names[function.__name__]

    def call(*arguments: Any) -> Any:
        return _without_numpy(frozen(*copy.deepcopy(arguments)))

    call.__name__ = function.__name__
    return call


def _add_function(name: str, function: Callable[..., Any], parts: dict[str, str]) -> None:
    """Add what the function uses to `parts`, and then the function."""
    plain = inspect.unwrap(function)
    text = textwrap.dedent(inspect.getsource(plain))
    parts[name] = ""  # it may call itself
    for used in _outside_names(text):
        if used in parts or used not in plain.__globals__:
            continue
        value = plain.__globals__[used]
        if getattr(inspect.unwrap(value), "__globals__", None) is plain.__globals__:
            _add_function(used, value, parts)
        else:
            parts[used] = _definition(used, value)
    del parts[name]
    is_renamed = plain.__name__ not in (name, "<lambda>")
    parts[name] = f"{text}{name} = {plain.__name__}\n" if is_renamed else text


def _outside_names(text: str) -> list[str]:
    """The names that some code reads and does not set."""
    nodes = list(ast.walk(ast.parse(text)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {node.id for node in names if not isinstance(node.ctx, ast.Load)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    return sorted({node.id for node in names} - own)


def _definition(name: str, value: Any) -> str:
    """A line that gives this name its value."""
    if inspect.ismodule(value):
        return f"import {value.__name__}" + ("" if name == value.__name__ else f" as {name}")
    home, own_name = getattr(value, "__module__", ""), getattr(value, "__name__", "")
    if home != "__main__" and getattr(sys.modules.get(home), own_name, None) is value:
        return f"from {home} import {own_name}" + ("" if name == own_name else f" as {name}")
    if isinstance(value, float):  # inf and nan have no literal
        return f"{name} = float('{value}')"
    try:
        ast.literal_eval(repr(_without_numpy(value)))
    except (ValueError, SyntaxError):
        raise NotYet(
            f"Your function uses {name}, a {type(value).__name__} that cannot be copied into a reply.\n"
            "Hint: Make it inside the function."
        ) from None
    return f"{name} = {_without_numpy(value)!r}"


def _without_numpy(value: Any) -> Any:
    """The same value with Python's numbers for NumPy's."""
    if isinstance(value, np.generic):
        return value.item()
    if type(value) in (list, tuple, set):
        return type(value)(map(_without_numpy, value))
    if type(value) is dict:
        return {_without_numpy(key): _without_numpy(item) for key, item in value.items()}
    return value
