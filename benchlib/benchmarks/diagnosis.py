"""The tasks, prompts and facts for the notebook `diagnose`. docs/diagnose.md is the manual.

Each benchmark's package has a `rungs.py`, whose `load(data, **options)` gives its Ladder.
"""

import collections
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

from benchlib import benchmarks, files
from benchlib.benchmarks import selection
from benchlib.core import BenchlibError, Benchmark, Task, counted, first_few, given
from benchlib.files import readers

Fact = tuple[str, str]  # a task's facts as text and what they are, or else "" and why it has none


@dataclass
class Ladder:
    """The ways to put a benchmark's tasks to a model. Prompts and names are those of its other notebooks."""

    bench: Benchmark
    direct: Callable[[Task], str]  # the prompt that goes with the picture
    find: Callable[[Task], Fact]
    experiments: Mapping[str, str]  # by rung, where its run has another name
    folders: Mapping[str, str] = field(default_factory=dict)  # likewise
    templates: Mapping[str, str] = field(default_factory=dict)  # beside those in data/diagnose/prompts.toml
    message: Callable[[str, Sequence[bytes]], Sequence[Any]] = lambda text, images: [text, *images]
    notes: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)  # by task id
    skipped: list[str] = field(default_factory=list)  # rungs: on request, or for lack of a prompt or of facts

    def prompt(self, name: str, task: Task, description: str = "") -> str:
        """One of the templates, filled in. The `description` is the text that stands in for the picture."""
        return self.templates[name].format(task=self.direct(task), description=description, **task.fields)

    def parts(self, task: Task, images: Sequence[Any] | None = None, further: str = "") -> Sequence[Any]:
        """The task's message, perhaps with other images, or a further line."""
        return self.message(self.direct(task) + (further and f"\n{further}"), images or task.images)

    def with_facts(self) -> Benchmark:
        """The benchmark with only the tasks that have facts."""
        return replace(self.bench, tasks=[task for task in self.bench if task.id in self.facts])


def pictured(benchmark: str, data: files.PathLike = "starter", **options: Any) -> Ladder:
    """Any benchmark's tasks that are asked with a picture, and how. No facts are looked for."""
    ladder = import_module(f"{benchmarks.module(benchmark).__name__}.rungs").load(data, **given(options))
    if not any(task.reference or "tests" in task.hidden for task in ladder.bench):
        raise BenchlibError("These questions' answers are hidden, so nothing could be scored.")
    return ladder


def load(
    benchmark: str, data: files.PathLike = "starter", skip: selection.Names = None, **options: Any
) -> Ladder:
    """Load tasks as `bl.load` does, and find their facts. Under a `limit`, tasks with facts come first."""
    skipped = selection.names(skip, ["no_picture", "caption", "own_words"], "rung to skip") if skip else []
    ladder, found = pictured(benchmark, data, **options), dict[str, Fact]()

    def has_facts(task: Task) -> bool:
        if task.id not in found:  # a specialist takes seconds
            found[task.id] = ladder.find(task)
        return bool(found[task.id][0].strip())

    if options.get("limit") and not all(map(has_facts, ladder.bench)):
        ladder = pictured(benchmark, data, **options | {"limit": None})
        every = selection.in_turn(ladder.bench.tasks)
        first = itertools.islice(filter(has_facts, every), options["limit"])
        ids = list(dict.fromkeys(task.id for task in [*first, *every]))
        ladder = pictured(benchmark, data, **options | {"ids": ids[: options["limit"]]})

    ladder.facts = {task.id: found[task.id][0] for task in ladder.bench if has_facts(task)}
    ladder.notes += _notes(ladder.bench, found)
    shipped = readers.read_mapping(files.shipped("data", "diagnose", "prompts.toml"))
    templates = shipped[ladder.bench.name] | ladder.templates
    ladder.templates = {"from_facts": templates["from_words"], **templates}
    ladder.skipped += skipped
    if "caption" not in ladder.bench.prompts:
        ladder.skipped.append("caption")
    if not ladder.facts:
        ladder.skipped.append("facts")
    return ladder


def _notes(bench: Benchmark, found: Mapping[str, Fact]) -> Iterator[str]:
    categories = collections.defaultdict(list)
    for task in bench:
        facts, remark = found[task.id]
        categories[remark if facts.strip() else f"missing: {remark}"].append(task.category)
    for remark, each in categories.items():
        yield f"The facts of {counted(len(each), 'task')} ({first_few(sorted(set(each)), 14)}) are {remark}"
