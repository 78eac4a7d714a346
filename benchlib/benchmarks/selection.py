"""Picks tasks by category, id and number."""

import collections
from collections.abc import Sequence

from benchlib import files
from benchlib.benchmarks import datafiles
from benchlib.core import BenchlibError, Task, unknown
from benchlib.files.readers import fold

Names = str | Sequence[str] | None  # a list, or one text with commas; None means all


def names(given: Names, known: Sequence[str], what: str) -> list[str]:
    """The known names that are meant, in any letter case; all of them if none is given."""
    if isinstance(given, str):
        given = [name.strip() for name in given.split(",") if name.strip()]
    if not given:
        return list(known)
    spelling, exact = {fold(name): name for name in known}, set(known)
    for name in given:
        if fold(name) not in spelling:
            raise unknown(what, name, known)
    return [name if name in exact else spelling[fold(name)] for name in given]


def select(
    tasks: Sequence[Task], categories: Names = None, ids: Names = None, limit: int | None = None
) -> list[Task]:
    """The tasks that are in these categories and among these ids, at most `limit` of them, in their own order."""
    datafiles.check_limit(limit)
    wanted_categories = set(names(categories, sorted({task.category for task in tasks}), "category"))
    wanted_ids = set(names(ids, [task.id for task in tasks], "task"))
    tasks = [task for task in tasks if task.category in wanted_categories and task.id in wanted_ids]
    if not tasks:
        raise BenchlibError("No task is both in these categories and among these ids.")
    chosen = {task.id for task in in_turn(tasks)[:limit]}
    return [task for task in tasks if task.id in chosen]


def in_turn(tasks: Sequence[Task]) -> list[Task]:
    """The tasks, one from each category in turn, so that a larger limit adds to a smaller.

    Within a category they are ordered by their id's hash, which shuffles them the same way every time.
    """
    taken: collections.Counter[str] = collections.Counter()
    turn = {}
    for task in sorted(tasks, key=lambda task: files.digest(task.id)):
        turn[task.id] = (taken[task.category], task.category)
        taken[task.category] += 1
    return sorted(tasks, key=lambda task: turn[task.id])
