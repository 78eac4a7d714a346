"""Twin tasks, generated from a seed, and what their results say beyond their mean.

A **family** is a signature with several rules. A **drawing** of a family gives it example inputs and test
inputs, and has one **twin** for each rule. Drawings are numbered from 0, and take the families in turn.
Each depends only on its number and the seed, so a larger count adds to a smaller.
"""

import ast
import functools
import inspect
import io
import math
import re
import textwrap
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

import pandas as pd
from PIL import Image, ImageDraw

from benchlib import files
from benchlib.benchmarks import datafiles, selection
from benchlib.benchmarks.humaneval_v import upstream
from benchlib.benchmarks.humaneval_v.twins import grids, lists, shapes
from benchlib.benchmarks.humaneval_v.twins.canvas import GREY, WHITE, Canvas
from benchlib.benchmarks.humaneval_v.twins.family import Arguments, Family, Rule
from benchlib.core import Task
from benchlib.files import markup
from benchlib.runs import frames
from benchlib.scoring import stats

NAME = "twins"
MAX_FAMILIES = 360
MAX_SEED = 2**32 - 1
NOTE = (
    "These are generated twin tasks (seed {seed}): scores on them are not comparable with published scores."
)
COLUMNS = ["mean", "blind_ceiling", "all_right", "low", "high", "families", "left_out", "misread"]
ROUNDS: list[list[type[Family]]] = [  # each has every task type, and their order decides what a `count` gives
    [grids.ShadedSum, shapes.Water, grids.Doubling, shapes.Loading, grids.Reading, grids.Symmetry],
    [lists.Groups, shapes.Overlaps, grids.Spreading, lists.Merging, grids.Tilting, lists.Ordering],
    [shapes.TreeSum, lists.Products, lists.Padding, shapes.Ring, lists.Shuffling, grids.Reach],
]
FAMILIES = [family() for families in ROUNDS for family in families]
NAMES = [family.name for family in FAMILIES]
TWIN_ID = re.compile(rf"({'|'.join(NAMES)})-([1-9]\d{{0,5}})(?:-seed(\d{{1,10}}))?-\w+")  # family, turn, seed
WIDTH = 1020
DESCRIPTION = """\
# Problem Restatement
{problem}

# Visual Facts
{picture}
{examples}

# Visual Patterns
{rule}
"""
TEST_SCRIPT = """\
def test():
    cases = [
{cases}
    ]
    for inputs, expected in cases:
        given = ", ".join(f"{{name}} = {{value!r}}" for name, value in inputs.items())
        actual = solution(*inputs.values())
        assert actual == expected, (
            "The solution gave a wrong result.\\n"
            f"Input: {{given}}\\nActual output: {{actual!r}}\\nExpected output: {{expected!r}}"
        )


test()
"""


@dataclass(frozen=True)
class Twin:
    """One rule of a drawn family. The twins of a drawing have the same `cluster`, `examples` and `cases`."""

    family: Family
    rule: Rule
    cluster: str
    examples: Sequence[Arguments]
    cases: Sequence[Arguments]

    @property
    def id(self) -> str:
        """Such as `shaded_sum-1-border`."""
        return f"{self.cluster}-{self.rule.__name__}"

    def task(self, drawing: Sequence["Twin"]) -> Task:
        """Without its diagram, which is slow to draw. It holds the other twins' tests, to tell a misreading."""
        docstring, body = _docstring_and_body(self.family.solution)
        rule_docstring, rule_body = _docstring_and_body(self.rule)
        signature = f"def solution{self._parameters()}:\n{docstring}"
        rule = _one_line(ast.literal_eval(rule_docstring.strip()))
        others = {other.id: other.tests() for other in drawing if other is not self}
        labels = {
            "aspect": list(self.family.aspects),
            "family": self.family.name,
            "family_size": len(drawing),
        }
        return Task(
            id=self.id,
            category=self.family.category,
            fields={upstream.SIGNATURE: signature, upstream.DESCRIPTION: self._description(rule)},
            reference=f"{signature}{body}\n\ndef rule{inspect.signature(self.rule)}:\n{rule_body}",
            cluster=self.cluster,
            labels=labels | {"misread_as": None},  # so that the column is there before the grader fills it in
            hidden={"tests": self.tests(), "rule": rule, "twins": others},
        )

    def tests(self) -> str:
        """A script that the solution of every other twin fails."""
        return TEST_SCRIPT.format(cases="\n".join(f"        {self._solved(case)!r}," for case in self.cases))

    def diagram(self) -> bytes:
        """A PNG with a framed panel for each example, from left to right and then down."""
        width, height = self.family.panel
        columns = WIDTH // width
        sheet = Image.new("RGB", (WIDTH + 1, height * math.ceil(len(self.examples) / columns) + 1), WHITE)
        for place, arguments in enumerate(self.examples):
            canvas = Canvas(width, height)
            self.family.draw(canvas, self.rule, *arguments)
            if not self.family.draws_result:
                canvas.text((canvas.middle, height - 26), f"Output: {self._solved(arguments)[1]}")
            row, column = divmod(place, columns)
            left, top = column * width, row * height
            sheet.paste(canvas.image(), (left, top))
            ImageDraw.Draw(sheet).rectangle((left, top, left + width, top + height), outline=GREY)
        png = io.BytesIO()
        sheet.save(png, "PNG")
        return png.getvalue()

    def _description(self, rule: str) -> str:
        """All that the diagram shows, in words, under the three headings of HumanEval-V's descriptions."""
        lines = []
        for named, result in map(self._solved, self.examples):
            given = " and ".join(f"{name} is {value}" for name, value in named.items())
            lines.append(f"- When {given}, the result is {result}.")
        problem, picture = _one_line(self.family.problem), _one_line(self.family.picture)
        return DESCRIPTION.format(problem=problem, picture=picture, examples="\n".join(lines), rule=rule)

    def _parameters(self) -> inspect.Signature:
        whole = inspect.signature(self.family.solution)
        return whole.replace(parameters=[value for name, value in whole.parameters.items() if name != "rule"])

    def _solved(self, arguments: Arguments) -> tuple[dict[str, Any], Any]:
        """The arguments by their names, and their result."""
        named = dict(zip(self._parameters().parameters, arguments, strict=True))
        return named, self.family.solution(self.rule, *arguments)


@functools.cache
def _docstring_and_body(method: Rule) -> tuple[str, str]:
    """The source of a method's docstring, and of what follows it."""
    source = textwrap.dedent(inspect.getsource(method))
    docstring = next(node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Expr))
    lines = source.splitlines(keepends=True)
    start, end = docstring.lineno - 1, docstring.end_lineno
    return "".join(lines[start:end]), "".join(lines[end:])


def _one_line(text: str) -> str:
    return " ".join(text.split())


# The tasks


def drawing(number: int, seed: int = 0) -> list[Twin]:
    """The twins of one drawn family."""
    turn, place = divmod(number, len(FAMILIES))
    family = FAMILIES[place]
    cluster = f"{family.name}-{turn + 1}"
    if seed:
        cluster += f"-seed{seed}"
    examples, cases = family.inputs(Random(cluster))
    return [Twin(family, rule, cluster, examples, cases) for rule in family.rules]


def is_meant(data: files.PathLike | None) -> bool:
    """Whether `data` asks for generated tasks. A folder of that name is read first, unless it is a run's."""
    return data == NAME and (not Path(NAME).exists() or frames.is_run(NAME))


def generate(
    count: int | None = None,
    seed: int | None = None,
    categories: selection.Names = None,
    ids: selection.Names = None,
    limit: int | None = None,
) -> tuple[list[Task], dict[str, Any]]:
    """The chosen tasks, and where they came from. A `limit` splits no family but the last."""
    count = len(FAMILIES) if count is None else datafiles.check_whole("count", count, 1, MAX_FAMILIES)
    seed = 0 if seed is None else datafiles.check_whole("seed", seed, 0, MAX_SEED)
    datafiles.check_limit(limit)
    drawings = [drawing(number, seed) for number in range(count)]
    twins = {twin.id: twin for drawn in drawings for twin in drawn}
    undrawn = [twin.task(drawn) for drawn in drawings for twin in drawn]
    chosen = selection.select(undrawn, categories, ids)[:limit]
    tasks = [replace(task, images=[twins[task.id].diagram()]) for task in chosen]
    source = {"data": NAME, "revision": None, "official": False, "generated": True}
    return tasks, source | {"count": count, "seed": seed}


def count_and_seed(ids: Collection[str]) -> tuple[int, int] | None:
    """The smallest count and the seed that generate tasks with these ids. None if there are no such."""
    origins = [found.groups("0") for found in map(TWIN_ID.fullmatch, ids) if found]
    seeds = {int(seed) for _, _, seed in origins}
    if len(origins) < len(ids) or len(seeds) != 1:
        return None
    numbers = [(int(turn) - 1) * len(NAMES) + NAMES.index(name) for name, turn, _ in origins]
    return max(numbers) + 1, seeds.pop()


# The results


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
    rows = frames.without_texts(frame[frame.family_size.notna()])
    keys = [key for key in stats.keys(rows) if key != "benchmark"]
    table = [
        dict(zip(keys, values, strict=True)) | _figures(part)
        for values, part in rows.groupby(keys, dropna=False, sort=False)
    ]
    return pd.DataFrame(table, columns=[*keys, *COLUMNS])


def _figures(rows: pd.DataFrame) -> dict[str, Any]:
    """The COLUMNS for one run, setting and round. Those that cannot be had are left out."""
    rates = rows.groupby(["cluster", "task_id"]).score.mean().dropna()  # of each measured twin
    by_family = rates.groupby("cluster")
    sizes = rows.groupby("cluster").family_size.first()
    is_whole = by_family.size().reindex(sizes.index) == sizes
    all_right = by_family.prod().reindex(sizes.index)[is_whole]

    figures = {"mean": rates.mean(), "families": len(all_right), "left_out": len(sizes) - len(all_right)}
    figures["misread"] = rows.misread_as.count()
    if len(rates) and rows["round"].max() == 0:
        figures["blind_ceiling"] = by_family.ngroups / len(rates)
    if len(all_right):
        figures["all_right"], figures["low"], figures["high"] = stats.interval(all_right, all_right.index)
    return figures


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
    tasks = {task.id: task for task in bench}
    for twin_id in {*misread.task_id, *misread.misread_as} - tasks.keys():
        count, seed = count_and_seed([twin_id]) or (None, None)
        [tasks[twin_id]], _ = generate(count, seed, ids=[twin_id])
    pairs = misread.groupby(["task_id", "misread_as"])
    return markup.Html(markup.render("twins/misreadings.html", pairs=pairs, tasks=tasks))
