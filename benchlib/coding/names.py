"""Which names a piece of code defines, and which it needs."""

import ast
import builtins
from collections.abc import Iterator

BUILTINS = frozenset(dir(builtins))
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)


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
    return {
        node.id for node in ast.walk(root) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }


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
