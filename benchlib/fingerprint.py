"""What tells one version of an experiment's function from another, so that a run folder never mixes two."""

import contextlib
import dis
import functools
import inspect
import re
from typing import Any

from benchlib import files
from benchlib.core import Model


def fingerprint(function: Any) -> dict[str, Any]:
    """A function's source, and the simple values around it that it reads, such as `cot`."""
    values: dict[str, Any] = {}
    while isinstance(function, functools.partial):
        values |= {f"#{place}": value for place, value in enumerate(function.args)} | function.keywords
        function = function.func
    if inspect.isfunction(function):
        with contextlib.suppress(ValueError):  # it reads a variable that is not set yet
            around = inspect.getclosurevars(function)
            defaults = {name: p.default for name, p in inspect.signature(function).parameters.items()}
            values = {**around.globals, **around.nonlocals, **defaults, **values}
        for step in dis.get_instructions(function):
            if step.opname in ("STORE_GLOBAL", "STORE_DEREF"):  # state, such as a counter
                values.pop(step.argval, None)
    kept: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, int | float | None):
            kept[name] = value
        elif isinstance(value, str) and not re.search("(key|token|secret)$", name.lower()):
            kept[name] = files.digest(value)[:16]  # it could still be a key, so only its hash is kept
        elif isinstance(value, Model):
            kept[name] = files.digest([value.name, value.base_url, value.options])[:16]
        elif inspect.isfunction(value):
            kept[name] = _source(value)
    return {"source": _source(function), "values": kept}


def _source(function: Any) -> str | None:
    try:
        source = inspect.getsource(function if inspect.isroutine(function) else type(function))
    except (TypeError, OSError):
        return None
    return files.digest(source)[:16]
