"""The authors' field names and grading rules, for comparison with their leaderboard."""

import ast
import contextlib
import re
from collections.abc import Iterator

from benchlib.core import Grade, NotMeasured, Reply, Status, Task
from benchlib.grading import coding
from benchlib.grading.coding import libraries
from benchlib.grading.coding.syntax import parse

SIGNATURE = "function_signature"
DESCRIPTION = "ground_truth_diagram_description"

ENTRY = "solution"
FENCE = "```"
UNKNOWN_SOLUTION = "def solution(*args, **kwargs):\n    return kwargs[args]"  # Pylint can infer nothing of it
LINTER_FAILURES = ("astroid-error:", "fatal:", "parse-error:")  # Pylint reports its own crashes as messages


def block(text: str) -> str | None:
    """The part of a reply that the authors take as code."""
    openings = text.split("```python")[1:]  # the text behind each opening fence
    if len(openings) > 1:
        blocks = [rest.partition(FENCE)[0] for rest in openings if rest.count(FENCE) == 1] or [""]
        return next((code for code in reversed(blocks) if "def solution" in code), blocks[0])
    if openings := openings or text.split("``` python")[1:]:
        return openings[0].partition(FENCE)[0]
    if text.count(FENCE) == 1:  # it is taken to close the code
        return text.partition(FENCE)[0]
    return text.split(FENCE)[1] if FENCE in text else None


def _definitions(node: ast.AST, outermost: bool = True) -> Iterator[str]:
    """Imports from any depth, and the functions and classes that are not inside another."""
    is_definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
    if isinstance(node, ast.Import | ast.ImportFrom) or (is_definition and outermost):
        yield ast.unparse(node)
    for child in ast.iter_child_nodes(node):
        yield from _definitions(child, outermost and not is_definition)


def assemble(task: Task, text: str) -> tuple[str, str]:
    """The code that is kept of a reply, and the program that tests it."""
    code = block(text)
    if code is None:
        code = "    pass"
    if re.match("\n?  ", code):  # a bare body
        code = task.fields[SIGNATURE].removesuffix("\n") + "\n" + code
    if tree := parse(code):
        with contextlib.suppress(RecursionError, ValueError):  # code that cannot be taken apart stays whole
            code = "\n".join(_definitions(tree))
    return code, _module(task, code) + task.hidden["tests"]


def _module(task: Task, code: str) -> str:
    """The part of the program that stands before the tests."""
    return task.fields[SIGNATURE].removesuffix("\n") + f"\n    pass\n\n{code}\n\n"


def _lint(program: str) -> list[str]:
    """Pylint's errors. Raises NotMeasured for those of the machine, or if Pylint itself fails."""
    outcome = coding.LINTER.run({"code": program}, seconds=60)
    if outcome.failure:
        raise NotMeasured(f"Pylint could not check the code ({outcome.failure}): {outcome.detail}")
    for error in outcome.value:
        if error.startswith(LINTER_FAILURES) and parse(program):
            raise NotMeasured(f"Pylint could not check the code: {error[:300]}")
        unimportable = re.match(r"import-error: Unable to import '(\w+)", error)
        if unimportable and libraries.is_lacking(unimportable[1]):
            raise NotMeasured(libraries.advice(unimportable[1]))
    return outcome.value


def grade(task: Task, reply: Reply, tests: str, seconds: float) -> Grade:
    """Grade a reply under the authors' rules: it must pass Pylint, and then the tests."""
    code, _ = assemble(task, reply.raw)
    module = _module(task, libraries.without_unused(code, tests, keep=libraries.keeps_upstream))
    try:
        errors = _lint(module + tests)
        if errors and (own := set(errors).intersection(_lint(_module(task, UNKNOWN_SOLUTION) + tests))):
            raise NotMeasured(f"The task's tests are at fault, so Pylint would fail every reply: {min(own)}")
    except NotMeasured as failure:
        return Grade(Status.NOT_MEASURED, code, str(failure))
    status, detail = Status.SYNTAX_ERROR, "\n".join(f"Pylint: {error}" for error in errors[:20])
    if not errors:
        status, detail = coding.execute(seconds, code=module, tests=tests, entry=ENTRY, protocol="upstream")
    if status == Status.NOT_MEASURED:
        return Grade(status, code, detail)
    fences = reply.raw.count(FENCE)
    if status != Status.CORRECT and not fences:
        status, detail = reply.failure, "The reply has no code fence, so an empty body was tested."
    elif status != Status.CORRECT and reply.finish == "length" and fences % 2:
        status = Status.TRUNCATED
    return Grade(status, code if fences else None, detail, extra={"parsed": not errors})
