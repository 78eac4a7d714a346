"""Joins a reply's blocks into one program, without its demos.

The *entry* is the function that the tests call. A *demo* is a top-level statement that tries it out, prints
or reads input. A statement that changes something which the entry needs, such as `entry.memo = {}`, is none.
"""

import ast

from benchlib.coding.blocks import parse
from benchlib.coding.names import DEFINITIONS, IMPORTS, bound_names, free_names, run_at_load

TALKS = {"print", "input", "__name__"}  # a statement with one of these names is there for a reader


def assemble(blocks: list[str], place: int, entry: str) -> str:
    """The block at `place`, joined with the other blocks that define something that it needs."""
    main = parse(blocks[place])
    if not main:
        return blocks[place].strip("\n")
    chosen = {place: _without_demos(blocks[place], main, entry, keep_entry=True)}
    others = _other_trees(blocks, place)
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
            supplies = not bound_names(tree).isdisjoint(used - defined) or _only_sets_up(tree, entry)
            if corrects or prepares or supplies:
                chosen[other] = _without_demos(blocks[other], tree, entry, keep_entry=False)
                used |= free_names(tree) - {entry}
                defined |= bound_names(tree)
    return "\n\n".join(code for _, code in sorted(chosen.items()))


def _other_trees(blocks: list[str], place: int) -> dict[int, ast.Module]:
    """The trees of the blocks that parse, by their places, without the block at `place`."""
    trees = {}
    for other, code in enumerate(blocks):
        tree = parse(code) if other != place else None
        if tree:
            trees[other] = tree
    return trees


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
        if keep:
            kept.update(_line_numbers(node))
        else:
            dropped.update(_line_numbers(node))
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
    imported = [bound_names(node) for node in tree.body if isinstance(node, IMPORTS)]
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


def _only_sets_up(tree: ast.Module, entry: str) -> bool:
    """Whether a block gives the entry an attribute, and is no other version of it."""
    return entry not in bound_names(tree) and any(entry in _changed_names(node) for node in tree.body)


def _is_demo(statement: ast.stmt, first_line: str, drivers: set[str]) -> bool:
    if isinstance(statement, ast.Assert) or first_line.startswith("print("):
        return True
    parts = list(run_at_load(statement))
    calls = any(isinstance(part, ast.Call) for part in parts)
    return calls and any(isinstance(part, ast.Name) and part.id in drivers for part in parts)


def _line_numbers(statement: ast.stmt) -> range:
    """The lines of a statement, with its decorators."""
    first = min(part.lineno for part in [statement, *getattr(statement, "decorator_list", [])])
    return range(first, (statement.end_lineno or first) + 1)
