"""Picks tasks by category, id and number."""

import collections
from collections.abc import Callable, Sequence

from benchlib import files
from benchlib.core import BenchlibError, Task, unknown
from benchlib.readers import fold

Names = str | Sequence[str] | None


def names(given: Names, known: Sequence[str], what: str, key: Callable[[str], str] = fold) -> list[str]:
    """The known names that are meant, in any letter case; all of them if none is given."""
    given = [name.strip() for name in given.split(",") if name.strip()] if isinstance(given, str) else given
    spelling = {key(name): name for name in known} | {name: name for name in known}
    for name in given or ():
        if key(name) not in spelling:
            raise unknown(what, name, known)
    return [spelling.get(name) or spelling[key(name)] for name in given] if given else list(known)


def select(
    tasks: Sequence[Task], categories: Names = None, ids: Names = None, limit: int | None = None
) -> list[Task]:
    """`limit` takes tasks from the categories in turn, by the hash of their id. A larger limit adds to a smaller."""
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise BenchlibError(f"limit must be a whole number from 1 up, not {limit!r}.")
    wanted = set(names(categories, sorted({task.category for task in tasks}), "category"))
    listed = set(names(ids, [task.id for task in tasks], "task"))
    tasks = [task for task in tasks if task.category in wanted and task.id in listed]
    if not tasks:
        raise BenchlibError("No task is both in these categories and among these ids.")
    taken: collections.Counter[str] = collections.Counter()
    turn = {}
    for task in sorted(tasks, key=lambda task: files.digest(task.id)):
        turn[task.id] = (taken[task.category], task.category)
        taken[task.category] += 1
    chosen = set(sorted(turn, key=turn.__getitem__)[:limit])
    return [task for task in tasks if task.id in chosen]
