"""The authors' grading rules and prompts, for comparison with their leaderboard."""

import ast
import contextlib
from collections.abc import Iterator

from benchlib import coding, files
from benchlib.benchmarks import prompts
from benchlib.benchmarks.humaneval_v.tasks import REPOSITORY, SIGNATURE
from benchlib.coding.extract import parse
from benchlib.core import Ask, Grade, Reply, Status, Task

PROMPTS_URL = (
    f"https://raw.githubusercontent.com/{REPOSITORY}/c8c4e53cb40f4627d8f8fc3fbf6e1646567879c9/prompts.py"
)
PROMPTS_SHA256 = "89cd0a125bd811d3b47225da1e63cfbf98a68cdad25e0054461dcbd79d50c669"
PROMPT_NAMES = {
    "PROMPT_V2C": "code",
    "PROMPT_V2C_WITH_COT": "code_with_reasoning",
    "PROMPT_V2T": "describe",
    "PROMPT_T2C": "code_from_text",
    "PROMPT_ITER_V2C": "revise_code",
    "PROMPT_ITER_V2T": "revise_description",
}
PLACEHOLDERS = {
    "problem_specification": "description",
    "previous_prediction": "previous",
    "execution_feedback": "feedback",
}
FENCE, EMPTY_BODY = "```", "    pass"


def read_prompts(source: files.PathLike) -> dict[str, str]:
    """The prompts of "upstream" or of a file, with the authors' names and placeholders turned into ours."""
    if source == "upstream":
        source = files.download(PROMPTS_URL, PROMPTS_SHA256, "humaneval_v/prompts.py")
    texts = {}
    for name, text in prompts.read(source).items():
        for theirs, ours in PLACEHOLDERS.items():
            text = text.replace(f"{{{theirs}}}", f"{{{ours}}}") if isinstance(text, str) else text
        texts[PROMPT_NAMES.get(name, name)] = text
    return texts


def block(text: str) -> str | None:
    """The part of a reply that the authors take as code."""
    _, *after = text.split(FENCE + "python")
    if len(after) > 1:
        closed = [part.partition(FENCE)[0] for part in after if part.count(FENCE) == 1]
        return next(
            (code for code in reversed(closed) if "def solution" in code), closed[0] if closed else ""
        )
    if after := after or text.split(FENCE + " python")[1:]:
        return after[0].partition(FENCE)[0]
    parts = text.split(FENCE)
    return None if len(parts) == 1 else parts[0] if len(parts) == 2 else parts[1]


def _kept(node: ast.AST, outermost: bool = True) -> Iterator[str]:
    """Imports from any depth, and the functions and classes that are not inside another."""
    definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
    if isinstance(node, ast.Import | ast.ImportFrom) or (definition and outermost):
        yield ast.unparse(node)
    for child in ast.iter_child_nodes(node):
        yield from _kept(child, outermost and not definition)


def assemble(task: Task, text: str) -> tuple[str, str]:
    """The code that is kept of a reply, and the program that tests it."""
    signature = task.fields[SIGNATURE].removesuffix("\n") + "\n"
    code = EMPTY_BODY if (found := block(text)) is None else found
    if code.removeprefix("\n").startswith("  "):
        code = signature + code
    with contextlib.suppress(
        RecursionError, ValueError
    ):  # then it stays whole, like code that does not parse
        code = "\n".join(_kept(tree)) if (tree := parse(code)) else code
    return code, f"{signature}{EMPTY_BODY}\n\n{code}\n\n{task.hidden['tests']}"


def grade(task: Task, reply: Reply, ask: Ask | None, seconds: float) -> Grade:
    code, program = assemble(task, reply.raw)
    linted = coding.LINTER.run({"code": program}, seconds=60)
    errors = [f"could not check the code ({linted.failure})"] if linted.failure else linted.value
    if errors:
        status, detail = Status.SYNTAX_ERROR, "\n".join(f"Pylint: {error}" for error in errors[:20])
    else:
        status, detail = coding.execute(seconds, code=program)
    found = block(reply.raw) is not None
    if status != Status.CORRECT and not found:
        status, detail = reply.failure, "The reply has no code fence, so an empty body was tested."
    elif status != Status.CORRECT and reply.finish == "length" and reply.raw.count(FENCE) % 2:
        status = Status.TRUNCATED
    return Grade(status, code if found else None, detail, extra={"parsed": not errors})
