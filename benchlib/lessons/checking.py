"""Checks a learner's exercise, and says what is wrong with it."""

import copy
import inspect
import math
import numbers
import traceback
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

UNSOLVED = "Not solved yet: put your code in place of the ... above, and run both cells."


class NotYet(AssertionError):
    """An exercise is unsolved, or solved wrongly."""

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows the advice alone, without the checker's own frames."""
        return f"✗ {self}".split("\n")


def check(
    function: Callable[..., Any],
    *arguments: Any,
    gives: Any,
    hint: str,
    mistakes: Sequence[tuple[Any, str]] = (),
) -> None:
    """Call a learner's function, and print a tick if its result is right.

    Args:
        function: The learner's function.
        *arguments: What it is called with.
        gives: The right result. Numbers may differ by 0.1%, and any sequence will do for a list.
        hint: Advice for when the result is wrong.
        mistakes: The results of common errors, each with advice that takes the place of the hint.

    Returns:
        Nothing. A wrong result or an error raises NotYet with the advice.

    Example:
        >>> from benchlib.lessons import check
        >>> def share(passed, samples):
        ...     return passed / samples
        >>> check(share, 1, 4, gives=0.25, hint="Divide one by the other.")
        ✓ share(1, 4) gives 0.25
    """
    call = f"{function.__name__}({', '.join(map(_brief, arguments))})"
    learners_work = [function, *arguments]
    try:
        got = function(*map(_protected, arguments))
    except NotYet as error:
        fault, _, hint = str(error).partition("\nHint: ")
    except Exception as error:
        fault = f"{call} raised {type(error).__name__}: {error}{_failing_line(error, learners_work)}"
    else:
        if _same(got, gives):
            print(f"✓ {call} gives {_brief(got)}")
            return
        fault = f"{call} gives {_brief(got)}, but should give {_brief(gives)}."
        hint = _advice(got, hint, mistakes)
    if any(map(_is_blank, learners_work)):
        fault = UNSOLVED
    raise NotYet(f"{fault}\nHint: {hint}")


def _protected(argument: Any) -> Any:
    """A copy, so that an attempt cannot spoil the lesson's own data."""
    is_data = isinstance(argument, pd.DataFrame | pd.Series | np.ndarray | list | dict | set)
    return copy.deepcopy(argument) if is_data else argument


def _advice(got: Any, hint: str, mistakes: Sequence[tuple[Any, str]]) -> str:
    for wrong, advice in mistakes:
        if _same(got, wrong):
            return advice
    return "Is a `return` missing?" if got is None else hint


def _is_blank(value: Any) -> bool:
    """Whether this is `...`, or a function that still has one."""
    if inspect.isfunction(value):
        return Ellipsis in value.__code__.co_consts
    return value is Ellipsis


def _failing_line(error: Exception, learners_work: Sequence[Any]) -> str:
    """Where the learner's own cell failed, however deep in a library the error arose."""
    cells = {value.__code__.co_filename for value in learners_work if inspect.isfunction(value)}
    lines = [frame.line for frame in traceback.extract_tb(error.__traceback__) if frame.filename in cells]
    if lines and lines[-1]:
        return f"\nAt: {lines[-1]}"
    return ""


def _same(got: Any, wanted: Any) -> bool:
    """Equal up to rounding, whichever container or kind of number the learner chose."""
    if isinstance(wanted, Mapping):
        return _same_mapping(got, wanted)
    if isinstance(wanted, list | tuple | set):
        return _same_items(got, wanted)
    if isinstance(wanted, numbers.Real):
        return _same_number(got, float(wanted))
    return isinstance(got, type(wanted)) and bool(got == wanted)


def _same_mapping(got: Any, wanted: Mapping[Any, Any]) -> bool:
    if isinstance(got, pd.Series):
        got = got.to_dict()
    if not isinstance(got, Mapping) or got.keys() != wanted.keys():
        return False
    return all(_same(got[key], wanted[key]) for key in wanted)


def _same_items(got: Any, wanted: Collection[Any]) -> bool:
    """In the same order, unless a set is wanted."""
    is_container = isinstance(got, Collection) and not isinstance(got, str | bytes | Mapping)
    if not is_container or getattr(got, "ndim", 1) != 1:
        return False
    if isinstance(wanted, set):
        got, wanted = sorted(got, key=str), sorted(wanted, key=str)
    return len(got) == len(wanted) and all(map(_same, got, wanted))


def _same_number(got: Any, wanted: float) -> bool:
    if not isinstance(got, numbers.Real | np.bool_):
        return False
    if math.isnan(wanted):
        return math.isnan(got)
    return math.isclose(got, wanted, rel_tol=1e-3, abs_tol=1e-9)


def _brief(value: Any) -> str:
    """A value as a message shows it, in one short line."""
    text = _written(_plain(value))
    return text if len(text) <= 160 else f"{text[:150]} ..."


def _plain(value: Any) -> Any:
    """A Series, an array or a NumPy number as Python's own dict, list or number."""
    if isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex):
        return value.to_dict()
    return value.tolist() if hasattr(value, "tolist") else value


def _written(value: Any) -> str:
    if isinstance(value, pd.DataFrame):
        return f"<table of {len(value)} rows>"
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_brief(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(_brief, value)) + ")"
    if isinstance(value, list):
        return "[" + ", ".join(map(_brief, value)) + "]"
    if isinstance(value, set):
        return "[" + ", ".join(sorted(map(_brief, value))) + "]"
    return getattr(value, "__name__", repr(value))
