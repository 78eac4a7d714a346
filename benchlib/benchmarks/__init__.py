"""Finds a shipped benchmark by its name. Each is a package here, whose `__init__.py` is its main file:

- `load(data, ...)` reads tasks, and returns `build(tasks, source, prompts, **rules)`, the Benchmark.
- `RULES` names the rules that `build` takes.
- `ABOUT` holds its title, paper and caveats, and `published()` gives the authors' figures.
- `RUNS_NO_CODE`, where it is true, says that without a judge, grading only reads the reply's text.

In its `replies.py`, `read(sources, data, protocol)` gives stored replies with their tasks, and `EXPORTS` has a
function for each of the authors' formats.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from benchlib import files
from benchlib.core import Benchmark, given, unknown

if TYPE_CHECKING:  # pandas is slow to import
    import pandas as pd

NAMES = ["humaneval-v", "blink", "blinkcode", "mcq", "vqa"]


@dataclass(frozen=True)
class About:
    """A benchmark's description of itself. Each benchmark's package has one, as `ABOUT`.

    Attributes:
        title: Its name as its authors write it.
        paper: How to cite it, in a few words.
        remarks: Given a frame of its results, the lines that a reader of those scores should see.
        comparable: Given a run's measured results, its manifest and k, the published figures that are of the
            same tasks and set-up, or None.
        any_set: Whether it stands for any set that a user brings, whose title is then in its runs' `source`.
    """

    title: str
    paper: str | None = None
    remarks: Callable[["pd.DataFrame"], list[str]] = lambda frame: []
    comparable: Callable[..., "pd.DataFrame | None"] = lambda rows, manifest, k: None
    any_set: bool = False


def module(name: str) -> ModuleType:
    """A benchmark's package. It is imported on demand, so that one benchmark does not load the others."""
    if name.lower() not in NAMES:
        raise unknown("benchmark", name, NAMES)
    package = name.lower().replace("-", "_")
    return import_module(f"benchlib.benchmarks.{package}")


def replies(name: str) -> ModuleType:
    """A benchmark's readers and writers of stored replies."""
    return import_module(f"{module(name).__name__}.replies")


def load(name: str, data: files.PathLike = "starter", **options: Any) -> Benchmark:
    """Load a benchmark: its tasks, its prompts and its grader.

    Args:
        name: "humaneval-v", "blink", "blinkcode", "mcq" for any multiple-choice set, or "vqa" for short answers.
        data: "starter" (tasks that come with benchlib), "hub" (the real ones, downloaded once), or the
            path of a file or folder. HumanEval-V also has "twins", which are generated. "mcq" and "vqa"
            take a data set's id in place of "hub".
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
    known = inspect.signature(loader).parameters
    for option in options:
        if option not in known:
            raise unknown(f"option of {name}", option, known)
    return loader(data, **given(options))


def published(name: str) -> "pd.DataFrame":
    """The scores that a benchmark's authors published.

    A row has a `model`, its `score` from 0 to 1, and the columns by which they report, such as `category`.
    """
    return module(name).published()


def published_beside(frame: "pd.DataFrame", k: int = 1) -> "pd.DataFrame | None":
    """The published `model` and `score` that may share a chart with these results' pass@k, or None.

    Every run must have measured the same official tasks as the authors, under their rules.
    """
    from benchlib.runs import frames  # it loads pandas

    found = []
    for run, rows in frame[frame.score.notna()].groupby("run"):
        manifest = frame.attrs.get("manifests", {}).get(run) or frames.manifest(str(run))
        is_theirs = manifest["source"].get("official") and manifest["rules"].get("protocol") == "upstream"
        figures = about(manifest["benchmark"]).comparable(rows, manifest, k) if is_theirs else None
        if figures is None or figures.empty:
            return None
        found.append(figures[["model", "score"]].reset_index(drop=True))
    return found[0] if found and all(found[0].equals(other) for other in found) else None


def about(name: str) -> About:
    """A benchmark's title, paper and caveats. A user's own benchmark has only its name, as its title."""
    return module(name).ABOUT if name in NAMES else About(title=name)


def title(name: str, source: Mapping[str, Any]) -> str:
    """What to call a run's tasks: by their benchmark's title or, for a set that a user brought, by its own."""
    if not about(name).any_set:
        return about(name).title
    own = str(source.get("title") or source.get("data") or about(name).title)
    first_word = own.lower().partition(" ")[0]  # "BLINK val" would pass for the board of BLINK itself
    return f"{own} (read by {name})" if first_word in NAMES else own


def remarks(frame: "pd.DataFrame") -> list[str]:
    """What the benchmarks in a frame of results have to say about those results."""
    benchmarks = frame.groupby("benchmark", sort=False)
    return [line for name, rows in benchmarks for line in about(str(name)).remarks(rows)]
