"""benchlib loads, asks and grades; the notebooks hold the experiments.

Names are imported on first use, so that `import benchlib` and `benchlib --help` stay instant.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_NAMES = {
    "core": ["BenchlibError", "Benchmark", "Grade", "Model", "NotMeasured", "Reply", "Status", "Task"],
    "benchmarks": ["load", "published"],
    "runner": ["run"],
    "grading": ["grade"],
    "frames": ["calls", "results"],
    "stats": ["pass_at_k", "score"],
    "tables": ["saver"],
    "notebook.parameters": ["check_parameters"],
}
_HOME = {name: module for module, names in _NAMES.items() for name in names}
_MODULES = ["compare", "explore", "images", "plot", "show"]
__all__ = [*_HOME, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"benchlib.{name}")
    if name in _HOME:
        return getattr(import_module(f"benchlib.{_HOME[name]}"), name)
    raise AttributeError(f"module 'benchlib' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
