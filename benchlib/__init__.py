"""benchlib loads, asks and grades; the notebooks hold the experiments.

`__init__.pyi` lists the public names. Each is imported on first use, so that `import benchlib` and
`benchlib --help` stay instant.
"""

import ast
from pathlib import Path
from typing import Any

__version__ = "0.3.0"

_STUB = ast.parse(Path(__file__).with_suffix(".pyi").read_text("utf-8"))
_HOMES = {line.names[0].name: line.module for line in _STUB.body if isinstance(line, ast.ImportFrom)}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'benchlib' has no attribute {name!r}")
    home = __import__(f"benchlib.{_HOMES[name]}", fromlist=[name])  # as `from HOME import NAME`
    return getattr(home, name)


def __dir__() -> list[str]:
    return __all__
