"""Twin tasks, which `benchlib.benchmarks.humaneval_v.diagrams` generates, and what their results say beyond their mean.

For the results of other data, `families`, `misreadings` and `remarks` give nothing.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files, frames, markup, stats
from benchlib.benchmarks import selection
from benchlib.benchmarks.datafiles import check_limit, check_whole
from benchlib.benchmarks.humaneval_v import diagrams
from benchlib.benchmarks.humaneval_v.upstream import DESCRIPTION, SIGNATURE
from benchlib.core import BenchlibError, Benchmark, Task, counted

NAME = "twins"
MAX_FAMILIES = 360
MAX_SEED = 2**32 - 1
NOTE = (
    "These are generated twin tasks (seed {seed}): scores on them are not comparable with published scores."
)
COLUMNS = ["mean", "blind_ceiling", "all_right", "low", "high", "families", "left_out", "misread"]


def is_meant(data: files.PathLike | None) -> bool:
    """Whether `data` asks for generated tasks. A folder of that name is read first, unless it is a run's."""
    return data == NAME and (not Path(NAME).exists() or frames.is_run(NAME))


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
    count = len(diagrams.FAMILIES) if count is None else check_whole("count", count, 1, MAX_FAMILIES)
    seed = 0 if seed is None else check_whole("seed", seed, 0, MAX_SEED)
    check_limit(limit)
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


def families(frame: pd.DataFrame) -> pd.DataFrame:
    """The mean score on twin tasks, beside what guessing would give, and the share of whole families.

    Args:
        frame: The results of one run or several.

    Returns:
        A row for each model and experiment, and for each setting, round and run where those differ. It is
        empty for other data. Shares are from 0 to 1.

        - `mean`: pass@1.
        - `blind_ceiling`: the highest mean that a model can expect if it ignores the picture, since one
          answer solves at most one twin of a family. Later rounds have had more tries, and have none.
        - `all_right`, `low`, `high`: the share of families with all twins right, and its 95% interval. With
          several samples it is the chance of that, given one sample for each twin.
        - `families`: how many that share is over. `left_out` have a twin that was not run or not measured.
        - `misread`: how many replies were correct code for another twin.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks.humaneval_v import twins
        >>> bench = bl.load("humaneval-v", "twins", count=1)
        >>> frame = bl.run(lambda task, ask: bench[0].reference, bench, "baseline:reference")
        >>> twins.families(frame)[["mean", "blind_ceiling", "all_right", "misread"]].round(2).values.tolist()
        [[0.33, 0.33, 0.0, 2.0]]
    """
    rows = frames.without_texts(_of_twins(frame))
    if rows.empty:
        return pd.DataFrame(columns=["experiment", "model", *COLUMNS])
    keys = [key for key in stats.keys(rows) if key != "benchmark"]
    table = [
        dict(zip(keys, values, strict=True)) | _figures(part)
        for values, part in rows.groupby(keys, dropna=False, sort=False)
    ]
    return pd.DataFrame(table, columns=[*keys, *COLUMNS])


def misreadings(frame: pd.DataFrame, bench: Benchmark, count: int = 4) -> markup.Html:
    """Replies that were correct code for another twin, each with the two diagrams side by side.

    Args:
        frame: The results of one run or several.
        bench: The tasks that were run.
        count: The most replies to show. Those that saw their diagram come first, and then one of each family.

    Returns:
        HTML, which a notebook displays. It is empty for other data.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks.humaneval_v import twins
        >>> bench = bl.load("humaneval-v", "twins", count=1)
        >>> frame = bl.run(lambda task, ask: bench[0].reference, bench, "baseline:reference")
        >>> "wrote correct code for this other picture" in twins.misreadings(frame, bench).markup
        True
    """
    rows = _of_twins(frame)
    if rows.empty:
        return markup.Html("")
    failed = rows[(rows.score < 1) & ~rows.carried]
    misread = failed.dropna(subset="misread_as")
    cards = [
        {"row": row, "own": _twin(row["task_id"], bench), "other": _twin(row["misread_as"], bench)}
        for row in _clearest(misread)[:count]
    ]
    page = markup.render("twins/misreadings.html", failed=len(failed), misread=len(misread), cards=cards)
    return markup.Html(page)


def remarks(frame: pd.DataFrame) -> list[str]:
    """The figures of `families` in words, for the terminal and for comparisons."""
    table = families(frame)
    keys = [name for name in table if name not in COLUMNS]
    lines = []
    for row in table[table.families > 0].to_dict("records"):
        who = ", ".join(f"round {row[key]}" if key == "round" else row[key] for key in keys if row[key] != "")
        line = (
            f"{who}: all twins are right in {row['all_right']:.1%} of {counted(row['families'], 'family', 'families')} "
            f"(95% interval {100 * row['low']:.1f} to {100 * row['high']:.1f})."
        )
        if not math.isnan(row["blind_ceiling"]):
            line += (
                f" From the signature alone, a model can expect a mean of {row['blind_ceiling']:.1%} at most."
            )
        lines.append(line)
    return lines


def _of_twins(frame: pd.DataFrame) -> pd.DataFrame:
    if "family_size" not in frame or "misread_as" not in frame:
        return frame.iloc[:0]
    return frame[frame.family_size.notna()]


def _figures(rows: pd.DataFrame) -> dict[str, Any]:
    """The COLUMNS for one run, setting and round."""
    rates = rows.groupby(["cluster", "task_id"]).score.mean().dropna()  # of each measured twin
    by_family = rates.groupby("cluster")
    sizes = rows.groupby("cluster").family_size.first()
    is_whole = by_family.size().reindex(sizes.index) == sizes
    all_right = by_family.prod().reindex(sizes.index)[is_whole]

    figures = {
        "mean": rates.mean(),
        "blind_ceiling": math.nan,
        **dict.fromkeys(["all_right", "low", "high"], math.nan),
        "families": len(all_right),
        "left_out": len(sizes) - len(all_right),
        "misread": rows.misread_as.count(),
    }
    if len(rates) and rows["round"].max() == 0:
        figures["blind_ceiling"] = by_family.ngroups / len(rates)
    if len(all_right):
        figures["all_right"], figures["low"], figures["high"] = stats.interval(all_right, all_right.index)
    return figures


def _clearest(misread: pd.DataFrame) -> list[dict[str, Any]]:
    """A row for each misread task: first those that saw their diagram, and among them each family in turn."""
    rows = misread.assign(unseen=[_never_saw_it(row) for row in misread.to_dict("records")])
    rows = rows.sort_values("unseen", kind="stable").drop_duplicates("task_id")
    rows = rows.assign(turn=rows.groupby("family").cumcount())
    return rows.sort_values(["unseen", "turn"]).to_dict("records")


def _never_saw_it(row: Mapping[str, Any]) -> bool:
    """Whether its requests are on record and none held a picture, as in GT-T2C."""
    calls = [frames.stored_call(row["run"], key) for key in row["calls"]]
    parts = [part for call in calls if call for part in call["content"]]
    return bool(parts) and not any("image" in part for part in parts)


def _twin(twin_id: str, bench: Benchmark) -> dict[str, Any]:
    """What a card shows of a twin. One that the selection left out is drawn again from its id."""
    for task in bench:
        if task.id == twin_id:
            return {"id": twin_id, "diagram": task.images[0], "rule": task.hidden["rule"]}
    twin = diagrams.find(twin_id)
    return {"id": twin_id, "diagram": twin.diagram(), "rule": twin.rule_in_words()}
