"""What tells one version of an experiment's function from another, so that a run folder never mixes two.

Stored runs hold these fingerprints. If one changes for the same function, its runs no longer resume.
"""

import contextlib
import dis
import functools
import inspect
import json
import re
import textwrap
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.core import Model

SECRET_NAME = re.compile("(key|token|secret)$")
NAMED_SECRET = re.compile(r"""(?i)((?:key|token|secret|password)["']?(?:: *str)? *[=:] *)(["']).*?\2""")
LIKE_A_KEY = re.compile(r"(?<![\w-])(?:sk-|hf_|(?=[\w-]{24})(?=[\w-]*\d))[\w-]+|(?<=Bearer )[\w.-]+")


def fingerprint(function: Any) -> dict[str, Any]:
    """The hash of a function's source, and the simple values around it that it reads, such as `cot`."""
    function, values = _unwrapped(function)
    if inspect.isfunction(function):
        values = {**_surroundings(function), **values}
        for name in _assigned_names(function):  # state, such as a counter, is no part of the method
            values.pop(name, None)
    kept: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, int | float | None):
            kept[name] = value
        elif isinstance(value, str) and not SECRET_NAME.search(name.lower()):
            kept[name] = _short_hash(value)  # it could still be a key, so only its hash is kept
        elif isinstance(value, Model):
            kept[name] = _short_hash([value.name, value.base_url, value.options])
        elif inspect.isfunction(value):
            kept[name] = _source_hash(value)
    return {"source": _source_hash(function), "values": kept}


def source_text(function: Any) -> str | None:
    """A function's source for a reader, with anything that looks like a key left out. None if it has none."""
    try:
        source = textwrap.dedent(inspect.getsource(_unwrapped(function)[0]))
    except (TypeError, OSError):
        return None
    return LIKE_A_KEY.sub("...", NAMED_SECRET.sub(r"\1\2...\2", source))


def _unwrapped(function: Any) -> tuple[Any, dict[str, Any]]:
    """The function inside any `functools.partial`, and the arguments that were bound to it."""
    bound: dict[str, Any] = {}
    while isinstance(function, functools.partial):
        bound.update({f"#{position}": value for position, value in enumerate(function.args)})
        bound.update(function.keywords)
        function = function.func
    return function, bound


def _surroundings(function: Callable[..., Any]) -> dict[str, Any]:
    """The variables that the function reads from outside, and the defaults of its arguments."""
    with contextlib.suppress(ValueError):  # it reads a variable that is not set yet
        around = inspect.getclosurevars(function)
        parameters = inspect.signature(function).parameters
        defaults = {name: parameter.default for name, parameter in parameters.items()}
        return {**around.globals, **around.nonlocals, **defaults}
    return {}


def _assigned_names(function: Callable[..., Any]) -> list[str]:
    steps = dis.get_instructions(function)
    return [step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")]


def _source_hash(function: Any) -> str | None:
    if inspect.isfunction(function) and str(function.__module__).startswith("benchlib."):
        return _own_hash(function)
    try:
        source = inspect.getsource(function if inspect.isroutine(function) else type(function))
    except (TypeError, OSError):
        return None
    return _short_hash(source)


def _own_hash(function: Callable[..., Any]) -> str:
    """One of benchlib's functions counts by its name, so that an upgrade does not make a different run.

    Stored runs hold a hash for the functions of the first release, and `fingerprints.json` lists those.
    """
    released = json.loads(Path(__file__).with_name("fingerprints.json").read_bytes())
    for path, digest in released.items():
        module, _, name = path.partition(":")
        if name == function.__name__ and getattr(import_module(module), name, None) is function:
            return digest
    return function.__qualname__


def _short_hash(value: Any) -> str:
    return files.digest(value)[:16]
