"""What defines a task, and how its text columns are derived from that."""

import ast
import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

ASPECTS = {
    "Common Sense": "Clock, Dominoes, Balance, Buoyancy, Cards",
    "Data Structures": "Sequence, Matrix, Binary Tree, Undirected Graph, Stack, Path, Interval, String",
    "Dynamic Patterns": "Alternation, Cycle, Diagonal, Linear Increment, Propagation, Layering",
    "Geometric Objects": "Arrow, Circle, Coordinate System, Grid, Line, Point, Rectangle",
    "Mathematical Operations": "Aggregation, Basic Arithmetic, Counting, Value Comparison, Absolute Value",
    "Spatial Transformations": "Grouping, Filtering, Mapping, Shifting, Reflection, Insertion, Stacking",
    "Topological Relations": "Adjacency, Boundary, Connectivity, Intersection, Nesting, Overlap",
}

TEST = """\
def test():
    import copy

{build}    cases = [
{cases}
    ]
    for inputs, expected in cases:
        actual = solution({arguments})
        if actual != expected:
            shown = ", ".join(f"{{name}} = {{value!r}}" for name, value in inputs.items())
            raise AssertionError(
                "The solution gave a wrong result.\\n"
                f"Input: {{shown}}{note}\\n"
                f"Actual output: {{actual!r}}\\n"
                f"Expected output: {{expected!r}}"
            )


test()
"""
BUILD_TREE = """\
    def build(tree):
        return None if tree is None else Node(tree[0], build(tree[1]), build(tree[2]))

"""
TREE_NOTE = " (a node is written as its value, left child and right child)"


class Node:
    def __init__(self, value: int, left: "Node | None" = None, right: "Node | None" = None) -> None:
        self.value = value
        self.left = left
        self.right = right


def build_tree(tree: tuple | None) -> Node | None:
    return None if tree is None else Node(tree[0], build_tree(tree[1]), build_tree(tree[2]))


@dataclass(kw_only=True)
class Task:
    """One task. An example or a case is a tuple of arguments, or the bare value if there is only one."""

    qid: str
    reference: Callable[..., Any]  # Its source becomes the signature and the solution.
    draw: Callable[..., None]  # Draws one example in its panel, given the canvas, result and arguments.
    panel: tuple[int, int]  # Width and height; panels fill the image from left to right, then down.
    examples: list[Any]
    cases: list[Any]
    known: list[Any]  # Results of the first cases, worked out without the reference.
    tags: str  # Values from ASPECTS.
    problem: str
    facts: str
    patterns: str
    tree: bool = False  # The argument is a Node, written as nested (value, left, right) tuples.

    def inputs(self, case: Any) -> dict[str, Any]:
        names = list(inspect.signature(self.reference).parameters)
        return dict(zip(names, case if len(names) > 1 else [case], strict=True))

    def solve(self, case: Any) -> Any:
        return (
            self.reference(build_tree(case))
            if self.tree
            else self.reference(**copy.deepcopy(self.inputs(case)))
        )

    def aspects(self) -> dict[str, list[str] | None]:
        tags = self.tags.split(", ")
        found = {key: [tag for tag in tags if tag in names.split(", ")] for key, names in ASPECTS.items()}
        if sum(map(len, found.values())) != len(tags):
            raise ValueError(f"{self.qid}: unknown tag in {self.tags!r}")
        return {key: values or None for key, values in found.items()}

    def solution(self) -> str:
        source = inspect.getsource(self.reference).replace(self.reference.__name__, "solution", 1)
        return f"{inspect.getsource(Node)}\n\n{source}" if self.tree else source

    def signature(self) -> str:
        source = self.solution()
        docstring = ast.parse(source).body[-1].body[0]
        return "".join(source.splitlines(keepends=True)[: docstring.end_lineno])

    def description(self) -> str:
        examples = ""
        for case in self.examples:
            given = " and ".join(f"{name} is {value!r}" for name, value in self.inputs(case).items())
            examples += (
                f"\n- When {given}{TREE_NOTE if self.tree else ''}, the result is {self.solve(case)!r}."
            )
        problem, facts, patterns = (" ".join(s.split()) for s in (self.problem, self.facts, self.patterns))
        return (
            f"# Problem Restatement\n{problem}\n\n"
            f"# Visual Facts\n{facts}{examples}\n\n"
            f"# Visual Patterns\n{patterns}\n"
        )

    def test_script(self) -> str:
        return TEST.format(
            cases="\n".join(f"        {(self.inputs(case), self.solve(case))!r}," for case in self.cases),
            build=BUILD_TREE if self.tree else "",
            arguments='build(copy.deepcopy(inputs["root"]))'
            if self.tree
            else "*copy.deepcopy(list(inputs.values()))",
            note=TREE_NOTE if self.tree else "",
        )
