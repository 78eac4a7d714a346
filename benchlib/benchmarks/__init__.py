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
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from benchlib import files
from benchlib.core import Benchmark, unknown

if TYPE_CHECKING:  # pandas is slow to import
    import pandas as pd

NAMES = ["humaneval-v", "blink", "blinkcode", "mcq"]


@dataclass(frozen=True)
class Stages:
    """The experiments that tell seeing from coding. Each takes away part of the work.

    Attributes:
        titles: The title of each experiment, in the order in which they are shown.
        direct: The experiments in which a model solves a task from its picture.
        described: The one in which the model, or a coder, solves it from the model's own description.
        reference: The one in which it solves it from the reference description.
        published_with_coder: What the published figures call `described` when there is a coder.
        published_coder: The coder behind those figures.
    """

    titles: Mapping[str, str]
    direct: tuple[str, ...]
    described: str
    reference: str
    published_with_coder: str
    published_coder: str

    def coded_by(self, coder: str) -> str:
        """The title of the stage in which this coder is given the model's description."""
        return f"{self.titles[self.described]}, coded by {coder}"

    def kind(self, title: str) -> str | None:
        """Whether the stage with this title is "direct", "described" or "reference". None for another title."""
        if title in [self.titles[experiment] for experiment in self.direct]:
            return "direct"
        if title.startswith(self.titles[self.described]):
            return "described"
        return "reference" if title == self.titles[self.reference] else None


@dataclass(frozen=True)
class About:
    """A benchmark's description of itself. Each benchmark's package has one, as `ABOUT`.

    Attributes:
        title: Its name as its authors write it.
        paper: How to cite it, in a few words.
        remarks: Given a frame of its results, the lines that a reader of those scores should see.
        prompt_note: What a methods paragraph adds straight after "The prompt templates were benchlib's own".
            It brings its own leading comma, and has no full stop.
        versioned_keys: For each category whose answer key exists in several versions, the field of a run's
            `source` that holds the hash of that key.
        published_names: For a model that has one name in the authors' files of replies and another in their
            published table, the second name by the first.
        stages: Its experiments that tell seeing from coding, if it has them.
        any_set: Whether it stands for any set that a user brings. Each then has its title in its runs' `source`,
            and has no paper, no published figures and no authors' rules.
    """

    title: str
    paper: str | None = None
    remarks: Callable[["pd.DataFrame"], list[str]] = lambda frame: []
    prompt_note: str = ""
    versioned_keys: Mapping[str, str] = field(default_factory=dict)
    published_names: Mapping[str, str] = field(default_factory=dict)
    stages: Stages | None = None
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
