"""The watcher of a rehearsal, which finds the requests that a job lacks and estimates their cost."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchlib import pricing, store
from benchlib.core import BenchlibError, DifferentRun
from benchlib.models import Backend
from benchlib.records import Entry, Place, Slip, sample_key
from benchlib.sweep import estimate
from benchlib.sweep.link import Link
from benchlib.sweep.messages import Action, Finding
from benchlib.watching import Running, Send

KEY_LENGTH = 16  # of a request's key, as it travels


class Rehearsing(Link):
    """Plays the runs on a copy, where a stand-in answers each request that has no reply yet. Nothing is sent."""

    def __init__(self, address: str, copy: str, real: str, scratch: str, batch: bool = False) -> None:
        super().__init__(address)
        self.copy = Path(copy).resolve()
        self.real = Path(real)
        # A notebook may run into a temporary folder. Those made here are known to be no one's results.
        self.scratch = Path(scratch).resolve()
        tempfile.tempdir = str(self.scratch)
        self.blind = False  # an earlier run had stand-ins, and this one may build on it
        self.guessed: set[tuple[str, str, int]] = set()  # this run's samples that have had a stand-in
        self.found = Finding()
        self.wanted: dict[str, estimate.Wanted] = {}  # this run's requests that may be billed
        self.priced_as_batch = batch

    @contextlib.contextmanager
    def run(self, folder: Path, asks: bool) -> Iterator[None]:
        self.found = Finding()
        self.guessed = set()
        self.wanted = {}
        try:
            if folder.resolve().is_relative_to(self.scratch):
                yield
                self.found.changes = False
            else:
                real = self._real_folder(folder, asks)
                store.copy_records(real, folder)
                yield
                self.found.changes = not _is_unchanged(real, folder)
        except DifferentRun:
            # After stand-ins, a later run may differ from the stored one only because of them.
            self.found.mistake = not self.blind
            raise
        except BenchlibError:
            self.found.mistake = True
            raise
        finally:
            if self.guessed:
                self.blind = True
            self._estimate(folder)
            self.tell(Action.FOUND, finding=dataclasses.asdict(self.found))

    def _estimate(self, run: Path) -> None:
        from benchlib import frames  # it loads pandas

        prices = pricing.given()
        calls = {call["key"]: call for call in frames.stored_calls(run) if "reply" in call}
        costs = {key[:KEY_LENGTH]: pricing.cost(call, prices) for key, call in calls.items()}
        self.found.stored = {key: dollars for key, dollars in costs.items() if dollars}
        if self.wanted:
            categories = {task["id"]: task["category"] for task in frames.stored_tasks(run)}
            seen = estimate.stored(calls.values(), categories, run)
            self.found.estimates = estimate.estimates(self.wanted, seen, prices, self.priced_as_batch)

    def _real_folder(self, folder: Path, asks: bool) -> Path:
        """The run folder for which this one, inside the copy, stands."""
        if folder.resolve().is_relative_to(self.copy):
            return self.real / folder.resolve().relative_to(self.copy)
        if asks:
            raise BenchlibError("The notebook must run into its parameter `out`: bl.run(..., out=out).")
        raise RuntimeError("grading outside `out` is not rehearsed")

    @contextlib.contextmanager
    def sample(self, place: Place) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if sample_key(place) not in self.guessed:
                raise
            self.found.problem = f"The method raised {type(error).__name__} on a stand-in reply."

    def fetch(self, call: Slip, backend: Backend, session: Running, send: Send) -> Entry:
        if backend.reuse == "never":  # a baseline is free
            return send()
        short_key = call["key"][:KEY_LENGTH]
        # A reply that is not cached cannot be shared, so its request counts for each job.
        key = short_key if backend.reuse == "cache" else f"{short_key} {self.real}"
        sample = sample_key(call)
        if self.blind or sample in self.guessed:
            self.found.later[key] = call["model"]
        else:
            self.found.now[key] = call["model"]
        self.guessed.add(sample)
        if not pricing.is_unbilled(call["model"], pricing.given()):
            self.wanted[key] = estimate.wanted(call, backend, send.request)
        return Entry(
            model=call["model"],
            endpoint=backend.endpoint,
            content=[],
            options={},
            dropped=[],
            reply={"text": estimate.STAND_IN.format(short_key), "finish": "stop"},
            reusable=False,
        )


def _is_unchanged(real: Path, copy: Path) -> bool:
    """Whether the real run is complete, and playing it again on the copy gave the same grades."""
    from benchlib import frames  # it loads pandas

    manifest = store.read_manifest(real)
    return manifest is not None and manifest["complete"] and frames.same_grades(real, copy)
