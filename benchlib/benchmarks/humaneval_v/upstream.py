"""The authors' field names and grading rules, for comparison with their leaderboard."""

import ast
import re
from collections.abc import Iterator

from benchlib.core import Grade, NotMeasured, Reply, Status, Task
from benchlib.grading import coding
from benchlib.grading.coding import libraries
from benchlib.grading.coding.libraries import keeps_upstream
from benchlib.grading.coding.syntax import parse

SIGNATURE = "function_signature"
DESCRIPTION = "ground_truth_diagram_description"

FENCE, EMPTY_BODY = "```", "    pass"
UNKNOWN_SOLUTION = "def solution(*args, **kwargs):\n    return kwargs[args]"  # Pylint can infer nothing of it
LINTER_FAILURES = ("astroid-error:", "fatal:", "parse-error:")  # Pylint reports its own crashes as messages


def block(text: str) -> str | None:
    """The part of a reply that the authors take as code."""
    openings = text.split(FENCE + "python")[1:]  # the text behind each opening fence
    if len(openings) > 1:
        return _best_of_several(openings)
    openings = openings or text.split(FENCE + " python")[1:]
    if openings:
        return openings[0].partition(FENCE)[0]
    parts = text.split(FENCE)
    if len(parts) == 1:
        return None
    if len(parts) == 2:  # a single fence is taken to close the code
        return parts[0]
    return parts[1]


def _best_of_several(openings: list[str]) -> str:
    """The last block that defines `solution`, or else the first. A block counts if exactly one fence follows."""
    blocks = [text.partition(FENCE)[0] for text in openings if text.count(FENCE) == 1]
    solutions = [code for code in blocks if "def solution" in code]
    if solutions:
        return solutions[-1]
    return blocks[0] if blocks else ""


def _kept(node: ast.AST, outermost: bool = True) -> Iterator[str]:
    """Imports from any depth, and the functions and classes that are not inside another."""
    definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
    if isinstance(node, ast.Import | ast.ImportFrom) or (definition and outermost):
        yield ast.unparse(node)
    for child in ast.iter_child_nodes(node):
        yield from _kept(child, outermost and not definition)


def _definitions_only(code: str) -> str:
    """The code's imports, functions and classes. Code that cannot be taken apart stays whole."""
    tree = parse(code)
    if tree is None:
        return code
    try:
        return "\n".join(_kept(tree))
    except (RecursionError, ValueError):
        return code


def assemble(task: Task, text: str) -> tuple[str, str]:
    """The code that is kept of a reply, and the program that tests it."""
    code = block(text)
    if code is None:
        code = EMPTY_BODY
    is_bare_body = code.removeprefix("\n").startswith("  ")
    if is_bare_body:
        code = task.fields[SIGNATURE].removesuffix("\n") + "\n" + code
    code = _definitions_only(code)
    return code, _module(task, code) + task.hidden["tests"]


def _module(task: Task, code: str) -> str:
    """The part of the program that stands before the tests."""
    signature = task.fields[SIGNATURE].removesuffix("\n")
    return f"{signature}\n{EMPTY_BODY}\n\n{code}\n\n"


def _lint(program: str) -> list[str]:
    """Pylint's errors. Raises NotMeasured if Pylint itself fails."""
    outcome = coding.LINTER.run({"code": program}, seconds=60)
    if outcome.failure:
        raise NotMeasured(f"Pylint could not check the code ({outcome.failure}): {outcome.detail}")
    for error in outcome.value:
        if error.startswith(LINTER_FAILURES) and parse(program):
            raise NotMeasured(f"Pylint could not check the code: {error[:300]}")
    return outcome.value


def _errors(task: Task, code: str) -> list[str]:
    """Pylint's errors for the code. Raises NotMeasured for those of the machine or of the task's tests."""
    tests = task.hidden["tests"]
    errors = _lint(_module(task, code) + tests)
    if not errors:
        return []
    for error in errors:
        unimportable = re.fullmatch(r"import-error: Unable to import '(\w+).*", error)
        if unimportable and libraries.is_lacking(unimportable[1]):
            raise NotMeasured(libraries.advice(unimportable[1]))
    for error in _lint(_module(task, UNKNOWN_SOLUTION) + tests):
        if error in errors:
            raise NotMeasured(f"The task's tests are at fault, so Pylint would fail every reply: {error}")
    return errors


def grade(task: Task, reply: Reply, seconds: float) -> Grade:
    """Grade a reply under the authors' rules: it must pass Pylint, and then the tests."""
    code, _ = assemble(task, reply.raw)
    tests = task.hidden["tests"]
    trimmed = libraries.without_unused(code, tests, keep=keeps_upstream)
    try:
        errors = _errors(task, trimmed)
    except NotMeasured as failure:
        return Grade(Status.NOT_MEASURED, code, str(failure))
    if errors:
        status, detail = Status.SYNTAX_ERROR, "\n".join(f"Pylint: {error}" for error in errors[:20])
    else:
        program = {"code": _module(task, trimmed), "tests": tests, "entry": "solution"}
        status, detail = coding.execute(seconds, **program, protocol="upstream")
    if status == Status.NOT_MEASURED:
        return Grade(status, code, detail)
    has_fence = block(reply.raw) is not None
    cut_short = reply.finish == "length" and reply.raw.count(FENCE) % 2 == 1
    if status != Status.CORRECT and not has_fence:
        status, detail = reply.failure, "The reply has no code fence, so an empty body was tested."
    elif status != Status.CORRECT and cut_short:
        status = Status.TRUNCATED
    return Grade(status, code if has_fence else None, detail, extra={"parsed": not errors})
