"""Invents and chooses the inputs that a family's twins share, so that their results tell the rules apart."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Family

EXAMPLES_APART = 2  # any two twins differ in at least this many examples
TESTS_APART = 4  # and in at least this many test cases
MAX_TRIES = 10_000


def examples(family: Family, random: Random) -> list[Arguments]:
    """The inputs that the diagrams show."""
    return _choose(family, random, family.example_sizes, family.is_telling, EXAMPLES_APART)


def tests(family: Family, random: Random, shown: Sequence[Arguments]) -> list[Arguments]:
    """The inputs of the tests. None of them is among those `shown`."""
    return _choose(family, random, family.test_sizes, lambda *case: case not in shown, TESTS_APART)


def tell_apart(family: Family, inputs: Sequence[Arguments], least: int) -> bool:
    """Whether any two rules differ on at least this many inputs, and a constant answer fails a quarter of them."""
    results = [[repr(family.solution(rule, *case)) for case in inputs] for rule in family.rules]
    for own in results:
        commonest = max(Counter(own).values())
        if commonest > 0.75 * len(own):
            return False
    for ours, theirs in itertools.combinations(results, 2):
        differences = sum(one != other for one, other in zip(ours, theirs, strict=True))
        if differences < least:
            return False
    return True


def _choose(
    family: Family, random: Random, sizes: Sequence[Any], suits: Callable[..., bool], least: int
) -> list[Arguments]:
    for _ in range(MAX_TRIES):
        inputs = [_invent(family, random, size, suits) for size in sizes]
        if tell_apart(family, inputs, least):
            return inputs
    raise ValueError(f"No inputs tell the rules of {family.name} apart.")


def _invent(family: Family, random: Random, size: Any, suits: Callable[..., bool]) -> Arguments:
    for _ in range(MAX_TRIES):
        arguments = family.invent(random, size)
        if suits(*arguments):
            return arguments
    raise ValueError(f"{family.name} has no suitable input of size {size}.")


# Random numbers in the shapes that several families take


def digits(random: Random, length: int) -> list[int]:
    """Numbers from 1 to 9, which may repeat."""
    return [random.randint(1, 9) for _ in range(length)]


def distinct(random: Random, length: int) -> list[int]:
    """Numbers of two digits, all different, so that a reader can follow each one."""
    return random.sample(range(10, 100), length)


def in_rows(values: list[int], width: int) -> list[list[int]]:
    """The values as a grid of this width."""
    return [values[start : start + width] for start in range(0, len(values), width)]


def one_list(random: Random, length: int) -> tuple[list[int]]:
    """The arguments of a function of one list of digits."""
    return (digits(random, length),)


def one_grid(random: Random, shape: tuple[int, int]) -> tuple[list[list[int]]]:
    """The arguments of a function of one grid of distinct numbers, with this height and width."""
    height, width = shape
    return (in_rows(distinct(random, height * width), width),)
