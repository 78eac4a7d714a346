"""Reads a reply without running it: its fenced blocks, their trees, and the names that they define and need.

It also tells reasoning that the token cap cut off from an answer, where no tag does.
"""

import ast
import builtins
import functools
import re
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

from benchlib import marks
from benchlib.core import Reply

FENCES = ("```", "~~~")
PYTHON = re.compile(r"(i?python|py)[\d.]*|")  # the labels of a block of Python, which include no label
OPENING = re.compile(r"(?:```|~~~)[ \t]{0,4}([\w+#.-]{0,30})(?:[ :{][^`]{0,80})?$")
CODE_AFTER_FENCE = re.compile(r"(?i)(```python3?) +(?=(?:def|from|import|class) )")
INLINE_CODE = re.compile("```[^`]+```")
QUOTE = re.compile(r" {0,8}(?:> ?){1,5}")
_parsing = threading.Lock()  # CPython's parser keeps its recursion depth per interpreter, not per thread
warnings.filterwarnings("ignore", module="<reply>")
BUILTINS = frozenset(dir(builtins))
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


@functools.lru_cache(maxsize=4)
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


def fenced(text: str) -> list[Block]:
    """The fenced blocks of a reply. The last may be unclosed."""
    blocks = []
    current: _OpenBlock | None = None
    for line in re.split(r"\r\n?|\n", CODE_AFTER_FENCE.sub("\\1\n", text)):
        if current is None:
            current = _opened_by(line)
            continue
        whole_line, line = line, current.unquoted(line)
        if not current.ends_at(line):
            current.add(line)
        else:
            starts_with_fence = line.lstrip().startswith(FENCES)
            if not starts_with_fence:  # the fence follows the last line of code
                current.add(line.rstrip().rstrip("`"))
            blocks.append(current.finish(closed=True))
            current = None
            # A draft that was left open ends where the next block of Python starts.
            label = _label(line)
            if starts_with_fence and label and PYTHON.fullmatch(label):
                current = _opened_by(whole_line)
    if current is not None:
        blocks.append(current.finish(closed=False))
    return [block for block in blocks if block.code.strip()]


@dataclass
class _OpenBlock:
    """A block whose lines are still being read."""

    language: str
    margin: int  # how far its opening fence is indented
    quote: str  # the marks before each of its lines, if it stands in a quotation
    lines: list[str] = field(default_factory=list)
    in_docstring: bool = False

    def unquoted(self, line: str) -> str:
        if self.quote and line.rstrip() == self.quote.rstrip():
            return ""
        return line.removeprefix(self.quote)

    def add(self, line: str) -> None:
        self.lines.append(line)
        if line.count('"""') % 2 == 1:
            self.in_docstring = not self.in_docstring

    def ends_at(self, line: str) -> bool:
        bare = line.strip()
        if self.in_docstring and line[: self.margin + 1].isspace() and '"""' not in bare:
            return False  # a fence here is part of the docstring
        return bare.startswith("```") or bare == "~~~" or (bare.endswith("```") and "#" not in bare)

    def finish(self, closed: bool) -> Block:
        lines = self.lines
        if self.margin and not any(line[: self.margin].strip() for line in lines):  # inside a list item
            lines = [line[self.margin :] for line in lines]
        return Block("\n".join(lines), closed, self.language)


def _label(line: str) -> str | None:
    """The language after the fence that ends this line: "" for a plain fence, None without a fence."""
    if "```" not in line and "~~~" not in line:
        return None
    opening = OPENING.search(line.strip()[-120:])  # only the end, so that a long line costs no more
    return opening[1].lower() if opening else None


def _opened_by(line: str) -> _OpenBlock | None:
    language = _label(line)
    if language is None or INLINE_CODE.search(line.strip()[-400:]):
        return None
    quoted = QUOTE.match(line)
    quote = quoted[0] if quoted else ""
    return _OpenBlock(language, len(indentation(line.removeprefix(quote))), quote)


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
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def read_names(root: ast.AST) -> set[str]:
    """All names that the code reads, at any depth."""
    names = [node for node in ast.walk(root) if isinstance(node, ast.Name)]
    return {name.id for name in names if isinstance(name.ctx, ast.Load)}


def free_names(root: ast.AST) -> set[str]:
    """The names that the code reads and never assigns."""
    read = set()
    assigned = set()
    for node in ast.walk(root):
        if isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Load):
                read.add(node.id)
            else:
                assigned.add(node.id)
        elif isinstance(node, ast.arg):
            assigned.add(node.arg)
    return read - assigned - BUILTINS


def deliberates(text: str) -> bool:
    """Whether the text, apart from comments in its code, is worded as thinking aloud."""
    return marks.deliberates(COMMENT.sub("", text))


def is_draft(reply: Reply) -> bool:
    """Whether the cap cut reasoning that has no tag, because the chat template opened it."""
    reasoned_elsewhere = reply.reasoning or reply.reasoning_tokens
    return reply.finish == "length" and not reasoned_elsewhere and deliberates(reply.text)
