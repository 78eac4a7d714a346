"""Prompt templates: ours, the authors', or a user's. Every kind of file is read as data, never executed."""

import ast
import re
import string
import sys
from collections.abc import Mapping
from pathlib import Path

from benchlib import files
from benchlib.core import BenchlibError, unknown
from benchlib.files import readers

# What is left of \boxed, \frac, \alpha, \vec, \right, \text and the like once they are read as escapes.
MANGLED = re.compile(r"[\a\b\f\v\x1b][A-Za-z]*|\r[A-Za-z]+|\t(ext[a-z]*(?=\{)|imes\b|heta\b)")
ESCAPES = str.maketrans("\a\b\f\v\x1b\r\t", "abfvert")


def kit(benchmark: str) -> dict[str, str]:
    """benchlib's own templates for a benchmark, which is named as its package is."""
    return readers.read_mapping(files.shipped("data", benchmark, "prompts.toml"))


def read(source: files.PathLike) -> dict[str, str]:
    """The templates in a TOML, YAML or JSON file, or the string constants of a Python file."""
    path = Path(source).expanduser()
    if not path.is_file():
        raise BenchlibError(f"prompts must be 'kit', 'upstream' or a file, and {path} is not a file.")
    templates = _string_constants(path) if path.suffix.lower() == ".py" else readers.read_mapping(path)
    for name, text in templates.items():
        if mangled := MANGLED.search(str(text)):
            written = "\\" + mangled[0].translate(ESCAPES)
            raise BenchlibError(
                f"{path}: {written} in {name!r} is read as a control character. Write \\{written}."
            )
    return templates


def _string_constants(path: Path) -> dict[str, str]:
    """Each `NAME = "text"` at the top level of a Python file. A name that is set in another way is refused."""
    try:
        module = ast.parse(readers.read_text(path), path.name)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise BenchlibError(f"{path}: not readable as Python ({error}).") from error
    constants: dict[str, str] = {}
    for statement in module.body:
        names = _assigned(statement)
        match statement:
            case ast.Assign(value=ast.Constant(str(text))) | ast.AnnAssign(value=ast.Constant(str(text))):
                constants |= dict.fromkeys(names, text)
            case ast.Assign(value=ast.Constant()) | ast.FunctionDef() | ast.ClassDef():
                continue  # these cannot be meant as a prompt
            case _ if names:
                raise BenchlibError(
                    f"{path}, line {statement.lineno}: {names[0]} is not set to a plain string, and this file is "
                    'never run. Write each prompt in full as NAME = "text", and leave other code out.'
                )
    return constants


def _assigned(statement: ast.stmt) -> list[str]:
    """The names that a statement sets, at any depth, or imports from the user's other files."""
    if isinstance(statement, ast.ImportFrom) and statement.module not in sys.stdlib_module_names:
        return [alias.name for alias in statement.names]
    stored = [node for node in ast.walk(statement) if isinstance(getattr(node, "ctx", None), ast.Store)]
    return [node.id for node in stored if isinstance(node, ast.Name) and not node.id.startswith("__")]


def override(ours: Mapping[str, str], theirs: Mapping[str, str], origin: object) -> dict[str, str]:
    """Our templates with some replaced. Each replacement must have the placeholders of the one it replaces."""
    if not theirs:
        raise BenchlibError(f"{origin}: holds no prompt.")
    for name, text in theirs.items():
        if name not in ours:
            raise BenchlibError(f"{origin}: {unknown('prompt', name, ours)}")
        wanted = _placeholders(ours[name])
        if _placeholders(text) != wanted:
            listed = ", ".join("{" + field + "}" for field in sorted(wanted or [])) or "no placeholder"
            raise BenchlibError(f"{origin}: {name!r} must be text with {listed}. Double any other brace.")
    return {**ours, **theirs}


def _placeholders(template: str) -> set[str] | None:
    try:
        return {field for _, field, _, _ in string.Formatter().parse(template) if field is not None}
    except (ValueError, TypeError):  # a stray brace, or no text at all
        return None
