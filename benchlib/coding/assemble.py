"""Joins a reply's blocks into one program, without its demos.

The *entry* is the function that the tests call. A *demo* is a top-level statement that tries it out, prints
or reads input.
"""

import ast

from benchlib.coding.blocks import parse
from benchlib.coding.names import DEFINITIONS, IMPORTS, bound_names, free_names, run_at_load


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
            supplies = not bound_names(tree).isdisjoint(used - defined)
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
    if keep_entry and all(isinstance(node, DEFINITIONS + IMPORTS) for node in tree.body):
        return code.strip("\n")
    drivers, needed = _drivers_and_needed(tree, entry)
    lines = code.split("\n")
    kept: set[int] = set()
    dropped: set[int] = set()
    for node in tree.body:
        bound = bound_names(node)
        if entry in bound:
            keep = keep_entry
        elif bound & needed:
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
    needed: set[str] = set()
    for node in tree.body:
        if isinstance(node, DEFINITIONS):
            free = free_names(node)
            if node.name != entry and free & drivers:
                drivers.add(node.name)
            else:
                needed |= free
    return drivers, needed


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
