"""Reads a reply without running it: its fenced blocks, their trees, and the names that they define and need.

It also tells reasoning that the token cap cut off from an answer, where no tag does.
"""

import ast
import functools
import re
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

from benchlib import marks
from benchlib.core import Reply

PYTHON = re.compile(r"(i?python|py)[\d.]*|")  # the labels of a block of Python, which include no label
OPENING = re.compile(r"(?:```|~~~)[ \t]{0,4}([\w+#.-]{0,30})(?:[ :{][^`]{0,80})?$")
CODE_AFTER_FENCE = re.compile(r"(?i)(```python3?) +(?=(?:def|from|import|class) )")
INLINE_CODE = re.compile("```[^`]+```")
QUOTE = re.compile(r"(?m)^ {0,8}(?!>>>)(?:> ?){1,5}(?=.{0,40}(?:```|~~~)| *def )")  # the marks before code
_parsing = threading.Lock()  # CPython's parser keeps its recursion depth per interpreter, not per thread
warnings.filterwarnings("ignore", module="<reply>")
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
COMMENT = re.compile(r"(?:#|//|%|<!--).*")
ONLY_A_DRAFT = "The token cap cut the reply while it was still reasoning, so its code is only a draft."


@dataclass(frozen=True)
class Block:
    """A piece of code from a reply."""

    code: str
    closed: bool = True  # whether its fence was closed
    language: str = ""


@functools.lru_cache(maxsize=16)
def parse(code: str) -> ast.Module | None:
    """The code's tree, or None if it does not parse. Callers share the tree and must not change it."""
    try:
        with _parsing:
            return ast.parse(code, "<reply>")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def indentation(line: str) -> str:
    """The white space at the start of a line."""
    return line[: len(line) - len(line.lstrip())]


def unquoted(text: str) -> str:
    """The text with plain line ends, and without the marks of a quotation that holds code."""
    text = re.sub(r"\r\n?", "\n", text)
    quote = QUOTE.search(text)
    return re.sub(f"(?m)^{quote[0].rstrip()} ?", "", text) if quote else text


def fenced(text: str) -> list[Block]:
    """The fenced blocks of a reply. The last may be unclosed."""
    blocks = []
    lines = iter(CODE_AFTER_FENCE.sub("\\1\n", unquoted(text)).split("\n"))
    for line in lines:
        while (language := _label(line)) is not None and not INLINE_CODE.search(line.strip()[-400:]):
            code, line = _read_block(lines, margin=len(indentation(line)))
            if code.strip():
                blocks.append(Block(code, bool(line), language))
            # A draft that was left open ends where the next block of Python starts.
            if not PYTHON.fullmatch(_label(line) or "none"):
                break
    return blocks


def _read_block(lines: Iterator[str], margin: int) -> tuple[str, str]:
    """The code after an opening fence, and the line that closes it, if any."""
    code, closing, in_docstring = [], "", False
    for line in lines:
        bare = line.strip()
        is_text = in_docstring and line[: margin + 1].isspace() and '"""' not in bare
        is_fence = bare.startswith("```") or bare == "~~~"
        ends_in_fence = bare.endswith("```") and "#" not in bare
        if (is_fence or ends_in_fence) and not is_text:
            if not is_fence:
                code.append(line.rstrip().rstrip("`"))
            closing = line
            break
        code.append(line)
        in_docstring ^= line.count('"""') % 2 == 1
    if not any(line[:margin].strip() for line in code):  # inside a list item
        code = [line[margin:] for line in code]
    return "\n".join(code), closing


def _label(line: str) -> str | None:
    """The language after the fence that ends this line: "" for a plain fence, None without a fence."""
    opening = OPENING.search(line.strip()[-120:])  # only the end, so that a long line costs no more
    return opening[1].lower() if opening else None


def run_at_load(root: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run when the module does: all but what is inside functions and classes."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, (*DEFINITIONS, ast.Lambda)):
            pending += ast.iter_child_nodes(node)


def bound_names(root: ast.AST) -> set[str]:
    """The names that the code defines, imports or assigns at its top level."""
    names = set()
    for node in run_at_load(root):
        match node:
            case ast.Name(name, ast.Store()):
                names.add(name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.alias(module, alias):
                names.add(alias or module.partition(".")[0])
    return names


def used_names(root: ast.AST) -> set[str]:
    """The variables that the code reads or sets, at any depth."""
    return {node.id for node in ast.walk(root) if isinstance(node, ast.Name)}


def free_names(root: ast.AST) -> set[str]:
    """The names that the code reads and never assigns."""
    names = used_names(root)
    for node in ast.walk(root):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                names.discard(name)
    return names


def deliberates(text: str) -> bool:
    """Whether the text, apart from comments in its code, is worded as thinking aloud."""
    return marks.deliberates(COMMENT.sub("", text))


def is_draft(reply: Reply) -> bool:
    """Whether the cap cut reasoning that has no tag, because the chat template opened it."""
    reasoned_elsewhere = reply.reasoning or reply.reasoning_tokens
    return reply.finish == "length" and not reasoned_elsewhere and deliberates(reply.text)
