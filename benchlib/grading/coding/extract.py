"""Finds the code that a reply means as its answer (`kit` rules), and joins its blocks. Nothing here runs that code.

The *entry* is the function that the tests call. A *demo* is a top-level statement that tries it out, prints
or reads input. A statement that sets up what the entry needs, such as a table of its first values, is none.
"""

import ast
import builtins
import contextlib
import json
import re
import textwrap
from collections.abc import Iterable, Iterator

from benchlib import marks
from benchlib.grading.coding import syntax
from benchlib.grading.coding.syntax import DEFINITIONS, Block, bound_names, free_names, parse, used_names

TAGS = re.compile(r"(?m)^(?:<(?:pre|code|answer)>){1,3}|(?:</(?:pre|code|answer)>){1,3}$")
INDENT = "    "
JSON_STRING = re.compile(r'":\s{0,20}("(?:[^"\\]|\\.)*")')  # a value, under any key and at any depth
STATEMENT = re.compile(
    r"(?:def|async def|class|import|from|for|if|while|try|with)\b|@\w|[\w.]+[\w, .\[\]:]{0,80}[=(]"
)
NEW_PIECE = re.compile(
    r"(?<=\n)(?![\s)\]}#]|(?:else|elif|except|finally)\b)"  # a line at the margin that continues nothing
    r"|(?<=\n\n)(?= {1,3}(?:[-*•]|\d+\.) )"  # a list, which is prose although it is indented
)
MAX_PIECES = 12  # in one statement, whose decorators, strings and brackets may go on at the margin


def extract(text: str, entry: str, signature: str = "") -> Block | None:
    """Find the last version of a function in a reply, with what it needs from other blocks and without demos.

    Args:
        text: The reply.
        entry: The function's name.
        signature: The start of the module, up to the function's body. It completes a reply that is only a body.

    Returns:
        The code, or None if the reply holds none.

    Example:
        >>> from benchlib.grading.coding import extract
        >>> print(extract("Like this:\\n```python\\ndef f(x):\\n    return x\\nprint(f(1))\\n```", "f").code)
        def f(x):
            return x
    """
    inner = marks.unwrap(text, marks.CODE_KEYS)
    marked = _search(inner, entry, signature) if inner != text else None
    if not marked or not _is_version(marked.code, entry):
        return _search(text, entry, signature) or _in_json(text, entry, signature)
    outside = [block.code for block in syntax.fenced(text) if block.code.strip() not in inner]
    is_closed = marked.closed or not text.endswith(inner)
    return Block(_joined([*outside, marked.code], len(outside), entry), is_closed)


def _in_json(text: str, entry: str, signature: str) -> Block | None:
    """The function in the last JSON string that defines it."""
    for value in reversed(JSON_STRING.findall(text)):
        if f"def {entry}(" in value:
            with contextlib.suppress(ValueError):
                return _search(json.loads(value, strict=False), entry, signature)
    return None


def _search(text: str, entry: str, signature: str) -> Block | None:
    """The last version of the entry, else its last stub, else the last block that is an attempt at it."""
    fences = [block for block in syntax.fenced(text) if _may_be_python(block, entry)]
    blocks = [Block(_at_margin(block.code, entry), block.closed) for block in fences]
    if not any(_is_version(block.code, entry) for block in blocks):
        blocks = _look_further(text, blocks, entry, signature)
    codes = [block.code for block in blocks]
    for defines in (_is_version, _headers):
        for place, block in reversed(list(enumerate(blocks))):
            if defines(block.code, entry):
                return Block(_joined(codes, place, entry), block.closed)
    attempt = re.compile(rf"(?m)\b(?:def|return) |^{entry} *=")
    return next((block for block in reversed(blocks) if attempt.search(block.code)), None)


def _may_be_python(block: Block, entry: str) -> bool:
    if block.code.lstrip().startswith("{") and block.language in ("json", ""):
        return False
    return f"def {entry}(" in block.code or bool(syntax.PYTHON.fullmatch(block.language))


def _headers(code: str, entry: str) -> list[str]:
    """The start of each line that defines the entry: by `def`, by `lambda` or as another function."""
    return re.findall(rf"(?m)^[ \t]*def +{entry}\b|^{entry} *(?::[^=\n]*)?= *(?:lambda\b|[a-z_]\w*$)", code)


def _is_version(code: str, entry: str) -> bool:
    """Whether the code defines the entry, and over more than `pass`, `raise`, `...` or a docstring."""
    tree = parse(code) or parse(code + "\n    pass")
    for node in reversed(tree.body if tree else []):
        if isinstance(node, ast.FunctionDef) and node.name == entry:
            parts = [part.value if isinstance(part, ast.Expr) else part for part in node.body]
            return not all(isinstance(part, ast.Pass | ast.Raise | ast.Constant) for part in parts)
    return bool(_headers(code, entry))


def _at_margin(code: str, entry: str) -> str:
    """A function that stands indented, moved to the margin. A tokenizer often puts a space before an import."""
    if parse(code) or not (headers := _headers(code, entry)):
        return code
    return re.sub(f"(?m)^ (?=import |from )|^{syntax.indentation(headers[0])}", "", code).lstrip()


def _look_further(text: str, blocks: list[Block], entry: str, signature: str) -> list[Block]:
    """Where no fence holds the function: a body in a fence, a function without one, or a body without one."""
    for block in reversed(blocks):
        if not _headers(block.code, entry) and (function := _completed(block.code, signature)):
            return [*blocks, Block(function, block.closed)]
    text = TAGS.sub("", syntax.unquoted(text))
    if len(_headers(text, entry)) > sum(len(_headers(block.code, entry)) for block in blocks):
        return [Block(_among_prose(_at_margin(text, entry), entry), closed=False)]
    function = _completed(_bare_body(text), signature)
    return [Block(function, closed=False)] if function and parse(function) else blocks


def _completed(code: str, signature: str) -> str:
    """A function's body behind its signature, or "" if the code is no body."""
    code = code.strip("\n")
    if not signature or not re.search(r"\b(return|yield)\b", code):
        return ""
    tree = parse(code)
    if tree and not any(isinstance(node, ast.Return | ast.Yield) for node in syntax.run_at_load(tree)):
        return ""  # only its functions return
    margin = syntax.indentation(signature.rstrip().rpartition("\n")[2]) or INDENT  # that of its docstring
    bodies = [textwrap.indent(textwrap.dedent(code), margin), code, margin + code.lstrip()]
    functions = [f"{signature.rstrip()}\n{body}" for body in bodies]
    # Indented code is plainly meant as a body, so its syntax error is reported.
    return next(filter(parse, functions), functions[0] if code[0].isspace() else "")


def _bare_body(text: str) -> str:
    """Unfenced text if all of it could be a function's body, else its last indented passage that returns."""
    text = text.partition("```")[0]
    if parse(textwrap.dedent(text)) or parse("if 1:\n    " + text.lstrip()):
        return text
    passages = re.findall(r"(?m)(?:^[ \t]+\S.*\n\n*)+", text + "\n")
    return next((passage for passage in reversed(passages) if "return" in passage), "")


def _among_prose(text: str, entry: str) -> str:
    """The statements of a reply without fences. A last version that does not parse stands alone, for its error."""
    if parse(text):
        return text
    statements = list(_statements(text))
    versions = [statement for statement in statements if _headers(statement, entry)]
    if versions and not parse(versions[-1]):
        return versions[-1]
    return "".join(filter(parse, statements)) or text


def _statements(text: str) -> Iterator[str]:
    """Each piece of the text that starts like a statement, with as many of the next as it needs to parse."""
    pieces = NEW_PIECE.split(text)
    end = 0
    for start, piece in enumerate(pieces):
        if start >= end and STATEMENT.match(piece):
            ends = range(start + 1, start + 1 + MAX_PIECES)
            end = next((end for end in ends if parse("".join(pieces[start:end]))), start + 1)
            yield "".join(pieces[start:end])


def _joined(blocks: list[str], place: int, entry: str) -> str:
    """The block at `place`, with the other blocks that supply, correct or prepare something that it needs."""
    main = _without_demos(blocks[place], entry, keep_entry=True)
    tree = parse(main)
    if not tree or len(blocks) == 1:
        return main
    chosen = {place: main}
    used, defined = free_names(tree) - {entry}, bound_names(tree).union(dir(builtins))
    # Twice, since a helper's block may need a block that was passed over the first time.
    for other, code in 2 * list(enumerate(blocks))[::-1]:
        if other in chosen or not (tree := parse(code)):
            continue
        supplies = bound_names(tree) & (used - defined)
        corrects = other > place and any(getattr(node, "name", None) in used for node in tree.body)
        prepares = re.search(rf"(?m)setrecursionlimit| import \*|^{entry}\.\w+ =", code)
        if supplies or corrects or prepares:
            chosen[other] = _without_demos(code, entry, keep_entry=False)
            used |= free_names(tree)
            defined |= bound_names(tree)
    return "\n\n".join(chosen[number] for number in sorted(chosen))


def _without_demos(code: str, entry: str, keep_entry: bool) -> str:
    """The code without its demos and, unless `keep_entry`, without its version of the entry."""
    tree = parse(code)
    body = tree.body if tree else []
    unwanted = {node for node in body if not keep_entry and entry in bound_names(node)}
    unwanted.update(_demos(body, entry))
    if not unwanted:
        return code.strip("\n")
    dropped = _lines(unwanted) - _lines(set(body) - unwanted)  # statements may share a line
    lines = enumerate(code.split("\n"), 1)
    return "\n".join(line for number, line in lines if number not in dropped).strip("\n")


def _lines(statements: Iterable[ast.stmt]) -> set[int]:
    """The numbers of the lines that the statements cover, with their decorators."""
    numbers: set[int] = set()
    for node in statements:
        first = [*getattr(node, "decorator_list", []), node][0]
        numbers.update(range(first.lineno, (node.end_lineno or 0) + 1))
    return numbers


def _demos(body: list[ast.stmt], entry: str) -> Iterator[ast.stmt]:
    """The statements that are demos. A function that drives the entry, such as a `main`, counts as the entry does."""
    statements = [node for node in body if not isinstance(node, DEFINITIONS + syntax.IMPORTS)]
    if not statements:
        return
    definitions = [node for node in body if isinstance(node, DEFINITIONS)]
    variables = set().union(*map(bound_names, statements))
    needed = variables & set().union(*map(free_names, definitions))
    drivers = {entry, "input", "exit", "quit"}
    for definition in definitions:
        if _is_demo(definition, drivers, needed):
            drivers.add(definition.name)
    for node in reversed(statements):
        if bound_names(node) & (needed | {entry}):
            needed |= variables & used_names(node)
        elif _is_demo(node, drivers, needed):
            yield node


def _is_demo(node: ast.stmt, drivers: set[str], needed: set[str]) -> bool:
    """Whether it checks or shows something, or calls a driver and sets up no variable that is needed."""
    match node:
        case ast.Assert() | ast.Expr(ast.Call(ast.Name("print"))):
            return True
        case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()]), orelse=[]):
            return True
    called = {getattr(part.func, "id", "") for part in ast.walk(node) if isinstance(part, ast.Call)}
    sets_up = needed & used_names(node) and "print" not in called
    return bool(called & drivers) and not sets_up
