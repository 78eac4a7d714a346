"""What defines a family of twin tasks, and how it makes their inputs, texts, tests and diagrams."""

import functools
import inspect
import io
import itertools
import math
import operator
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from PIL import Image

from benchlib.benchmarks.humaneval_v.upstream import DESCRIPTION, SIGNATURE
from benchlib.core import Task

from .canvas import SCALE, WHITE, Canvas, Numbers

MIN_EXAMPLES_APART = 2  # any two twins differ in at least this many examples
MIN_TESTS_APART = 4  # and in at least this many test cases
MAX_CONSTANT_SHARE = 0.75  # of either, that one constant answer may pass
MAX_TRIES = 10_000
WIDTH = 1020
NOT_RULES = ("solution", "invent", "is_telling", "draw")
WORDS = "# Problem Restatement\n{}\n\n# Visual Facts\n{}\n{}\n# Visual Patterns\n{}\n"
TEST_SCRIPT = """\
def test():
    cases = [
{}    ]
    for inputs, expected in cases:
        given = ", ".join(f"{{name}} = {{value!r}}" for name, value in inputs.items())
        actual = solution(*inputs.values())
        assert actual == expected, (
            "The solution gave a wrong result.\\n"
            f"Input: {{given}}\\nActual output: {{actual!r}}\\nExpected output: {{expected!r}}"
        )


test()
"""
Rule = Callable[..., Any]
Arguments = tuple[Any, ...]  # of one call of a task's function


class Family:
    """Tasks that have one signature and differ in one fact, the rule. An instance is one drawing of them.

    Each method of a family, but for those in NOT_RULES, is a rule. Its name ends its twin's id, and its docstring
    says it in words. `solution` and `draw` call the same rule, so a diagram cannot contradict its tests.
    The source of `solution` and of a rule is part of the task: its body may use nothing but built-in names, and
    the formatter must leave it alone.
    """

    category: str  # one of HumanEval-V's six task types
    aspects: Sequence[str]  # the capabilities that it needs
    problem: str  # what the function does under any rule
    picture: str  # what the diagram shows under any rule
    example_sizes: Sequence  # for each example, the argument or arguments of `invent`
    test_sizes: Sequence
    panel: tuple[int, int]  # the width and height of one example, in pixels
    draws_result = False  # else the result is written at the foot of the panel
    solution: Callable  # (rule, *arguments); without `rule`, its head is the task's signature
    draw: Callable  # (canvas, rule, *arguments) draws one example

    def __init__(self, cluster: str) -> None:
        self.cluster, self.random = cluster, Random(cluster)
        self.head = inspect.signature(functools.partial(self.solution, None))
        methods = [name for name, value in vars(type(self)).items() if callable(value)]
        self.rules = {f"{cluster}-{name}": getattr(self, name) for name in methods if name not in NOT_RULES}
        self.examples = self._inputs(self.example_sizes, self.is_telling, MIN_EXAMPLES_APART)
        self.cases = self._inputs(self.test_sizes, lambda *case: case not in self.examples, MIN_TESTS_APART)

    def invent(self, length: int, *others: Any, **named: Any) -> Arguments:
        """The arguments of one call. By default, a list of this length, and then the other sizes as they are."""
        return self.distinct(length), *others

    def is_telling(self, *arguments: Any, **named: Any) -> bool:
        """Whether these arguments, as an example, show all that a reader must know."""
        return True

    def digits(self, length: int, highest: int = 9) -> Numbers:
        """Numbers from 1 up, which may repeat."""
        return [self.random.randint(1, highest) for _ in range(length)]

    def distinct(self, length: int) -> Numbers:
        """Numbers of two digits, all different, so that a reader can follow each one."""
        return self.random.sample(range(10, 100), length)

    def task(self, twin: str) -> Task:
        """The task with this id. It holds the other twins' tests, to tell a misreading."""
        rule = self.rules[twin]
        docstring, body = _docstring_and_body(self.solution)
        words, rule_body = _docstring_and_body(rule)
        problem, picture, words = (" ".join(text.split()) for text in (self.problem, self.picture, words))
        signature = f'def solution{self.head}:\n    """{docstring}"""\n'
        examples = ""
        for named, result in self._solved(rule, self.examples):
            given = " and ".join(f"{name} is {value}" for name, value in named.items())
            examples += f"- When {given}, the result is {result}.\n"
        scripts = {name: self._tests(own) for name, own in self.rules.items()}
        labels = {"aspect": list(self.aspects), "family": twin.split("-")[0], "family_size": len(self.rules)}
        return Task(
            twin,
            self.category,
            {SIGNATURE: signature, DESCRIPTION: WORDS.format(problem, picture, examples, words)},
            images=[self._diagram(rule)],
            reference=f"{signature}{body}\n\ndef rule{inspect.signature(rule)}:\n{rule_body}",
            cluster=self.cluster,
            labels=labels | {"misread_as": None},  # so that the column is there before the grader fills it in
            hidden={"tests": scripts.pop(twin), "rule": words, "twins": scripts},
        )

    def _tests(self, rule: Rule) -> str:
        """A script that the solution of every other twin fails."""
        return TEST_SCRIPT.format("".join(f"        {case},\n" for case in self._solved(rule, self.cases)))

    def _diagram(self, rule: Rule) -> bytes:
        """A PNG with a panel for each example, from left to right and then down."""
        width, height = self.panel
        columns = WIDTH // width
        sheet = Image.new("RGB", (WIDTH + 1, height * math.ceil(len(self.examples) / columns) + 1), WHITE)
        for place, arguments in enumerate(self.examples):
            canvas = Canvas(width, height)
            self.draw(canvas, rule, *arguments)
            if not self.draws_result:
                canvas.text((width / 2, height - 26), f"Output: {self.solution(rule, *arguments)}")
            sheet.paste(canvas.image.reduce(SCALE), (place % columns * width, place // columns * height))
        png = io.BytesIO()
        sheet.save(png, "PNG")
        return png.getvalue()

    def _solved(self, rule: Rule, inputs: list[Arguments]) -> list[tuple[dict, Any]]:
        """Each call's arguments by their names, and its result."""
        return [(self.head.bind(*case).arguments, self.solution(rule, *case)) for case in inputs]

    def _inputs(self, sizes: Sequence, suits: Callable, apart: int) -> list[Arguments]:
        """A suitable input of each size. They are drawn until their results tell the rules apart."""
        for _ in range(MAX_TRIES):
            inputs = []
            for size in sizes:
                size = size if isinstance(size, tuple) else (size,)
                invented = (self.invent(*size) for _ in range(MAX_TRIES))
                inputs.append(next(case for case in invented if suits(*case)))
            results = [[repr(self.solution(rule, *case)) for case in inputs] for rule in self.rules.values()]
            commonest = max(max(Counter(own).values()) for own in results)
            differences = min(sum(map(operator.ne, *pair)) for pair in itertools.combinations(results, 2))
            if commonest <= MAX_CONSTANT_SHARE * len(inputs) and differences >= apart:
                return inputs
        raise ValueError(f"No inputs tell the rules of {self.cluster} apart.")


class DigitList(Family):
    """A family whose input is one list of digits."""

    def invent(self, length: int) -> Arguments:
        return (self.digits(length),)


def _docstring_and_body(method: Callable) -> tuple[str, str]:
    """The source of a method's docstring, and of the lines below it."""
    _, docstring, body = textwrap.dedent(inspect.getsource(method)).split('"""')
    return docstring, body.removeprefix("\n")
