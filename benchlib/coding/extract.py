"""Finds the code that a reply means as its answer (`kit` rules). Nothing here runs that code."""

import ast
import contextlib
import json
import re
import textwrap

from benchlib import marks
from benchlib.coding.assemble import assemble
from benchlib.coding.blocks import PYTHON, Block, fenced, indentation, parse
from benchlib.coding.names import run_at_load
from benchlib.coding.prose import among_prose, bare_body

TAGS = re.compile(r"(?m)^(?:<(?:pre|code|answer)>){1,3}|(?:</(?:pre|code|answer)>){1,3}$")
INDENT = "    "
QUOTE = re.compile(r"(?m)^>(?: |$)")
JSON_STRING = re.compile(r'":\s{0,20}("(?:[^"\\]|\\.)*")')  # a value, under any key and at any depth


def extract(text: str, entry: str, signature: str = "") -> Block | None:
    """Find the last version of a function in a reply, with what it needs from other blocks and without demos.

    Args:
        text: The reply.
        entry: The function's name.
        signature: The start of the module, up to the function's body. It completes a reply that is only a body.

    Returns:
        The code, or None if the reply holds none.

    Example:
        >>> from benchlib.coding import extract
        >>> print(extract("Like this:\\n```python\\ndef f(x):\\n    return x\\nprint(f(1))\\n```", "f").code)
        def f(x):
            return x
    """
    inner = marks.unwrap(text, marks.CODE_KEYS)
    marked = _search(inner, entry, signature) if inner != text else None
    if marked is None or f"def {entry}" not in marked.code or _is_stub(marked.code, entry):
        return _search(text, entry, signature) or _in_json(text, entry, signature)
    outside = [block.code for block in fenced(text) if block.code.strip() not in inner]
    is_closed = marked.closed or not text.endswith(inner)
    return Block(assemble([*outside, marked.code], len(outside), entry), is_closed)


def _in_json(text: str, entry: str, signature: str) -> Block | None:
    """The function in the last JSON string that defines it."""
    values = [value for value in JSON_STRING.findall(text) if f"def {entry}(" in value]
    if values:
        with contextlib.suppress(ValueError):
            return _search(json.loads(values[-1], strict=False), entry, signature)
    return None


def _search(text: str, entry: str, signature: str) -> Block | None:
    """As `extract`, but with no regard to the marks around an answer."""
    name = re.escape(entry)
    defines = re.compile(rf"^[ \t]*def +{name}\b|^{name} *(?::[^=\n]*)?= *(?:lambda\b|[a-z_]\w*$)", re.M)
    blocks = [
        Block(_at_margin(block.code, defines), block.closed)
        for block in fenced(text)
        if _may_be_python(block, entry)
    ]
    place = _last_written(blocks, defines, entry)
    if place is None:
        blocks = _look_further(text, blocks, defines, signature)
        place = _last_written(blocks, defines, entry)
    if place is None:
        stubs = _versions(blocks, defines)
        if not stubs:
            return _last_with_code(blocks, entry)
        place = stubs[-1]
    return Block(assemble([block.code for block in blocks], place, entry), blocks[place].closed)


def _may_be_python(block: Block, entry: str) -> bool:
    is_mislabelled = f"def {entry}(" in block.code
    is_json = block.code.lstrip().startswith("{") and block.language in ("json", "")
    return (bool(PYTHON.fullmatch(block.language)) or is_mislabelled) and not is_json


def _versions(blocks: list[Block], defines: re.Pattern[str]) -> list[int]:
    """The places of the blocks that define the function."""
    return [place for place, block in enumerate(blocks) if defines.search(block.code)]


def _last_written(blocks: list[Block], defines: re.Pattern[str], entry: str) -> int | None:
    """The place of the last block that defines the function with a real body."""
    for place in reversed(_versions(blocks, defines)):
        if not _is_stub(blocks[place].code, entry):
            return place
    return None


def _last_with_code(blocks: list[Block], entry: str) -> Block | None:
    """The last block that looks like an attempt, although it does not define the function."""
    is_code = re.compile(rf"\b(?:def|return) |^{re.escape(entry)} *=", re.M)
    return next((block for block in reversed(blocks) if is_code.search(block.code)), None)


def _look_further(text: str, blocks: list[Block], defines: re.Pattern[str], signature: str) -> list[Block]:
    """The blocks to use when no fence holds the function.

    In order, it tries a body in a fence, a function without a fence, and a body without a fence.
    """
    for block in reversed(blocks):
        if not defines.search(block.code):
            completed = _completed(block, signature)
            if completed:
                return [*blocks, completed]
    text = TAGS.sub("", re.sub(r"\r\n?", "\n", text))
    if not defines.search(text) and defines.search(QUOTE.sub("", text)):
        text = QUOTE.sub("", text)
    if len(defines.findall(text)) > len(_versions(blocks, defines)):
        return [Block(among_prose(_at_margin(text, defines), defines), closed=False)]
    completed = _completed(Block(bare_body(text), closed=False), signature, must_parse=True)
    return [completed] if completed else blocks


def _at_margin(code: str, defines: re.Pattern[str]) -> str:
    """Whole functions that stand indented, moved to the margin."""
    if not defines.search(code) or parse(code):
        return code
    dedented = textwrap.dedent(code)
    if not parse(dedented) and parse(code.lstrip()):  # only the first line is out of place
        return code.lstrip()
    return dedented


def _completed(block: Block, signature: str, must_parse: bool = False) -> Block | None:
    """A function's body behind its signature, or None if the block is not a body."""
    code = block.code.strip("\n")
    if not signature or not _may_be_body(code):
        return None
    functions = [f"{signature.rstrip()}\n{body}" for body in _indented_forms(code, signature)]
    for function in functions:
        if parse(function):
            return Block(function, block.closed)
    if code[0].isspace() and not must_parse:  # plainly meant as a body, so its syntax error is reported
        return Block(functions[0], block.closed)
    return None


def _may_be_body(code: str) -> bool:
    """Whether the code returns or yields outside any function, as far as can be told."""
    if not re.search(r"\b(return|yield)\b", code):
        return False
    tree = parse(code)
    if not tree:
        return True
    return any(isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) for node in run_at_load(tree))


def _indented_forms(body: str, signature: str) -> list[str]:
    """The ways in which a body may fit under the signature, the most likely first."""
    margins = [INDENT]
    last_line = signature.rstrip().rpartition("\n")[2]
    if last_line.endswith(('"""', "'''")) and indentation(last_line) not in ("", INDENT):
        margins.append(indentation(last_line))  # that of the docstring
    forms = [textwrap.indent(textwrap.dedent(body), margin) for margin in margins]
    return [*forms, body, INDENT + body.lstrip()]


def _is_stub(code: str, entry: str) -> bool:
    """Whether the block only repeats the signature."""
    tree = parse(code) or parse(code + "\n    pass")
    if not tree:
        return False
    for node in reversed(tree.body):
        if isinstance(node, ast.FunctionDef) and node.name == entry:
            return all(_is_placeholder(statement) for statement in node.body)
    return False


def _is_placeholder(statement: ast.stmt) -> bool:
    """Whether it is `pass`, `raise`, `...` or a docstring."""
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant)
    return isinstance(statement, ast.Pass | ast.Raise)
