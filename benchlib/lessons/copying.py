"""Takes a learner's function out of its notebook, together with everything that it uses."""

import ast
import copy
import inspect
import symtable
import sys
import textwrap
from typing import Any

import numpy as np

from benchlib.lessons.checking import Function, NotYet


def source(function: Function) -> str:
    """A function as a program, with its imports, constants and helpers. NotYet names what cannot be copied."""
    return "\n".join(_definitions(function.__name__, function, set()))


def standalone(function: Function) -> Function:
    """The function, frozen against later cells. It works on copies, and gives Python's values for NumPy's."""
    name, names = function.__name__, dict[str, Any]()
    exec(source(function), names)  # the learner's own code, which has run in this kernel already

    def call(*arguments: Any) -> Any:
        return _without_numpy(names[name](*copy.deepcopy(arguments)))

    call.__name__ = name
    return call


def _definitions(name: str, function: Function, done: set[str]) -> list[str]:
    """What the function uses and is not `done` yet, and then the function."""
    plain, found = inspect.unwrap(function), []
    text = textwrap.dedent(inspect.getsource(plain))
    done.add(name)
    for used in sorted(_outside_names(symtable.symtable(text, name, "exec")) & plain.__globals__.keys()):
        value = plain.__globals__[used]
        if used not in done:
            is_helper = getattr(inspect.unwrap(value), "__globals__", None) is plain.__globals__
            found += _definitions(used, value, done) if is_helper else [_definition(used, value)]
        done.add(used)
    return [*found, text if plain.__name__ in (name, "<lambda>") else f"{text}{name} = {plain.__name__}\n"]


def _outside_names(scope: symtable.SymbolTable) -> set[str]:
    names = {name.get_name() for name in scope.get_symbols() if name.is_global() and name.is_referenced()}
    return names.union(*map(_outside_names, scope.get_children()))


def _definition(name: str, value: Any) -> str:
    """A line that gives this name its value."""
    if inspect.ismodule(value):
        return f"import {value.__name__} as {name}"
    home, own_name = getattr(value, "__module__", ""), getattr(value, "__name__", "")
    if home != "__main__" and getattr(sys.modules.get(home), own_name, None) is value:
        return f"from {home} import {own_name} as {name}"
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):  # inf and nan have no literal
        return f"{name} = float('{value}')"
    if not is_literal(value):
        raise NotYet(f"Your function uses {name}, which cannot be copied. Write it out inside the function.")
    return f"{name} = {value!r}"


def is_literal(value: Any) -> bool:
    """Whether a value can be written into a program, as numbers, text, lists, tuples, sets and dicts can."""
    try:
        return bool(ast.literal_eval(repr(value)) == value)
    except (ValueError, SyntaxError):
        return False


def _without_numpy(value: Any) -> Any:
    if type(value) in (list, tuple, set):
        return type(value)(map(_without_numpy, value))
    if isinstance(value, dict):
        return {_without_numpy(key): _without_numpy(item) for key, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value
