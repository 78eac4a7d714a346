"""Basic coding: HumanEval-V, MBPP-V, GSM8K-V and MATH-V."""

import ast
import builtins
import re
from dataclasses import dataclass

from benchlib import coding
from benchlib.benchmarks.blinkcode.extract import no_code, python_code
from benchlib.benchmarks.blinkcode.tasks import entry
from benchlib.coding import scripts
from benchlib.coding.syntax import parse, read_names
from benchlib.core import BenchlibError, Grade, Reply, Status, Task

# HumanEval's pictures show imports and helpers above the function, which a reply need not repeat.
SHOWN = "import math\nfrom typing import Any, Dict, List, Optional, Tuple\n"
HELPERS = {
    "poly": "def poly(xs, x):\n    return sum(c * math.pow(x, n) for n, c in enumerate(xs))\n",
    "encode_shift": "def encode_shift(s):\n    return ''.join(chr(97 + (ord(c) - 92) % 26) for c in s)\n",
    "encode_cyclic": (
        "def encode_cyclic(s):\n    parts = (s[n : n + 3] for n in range(0, len(s), 3))\n"
        "    return ''.join(p[1:] + p[0] if len(p) == 3 else p for p in parts)\n"
    ),
}
THOUSANDS = re.compile(r"(?m)(?<=candidate\(\) == )\d{1,3}(,\d{3})+$")  # Python reads 40,000 as 40
QUOTED = re.compile(r"candidate\(\)(?= == '[\d.]+')")  # a number that is expected as text
# The authors' tests use these names without defining them. Under their rules, a reply that does not either fails.
LEFT_TO_THE_REPLY = re.compile(r"\b(?:poly|encode_shift|encode_cyclic|root1)\b")
NO_ERROR = (Status.CORRECT, Status.WRONG, Status.NOT_MEASURED)


def grade(task: Task, reply: Reply, protocol: str, seconds: float) -> Grade:
    """Run the reply's function on the task's tests. The column `feedback` holds what the model may be told."""
    found = python_code(reply, entry(task), protocol, _signature(task))
    if found is None:
        return no_code(reply, protocol)
    tests, setup = task.hidden["tests"], ""
    if protocol == "kit":
        tests = _repaired(tests)
        setup = _shown_code(task, tests)
    solution = _Solution(found.code, entry(task), setup, protocol, seconds)
    status, detail = solution.run(tests)
    feedback = "" if status in NO_ERROR else _feedback(solution, tests, detail)
    cut_short = reply.finish == "length" and not found.closed
    if cut_short and status not in (Status.CORRECT, Status.NOT_MEASURED):
        status, detail = Status.TRUNCATED, f"The token cap cut the code short.\n{detail}"
    return Grade(status, found.code, detail, extra={"feedback": feedback})


def require_sound(task: Task) -> None:
    """Refuse a task whose tests cannot tell replies apart, before anything is paid for."""
    tests, name = task.hidden["tests"], entry(task)
    tree = parse(tests)
    if tree and read_names(tree).isdisjoint(_names_of_the_function(tree, name)):
        raise BenchlibError(f"Task {task.id}: check(candidate) never calls the function that it is given.")
    if name != "check":
        scripts.require_sound(task.id, f"{tests}\ncheck({name})", name)


@dataclass(frozen=True)
class _Solution:
    """A reply's code, ready to be run on tests."""

    code: str
    name: str  # of its function
    setup: str
    protocol: str
    seconds: float

    def run(self, tests: str) -> tuple[Status, str]:
        if self.protocol == "upstream":
            code, script = f"{self.code}\n", f"{tests}\ncheck({self.name})"
            if self.name == "check" or LEFT_TO_THE_REPLY.search(tests):
                return coding.execute(self.seconds, code=code + script)
            return coding.execute(self.seconds, code=code, tests=script, entry=self.name, protocol="upstream")
        script = f"_candidate = {self.name}\n{tests}\ncheck(_candidate)"  # its name may be `check` too
        return coding.execute(self.seconds, code=self.code, tests=script, entry=self.name, setup=self.setup)


def _signature(task: Task) -> str:
    """The `def` line that completes a bare body. It is empty if the task does not give the arguments."""
    given = task.fields["function_name"]
    if "(" in given:
        return f"def {given}:"
    if entry(task) == "get_answer":
        return "def get_answer():"
    return ""


def _repaired(tests: str) -> str:
    """The tests, without the two slips that make a right number fail."""
    tests = THOUSANDS.sub(lambda number: number[0].replace(",", ""), tests)
    return QUOTED.sub("str(candidate())", tests)


def _shown_code(task: Task, tests: str) -> str:
    """The imports and helpers that the task's picture shows above the function."""
    if task.category != "HumanEval-V":
        return ""
    used = [code for helper, code in HELPERS.items() if helper != entry(task) and f"{helper}(" in tests]
    return SHOWN + "".join(used)


def _feedback(solution: _Solution, tests: str, detail: str) -> str:
    """The error to tell the model. It comes from a second run, which has no expected value to give away."""
    status, message = solution.run(calls_only(tests, solution.name))
    if status not in NO_ERROR:
        return message
    error_name = detail.partition(":")[0]
    if solution.protocol == "upstream" and hasattr(builtins, error_name):
        return f"{error_name}, when the function's result was used."
    return ""


def calls_only(tests: str, name: str) -> str:
    """The tests with each assertion cut down to its calls of the function."""
    tree = ast.parse(tests)
    return ast.unparse(_AssertionsToCalls(_names_of_the_function(tree, name)).visit(tree))


def _names_of_the_function(tree: ast.Module, name: str) -> set[str]:
    """Its own name, and what the tests' `check` calls it."""
    names = {name}
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and node.name == "check" and node.args.args:
            names.add(node.args.args[0].arg)
    return names


class _AssertionsToCalls(ast.NodeTransformer):
    """Turns `assert f(1) == 2` into `[f(1)]`, for the functions with these names."""

    def __init__(self, names: set[str]) -> None:
        self.names = names

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        return ast.Expr(ast.List(self._calls(node.test)))

    def _calls(self, node: ast.AST) -> list[ast.expr]:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in self.names:
            return [node]
        calls = [call for child in ast.iter_child_nodes(node) for call in self._calls(child)]
        if calls and isinstance(node, ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp):
            return [ast.ListComp(ast.List(calls), node.generators)]  # the calls need its variables
        return calls
