"""Replies that already exist, as a benchmark's reader hands them to `grading`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.core import BenchlibError, Benchmark, Reply, Task

# A task, a setting, the sample's number, and its reply in each round: None where the request had failed.
Answered = tuple[Task, Mapping[str, Any], int, Sequence[Reply | None]]


@dataclass(frozen=True)
class Replies:
    """One model's stored replies in one experiment."""

    bench: Benchmark
    model: str
    experiment: str
    origin: Path
    cells: Sequence[Answered]  # one for each sample
    missing: int = 0  # tasks of the benchmark that have no reply
    unknown: Sequence[str] = ()  # ids that are not in the benchmark
    manifest: Mapping[str, Any] = field(default_factory=dict)  # what is known of how they were made
    calls: Mapping[tuple[str, str, int, int], Sequence[str]] = field(default_factory=dict)  # keys, by row


def match(origin: Path, tasks: Sequence[Task], ids: Collection[str], data: files.PathLike) -> list[Task]:
    """The tasks that have replies."""
    present = [task for task in tasks if task.id in ids]
    if not present:
        raise BenchlibError(f"{origin}: none of its tasks ({next(iter(ids))}, ...) is in the data '{data}'.")
    return present
