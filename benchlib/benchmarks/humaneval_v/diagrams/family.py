"""What defines a family of twin tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from random import Random
from types import ModuleType
from typing import Any

Rule = Callable[..., Any]
Arguments = tuple[Any, ...]  # of one call of a task's function


@dataclass(frozen=True, kw_only=True)
class Family:
    """Tasks that have one signature and differ in one fact, the rule.

    The solution and the drawing call the same rule, so a diagram cannot contradict its tests. The source of
    `solution` and of a rule becomes a reference solution, so they may use nothing but built-in names.

    Attributes:
        name: That of its file, and the start of its tasks' ids.
        category: One of HumanEval-V's six task types.
        aspects: The capability aspects that it needs.
        solution: `solution(rule, *arguments)`. Without `rule`, its head and docstring are the signature.
        rules: A function for each twin. Its name ends the twin's id, and its docstring says the rule in words.
        problem: In words, what the function does under any rule.
        picture: In words, what the diagram shows under any rule.
        invent: `invent(random, size)` makes up the arguments of one call.
        example_sizes: The size of each example in the diagram.
        test_sizes: The size of each test case.
        is_telling: Whether these arguments, as an example, show all that a reader must know. Optional.
        draw: `draw(canvas, rule, *arguments)` draws one example.
        panel: The width and height of one example, in pixels.
    """

    name: str
    category: str
    aspects: Sequence[str]
    solution: Callable[..., Any]
    rules: Sequence[Rule]
    problem: str
    picture: str
    invent: Callable[[Random, Any], Arguments]
    example_sizes: Sequence[Any]
    test_sizes: Sequence[Any]
    is_telling: Callable[..., bool] = lambda *arguments: True
    draw: Callable[..., None]
    panel: tuple[int, int]

    @classmethod
    def in_file(cls, file: ModuleType) -> "Family":
        """The family whose attributes a file defines: functions as they are named here, and constants in capitals."""
        defined = {name.lower(): value for name, value in vars(file).items()}
        attributes = {field.name: defined[field.name] for field in fields(cls) if field.name in defined}
        return cls(name=file.__name__.rpartition(".")[2], **attributes)
