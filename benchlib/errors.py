"""The errors, and the wording that their messages share."""

import difflib
from collections.abc import Iterable, Sequence


class BenchlibError(Exception):
    """A problem that the user can fix, told in one line. It stops a run."""

    def _render_traceback_(self) -> list[str]:
        """What Jupyter shows in place of the traceback, which `%debug` can still walk."""
        return [f"{type(self).__name__}: {self}"]


class NotMeasured(BenchlibError):
    """A failure of one sample that is not the model's doing. The run goes on, and the sample has no score."""


class DifferentRun(BenchlibError):
    """The folder holds a run that this one cannot resume."""


class Stopped(BaseException):
    """The run is ending, so this request is not made. No `except Exception` in a method swallows it."""


def unknown(what: str, value: object, known: Iterable[str]) -> BenchlibError:
    """The error for a name that is not among the known ones."""
    names = list(known)
    close = difflib.get_close_matches(str(value), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return BenchlibError(f"Unknown {what} {value!r}.{hint} Choose from: {first_few(names, 30)}.")


def first_few(names: Sequence[str], most: int = 5) -> str:
    """`a, b, c`, ending in `...` if there are more than `most`."""
    listed = ", ".join(names[:most])
    return f"{listed}, ..." if len(names) > most else listed


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """`1 task` or `1,901 tasks`."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"
