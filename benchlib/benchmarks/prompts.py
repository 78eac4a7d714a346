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


def of_set(benchmark: str, source: files.PathLike) -> dict[str, str]:
    """benchlib's own templates, with those in a user's file in their place."""
    return kit(benchmark) if source == "kit" else override(kit(benchmark), read(source), source)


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
    """Each `NAME = "text"` at the top level of a Python file. Code that may set a name in another way is refused."""
    try:
        module = ast.parse(readers.read_text(path), path.name)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise BenchlibError(f"{path}: not readable as Python ({error}).") from error
    constants = {}
    for statement in module.body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Constant(str(text))):
                constants[name] = text
            case ast.AnnAssign(ast.Name(name), _, ast.Constant(str(text))):
                constants[name] = text
            case ast.Assign([_], ast.Constant()) | ast.Expr() | ast.Import() | ast.FunctionDef():
                pass  # these cannot be meant as a prompt
            case ast.ImportFrom(source) if source in sys.stdlib_module_names:
                pass
            case _:
                raise BenchlibError(
                    f"{path}, line {statement.lineno}: this file is never run. "
                    'Write each prompt in full as NAME = "text", and leave other code out.'
                )
    return constants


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
