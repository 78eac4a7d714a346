"""Prompt templates: ours, the authors', or a user's. Every kind of file is read as data, never executed."""

import ast
import string
from collections.abc import Mapping
from pathlib import Path

from benchlib import files, readers
from benchlib.core import BenchlibError, unknown


def kit(benchmark: str) -> dict[str, str]:
    """benchlib's own templates for a benchmark, which is named as its package is."""
    return readers.read_mapping(files.shipped("data", benchmark, "prompts.toml"))


def read(source: files.PathLike) -> dict[str, str]:
    """The templates in a TOML, YAML or JSON file, or the string constants of a Python file."""
    path = Path(source).expanduser()
    if not path.is_file():
        raise BenchlibError(f"prompts must be 'kit', 'upstream' or a file, and {path} is not a file.")
    if path.suffix.lower() == ".py":
        return _string_constants(path)
    return readers.read_mapping(path)


def _string_constants(path: Path) -> dict[str, str]:
    """Each `NAME = "text"` at the top level of a Python file."""
    try:
        tree = ast.parse(readers.read_text(path))
    except SyntaxError as error:
        raise BenchlibError(f"{path}, line {error.lineno}: {error.msg}.") from error
    constants = {}
    for statement in tree.body:
        match statement:
            case ast.Assign(targets=[name, *_], value=ast.Constant(value=str() as text)):
                constants[ast.unparse(name)] = text
    return constants


def override(ours: Mapping[str, str], theirs: Mapping[str, str], origin: object) -> dict[str, str]:
    """Our templates with some replaced. Each replacement must have the placeholders of the one it replaces."""
    if not theirs:
        raise BenchlibError(f"{origin}: holds no prompt.")
    for name, text in theirs.items():
        if name not in ours:
            raise BenchlibError(f"{origin}: {unknown('prompt', name, ours)}")
        wanted = _placeholders(ours[name])
        if not _has_exactly(text, wanted):
            listed = ", ".join("{" + field + "}" for field in sorted(wanted)) or "no placeholder"
            raise BenchlibError(f"{origin}: {name!r} must be text with {listed}. Double any other brace.")
    return {**ours, **theirs}


def _has_exactly(template: str, placeholders: set[str]) -> bool:
    try:
        return _placeholders(template) == placeholders
    except (ValueError, TypeError):  # a stray brace, or no text at all
        return False


def _placeholders(template: str) -> set[str]:
    return {field for _, field, _, _ in string.Formatter().parse(template) if field is not None}
