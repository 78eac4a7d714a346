"""Finds the code that a reply means as its answer (`kit` rules). Nothing here runs that code."""

import ast
import builtins
import functools
import re
import textwrap
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

PYTHON = re.compile(r"(i?python|py)[\d.]*|")
OPENING = re.compile(r"(?:```|~~~)[ \t]{0,4}([\w+#.-]{0,30})(?:[ :{][^`]{0,80})?$")
STATEMENT = re.compile(
    r"(?:def|async def|class|import|from|for|if|while|try|with)\b|@\w|[\w.]+[\w, .\[\]:]{0,80}[=(]"
)
CONTINUATION = re.compile(r"[\s)\]}#]|$|(?:else|elif|except|finally)\b")
BULLET = re.compile(r" {1,3}(?:[-*•]|\d+\.) ")
TAGS = re.compile(r"(?m)^(?:<(?:pre|code|answer)>){1,3}|(?:</(?:pre|code|answer)>){1,3}$")
MAX_MISSES = 50  # failed searches for a statement's end, after which a reply is not worth more of them
BUILTINS = frozenset(dir(builtins))
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
_parsing = threading.Lock()  # CPython's parser keeps its recursion depth per interpreter, not per thread
warnings.filterwarnings("ignore", module="<reply>")


@dataclass(frozen=True)
class Block:
    code: str
    closed: bool = True  # whether its fence was closed
    language: str = ""


@functools.lru_cache(maxsize=4)
def parse(code: str) -> ast.Module | None:
    """The tree, which callers share and must not change, or None."""
    try:
        with _parsing:
            return ast.parse(code, "<reply>")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def fenced(text: str) -> list[Block]:
    """The fenced blocks of a reply. The last may be unclosed."""
    blocks: list[Block] = []
    lines: list[str] | None = None
    language, margin, quoted = "", 0, False

    def close(closed: bool) -> None:
        assert lines is not None
        inset = margin and all(not line[:margin].strip() for line in lines)  # a block inside a list item
        kept = [line[margin:] for line in lines] if inset else lines
        blocks.append(Block("\n".join(kept), closed, language))

    text = re.sub(r"(?i)(```python3?) +(?=(?:def|from|import|class) )", "\\1\n", text)
    for line in re.split(r"\r\n?|\n", text):
        bare = line.strip()
        opening = ("```" in bare or "~~~" in bare) and OPENING.search(bare[-120:])
        if lines is not None:
            named = bool(opening and opening[1] and bare.startswith(("```", "~~~")))
            ends = bare.startswith("```") or bare == "~~~" or (bare.endswith("```") and "#" not in bare)
            if not ends or (quoted and line[: margin + 1].isspace() and '"""' not in bare):  # in a docstring
                lines.append(line)
                quoted ^= line.count('"""') % 2 == 1
                continue
            lines += [] if bare.startswith(("```", "~~~")) else [line.rstrip().rstrip("`")]
            close(True)
            lines = None
            if not (named and opening and PYTHON.fullmatch(opening[1].lower())):
                continue
        if opening and not re.search("```[^`]+```", bare[-400:]):
            lines, language, margin = [], opening[1].lower(), len(line) - len(line.lstrip())
            quoted = False
    if lines is not None:
        close(False)
    return [block for block in blocks if block.code.strip()]


def extract(text: str, entry: str, signature: str = "") -> Block | None:
    """The last version of the function `entry`, with what it needs from other blocks and without demos."""
    name = re.escape(entry)
    defines = re.compile(rf"^[ \t]*def +{name}\b|^{name} *(?::[^=\n]*)?= *(?:lambda\b|[a-z_]\w*$)", re.M)
    blocks = [
        Block(_flush(block.code, defines), block.closed)
        for block in fenced(text)
        if PYTHON.fullmatch(block.language) or f"def {entry}(" in block.code
    ]

    def versions() -> list[int]:
        return [place for place, block in enumerate(blocks) if defines.search(block.code)]

    def last_written() -> int | None:
        return next((p for p in reversed(versions()) if not _is_stub(blocks[p].code, entry)), None)

    if (place := last_written()) is None:
        text = TAGS.sub("", re.sub(r"\r\n?", "\n", text))
        rest = (block for block in reversed(blocks) if not defines.search(block.code))
        if body := next(filter(None, (_completed(block, signature) for block in rest)), None):
            blocks.append(body)
        elif len(defines.findall(text)) > len(versions()):
            blocks = [Block(_among_prose(_flush(text, defines), defines), closed=False)]
        elif body := _completed(Block(_bare_body(text), closed=False), signature, strict=True):
            blocks = [body]
        if not versions():
            is_code = re.compile(rf"\b(?:def|return) |^{name} *=", re.M)
            return next((block for block in reversed(blocks) if is_code.search(block.code)), None)
        if (place := last_written()) is None:
            place = versions()[-1]
    return Block(_assemble([block.code for block in blocks], place, entry), blocks[place].closed)


def _flush(code: str, defines: re.Pattern[str]) -> str:
    """Whole functions that stand indented, moved to the margin."""
    if not defines.search(code) or parse(code):
        return code
    return next(filter(parse, (textwrap.dedent(code), code.lstrip())), textwrap.dedent(code))


def _completed(block: Block, signature: str, strict: bool = False) -> Block | None:
    """A function's body behind its signature, or None if the block is not a body."""
    code = block.code.strip("\n")
    if not signature or not re.search(r"\b(return|yield)\b", code):
        return None
    tree = parse(code)
    if tree and not any(isinstance(node, ast.Return | ast.Yield | ast.YieldFrom) for node in _at_load(tree)):
        return None
    last = signature.rstrip().rpartition("\n")[2]
    margin = last[: len(last) - len(last.lstrip())] if last.endswith(('"""', "'''")) else ""
    margins = dict.fromkeys(["    ", margin or "    "])
    bodies = [textwrap.indent(textwrap.dedent(code), margin) for margin in margins]
    bodies += [code, "    " + code.lstrip()]
    wholes = [f"{signature.rstrip()}\n{body}" for body in bodies]
    whole = next(filter(parse, wholes), None if strict or not code[0].isspace() else wholes[0])
    return Block(whole, block.closed) if whole else None


def _bare_body(text: str) -> str:
    """Unfenced text if all of it could be a body, else its last indented passage that returns."""
    text = text.partition("```")[0]
    if parse(textwrap.dedent(text)) or parse("if 1:\n    " + text.lstrip()):
        return text
    passages = re.findall(r"(?:^[ \t]+\S.*\n\n*)+", text + "\n", re.M)
    return next((passage for passage in reversed(passages) if "return" in passage), "")


def _among_prose(text: str, defines: re.Pattern[str]) -> str:
    """The statements of a reply without fences."""
    if parse(text):
        return text
    chunks: list[list[str]] = []
    lines = text.split("\n")
    header = next((line for line in lines if defines.match(line)), "")
    margin = header[: len(header) - len(header.lstrip())]  # Markdown also marks code by indenting it
    for line in (line.removeprefix(margin) for line in lines):
        if chunks and CONTINUATION.match(line) and (chunks[-1][-1] or not BULLET.match(line)):
            chunks[-1].append(line)
        else:
            chunks.append([line])
    pieces = ["\n".join(chunk) for chunk in chunks]
    kept: list[str] = []
    broken, start, misses = "", 0, 0
    while start < len(pieces):
        piece, length = pieces[start], 1
        if STATEMENT.match(piece):
            # A decorator, or a string or bracket that goes on at the margin, spans several pieces.
            reach = (
                12 if misses < MAX_MISSES and re.search(r"^@|\"\"\"|'''|[(\[{,]\s*$", piece[-2000:]) else 1
            )
            spans = ("\n".join(pieces[start : start + n]) for n in range(1, reach + 1))
            length, whole = next(((n, span) for n, span in enumerate(spans, 1) if parse(span)), (1, ""))
            kept += [whole] * bool(whole)
            misses += reach > 1 and not whole
            broken = (not whole) * piece if defines.search(whole or piece) else broken
        start += length
    return broken or "\n".join(kept) or text


def _is_stub(code: str, entry: str) -> bool:
    """Whether the block only repeats the signature."""
    tree = parse(code) or parse(code + "\n    pass")
    found = [n for n in (tree.body if tree else []) if isinstance(n, ast.FunctionDef) and n.name == entry]
    return bool(found) and all(
        isinstance(node, ast.Pass | ast.Raise)
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        for node in found[-1].body
    )


def _at_load(root: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run when the module does: all but what is inside functions and classes."""
    pending = [root]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, (*DEFINITIONS, ast.Lambda)):
            pending += ast.iter_child_nodes(node)


def _bound(root: ast.AST) -> set[str]:
    names = set()
    for node in _at_load(root):
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _free(root: ast.AST) -> set[str]:
    """The names that the code reads and never assigns."""
    read: set[str] = set()
    assigned: set[str] = set()
    for node in ast.walk(root):
        if isinstance(node, ast.Name):
            (read if isinstance(node.ctx, ast.Load) else assigned).add(node.id)
        elif isinstance(node, ast.arg):
            assigned.add(node.arg)
    return read - assigned - BUILTINS


def _without_demos(code: str, tree: ast.Module, entry: str, keep_entry: bool) -> str:
    """The code less its top-level statements that try the function out, print or read input."""
    if not keep_entry or not all(isinstance(node, DEFINITIONS + IMPORTS) for node in tree.body):
        drivers = {entry, "input", "exit", "quit", "__name__"}
        needed: set[str] = set()
        for node in tree.body:
            if isinstance(node, DEFINITIONS):
                free = _free(node)
                needed |= free if node.name == entry or not free & drivers else set()
                drivers |= {node.name} if free & drivers else set()
        lines = code.split("\n")
        kept: set[int] = set()
        dropped: set[int] = set()
        for node in tree.body:
            run = list(_at_load(node))
            calls = any(isinstance(part, ast.Call) for part in run)
            demo = calls and any(isinstance(part, ast.Name) and part.id in drivers for part in run)
            demo |= isinstance(node, ast.Assert) or lines[node.lineno - 1].startswith("print(")
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
            bound = _bound(node)
            keep = keep_entry if entry in bound else not demo or bool(bound & needed)
            (kept if keep else dropped).update(range(first, (node.end_lineno or first) + 1))
        dropped -= kept
        code = "\n".join(line for number, line in enumerate(lines, 1) if number not in dropped)
    return code.strip("\n")


def _assemble(blocks: list[str], place: int, entry: str) -> str:
    """The block at `place`, joined with the other blocks that define something that it needs."""
    if not (main := parse(blocks[place])):
        return blocks[place].strip("\n")
    chosen = {place: _without_demos(blocks[place], main, entry, keep_entry=True)}
    others = {p: tree for p, code in enumerate(blocks) if p != place and (tree := parse(code))}
    if others:
        used = _free(parse(chosen[place]) or main) - {entry}
        have = _bound(main)
        # Twice, because a helper's block may need a block that was passed over the first time.
        for other in 2 * sorted(others, reverse=True):
            tree = others[other]
            functions = {node.name for node in tree.body if isinstance(node, DEFINITIONS)}
            corrects = other > place and functions & used
            prepares = "setrecursionlimit" in blocks[other] or " import *" in blocks[other]
            if other not in chosen and (corrects or prepares or (_bound(tree) & used) - have):
                chosen[other] = _without_demos(blocks[other], tree, entry, keep_entry=False)
                used |= _free(tree) - {entry}
                have |= _bound(tree)
    return "\n\n".join(chosen[p] for p in sorted(chosen))
