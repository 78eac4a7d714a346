"""Checks a learner's exercise, and says what is wrong with it."""

import copy
import inspect
import math
import textwrap
import traceback
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Real
from typing import Any

import pandas as pd

UNSOLVED = "Not solved yet: put your code in place of the ... above, and run both cells."
TOLERANCE = 1e-3
Function = Callable[..., Any]


class NotYet(AssertionError):
    """An exercise is unsolved, or solved wrongly."""

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows the advice alone, without the checker's own frames."""
        return f"✗ {self}".split("\n")


def check(
    function: Function, *arguments: Any, gives: Any, hint: str, mistakes: Sequence[tuple[Any, str]] = ()
) -> None:
    """Call a learner's function. Print a tick if it `gives` the right result, and else raise NotYet.

    Floats may differ by 0.1%. `mistakes` pairs common wrong results with advice that replaces the `hint`.

    Example:
        >>> check(divmod, 7, 2, gives=[3, 1], hint="The remainder comes last.")
        ✓ divmod(7, 2) gives [3, 1]
    """
    call = f"{function.__name__}({', '.join(textwrap.shorten(_written(value), 120) for value in arguments)})"
    own_code = [value.__code__ for value in (function, *arguments) if inspect.isfunction(value)]
    try:
        got = function(*copy.deepcopy(arguments))  # so that no attempt spoils the data
    except Exception as error:
        cells = {code.co_filename for code in own_code if "benchlib/lessons" not in code.co_filename}
        lines = [frame.line for frame in traceback.extract_tb(error.__traceback__) if frame.filename in cells]
        fault = "\nAt: ".join([f"{call} raised {type(error).__name__}: {error}", *filter(None, lines[-1:])])
    else:
        if same(got, gives, TOLERANCE):
            print(f"✓ {call} gives {_written(got)}")
            return
        fault = f"{call} gives {_written(got)[:600]}, but should give {_written(gives)}."
        known = [*mistakes, (None, "Is a `return` missing?")]
        hint = next((advice for wrong, advice in known if same(got, wrong, TOLERANCE)), hint)
    if any(value is ... for value in arguments) or any(... in code.co_consts for code in own_code):
        fault = UNSOLVED
    raise NotYet(f"{fault}\nHint: {hint}")


def same(got: Any, wanted: Any, tolerance: float = 1e-9) -> bool:
    """Equal up to the rounding of floats, in whichever container. The order counts, unless a set is wanted."""
    if isinstance(wanted, Mapping):
        has_keys = hasattr(got, "keys") and set(got.keys()) == set(wanted)
        return has_keys and all(same(got[key], wanted[key], tolerance) for key in wanted)
    got = got.tolist() if hasattr(got, "tolist") else got
    if isinstance(wanted, list | tuple | set):
        if not isinstance(got, Collection) or isinstance(got, str | Mapping) or len(got) != len(wanted):
            return False
        if isinstance(wanted, set):
            got, wanted = sorted(got, key=str), sorted(wanted, key=str)
        return all(same(one, other, tolerance) for one, other in zip(got, wanted, strict=True))
    if not (isinstance(got, Real) and isinstance(wanted, Real)):
        return isinstance(got, type(wanted)) and bool(got == wanted)
    if isinstance(got, int) and isinstance(wanted, int):
        return got == wanted
    return math.isclose(got, wanted, rel_tol=tolerance, abs_tol=1e-9) or all(map(math.isnan, (got, wanted)))


def _written(value: Any) -> str:
    """A value as a message shows it."""
    if isinstance(value, pd.DataFrame):
        return f"<table of {len(value)} rows>"
    if isinstance(value, dict | pd.Series) and not isinstance(value.keys(), pd.RangeIndex):
        return "{" + ", ".join(f"{key!r}: {_written(item)}" for key, item in value.items()) + "}"
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | set):
        return f"[{', '.join(map(_written, value))}]"
    return f"{value:.8g}" if isinstance(value, float) else getattr(value, "__name__", repr(value))
