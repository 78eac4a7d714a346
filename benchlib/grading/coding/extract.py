"""Finds the code that a reply means as its answer (`kit` rules), and joins its blocks. Nothing here runs that code.

The *entry* is the function that the tests call. A *demo* is a top-level statement that tries it out, prints
or reads input. A statement that changes something which the entry needs, such as `entry.memo = {}`, is none.
"""

import ast
import contextlib
import json
import re
import textwrap

from benchlib import marks
from benchlib.grading.coding import syntax
from benchlib.grading.coding.syntax import DEFINITIONS, Block, bound_names, free_names, parse, run_at_load

TAGS = re.compile(r"(?m)^(?:<(?:pre|code|answer)>){1,3}|(?:</(?:pre|code|answer)>){1,3}$")
INDENT = "    "
QUOTE = re.compile(r"(?m)^>(?: |$)")
JSON_STRING = re.compile(r'":\s{0,20}("(?:[^"\\]|\\.)*")')  # a value, under any key and at any depth
STATEMENT = re.compile(
    r"(?:def|async def|class|import|from|for|if|while|try|with)\b|@\w|[\w.]+[\w, .\[\]:]{0,80}[=(]"
)
CONTINUATION = re.compile(r"[\s)\]}#]|$|(?:else|elif|except|finally)\b")
IMPORT = re.compile(r"import \w|from [\w.]+ import ")
BULLET = re.compile(r" {1,3}(?:[-*•]|\d+\.) ")
# A decorator, or a string or bracket that goes on at the margin, makes a statement span several pieces.
MAY_GO_ON = re.compile(r"^@|\"\"\"|'''|[(\[{,]\s*$")
MAX_PIECES = 12  # in one statement
MAX_MISSES = 50  # failed searches for a statement's end, after which a reply is not worth more of them
TALKS = {"print", "input", "__name__"}  # a statement with one of these names is there for a reader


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
    if marked is None or f"def {entry}" not in marked.code or _is_stub(marked.code, entry):
        return _search(text, entry, signature) or _in_json(text, entry, signature)
    outside = [block.code for block in syntax.fenced(text) if block.code.strip() not in inner]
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
    in_python = [block for block in syntax.fenced(text) if _may_be_python(block, entry)]
    blocks = [Block(_at_margin(block.code, defines), block.closed) for block in in_python]
    if not _written(blocks, defines, entry):
        blocks = _look_further(text, blocks, defines, signature)
    stubs = [place for place, block in enumerate(blocks) if defines.search(block.code)]
    if places := _written(blocks, defines, entry) or stubs:
        return Block(assemble([block.code for block in blocks], places[-1], entry), blocks[places[-1]].closed)
    is_an_attempt = re.compile(rf"\b(?:def|return) |^{name} *=", re.M)
    return next((block for block in reversed(blocks) if is_an_attempt.search(block.code)), None)


def _may_be_python(block: Block, entry: str) -> bool:
    is_mislabelled = f"def {entry}(" in block.code
    is_json = block.code.lstrip().startswith("{") and block.language in ("json", "")
    return (bool(syntax.PYTHON.fullmatch(block.language)) or is_mislabelled) and not is_json


def _written(blocks: list[Block], defines: re.Pattern[str], entry: str) -> list[int]:
    """The places of the blocks that define the function with a real body."""
    codes = enumerate(block.code for block in blocks)
    return [place for place, code in codes if defines.search(code) and not _is_stub(code, entry)]


def _look_further(text: str, blocks: list[Block], defines: re.Pattern[str], signature: str) -> list[Block]:
    """The blocks to use when no fence holds the function.

    In order, it tries a body in a fence, a function without a fence, and a body without a fence.
    """
    for block in reversed(blocks):
        if not defines.search(block.code) and (completed := _completed(block, signature)):
            return [*blocks, completed]
    text = TAGS.sub("", re.sub(r"\r\n?", "\n", text))
    if not defines.search(text) and defines.search(QUOTE.sub("", text)):
        text = QUOTE.sub("", text)
    if len(defines.findall(text)) > sum(bool(defines.search(block.code)) for block in blocks):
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
    if not signature or not re.search(r"\b(return|yield)\b", code):
        return None
    tree = parse(code)
    returns = ast.Return | ast.Yield | ast.YieldFrom
    if tree and not any(isinstance(node, returns) for node in run_at_load(tree)):
        return None  # only its functions return
    docstring_margin = syntax.indentation(signature.rstrip().rpartition("\n")[2]) or INDENT
    bodies = [textwrap.indent(textwrap.dedent(code), margin) for margin in (INDENT, docstring_margin)]
    functions = [f"{signature.rstrip()}\n{body}" for body in [*bodies, code, INDENT + code.lstrip()]]
    if function := next(filter(parse, functions), None):
        return Block(function, block.closed)
    if code[0].isspace() and not must_parse:  # plainly meant as a body, so its syntax error is reported
        return Block(functions[0], block.closed)
    return None


def _is_stub(code: str, entry: str) -> bool:
    """Whether the block only repeats the signature, over `pass`, `raise`, `...` or a docstring."""
    tree = parse(code) or parse(code + "\n    pass")
    for node in reversed(tree.body if tree else []):
        if isinstance(node, ast.FunctionDef) and node.name == entry:
            parts = [part.value if isinstance(part, ast.Expr) else part for part in node.body]
            return all(isinstance(part, ast.Pass | ast.Raise | ast.Constant) for part in parts)
    return False


def bare_body(text: str) -> str:
    """Unfenced text if all of it could be a function's body, else its last indented passage that returns."""
    text = text.partition("```")[0]
    if parse(textwrap.dedent(text)) or parse("if 1:\n    " + text.lstrip()):
        return text
    passages = re.findall(r"(?:^[ \t]+\S.*\n\n*)+", text + "\n", re.M)
    return next((passage for passage in reversed(passages) if "return" in passage), "")


def among_prose(text: str, defines: re.Pattern[str]) -> str:
    """The statements of a reply without fences. `defines` matches where the wanted function starts.

    If that function's last version does not parse, it is returned alone, so that its error is reported.
    """
    if parse(text):
        return text
    pieces = _pieces(text, defines)
    statements = []
    broken = ""
    start = misses = 0
    while start < len(pieces):
        piece, count = pieces[start], 1
        if STATEMENT.match(piece):
            most = MAX_PIECES if misses < MAX_MISSES and MAY_GO_ON.search(piece[-2000:]) else 1
            for count in range(1, most + 1):
                statement = "\n".join(pieces[start : start + count])
                if parse(statement):
                    statements.append(statement)
                    broken = "" if defines.search(statement) else broken
                    break
            else:
                count = 1
                misses += most > 1
                broken = piece if defines.search(piece) else broken
        start += count
    return broken or "\n".join(statements) or text


def _pieces(text: str, defines: re.Pattern[str]) -> list[str]:
    """The text, cut before each line that starts something new at the margin."""
    lines = text.split("\n")
    header = next((line for line in lines if defines.match(line)), "")
    margin = syntax.indentation(header)  # Markdown also marks code by indenting it
    pieces: list[list[str]] = []
    for line in lines:
        line = line.removeprefix(margin)
        if _is_out_of_place(line, pieces):
            pieces.append([line.lstrip()])
        # A list after an empty line is prose, although it is indented.
        elif pieces and CONTINUATION.match(line) and (pieces[-1][-1] or not BULLET.match(line)):
            pieces[-1].append(line)
        else:
            pieces.append([line])
    return ["\n".join(piece) for piece in pieces]


def _is_out_of_place(line: str, pieces: list[list[str]]) -> bool:
    """Whether an indented line starts the code: a tokenizer often puts a space before a reply's first word."""
    if not line.startswith((" ", "\t")):
        return False
    if not pieces or pieces == [[""]]:
        return bool(STATEMENT.match(line.lstrip()))
    last = pieces[-1][0]
    is_in_a_block = STATEMENT.match(last) and not IMPORT.match(last)
    return not is_in_a_block and bool(IMPORT.match(line.lstrip()))


def assemble(blocks: list[str], place: int, entry: str) -> str:
    """The block at `place`, joined with the other blocks that define something that it needs."""
    main = parse(blocks[place])
    if not main:
        return blocks[place].strip("\n")
    chosen = {place: _without_demos(blocks[place], main, entry, keep_entry=True)}
    others = {other: tree for other, code in enumerate(blocks) if other != place and (tree := parse(code))}
    if not others:
        return chosen[place]

    used = free_names(parse(chosen[place]) or main) - {entry}
    defined = bound_names(main)
    for _ in range(2):  # a helper's block may need a block that was passed over the first time
        for other, tree in reversed(others.items()):
            if other in chosen:
                continue
            functions = {node.name for node in tree.body if isinstance(node, DEFINITIONS)}
            corrects = other > place and not functions.isdisjoint(used)
            prepares = "setrecursionlimit" in blocks[other] or " import *" in blocks[other]
            supplies = not bound_names(tree).isdisjoint(used - defined)
            sets_up = any(entry in _changed_names(node) for node in tree.body)
            if corrects or prepares or supplies or (sets_up and entry not in bound_names(tree)):
                chosen[other] = _without_demos(blocks[other], tree, entry, keep_entry=False)
                used |= free_names(tree) - {entry}
                defined |= bound_names(tree)
    return "\n\n".join(code for _, code in sorted(chosen.items()))


def _without_demos(code: str, tree: ast.Module, entry: str, keep_entry: bool) -> str:
    """The code without its demos and, unless `keep_entry`, without its version of the entry."""
    may_have_demos = any(isinstance(part, ast.Call | ast.Assert) for part in run_at_load(tree))
    if keep_entry and not may_have_demos:
        return code.strip("\n")
    drivers, needed = _drivers_and_needed(tree, entry)
    lines = code.split("\n")
    kept: set[int] = set()
    dropped: set[int] = set()
    for node in tree.body:
        bound = bound_names(node)
        if entry in bound:
            keep = keep_entry
        elif bound & needed or _changed_names(node) & needed:
            keep = True
        else:
            keep = not _is_demo(node, lines[node.lineno - 1], drivers)
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        (kept if keep else dropped).update(range(first, (node.end_lineno or first) + 1))
    dropped -= kept  # statements may share a line
    return "\n".join(line for number, line in enumerate(lines, 1) if number not in dropped).strip("\n")


def _drivers_and_needed(tree: ast.Module, entry: str) -> tuple[set[str], set[str]]:
    """The names that mark a demo, and the names that the entry and its helpers read.

    A function that uses a name of the first kind, such as a `main` that calls the entry, becomes one itself.
    """
    drivers = {entry, "input", "exit", "quit", "__name__"}
    needed = {entry}
    for node in tree.body:
        if isinstance(node, DEFINITIONS):
            free = free_names(node)
            if node.name != entry and free & drivers:
                drivers.add(node.name)
            if node.name == entry or node.name not in drivers:
                needed |= free
    for node in reversed(tree.body):
        if isinstance(node, ast.FunctionDef) and node.name != entry:
            if _changed_names(ast.Module(node.body, [])) & needed:  # it fills a table, and is no demo
                drivers.discard(node.name)
        elif not isinstance(node, DEFINITIONS) and (bound_names(node) | _changed_names(node)) & needed:
            needed |= free_names(node)
    imported = [bound_names(node) for node in tree.body if isinstance(node, syntax.IMPORTS)]
    return drivers, needed.difference(*imported)  # `plt.plot(entry(1))` changes nothing that is needed


def _changed_names(statement: ast.AST) -> set[str]:
    """The names of the objects that a statement may change in place, unless it checks or shows something."""
    parts = list(run_at_load(statement))
    if any(isinstance(part, ast.Assert) or getattr(part, "id", None) in TALKS for part in parts):
        return set()
    changed: list[ast.expr] = []
    for part in parts:
        match part:
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                changed.append(part)
            case ast.Expr(ast.Call(ast.Attribute() as method)):
                changed.append(method)
            case ast.Global(names):
                changed += map(ast.Name, names)
            case ast.Call(ast.Name("setattr"), [target, *_]):
                changed.append(target)
    return {_owner(target) for target in changed}


def _owner(target: ast.expr) -> str:
    """The `a` of `a.b[0].c`."""
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    return target.id if isinstance(target, ast.Name) else ""


def _is_demo(statement: ast.stmt, first_line: str, drivers: set[str]) -> bool:
    if isinstance(statement, ast.Assert) or first_line.startswith("print("):
        return True
    parts = list(run_at_load(statement))
    calls = any(isinstance(part, ast.Call) for part in parts)
    return calls and any(isinstance(part, ast.Name) and part.id in drivers for part in parts)
