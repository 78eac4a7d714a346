"""A benchmark's tasks, with what it takes to put each of them in several ways."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from benchlib.core import Benchmark, Task


@dataclass(frozen=True)
class Ladder:
    """The tasks, the prompts and the facts for the rungs. `diagnosis.load` makes one.

    Attributes:
        bench: The tasks and their grader.
        direct: Gives the prompt that goes with a task's picture.
        templates: The other prompts: `no_picture`, `describe`, `from_words` and `from_facts`.
        facts: The facts as text, by task id, for the tasks that have them.
        notes: What the facts are, and which tasks lack them.
        experiments: The name of a rung's run, where it is that of another notebook's experiment.
        specialists: The baselines whose measurements are the facts.
    """

    bench: Benchmark
    direct: Callable[[Task], str]
    templates: Mapping[str, str]
    facts: Mapping[str, str]
    notes: Sequence[str]
    experiments: Mapping[str, str]
    specialists: Sequence[str] = ()

    def prompt(self, name: str, task: Task, description: str = "") -> str:
        """One of the templates, filled in. The `description` is the text that stands in for the picture."""
        return self.templates[name].format(task=self.direct(task), description=description, **task.fields)

    def with_facts(self) -> Benchmark:
        """The benchmark with only the tasks that have facts."""
        return replace(self.bench, tasks=[task for task in self.bench if task.id in self.facts])
