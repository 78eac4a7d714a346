"""Whether a run's method and prompt templates are those that benchlib ships."""

import ast
import contextlib
import functools
import json
import re
from collections.abc import Iterator

from benchlib import benchmarks, files
from benchlib.benchmarks import prompts
from benchlib.runs.folder import Manifest

HASH = re.compile("[0-9a-f]{16}")


def version(manifest: Manifest) -> str | None:
    """The hash of the method's source, or the name of a function of benchlib. None if the run has neither."""
    recorded, text = (manifest["method"] or {}).get("source"), manifest.get("method_source")
    return recorded or (_hash(text) if text else None)


def is_custom(manifest: Manifest) -> bool:
    """Whether the method is known, and is in no shipped notebook."""
    found = version(manifest) or ""
    return bool(HASH.fullmatch(found)) and found not in _shipped()


def edited_templates(manifest: Manifest) -> list[str]:
    """The templates that differ from benchlib's, although the run was loaded with those."""
    if manifest["source"].get("prompts") != "kit" or manifest["benchmark"] not in benchmarks.NAMES:
        return []
    ours = prompts.kit(manifest["benchmark"].replace("-", "_"))
    used = manifest["prompts"]
    return [name for name, text in ours.items() if name in used and used[name] != files.digest(text.encode())]


def _hash(source: str) -> str:
    return files.digest(source)[:16]  # as runs without the text have stored it


@functools.cache
def _shipped() -> set[str]:
    """The hash of every function of the shipped notebooks."""
    notebooks = [json.loads(path.read_bytes()) for path in files.shipped("notebooks").rglob("*.ipynb")]
    cells = [cell for notebook in notebooks for cell in notebook["cells"] if cell["cell_type"] == "code"]
    sources = ["".join(cell["source"]) for cell in cells]
    return {_hash(function) for source in sources if "ask" in source for function in _functions(source)}


def _functions(source: str) -> Iterator[str]:
    lines = source.splitlines()
    with contextlib.suppress(SyntaxError):  # a cell may hold IPython's own commands
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.FunctionDef):
                yield "".join(f"{line}\n" for line in lines[node.lineno - 1 : node.end_lineno])
