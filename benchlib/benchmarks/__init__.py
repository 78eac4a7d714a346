"""The benchmarks. Each is a package with the same five names:

`load(data, ...)` reads tasks and returns `build(tasks, source, **rules)`, the Benchmark; `published()` gives
the authors' figures; `read_replies(paths, data, **rules)` and `EXPORTS` read and write the authors' files.
"""

import inspect
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from benchlib import files
from benchlib.core import Benchmark, unknown

if TYPE_CHECKING:
    import pandas as pd

NAMES = ["humaneval-v", "blink", "blinkcode"]
PROTOCOLS = ["kit", "upstream"]
STARTER_NOTE = "These are benchlib's starter tasks: scores on them are not comparable with published scores."


def module(name: str) -> ModuleType:
    if name.lower() not in NAMES:
        raise unknown("benchmark", name, NAMES)
    return import_module(f"benchlib.benchmarks.{name.lower().replace('-', '_')}")


def load(name: str, data: files.PathLike = "starter", **options: Any) -> Benchmark:
    """A benchmark's tasks from `data`: "starter" (bundled), "hub" (the real ones, downloaded) or a path.

    Every benchmark takes `categories`, `ids`, `limit`, `protocol` and `prompts`. None means the default.
    """
    loader = module(name).load
    known = list(inspect.signature(loader).parameters)
    for option in set(options) - set(known):
        raise unknown(f"option of {name}", option, known)
    return loader(data, **{option: value for option, value in options.items() if value is not None})


def remarks(frame: "pd.DataFrame") -> list[str]:
    """What each benchmark has to say about its results, if it defines `remarks` too."""
    groups = frame.groupby("benchmark", sort=False)
    tell = [(getattr(module(name), "remarks", None), rows) for name, rows in groups if name in NAMES]
    return [line for function, rows in tell if function for line in function(rows)]


def published(name: str) -> "pd.DataFrame":
    """The figures that the benchmark's authors published, with `score` from 0 to 1."""
    return module(name).published()
