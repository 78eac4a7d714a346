"""What defines a family of twin tasks, and how it chooses inputs whose results tell its rules apart."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

MIN_EXAMPLES_APART = 2  # any two twins differ in at least this many examples
MIN_TESTS_APART = 4  # and in at least this many test cases
MAX_CONSTANT_SHARE = 0.75  # of either, that one constant answer may pass
MAX_TRIES = 10_000
Rule = Callable[..., Any]
Arguments = tuple[Any, ...]  # of one call of a task's function


class Family:
    """Tasks that have one signature and differ in one fact, the rule.

    Each rule is a method. Its name ends its twin's id, and its docstring says it in words. The solution and the
    drawing call the same rule, so a diagram cannot contradict its tests. The source of `solution` and of a rule
    is part of the task: it may use nothing but built-in names, and the formatter must leave it alone.
    """

    category: str  # one of HumanEval-V's six task types
    aspects: Sequence[str]  # the capabilities that it needs
    rule_names: Sequence[str]
    problem: str  # what the function does under any rule
    picture: str  # what the diagram shows under any rule
    example_sizes: Sequence[Any]  # for each example, the size to `invent`
    test_sizes: Sequence[Any]
    panel: tuple[int, int]  # the width and height of one example, in pixels
    draws_result = False  # else the result is written at the foot of the panel
    solution: Callable[..., Any]  # (rule, *arguments); without `rule`, its head is the task's signature
    draw: Callable[..., None]  # (canvas, rule, *arguments) draws one example

    def __init__(self) -> None:
        self.name = re.sub(r"\B(?=[A-Z])", "_", type(self).__name__).lower()  # ShadedSum is shaded_sum
        self.rules: list[Rule] = [getattr(self, name) for name in self.rule_names]

    def invent(self, random: Random, size: Any) -> Arguments:
        """The arguments of one call. By default, one list of digits."""
        return (digits(random, size),)

    def is_telling(self, *arguments: Any, **named: Any) -> bool:
        """Whether these arguments, as an example, show all that a reader must know."""
        return True

    def inputs(self, random: Random) -> tuple[list[Arguments], list[Arguments]]:
        """The inputs of the examples and of the tests. No test case is an example."""
        examples = self._choose(random, self.example_sizes, self.is_telling, MIN_EXAMPLES_APART)
        cases = self._choose(random, self.test_sizes, lambda *case: case not in examples, MIN_TESTS_APART)
        return examples, cases

    def _choose(
        self, random: Random, sizes: Sequence[Any], suits: Callable[..., bool], apart: int
    ) -> list[Arguments]:
        for _ in range(MAX_TRIES):
            inputs = []
            for size in sizes:
                invented = (self.invent(random, size) for _ in range(MAX_TRIES))
                inputs.append(next(case for case in invented if suits(*case)))
            if self._tell_apart(inputs, apart):
                return inputs
        raise ValueError(f"No inputs tell the rules of {self.name} apart.")

    def _tell_apart(self, inputs: Sequence[Arguments], apart: int) -> bool:
        results = [[repr(self.solution(rule, *case)) for case in inputs] for rule in self.rules]
        commonest = max(max(Counter(own).values()) for own in results)
        differences = min(
            sum(one != other for one, other in zip(ours, theirs, strict=True))
            for ours, theirs in itertools.combinations(results, 2)
        )
        return commonest <= MAX_CONSTANT_SHARE * len(inputs) and differences >= apart


def digits(random: Random, length: int) -> list[int]:
    """Numbers from 1 to 9, which may repeat."""
    return [random.randint(1, 9) for _ in range(length)]


def distinct(random: Random, length: int) -> list[int]:
    """Numbers of two digits, all different, so that a reader can follow each one."""
    return random.sample(range(10, 100), length)
