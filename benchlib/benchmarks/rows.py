"""Makes a task of each row. A faulty row of a user's data is an error, and one of official data is left out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from benchlib import images
from benchlib.core import BenchlibError, Benchmark, Task, counted
from benchlib.readers import Record

Choose = Callable[[Sequence[Task]], Sequence[Task]]


class Rows:
    """The `tasks` of some records, and the `faults` of those that were left out.

    A user cannot mend `official` data, so it loses only its faulty rows. If most are faulty, the copy is
    broken, and that is an error too. `twice` is the error for a repeated id, as in "{id!r} is used twice".
    """

    def __init__(
        self, records: Sequence[Record], make: Callable[[Record], Task], official: bool, twice: str
    ) -> None:
        self.official = official
        self.faults: list[BenchlibError] = []
        self.records: dict[str, Record] = {}  # by the id of their task

        def make_once(record: Record) -> Task:
            task = make(record)
            if task.id in self.records:
                raise record.error(twice.format(id=task.id))
            self.records[task.id] = record
            return task

        self.tasks = self._sound(records, make_once)

    def finished(self, tasks: Sequence[Task], finish: Callable[[Task], Task]) -> list[Task]:
        """Some of the tasks, after a step that takes too long for all of them, such as decoding images."""

        def finish_at_its_row(task: Task) -> Task:
            try:
                return finish(task)
            except BenchlibError as error:
                raise self.records[task.id].error(str(error).rstrip(".")) from error

        return self._sound(tasks, finish_at_its_row)

    def source(self) -> dict[str, Any]:
        """What a run's `source` says of the rows that were left out."""
        return {"faulty_rows": [str(fault) for fault in self.faults]} if self.faults else {}

    def _sound(self, items: Iterable[Any], make: Callable[[Any], Task]) -> list[Task]:
        tasks, faults = [], []
        for item in items:
            try:
                tasks.append(make(item))
            except BenchlibError as fault:
                if not self.official:
                    raise
                faults.append(fault)
        if len(faults) > len(tasks):
            raise faults[0]
        self.faults += faults
        return tasks


def with_sound_images(task: Task) -> Task:
    """The task, once each of its images has been decoded. A data set's are bytes that nothing has checked."""
    for number, data in enumerate(task.images, 1):
        try:
            images.to_pil(data)
        except BenchlibError as error:
            _, _, cause = str(error).partition(": ")
            raise BenchlibError(f"image {number} of {task.id}: {cause}") from error
    return task


def notes(source: Mapping[str, Any]) -> list[str]:
    """The note on the rows that were left out, if there are any."""
    faults = source.get("faulty_rows")
    if not faults:
        return []
    return [f"Left out: {counted(len(faults), 'faulty row')} of the official data. {' '.join(faults[:3])}"]


def noted(bench: Benchmark) -> Benchmark:
    """The benchmark, with that note."""
    return replace(bench, notes=[*bench.notes, *notes(bench.source)])
