"""Twin tasks in the manner of HumanEval-V, made from a seed.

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
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from PIL import Image, ImageDraw

from benchlib.benchmarks.humaneval_v.diagrams import inputs
from benchlib.benchmarks.humaneval_v.diagrams.canvas import GREY, WHITE, Canvas
from benchlib.benchmarks.humaneval_v.diagrams.families import FAMILIES
from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Family, Rule
from benchlib.core import unknown

TWIN_ID = re.compile(r"(?P<family>\w+)-(?P<turn>[1-9]\d{0,5})(-seed(?P<seed>\d{1,10}))?-\w+")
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

    def signature(self) -> str:
        """The head and docstring of the function to write."""
        docstring, _ = _docstring_and_body(self.family.solution)
        return f"def solution{self._parameters()}:\n{docstring}"

    def reference(self) -> str:
        """Code that passes the tests: the family's solution, followed by the rule that it calls."""
        _, body = _docstring_and_body(self.family.solution)
        _, rule_body = _docstring_and_body(self.rule)
        return f"{self.signature()}{body}\n\ndef rule{inspect.signature(self.rule)}:\n{rule_body}"

    def rule_in_words(self) -> str:
        """What sets it apart from its twins."""
        docstring, _ = _docstring_and_body(self.rule)
        return _one_line(ast.literal_eval(docstring.strip()))

    def description(self) -> str:
        """All that the diagram shows, in words, under the three headings of HumanEval-V's descriptions."""
        lines = []
        for named, result in map(self._solved, self.examples):
            given = " and ".join(f"{name} is {value}" for name, value in named.items())
            lines.append(f"- When {given}, the result is {result}.")
        return DESCRIPTION.format(
            problem=_one_line(self.family.problem),
            picture=_one_line(self.family.picture),
            examples="\n".join(lines),
            rule=self.rule_in_words(),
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
            row, column = divmod(place, columns)
            left, top = column * width, row * height
            sheet.paste(canvas.image(), (left, top))
            ImageDraw.Draw(sheet).rectangle((left, top, left + width, top + height), outline=GREY)
        png = io.BytesIO()
        sheet.save(png, "PNG")
        return png.getvalue()

    def _parameters(self) -> inspect.Signature:
        whole = inspect.signature(self.family.solution)
        return whole.replace(parameters=[value for name, value in whole.parameters.items() if name != "rule"])

    def _solved(self, arguments: Arguments) -> tuple[dict[str, Any], Any]:
        """The arguments by their names, and their result."""
        named = dict(zip(self._parameters().parameters, arguments, strict=True))
        return named, self.family.solution(self.rule, *arguments)


def drawing(number: int, seed: int = 0) -> list[Twin]:
    """The twins of one drawn family.

    Example:
        >>> from benchlib.benchmarks.humaneval_v import diagrams
        >>> [twin.id for twin in diagrams.drawing(0, seed=7)][:2]
        ['shaded_sum-1-seed7-border', 'shaded_sum-1-seed7-diagonals']
    """
    turn, place = divmod(number, len(FAMILIES))
    family = FAMILIES[place]
    cluster = f"{family.name}-{turn + 1}"
    if seed:
        cluster += f"-seed{seed}"
    random = Random(cluster)
    examples = inputs.examples(family, random)
    tests = inputs.tests(family, random, examples)
    return [Twin(family, rule, cluster, examples, tests) for rule in family.rules]


def origin(twin_id: str) -> tuple[int, int] | None:
    """The number and the seed of the drawing that has a twin with this id. None for any other id."""
    names = [family.name for family in FAMILIES]
    found = TWIN_ID.fullmatch(twin_id)
    if not found or found["family"] not in names:
        return None
    number = (int(found["turn"]) - 1) * len(names) + names.index(found["family"])
    return number, int(found["seed"] or 0)


def find(twin_id: str) -> Twin:
    """The twin with this id."""
    number_and_seed = origin(twin_id)
    candidates = drawing(*number_and_seed) if number_and_seed else []
    for twin in candidates:
        if twin.id == twin_id:
            return twin
    raise unknown("twin", twin_id, [twin.id for twin in candidates])


@functools.cache
def _docstring_and_body(function: Callable[..., Any]) -> tuple[str, str]:
    """The source of a function's docstring, and of what follows it."""
    source = inspect.getsource(function)
    docstring = next(node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Expr))
    lines = source.splitlines(keepends=True)
    start, end = docstring.lineno - 1, docstring.end_lineno
    return "".join(lines[start:end]), "".join(lines[end:])


def _one_line(text: str) -> str:
    return " ".join(text.split())
