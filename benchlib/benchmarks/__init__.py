"""Finds a shipped benchmark by its name. Each is a package here, with the same names in it:

- `load(data, ...)` reads tasks, and returns `build(tasks, source, prompts, **rules)`, the Benchmark.
- `RULES` names the rules that `build` takes.
- `ABOUT` holds its title, paper and caveats, and `published()` gives the authors' figures.
- `read_replies(paths, data, **rules)` and `EXPORTS` read and write the authors' files.
- `READS_TABLES`, where it is true, says that `read_replies` also takes other tools' tables and DataFrames.
- `RUNS_NO_CODE`, where it is true, says that without a judge, grading only reads the reply's text.
"""

import inspect
from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from benchlib import files
from benchlib.benchmarks.about import About
from benchlib.core import Benchmark, unknown

if TYPE_CHECKING:  # pandas is slow to import
    import pandas as pd

NAMES = ["humaneval-v", "blink", "blinkcode", "mcq"]


def module(name: str) -> ModuleType:
    """A benchmark's package. It is imported on demand, so that one benchmark does not load the others."""
    if name.lower() not in NAMES:
        raise unknown("benchmark", name, NAMES)
    package = name.lower().replace("-", "_")
    return import_module(f"benchlib.benchmarks.{package}")


def load(name: str, data: files.PathLike = "starter", **options: Any) -> Benchmark:
    """Load a benchmark: its tasks, its prompts and its grader.

    Args:
        name: "humaneval-v", "blink", "blinkcode", or "mcq" for any multiple-choice set.
        data: "starter" (tasks that come with benchlib), "hub" (the real ones, downloaded once), or the
            path of a file or folder. HumanEval-V also has "twins", which are generated. "mcq" takes a
            data set's id in place of "hub".
        **options: An option that is None keeps its default. Every benchmark takes these:

            - `categories`, `ids`: only these, as a list or as one text with commas.
            - `limit`: at most this many tasks, taken from the categories in turn.
            - `protocol`: grade by benchlib's rules ("kit") or by the authors' ("upstream").
            - `prompts`: "kit", "upstream", or a file of templates.

            The `load` of each benchmark's package describes its further options, such as `judge`.

    Returns:
        The Benchmark, to give to `bl.run`. Index it by position or by id for a task.

    Example:
        >>> import benchlib as bl
        >>> bench = bl.load("humaneval-v", limit=2)
        >>> len(bench)
        2
        >>> bench.rules["protocol"]
        'kit'
    """
    loader = module(name).load
    known = list(inspect.signature(loader).parameters)
    for option in options:
        if option not in known:
            raise unknown(f"option of {name}", option, known)
    given = {option: value for option, value in options.items() if value is not None}
    return loader(data, **given)


def published(name: str) -> "pd.DataFrame":
    """The scores that a benchmark's authors published.

    Args:
        name: "humaneval-v", "blink" or "blinkcode".

    Returns:
        A row for each figure, with `model`, `score` (from 0 to 1), and the columns by which that
        benchmark's authors report, such as `category`.

    Example:
        >>> import benchlib as bl
        >>> table = bl.published("blink")
        >>> humans = table.query("model == 'Human' and split == 'val' and category == 'Jigsaw'")
        >>> humans.score.item()
        0.99
    """
    return module(name).published()


def about(name: str) -> About:
    """A benchmark's title, paper and caveats. A user's own benchmark has only its name, as its title."""
    if name not in NAMES:
        return About(title=name)
    return module(name).ABOUT


def title(name: str, source: Mapping[str, Any]) -> str:
    """What to call a run's tasks: by their benchmark's title or, for a set that a user brought, by its own."""
    if not about(name).any_set:
        return about(name).title
    own = str(source.get("title") or source.get("data") or about(name).title)
    first_word = own.lower().partition(" ")[0]  # "BLINK val" would pass for the board of BLINK itself
    return f"{own} (read by {name})" if first_word in NAMES else own


def remarks(frame: "pd.DataFrame") -> list[str]:
    """What the benchmarks in a frame of results have to say about those results."""
    lines = []
    for name, rows in frame.groupby("benchmark", sort=False):
        lines += about(str(name)).remarks(rows)
    return lines
