"""A run in batches is played in passes. A sample whose request is in a batch is **deferred** to the next pass.

Between two passes, the queued requests are submitted and their responses collected. A deferred sample is then
played again from its start, as in a resumed run, and so gets one request further each time.
"""

import threading
from collections.abc import Sequence
from pathlib import Path

from benchlib.core import BenchlibError
from benchlib.models import Backend
from benchlib.records import Entry, Slip, sample_key

LOG = "batches.jsonl"  # in the run folder
IDLE = 2  # seconds between two passes, while the requests that they need are another job's


class Passes:
    """What a run remembers from one pass to the next."""

    def __init__(self) -> None:
        self.number = 0
        self.unkept: dict[str, Entry] = {}  # the failures and empty replies, which only a later run repeats
        self._awaited: dict[tuple[str, str, int], str] = {}  # the request at which each sample was deferred

    def ask(self, slip: Slip) -> None:
        if self._awaited.get(sample_key(slip)) == slip["key"]:
            del self._awaited[sample_key(slip)]

    def defer(self, slip: Slip) -> None:
        """Raises if the sample has not come back for its last reply, since it would then buy batches for ever."""
        if self.number and sample_key(slip) in self._awaited:
            raise BenchlibError(
                f"The method asks something else for {slip['task_id']} each time it is played, so it cannot run "
                "in batches. Seed what is random in its prompts."
            )
        self._awaited[sample_key(slip)] = slip["key"]

    def only_collects(self, folder: Path) -> bool:
        """Whether this pass adds no request, so that a budget first learns of the batches that are under way."""
        return self.number == 0 and (folder / LOG).exists()

    def wait(self, backends: Sequence[Backend], folder: Path, stop: threading.Event) -> None:
        """End a pass: submit what it queued, and wait for every batch that it needs."""
        only_collected = self.only_collects(folder)
        for backend in backends:
            backend.submit(folder / LOG)
        collected = [backend.collect(stop) for backend in backends]
        if not any(collected) and not only_collected:
            stop.wait(IDLE)
        self.number += 1
