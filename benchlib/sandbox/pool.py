"""Hands each job to an idle worker, and caches its outcome."""

import atexit
import functools
import sys
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchlib import cache, files
from benchlib.core import BenchlibError, Status
from benchlib.machine import CORES
from benchlib.sandbox import disk
from benchlib.sandbox.confine import isolation
from benchlib.sandbox.process import Worker, installed, is_package

_cores = threading.Semaphore(CORES)  # each running job holds one


@dataclass(frozen=True)
class Outcome:
    """How a job ended."""

    failure: Status | None  # timeout, crash or out of memory; None if the harness returned
    value: Any = None
    detail: str = ""
    output: str = ""  # the start of what was printed

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "Outcome":
        """The outcome in a worker's answer or in a cache entry."""
        failure = Status(entry["failure"]) if entry["failure"] else None
        return cls(**{**entry, "failure": failure})


class Sandbox:
    """A pool of workers for one harness. Safe to call from many threads.

    Args:
        harness: A Python file with a `main(**arguments)`.
        readable: Paths that it may read, besides Python's own files.
        program: The one program that it may start, which is confined and limited as the harness is.

    Example:
        >>> from pathlib import Path
        >>> from benchlib.sandbox import Sandbox
        >>> harness = Path("double.py").resolve()
        >>> _ = harness.write_text("def main(x): return 2 * x")
        >>> Sandbox(harness).run({"x": 21}, seconds=2).value
        42
    """

    def __init__(self, harness: Path, readable: Sequence[str] = (), program: str | None = None) -> None:
        self.harness = harness
        self.readable = list(readable)
        self.program = program
        self.idle: list[Worker] = []
        atexit.register(self.close)

    @property
    def version(self) -> str:
        """Changes with the harness, the sandbox's code and Python, and when a package is installed."""
        return f"{self._code_version} {sys.version} {installed()}"

    @functools.cached_property
    def _code_version(self) -> str:
        own = self.harness.parent.glob("*.py") if is_package(self.harness) else [self.harness]
        sources = [*sorted(own), *sorted(Path(__file__).parent.glob("*.py"))]
        return files.digest([files.digest(path.read_bytes()) for path in sources])

    def check(self) -> dict[str, str]:
        """Start a worker, so that a sandbox that cannot work says so before any request is made."""
        self.idle.append(self._take())
        return {"isolation": isolation()}

    def run(self, arguments: Mapping[str, Any], seconds: float, memory_mb: int = 2048) -> Outcome:
        """Call the harness within `seconds` of CPU time. Outcomes are cached, all but crashes.

        Raises NotMeasured if the job failed for lack of room on the temporary disk.
        """
        job = {"arguments": arguments, "seconds": float(seconds), "memory": memory_mb << 20}
        key = files.digest([self.version, isolation(), job])
        cached = cache.get("outcomes", key)
        if cached:
            return Outcome.from_json(cached)
        with _cores:
            # A worker that dies once may have been hit from outside; twice, it is the code's doing.
            answer = self._attempt(job) or self._attempt(job)
        if not answer:
            return Outcome(Status.CRASH, detail="The code brought down its sandbox worker.")
        if answer["failure"] != Status.CRASH:  # which the system may have caused, when short of memory
            cache.put("outcomes", key, answer)
        return Outcome.from_json(answer)

    def close(self) -> None:
        """End the idle workers. The next job starts another."""
        while self.idle:
            self.idle.pop().close()

    def _take(self) -> Worker:
        """An idle worker that is still fit for use, or else a new one."""
        level = isolation()
        while True:
            try:
                worker = self.idle.pop()  # not tested first, since another thread may take the last one
            except IndexError:
                break
            if worker.level == level and worker.usable():
                return worker
            worker.close()
        return Worker(self.harness, self.readable, level, self.program)

    def _attempt(self, job: dict[str, Any]) -> dict[str, Any] | None:
        """A worker's answer to the job, or None if the worker did not survive it."""
        worker = self._take()
        answer = None
        try:
            answer = worker.call(job, patience=40 * job["seconds"] + 30)
            if self._may_have_lacked_room(answer):
                disk.check(worker.folder)
        finally:
            if answer and worker.tidy():
                self.idle.append(worker)
            else:
                worker.close()
        if answer and "error" in answer:
            raise BenchlibError(f"The sandbox cannot start: {answer['error']}")
        return answer

    def _may_have_lacked_room(self, answer: dict[str, Any] | None) -> bool:
        """Whether a full disk could explain the answer. A program reports one in words of its own."""
        if self.program or not answer or answer.get("failure") == Status.CRASH:
            return True
        return bool(disk.SYMPTOM.search(str(answer.get("value"))))
