"""Random numbers in the shapes that several families take."""

from random import Random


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
