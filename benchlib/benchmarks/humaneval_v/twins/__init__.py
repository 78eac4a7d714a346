"""Twin tasks, generated from a seed, and what their results say beyond their mean.

A **family** is a signature with several rules. A **drawing** of a family gives it example inputs and test
inputs, and has one **twin** for each rule. Drawings take the families in turn. Each depends only on its name,
such as `ring-2-seed7`, so a larger count adds to a smaller.
"""

import functools
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.benchmarks import datafiles, selection
from benchlib.benchmarks.humaneval_v.twins import grids, lists, shapes
from benchlib.benchmarks.humaneval_v.twins.family import Family
from benchlib.core import Task
from benchlib.files import markup
from benchlib.runs import frames
from benchlib.scoring import stats

MAX_FAMILIES = 360
MAX_SEED = 2**32 - 1
NOTE = "These are generated twin tasks (seed {}): scores on them are not comparable with published scores."
COLUMNS = ["mean", "blind_ceiling", "all_right", "low", "high", "families", "left_out", "misread"]
FAMILIES: list[type[Family]] = [  # each line has every task type, and the order decides what a `count` gives
    grids.ShadedSum, shapes.Water, grids.Doubling, shapes.Loading, grids.Reading, grids.Symmetry,
    lists.Groups, shapes.Overlaps, grids.Spreading, lists.Merging, grids.Tilting, lists.Ordering,
    shapes.TreeSum, lists.Products, lists.Padding, shapes.Ring, lists.Shuffling, grids.Reach,
]  # fmt: skip
NAMES = [re.sub(r"\B(?=[A-Z])", "_", family.__name__).lower() for family in FAMILIES]  # such as shaded_sum
TWIN_ID = re.compile(rf"({'|'.join(NAMES)})-([1-9]\d{{0,5}})(?:-seed(\d{{1,10}}))?-\w+")  # family, turn, seed


@functools.cache
def drawing(name: str) -> Family:
    """The drawing of this name, which is also its twins' `cluster`."""
    return FAMILIES[NAMES.index(name.split("-")[0])](name)


def _task(twin: str) -> Task:
    """The task with this id, which is its drawing's name and then its rule's."""
    return drawing(twin.rpartition("-")[0]).task(twin)


def is_meant(data: files.PathLike | None) -> bool:
    """Whether `data` asks for generated tasks. A folder of that name is read first, unless it is a run's."""
    return data == "twins" and (not Path("twins").exists() or frames.is_run("twins"))


def generate(
    count: int | None = None, seed: int | None = None, limit: int | None = None, **which: selection.Names
) -> tuple[list[Task], dict[str, Any]]:
    """The tasks with `which` categories and ids, and where they came from. A `limit` splits no family but the last."""
    count = len(NAMES) if count is None else datafiles.check_whole("count", count, 1, MAX_FAMILIES)
    seed = 0 if seed is None else datafiles.check_whole("seed", seed, 0, MAX_SEED)
    datafiles.check_limit(limit)
    ending = f"-seed{seed}" if seed else ""
    names = [f"{name}-{turn + 1}{ending}" for turn in range(count) for name in NAMES][:count]
    outlines = [Task(twin, drawn.category, {}) for drawn in map(drawing, names) for twin in drawn.rules]
    tasks = [_task(task.id) for task in selection.select(outlines, **which, limit=None)[:limit]]
    source = {"data": "twins", "revision": None, "official": False, "generated": True}
    return tasks, source | {"count": count, "seed": seed}


def count_and_seed(ids: Collection[str]) -> tuple[int, int] | None:
    """The smallest count and the seed that generate tasks with these ids. None if there are no such."""
    origins = [found.groups("0") for found in map(TWIN_ID.fullmatch, ids) if found]
    seeds = {int(seed) for _, _, seed in origins}
    if len(origins) < len(ids) or len(seeds) != 1:
        return None
    return max((int(turn) - 1) * len(NAMES) + NAMES.index(name) + 1 for name, turn, _ in origins), seeds.pop()


def families(frame: pd.DataFrame) -> pd.DataFrame:
    """The mean score on twin tasks, beside what guessing would give, and the share of whole families.

    Args:
        frame: The results of one run or several.

    Returns:
        A row for each model and experiment, and for each setting, round and run where those differ. It is
        empty for other data. docs/humaneval-v.md explains the columns.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks.humaneval_v import twins
        >>> bench = bl.load("humaneval-v", "twins", count=1)
        >>> frame = bl.run(lambda task, ask: bench[0].reference, bench, "baseline:reference")
        >>> twins.families(frame)[["mean", "blind_ceiling", "all_right", "misread"]].round(2).values.tolist()
        [[0.33, 0.33, 0.0, 2.0]]
    """
    if "family_size" not in frame:
        return pd.DataFrame(columns=["experiment", "model", *COLUMNS])
    rows = frame.dropna(subset="family_size")
    keys = [key for key in stats.keys(rows) if key != "benchmark"]
    table = [(*values, *_figures(part)) for values, part in rows.groupby(keys, dropna=False, sort=False)]
    return pd.DataFrame(table, columns=keys + COLUMNS)


def _figures(rows: pd.DataFrame) -> tuple:
    """The COLUMNS for one run, setting and round."""
    rates = rows.groupby(["cluster", "family_size", "task_id"]).score.mean().dropna()  # of each measured twin
    drawings = rates.groupby(["cluster", "family_size"]).agg(measured="size", all_right="prod").reset_index()
    whole = drawings[drawings.measured == drawings.family_size]
    ceiling = float("nan") if rows["round"].any() else 1 / drawings.measured.mean()
    share = stats.interval(whole.all_right, whole.cluster)
    left_out = rows.cluster.nunique() - len(whole)
    return rates.mean(), ceiling, *share, len(whole), left_out, rows.misread_as.count()


def misreadings(frame: pd.DataFrame, bench: Iterable[Task]) -> markup.Html:
    """Each task that was given correct code for another twin, with the two diagrams side by side.

    Args:
        frame: The results of one run or several.
        bench: The tasks that were run. A twin that is not among them is drawn again from its id.

    Returns:
        HTML, which a notebook displays. It is empty for other data.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks.humaneval_v import twins
        >>> bench = bl.load("humaneval-v", "twins", count=1)
        >>> frame = bl.run(lambda task, ask: bench[0].reference, bench, "baseline:reference")
        >>> twins.misreadings(frame, bench).markup.count("wrote correct code for this other picture")
        2
    """
    if "misread_as" not in frame:
        return markup.Html("")
    misread = frame[frame.misread_as.notna() & ~frame.carried]
    known = {task.id: task for task in bench}
    tasks = {twin: known.get(twin) or _task(twin) for twin in {*misread.task_id, *misread.misread_as}}
    pairs = misread.groupby(["task_id", "misread_as"])
    return markup.Html(markup.render("twins/misreadings.html", pairs=pairs, tasks=tasks))
