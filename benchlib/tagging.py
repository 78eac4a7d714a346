"""Tags: a user's labels for a run, such as its training step. They become columns, and change no request."""

import math
import numbers
from collections.abc import Iterable, Mapping

from benchlib import derived, frames, stats
from benchlib.core import BenchlibError, Benchmark
from benchlib.records import Tag


def checked(tags: object, bench: Benchmark, varied: Iterable[str] = ()) -> dict[str, Tag]:
    """The tags as they are stored. None may take the name of another column."""
    if not isinstance(tags, Mapping):
        raise BenchlibError(f'tags must be like {{"step": 4000}}, not {tags!r}.')
    taken = {*frames.COLUMNS, *derived.COLUMNS, *stats.SCORE_COLUMNS, "lacks", *varied}
    taken.update(name for task in bench for name in task.labels)
    for name in tags:
        if not isinstance(name, str) or not name.strip():
            raise BenchlibError(f"A tag's name must be text, not {name!r}.")
        if name in taken:
            raise BenchlibError(
                f"Cannot call a tag {name!r}: the results or scores already have that column."
            )
    return {name: _plain(name, value) for name, value in tags.items()}


def _plain(name: str, value: object) -> Tag:
    if isinstance(value, str | bool | None):
        return value
    if isinstance(value, numbers.Integral):  # NumPy's too
        return int(value)
    if isinstance(value, numbers.Real) and math.isfinite(value):
        return float(value)
    raise BenchlibError(f"The tag {name} must be one finite number or text, not {value!r}.")
