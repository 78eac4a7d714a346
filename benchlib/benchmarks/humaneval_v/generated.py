"""The data source "twins": tasks that `benchlib.diagrams` generates."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from benchlib import diagrams, files
from benchlib.benchmarks import datafiles, selection
from benchlib.benchmarks.humaneval_v.tasks import DESCRIPTION, SIGNATURE
from benchlib.core import BenchlibError, Task
from benchlib.runs import frames

NAME = "twins"
MOST_FAMILIES = 360
LARGEST_SEED = 2**32 - 1
NOTE = (
    "These are generated twin tasks (seed {seed}): scores on them are not comparable with published scores."
)


def is_meant(data: files.PathLike | None) -> bool:
    """Whether `data` asks for generated tasks. A folder of that name is read first, unless it is a run's."""
    if data != NAME:
        return False
    return not Path(NAME).exists() or frames.is_run(NAME)


def refuse_options(data: files.PathLike, count: int | None, seed: int | None) -> None:
    """Raise if other data was given a `count` or a `seed`, which it would ignore."""
    if count is None and seed is None:
        return
    if data == NAME:
        raise BenchlibError(
            f"count and seed are for generated tasks, but {Path(NAME).resolve()} exists and is read first. "
            "Rename it, or leave them out."
        )
    raise BenchlibError(
        f"count and seed are for data='twins', not {str(data)!r}. For fewer tasks, set limit. "
        "A model's sampling seed is one of its options."
    )


def generate(
    count: int | None = None,
    seed: int | None = None,
    categories: selection.Names = None,
    ids: selection.Names = None,
    limit: int | None = None,
) -> tuple[list[Task], dict[str, Any]]:
    """The chosen tasks, and where they came from. A `limit` splits no family but the last."""
    count = len(diagrams.FAMILIES) if count is None else _whole("count", count, 1, MOST_FAMILIES)
    seed = 0 if seed is None else _whole("seed", seed, 0, LARGEST_SEED)
    datafiles.check_limit(limit)
    drawings = [diagrams.drawing(number, seed) for number in range(count)]
    twins = {twin.id: twin for drawing in drawings for twin in drawing}
    undrawn = [task for drawing in drawings for task in _without_diagrams(drawing)]
    chosen = selection.select(undrawn, categories, ids)[:limit]
    tasks = [replace(task, images=[twins[task.id].diagram()]) for task in chosen]
    source = {"data": NAME, "revision": None, "official": False, "generated": True}
    return tasks, source | {"count": count, "seed": seed}


def count_and_seed(ids: Collection[str]) -> tuple[int, int] | None:
    """The smallest count and the seed that generate tasks with these ids. None if there are no such."""
    origins = [origin for origin in map(diagrams.origin, ids) if origin]
    seeds = {seed for _, seed in origins}
    if len(origins) < len(ids) or len(seeds) != 1:
        return None
    return max(number for number, _ in origins) + 1, seeds.pop()


def _whole(name: str, value: Any, least: int, most: int) -> int:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or not least <= value <= most:
        raise BenchlibError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def _without_diagrams(drawing: Sequence[diagrams.Twin]) -> list[Task]:
    """A task for each twin. It holds the others' tests, so it is graded alike with or without them."""
    tests = {twin.id: twin.tests() for twin in drawing}
    return [
        Task(
            id=twin.id,
            category=twin.family.category,
            fields={SIGNATURE: twin.signature(), DESCRIPTION: twin.description()},
            reference=twin.reference(),
            cluster=twin.cluster,
            labels={
                "aspect": list(twin.family.aspects),
                "family": twin.family.name,
                "family_size": len(drawing),
                "misread_as": None,  # so that the column is there before the grader fills it in
            },
            hidden={
                "tests": tests[twin.id],
                "rule": twin.rule_in_words(),
                "twins": {other: script for other, script in tests.items() if other != twin.id},
            },
        )
        for twin in drawing
    ]
