"""A learner's own rule: taken out of its notebook with all that it uses, and made into a fair task."""

import ast
import copy
import inspect
import symtable
import sys
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from benchlib.core import Reply
from benchlib.grading import coding
from benchlib.lessons.checking import Function, NotYet, same


def source(function: Function) -> str:
    """A function as a program, with its imports, constants and helpers. NotYet names what cannot be copied."""
    return "\n".join(_definitions(function.__name__, function, set()))


def standalone(function: Function) -> Function:
    """The function, frozen against later cells. It works on copies, and gives Python's values for NumPy's."""
    name, names = function.__name__, dict[str, Any]()
    exec(source(function), names)  # the learner's own code, which has run in this kernel already

    def call(*arguments: Any) -> Any:
        return _without_numpy(names[name](*copy.deepcopy(arguments)))

    call.__name__ = name
    return call


def _definitions(name: str, function: Function, done: set[str]) -> list[str]:
    """What the function uses and is not `done` yet, and then the function."""
    plain, found = inspect.unwrap(function), []
    text = textwrap.dedent(inspect.getsource(plain))
    done.add(name)
    for used in sorted(_outside_names(symtable.symtable(text, name, "exec")) & plain.__globals__.keys()):
        value = plain.__globals__[used]
        if used not in done:
            is_helper = getattr(inspect.unwrap(value), "__globals__", None) is plain.__globals__
            found += _definitions(used, value, done) if is_helper else [_definition(used, value)]
        done.add(used)
    return [*found, text if plain.__name__ in (name, "<lambda>") else f"{text}{name} = {plain.__name__}\n"]


def _outside_names(scope: symtable.SymbolTable) -> set[str]:
    names = {name.get_name() for name in scope.get_symbols() if name.is_global() and name.is_referenced()}
    return names.union(*map(_outside_names, scope.get_children()))


def _definition(name: str, value: Any) -> str:
    """A line that gives this name its value."""
    if inspect.ismodule(value):
        return f"import {value.__name__} as {name}"
    home, own_name = getattr(value, "__module__", ""), getattr(value, "__name__", "")
    if home != "__main__" and getattr(sys.modules.get(home), own_name, None) is value:
        return f"from {home} import {own_name} as {name}"
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):  # inf and nan have no literal
        return f"{name} = float('{value}')"
    if not is_literal(value):
        raise NotYet(f"Your function uses {name}, which cannot be copied. Write it out inside the function.")
    return f"{name} = {value!r}"


def is_literal(value: Any) -> bool:
    """Whether a value can be written into a program, as numbers, text, lists, tuples, sets and dicts can."""
    try:
        return bool(ast.literal_eval(repr(value)) == value)
    except (ValueError, SyntaxError):
        return False


def _without_numpy(value: Any) -> Any:
    if type(value) in (list, tuple, set):
        return type(value)(map(_without_numpy, value))
    if isinstance(value, dict):
        return {_without_numpy(key): _without_numpy(item) for key, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


# The rule as a task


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
