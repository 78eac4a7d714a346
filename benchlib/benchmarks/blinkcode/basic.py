"""Basic coding: HumanEval-V, MBPP-V, GSM8K-V and MATH-V."""

import ast
import builtins
import re

from benchlib import coding
from benchlib.benchmarks.blinkcode.extract import python_code
from benchlib.benchmarks.blinkcode.tasks import entry
from benchlib.core import Grade, Reply, Status, Task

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


def grade(task: Task, reply: Reply, protocol: str, seconds: float) -> Grade:
    name, tests = entry(task), task.hidden["tests"]
    signature = task.fields["function_name"] if "(" in task.fields["function_name"] else None
    signature = signature or ("get_answer()" if name == "get_answer" else None)
    found = python_code(reply, name, protocol, f"def {signature}:" if signature else "")
    if found is None:
        return Grade(reply.failure, detail="The reply holds no code.")
    setup = ""
    if protocol == "kit":
        tests = THOUSANDS.sub(lambda number: number[0].replace(",", ""), tests)
        tests = QUOTED.sub("str(candidate())", tests)
        if task.category == "HumanEval-V":
            used = (code for helper, code in HELPERS.items() if helper != name and f"{helper}(" in tests)
            setup = SHOWN + "".join(used)

    def run(tests: str) -> tuple[Status, str]:
        if protocol == "upstream":
            return coding.execute(seconds, code=f"{found.code}\n{tests}\ncheck({name})")
        script = f"_candidate = {name}\n{tests}\ncheck(_candidate)"  # the function may be called `check` too
        return coding.execute(seconds, code=found.code, tests=script, entry=name, setup=setup)

    status, detail = run(tests)
    feedback = ""
    if status not in (Status.CORRECT, Status.WRONG, Status.NOT_MEASURED):
        # The model is told of an error from a second run, which has no expected value to give away.
        blind, message = run(calls_only(tests, name))
        if blind not in (Status.CORRECT, Status.WRONG, Status.NOT_MEASURED):
            feedback = message
        elif protocol == "upstream" and hasattr(builtins, error := detail.partition(":")[0]):
            feedback = f"{error}, when the function's result was used."
    if status not in (Status.CORRECT, Status.NOT_MEASURED) and reply.finish == "length" and not found.closed:
        status, detail = Status.TRUNCATED, f"The token cap cut the code short.\n{detail}"
    return Grade(status, found.code, detail, extra={"feedback": feedback})


def calls_only(tests: str, name: str) -> str:
    """The tests with each assertion cut down to its calls of the function."""
    tree = ast.parse(tests)
    checks = [node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "check"]
    names = {name, *(argument.arg for check in checks for argument in check.args.args[:1])}

    def calls(node: ast.AST) -> list[ast.expr]:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in names:
            return [node]
        found = [call for child in ast.iter_child_nodes(node) for call in calls(child)]
        if found and isinstance(node, ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp):
            return [ast.ListComp(ast.List(found), node.generators)]
        return found

    class Blind(ast.NodeTransformer):
        def visit_Assert(self, node: ast.Assert) -> ast.stmt:
            return ast.Expr(ast.List(calls(node.test)))

    return ast.unparse(Blind().visit(tree))
