"""The data source "starter": generated questions in the manner of BLINK."""

from typing import Any

from benchlib.benchmarks import rows, selection
from benchlib.core import BenchlibError, Task

MOST = 500  # questions of one kind


def read_tasks(
    split: str,
    categories: selection.Names,
    choose: rows.Choose,
    count: int | None = None,
    seed: int | None = None,
) -> tuple[list[Task], dict[str, Any]]:
    """The questions that `choose` takes, and their source. The marker probe is there only if it is named."""
    from benchlib import scenes  # heavy, and only these questions need it

    if split != "val":
        raise BenchlibError("The starter questions have no test split: give data='hub' or a path.")
    if count is not None and (type(count) is not int or not 1 <= count <= MOST):
        raise BenchlibError(f"count must be a whole number from 1 to {MOST}, not {count!r}.")
    if seed is not None and (type(seed) is not int or seed < 0):
        raise BenchlibError(f"seed must be a whole number from 0 up, not {seed!r}.")
    kinds = scenes.MARKED + scenes.UNMARKED
    if categories:
        known = sorted({category for category, _ in scenes.KINDS})
        wanted = selection.names(categories, known, "category")
        kinds = [kind for kind in scenes.KINDS.values() if kind.category in wanted]
    source: dict[str, Any] = {"data": "starter", "official": False}
    if count or seed:
        source |= {"count": count, "seed": seed or 0}
    return list(choose(scenes.generate(kinds, count, seed or 0))), source
