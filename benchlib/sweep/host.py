"""Runs one job, on a thread of the sweep or of a Dask worker, and carries its kernel's messages."""

import contextlib
import json
import socket
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

# Reports need it, and pyarrow 25 crashes if a thread that later ends is the first to load it (apache/arrow#50471).
import pandas  # noqa: F401

from benchlib import files, pricing
from benchlib.core import BenchlibError
from benchlib.machine import without_keys
from benchlib.notebook import execute, playing, reading
from benchlib.notebook.jobs import Job
from benchlib.sweep import kernel, paying, rehearsal
from benchlib.sweep.messages import Action, Answer, Finding, Message, Word

Tell = Callable[[Message], Answer]


@dataclass(frozen=True)
class Order:
    """All that travels to a worker. It holds no key, and nothing of the sweep's environment."""

    job: Job
    rehearse: bool
    cwd: Path
    cache: Path
    variables: Mapping[str, str] = field(default_factory=dict)  # what a worker sets for the kernel
    prices: pricing.Prices = field(default_factory=dict)  # the user's
    batch: bool = False
    attended: bool = False  # it is the only job, so its progress goes straight to the terminal


@dataclass
class Outcome:
    """How a job, or its rehearsal, ended."""

    error: str = ""
    refused: bool = False  # the ledger turned a request down
    notices: list[str] = field(default_factory=list)
    # What a rehearsal finds. Requests are keys, each with its model.
    now: dict[str, str] = field(default_factory=dict)
    later: dict[str, str] = field(default_factory=dict)  # they come after replies that are not yet made
    uncounted: str = ""  # why there may be more
    finished: bool = False
    blocked: str = ""  # the model whose account stopped the job
    estimates: dict[str, Any] = field(default_factory=dict)  # as in a Finding
    stored: dict[str, float] = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        """Whether it ended with an error that a spent budget does not explain."""
        return bool(self.error) and not self.refused


def work(order: Order, tell: Tell, worker: str = "") -> Outcome:
    """Run or rehearse a job. Never raises: whatever goes wrong is this job's alone."""
    attempt = _Attempt(order, tell, worker)
    outcome = attempt.outcome
    try:
        attempt.run()
    except KeyboardInterrupt:
        outcome.error = "Interrupted."
    except BenchlibError as error:
        outcome.error = without_keys(error)
    except Exception as error:
        outcome.error = without_keys(f"{type(error).__name__}: {error}")
    outcome.uncounted = without_keys(outcome.uncounted)
    return outcome


class _Attempt:
    """One try at an order. It fills in `outcome` as it goes."""

    def __init__(self, order: Order, tell: Tell, worker: str) -> None:
        self.order = order
        self.tell = tell
        self.sender = {"job": order.job.name, "attempt": uuid.uuid4().hex, "worker": worker}
        # A worker's own working directory is not the sweep's.
        self.job = replace(order.job, path=order.cwd / order.job.path, out=order.cwd / order.job.out)
        self.outcome = Outcome()
        self.findings: list[Finding] = []
        self.unfinished_line = ""  # of what the kernel has said
        self.lock = threading.Lock()  # one message at a time, so that each gets its own answer

    def run(self) -> None:
        if self.answer({"action": Action.BEGIN}).word != Word.GO:
            raise KeyboardInterrupt
        self.job.check_keys()
        if self.order.rehearse:
            self.rehearse()
        else:
            self.execute()

    def answer(self, message: Message) -> Answer:
        """Keep what belongs in the outcome, and pass any other message on to the ledger."""
        if message["action"] == Action.FOUND:
            self.findings.append(Finding(**message["finding"]))
            return Answer(Word.GO)
        if message["action"] == Action.BLOCKED:
            self.outcome.blocked = message["model"]
            return Answer(Word.GO)
        with self.lock:
            answer = self.tell(message | self.sender)
        if answer.word == Word.REFUSED:
            self.outcome.refused = True
        return answer

    @contextlib.contextmanager
    def watched_kernel(self, echo: Callable[[str], object], **settings: str) -> Iterator[execute.Kernel]:
        """How to start a kernel whose messages reach `answer`. `settings` are for its watcher."""
        with _listening(self.answer) as address:
            of_watcher = json.dumps({"address": address, "batch": self.order.batch, **settings})
            launcher = ["-P", "-m", kernel.__name__, of_watcher]
            variables = {
                **self.order.variables,
                "BENCHLIB_CACHE": str(self.order.cache),
                pricing.VARIABLE: json.dumps(self.order.prices, ensure_ascii=False),
            }
            yield execute.Kernel(launcher, variables, self.order.cwd, echo)

    def execute(self) -> None:
        paying.wait_for_lock(self.job.out, "notebook")
        with self.watched_kernel(execute.Kernel().echo if self.order.attended else self.hear) as watched:
            execute.execute(self.job, watched)

    def hear(self, text: str) -> None:
        """Pass on the kernel's lines as they come, without the progress bars, which redraw theirs."""
        *lines, self.unfinished_line = (self.unfinished_line + text).split("\n")
        for line in lines:
            if line and "\r" not in line:
                self.outcome.notices.append(without_keys(line))
                self.answer({"action": Action.NOTICE, "text": without_keys(line)})

    def rehearse(self) -> None:
        notebook = reading.read(self.job.path)
        is_reported = rehearsal.is_reported(notebook, self.job.out)
        notebook.cells = rehearsal.cells_to_rehearse(notebook)
        self.order.cache.mkdir(parents=True, exist_ok=True)
        # Inside the cache, so that images are linked and not copied.
        with tempfile.TemporaryDirectory(prefix=".rehearsal-", dir=self.order.cache) as scratch:
            copy = Path(scratch, "out")
            trial = Job(Path(scratch, self.job.path.name), {**self.job.values, "out": str(copy)}, copy)
            files.write(trial.path, files.encode(notebook))
            self.play_trial(trial)

        outcome = self.outcome
        for finding in self.findings:
            outcome.now |= finding.now
            outcome.later |= finding.later
            outcome.estimates |= finding.estimates
            outcome.stored |= finding.stored
            outcome.uncounted = finding.problem or outcome.uncounted
        unchanged = bool(self.findings) and not any(finding.changes for finding in self.findings)
        outcome.finished = is_reported and unchanged and not outcome.now and not outcome.uncounted

    def play_trial(self, trial: Job) -> None:
        """Raises for a user's mistake. A crash, or an error that stand-ins may explain, only ends the count."""

        def with_real_folder(message: str) -> str:
            return message.replace(str(trial.out), str(self.order.job.out))

        folders = {"copy": str(trial.out), "real": str(self.job.out)}
        try:
            with (
                tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
                self.watched_kernel(lambda text: None, scratch=scratch, **folders) as quiet,
            ):
                execute.play(trial, quiet)
        except execute.NotebookCrashed as crash:
            self.outcome.uncounted = with_real_folder(crash.cause)
        except BenchlibError as error:
            if not _stand_ins_may_explain(self.findings):
                raise BenchlibError(with_real_folder(str(error))) from None
            self.outcome.uncounted = with_real_folder(str(error))


def _stand_ins_may_explain(findings: Sequence[Finding]) -> bool:
    had_stand_ins = any(finding.now for finding in findings)
    return had_stand_ins and not findings[-1].mistake


@contextlib.contextmanager
def _listening(tell: Tell) -> Iterator[str]:
    """The address of a socket for one kernel, in a folder that only this user can enter."""
    with playing.socket_folder() as folder, socket.socket(socket.AF_UNIX) as server:
        address = f"{folder}/sweep"
        server.bind(address)
        server.listen()
        server.settimeout(300)
        threading.Thread(target=_serve, args=(server, tell), daemon=True).start()
        yield address


def _serve(server: socket.socket, tell: Tell) -> None:
    """Answer each line of the first connection, until the kernel ends."""
    with contextlib.suppress(OSError, ValueError):
        connection, _ = server.accept()
        with connection, connection.makefile("r", encoding="utf-8") as lines:
            for line in lines:
                answer = tell(json.loads(line))
                connection.sendall(f"{answer.to_json()}\n".encode())
