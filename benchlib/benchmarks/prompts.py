"""Prompt templates: ours, the authors', or a user's. Every kind of file is read as data, never executed."""

import ast
import re
import string
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchlib import files
from benchlib.core import BenchlibError, unknown
from benchlib.files import readers

MAX_BYTES = 1 << 20
# What is left of \boxed, \frac, \alpha, \vec, \right, \text and the like once they are read as escapes.
MANGLED = re.compile(r"[\a\b\f\v\x1b][A-Za-z]*|\r[A-Za-z]+|\t(ext[a-z]*(?=\{)|imes\b|heta\b)")
ESCAPES = {"\a": "a", "\b": "b", "\f": "f", "\v": "v", "\x1b": "e", "\r": "r", "\t": "t"}


def kit(benchmark: str) -> dict[str, str]:
    """benchlib's own templates for a benchmark, which is named as its package is."""
    return readers.read_mapping(files.shipped("data", benchmark, "prompts.toml"))


def read(source: files.PathLike) -> dict[str, str]:
    """The templates in a TOML, YAML or JSON file, or the string constants of a Python file."""
    path = Path(source).expanduser()
    if not path.is_file():
        raise BenchlibError(f"prompts must be 'kit', 'upstream' or a file, and {path} is not a file.")
    if path.stat().st_size > MAX_BYTES:
        raise BenchlibError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB for a file of prompts.")
    templates = _string_constants(path) if path.suffix.lower() == ".py" else readers.read_mapping(path)
    for name, text in templates.items():
        if isinstance(text, str):
            _check_escapes(path, name, text)
    return templates


def _check_escapes(path: Path, name: str, text: str) -> None:
    """Refuse a LaTeX command whose backslash was read as an escape, since the model would get its remains."""
    mangled = MANGLED.search(text)
    if not mangled:
        return
    written = "\\" + ESCAPES[mangled[0][0]] + mangled[0][1:]
    source = readers.read_text(path)
    definition = re.search(rf"""(^|[{{,])[ \t]*["']?{re.escape(str(name))}["']?[ \t]*[=:]""", source, re.M)
    start = definition.start() if definition else 0
    found = re.compile(rf"(?<!\\){re.escape(written)}").search(source, start)
    if found:
        line = source.count("\n", 0, found.start()) + 1
        raise BenchlibError(
            f"{path}, line {line}: {written} in {name!r} is read as a control character. "
            f"Double the backslash: \\{written}."
        )


def _string_constants(path: Path) -> dict[str, str]:
    """Each `NAME = "text"` at the top level of a Python file. A name that is set in another way is refused."""
    constants: dict[str, str] = {}
    for statement in _parse(path).body:
        match statement:
            case ast.Assign(value=ast.Constant(str(text))) | ast.AnnAssign(value=ast.Constant(str(text))):
                constants |= dict.fromkeys(_assigned(statement), text)
            case ast.Assign(value=ast.Constant(value=int() | float())):
                continue  # a setting, which cannot be meant as a prompt
            case ast.FunctionDef() | ast.ClassDef():
                continue
            case _ if name := next(_assigned(statement), None):
                raise BenchlibError(
                    f"{path}, line {statement.lineno}: {name} is not set to a plain string, and this file is "
                    'never run. Write each prompt in full as NAME = "text", and leave other code out.'
                )
    return constants


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(readers.read_text(path))
    except SyntaxError as error:
        raise BenchlibError(f"{path}, line {error.lineno or 1}: {error.msg}.") from error
    except (RecursionError, MemoryError) as error:  # the parser gives either, depending on what is nested
        raise BenchlibError(f'{path}: nested too deeply. Write each prompt as NAME = "text".') from error
    except ValueError as error:
        raise BenchlibError(f"{path}: {error}.") from error


def _assigned(statement: ast.stmt) -> Iterator[str]:
    """The names that a statement sets, at any depth, or imports from the user's other files."""
    for node in ast.walk(statement):
        match node:
            case ast.Name(ctx=ast.Store()) if not node.id.startswith("__"):
                yield node.id
            case ast.Subscript(ctx=ast.Store()):
                yield ast.unparse(node)
            case ast.ImportFrom() if (node.module or "").partition(".")[0] not in sys.stdlib_module_names:
                yield from (alias.asname or alias.name for alias in node.names)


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
