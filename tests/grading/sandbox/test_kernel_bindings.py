"""One file depends on the young packages that bind Landlock and seccomp, and only the sandbox calls the kernel."""

import ast
import re
from pathlib import Path

import pytest

import benchlib

PACKAGE = Path(benchlib.__file__).parent
YOUNG = "landlockpy|seccompy"


def uses(source, modules):
    """Whether the code imports one of the modules, or names it in a string, as `importlib` and `exec` need."""
    if not re.search(modules, source):
        return False
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            text = ast.unparse(node)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            text = node.value
        else:
            continue
        if re.search(rf"\b({modules})\b", text):
            return True
    return False


def users(modules):
    paths = [path for path in PACKAGE.rglob("*.py") if uses(path.read_text(encoding="utf-8"), modules)]
    return sorted(path.relative_to(PACKAGE).as_posix() for path in paths)


def test_one_file_imports_the_young_packages():
    assert users(YOUNG) == ["grading/sandbox/linux.py"]


def test_only_the_sandbox_calls_the_kernel_directly():
    assert [path for path in users("ctypes") if not path.startswith("grading/sandbox/")] == []


@pytest.mark.parametrize(
    "source",
    [
        "import os, seccompy as calls",
        "def f():\n    from landlockpy._syscall import set_no_new_privs",
        "importlib.import_module('seccompy.syscalls')",
        "__import__('landlockpy')",
        "for name in 'psutil seccompy'.split():\n    import_module(name)",
        "exec('import landlockpy')",
    ],
)
def test_every_way_to_import_them_is_found(source):
    assert uses(source, YOUNG)
    assert not uses("import os  # not seccompy", YOUNG)
