"""What users see of the package: its stub, its docstrings and the manual's examples."""

import doctest
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import benchlib as bl

TOP = Path(__file__).parents[1]
WITH_EXAMPLES = [
    ".".join(path.relative_to(TOP).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(TOP.glob("benchlib/**/*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


def public_functions():
    """What `bl.` offers, and what the notebooks call through it."""
    sources = " ".join(path.read_text(encoding="utf-8") for path in TOP.glob("notebooks/**/*.ipynb"))
    dotted = set(re.findall(r"\b(?:bl\.)?(compare|explore|images|plot|show)\.(\w+)\(", sources))
    found = {name: getattr(bl, name) for name in bl.__all__}
    found |= {f"{module}.{name}": getattr(getattr(bl, module), name, None) for module, name in dotted}
    return {name: value for name, value in sorted(found.items()) if inspect.isfunction(value)}


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_in_docstrings_run(module, tmp_path, monkeypatch):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(importlib.import_module(module)):
        folder = tmp_path / example.name
        folder.mkdir()
        monkeypatch.chdir(folder)
        runner.run(example)
        plt.close("all")
    assert runner.tries > 0 and runner.failures == 0


def test_each_public_function_is_documented():
    assert not [name for name, function in public_functions().items() if not function.__doc__]


@pytest.mark.slow
def test_mypy_sees_the_public_names():
    Path("use.py").write_text("import benchlib as bl\nreveal_type(bl.load('blink'))\nbl.lod('blink')\n")
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--config-file",
        TOP / "pyproject.toml",
        Path("use.py").resolve(),
    ]
    told = subprocess.run(command, cwd=TOP, capture_output=True, text=True).stdout
    assert 'Revealed type is "benchlib.core.Benchmark"' in told
    assert 'Module has no attribute "lod"' in told
