"""Writes down what a release offers: python tests/release/pin.py CHECKOUT NAME"""

import ast
import importlib
import inspect
import json
import os
import re
import sys
import tempfile
from pathlib import Path

# Scripts that the sandbox runs in its own processes. Only their paths are pinned.
SCRIPTS = (
    "benchlib.__main__",
    "benchlib.coding.harness",
    "benchlib.coding.lint",
    "benchlib.render.harnesses",
    "benchlib.sandbox.worker",
)
# Every public function of these is pinned, whether or not anything uses it.
WHOLE = ("plot", "show", "stats", "tables", "frames", "images", "explore", "lessons", "compare")
USERS = ("README.md", "docs/*.md", "notebooks/**/*.ipynb", "data/**/*.py", "benchmarks/*.py", "tests/**/*.py")


def used_words(checkout):
    texts = [path.read_text("utf-8") for pattern in USERS for path in checkout.glob(pattern)]
    return set(re.findall(r"\w+", " ".join(texts).replace("\\n", " ")))


def defined_names(file):
    names = []
    for node in ast.parse(file.read_text("utf-8")).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            stored = [part for part in ast.walk(node) if isinstance(getattr(part, "ctx", None), ast.Store)]
            names += [part.id for part in stored if isinstance(part, ast.Name)]
    return [name for name in names if not name.startswith("_")]


def pinned_names(module, words):
    """What a module exports, what it defines that anything uses, and what anything imports from it."""
    whole = module.__name__.removeprefix("benchlib.").split(".")[0] in WHOLE
    names = set(getattr(module, "__all__", ()))
    for name in defined_names(Path(module.__file__)):
        if hasattr(module, name) and (name in words or (whole and inspect.isroutine(getattr(module, name)))):
            names.add(name)
    short = module.__name__.rpartition(".")[2]
    for name, thing in vars(module).items():
        is_ours = str(getattr(thing, "__module__", "")).startswith("benchlib")
        if is_ours and name[0] != "_" and f"{short}.{name}" in words:
            names.add(name)
    return sorted(names)


def imported_words(checkout):
    """Each `module.name` that is written so, or that is imported with `from`."""
    text = "\n".join(path.read_text("utf-8") for pattern in USERS for path in checkout.glob(pattern))
    words = {f"{module}.{name}" for module, name in re.findall(r"(\w+)\.(?=(\w+))", text)}
    for module, names in re.findall(r"from benchlib[\w.]*\.(\w+) import ([\w, ]+)", text):
        words |= {f"{module}.{name.strip()}" for name in names.split(",")}
    return words


def main(checkout, release):
    sys.path.insert(0, str(checkout))
    import surface  # only now, so that it describes the checkout's benchlib

    assert Path(surface.bl.__file__).is_relative_to(checkout)
    words = used_words(checkout) | imported_words(checkout)
    modules = {}
    for file in sorted(checkout.glob("benchlib/**/*.py")):
        path = ".".join(file.relative_to(checkout).with_suffix("").parts).removesuffix(".__init__")
        modules[path] = {}
        if not path.startswith(SCRIPTS):
            module = importlib.import_module(path)
            for name in pinned_names(module, words):
                modules[path][name] = surface.describe(getattr(module, name))
    top = checkout / "notebooks"
    notebooks = sorted(path.relative_to(top).with_suffix("").as_posix() for path in top.rglob("*.ipynb"))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BENCHLIB_CACHE"] = f"{scratch}/cache"
        offered = {
            "modules": dict(sorted(modules.items())),
            "commands": surface.commands(),
            "notebooks": {name: surface.parameters(name) for name in notebooks},
            "columns": surface.columns(f"{scratch}/run"),
        }
    text = json.dumps(offered, indent=1, ensure_ascii=False)
    text = re.sub(r"\[\n.*?\n *\]", one_line, text, flags=re.S)
    with Path(__file__).with_name(f"{release}.json").open("x", encoding="utf-8") as file:
        file.write(text + "\n")


def one_line(match):
    return json.dumps(json.loads(match[0]), ensure_ascii=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2])
