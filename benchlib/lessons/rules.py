"""A learner's own rule as a task: its signature and tests, and what keeps it from being a fair one."""

import copy
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from benchlib.core import Reply
from benchlib.grading import coding
from benchlib.lessons.checking import Function, same
from benchlib.lessons.copying import is_literal, source, standalone


class Rule:
    """A frozen `solution`, with the `examples` that its diagram shows. A tuple is several arguments."""

    def __init__(self, solution: Function, examples: Sequence[Any]) -> None:
        self.code, self.solution, self.examples = source(solution), standalone(solution), examples
        # Annotations would need the learner's imports, which may give the rule away.
        parameters = inspect.signature(solution).parameters.values()
        self.signature = inspect.Signature([one.replace(annotation=one.empty) for one in parameters])

    def case(self, given: Any) -> list[tuple[str, Any]]:
        """The name and value of each argument, with the defaults, and last the output."""
        bound = self.signature.bind(*_arguments(given))
        bound.apply_defaults()
        return [*bound.arguments.items(), ("output", self.output(given))]

    def output(self, given: Any) -> Any:
        return self.solution(*_arguments(given))

    def tests(self, inputs: Sequence[Any]) -> str:
        """A test script, which compares floats up to their rounding."""
        cases = [(", ".join(map(repr, _arguments(given))), self.output(given)) for given in inputs]
        return "\n".join([source(same), *(f"assert same(solution({x}), {y!r})" for x, y in cases)])

    def flaws(self, inputs: Sequence[Any]) -> list[str]:
        """Why these inputs make no tests that the solution passes and a copied answer fails."""
        if not is_literal([self.case(given) for given in inputs]):
            return ["an input or its result is not made of finite numbers, text, lists, tuples, sets, dicts"]
        if all(same(self.output(given), self.output(inputs[0])) for given in inputs):
            return ["all inputs have the same result, so one copied answer passes"]
        grade = coding.grade(Reply(f"```python\n{self.code}```"), "solution", self.tests(inputs), 2)
        if grade.score != 1:
            return [f"the grader says of your solution: {grade.status}. {grade.detail}"]
        return []

    def weaknesses(self, near_misses: Mapping[str, Function], inputs: Sequence[Any]) -> list[str]:
        """What lets a wrong rule or a copied answer through the tests, or makes the diagram unfair."""
        if len(near_misses) < 2 or len(inputs) < 3:
            return ["it takes two wrong rules and three inputs"]
        shown = [self.case(given) for given in self.examples]
        found = [f"the diagram shows the input {given!r}" for given in inputs if self.case(given) in shown]
        for name, wrong in {"copies its input": lambda first, *_: first, **near_misses}.items():
            for verdict, cases in {"passes the tests": inputs, "fits the diagram": self.examples}.items():
                if all(self._agrees(wrong, given) for given in cases):
                    found.append(f"the rule {name!r} {verdict}")
        return found + self.flaws(inputs)

    def _agrees(self, wrong: Function, given: Any) -> bool:
        try:
            return same(wrong(*copy.deepcopy(_arguments(given))), self.output(given))
        except (ArithmeticError, LookupError, ValueError):
            return False


def faults(solution: Function, description: str, examples: Sequence[Any]) -> list[str]:
    """What keeps a rule from becoming a task."""
    if not (isinstance(description, str) and description.strip() and 2 <= len(examples) <= 4):
        return ["it takes a description in words, and two to four examples"]
    return Rule(solution, examples).flaws(examples)


def _arguments(given: Any) -> tuple[Any, ...]:
    return given if isinstance(given, tuple) else (given,)
