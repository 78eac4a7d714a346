"""Runs model code outside this process: each job in a fresh, confined fork of a warm worker.

A *harness* is a Python file with a `main(**arguments)`. The worker imports it once, so its imports are
paid for once; `main` runs only in the fork, and what it returns comes back as JSON. It may also have a
`warm_up()` for the worker's start and a `prepare(**arguments)` for before each fork. Those two run unconfined.
"""

import atexit
import contextlib
import functools
import json
import os
import queue
import select
import shutil
import signal
import site
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchlib import cache, files
from benchlib.core import BenchlibError, Status, unknown
from benchlib.progress import say
from benchlib.sandbox import confine

WORKERS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_cores: queue.Queue[None] = queue.Queue(WORKERS)  # holds one item for each job that is running


@dataclass(frozen=True)
class Outcome:
    failure: Status | None  # timeout, crash or out of memory; None if the harness returned
    value: Any = None
    detail: str = ""
    output: str = ""  # the start of what was printed


def isolation() -> str:
    """The level in force, given BENCHLIB_SANDBOX: "landlock+seccomp", "sandbox-exec" or "process"."""
    return _isolation(os.environ.get("BENCHLIB_SANDBOX", "").strip().lower() or "auto")


@functools.cache
def _isolation(setting: str) -> str:
    if setting not in ("auto", "strict", "process"):
        raise unknown("BENCHLIB_SANDBOX", setting, ["auto", "strict", "process"])
    if not hasattr(os, "fork"):
        raise BenchlibError("The sandbox cannot start: this system has no fork(). On Windows, use WSL 2.")
    level, why = ("process", "BENCHLIB_SANDBOX is 'process'") if setting == "process" else confine.available()
    if level == "process" and setting == "strict":
        raise BenchlibError(f"No kernel isolation ({why}), and BENCHLIB_SANDBOX is 'strict'.")
    if level == "process":
        say(f"Warning: no kernel isolation ({why}). Model code can reach your files and the network.")
    return level


def python_paths() -> list[str]:
    """Python's own files and the system libraries that it links. Never a project on `sys.path`."""
    paths = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    paths += [
        f"{prefix}/{lib}" for prefix in (sys.prefix, sys.base_prefix, "/usr", "") for lib in ("lib", "lib64")
    ]
    paths += [f"{prefix}/share/zoneinfo" for prefix in (sys.base_prefix, "/usr")]
    return [*paths, *_packages(), "/etc/ld.so.cache", "/dev/urandom"]


def _packages() -> list[str]:
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [path for path in [*user, *site.getsitepackages()] if os.path.isdir(path)]


class Sandbox:
    """A pool of workers for one harness. Safe to call from many threads.

    With `program`, the harness may start that program, which is confined and limited as the harness is.
    """

    def __init__(self, harness: Path, readable: Sequence[str] = (), program: str | None = None) -> None:
        self.harness, self.readable, self.program = harness, list(readable), program
        self.idle: list[_Worker] = []
        atexit.register(self.close)

    @functools.cached_property
    def version(self) -> str:
        """Changes with the sandbox's code, with Python, and when a package is installed."""
        code = [self.harness, Path(confine.__file__), Path(__file__).with_name("worker.py")]
        installed = [os.stat(path).st_mtime_ns for path in _packages()]
        return files.digest([[files.digest(path.read_bytes()) for path in code], sys.version, installed])

    def check(self) -> dict[str, str]:
        """Start a worker, so that a sandbox that cannot work says so before any request is made."""
        self.idle.append(self._take())
        return {"isolation": isolation()}

    def run(self, arguments: Mapping[str, Any], seconds: float, memory_mb: int = 2048) -> Outcome:
        """Call the harness within `seconds` of CPU time. Outcomes are cached, all but crashes."""
        job = {"arguments": arguments, "seconds": float(seconds), "memory": memory_mb << 20}
        key = files.digest([self.version, isolation(), job])
        if not (entry := cache.get("outcomes", key)):
            _cores.put(None)
            try:
                # A worker that dies once may have been hit from outside; twice, it is the code's doing.
                entry = self._attempt(job) or self._attempt(job)
            finally:
                _cores.get()
            if not entry:
                return Outcome(Status.CRASH, detail="The code brought down its sandbox worker.")
            if entry["failure"] != Status.CRASH:  # which the system may have caused, when short of memory
                cache.put("outcomes", key, entry)
        return Outcome(**{**entry, "failure": entry["failure"] and Status(entry["failure"])})

    def close(self) -> None:
        while self.idle:
            self.idle.pop().close()

    def _take(self) -> "_Worker":
        level = isolation()
        with contextlib.suppress(IndexError):
            while (worker := self.idle.pop()).level != level or not worker.usable():
                worker.close()
            return worker
        return _Worker(self.harness, self.readable, level, self.program)

    def _attempt(self, job: dict[str, Any]) -> dict[str, Any] | None:
        worker, answer = self._take(), None
        try:
            answer = worker.call(job, patience=40 * job["seconds"] + 30)
        finally:
            self.idle.append(worker) if answer and worker.tidy() else worker.close()
        if answer and "error" in answer:
            raise BenchlibError(f"The sandbox cannot start: {answer['error']}")
        return answer


class _Worker:
    def __init__(self, harness: Path, readable: list[str], level: str, program: str | None = None) -> None:
        self.level, self.folder, self.owner = level, "", os.getpid()
        here = Path(__file__).parent
        readable = [*python_paths(), *readable]
        flags = ["-P", "-X", "utf8"] + ["-s"] * (not site.ENABLE_USER_SITE)
        command = [sys.executable, *flags, str(here / "worker.py")]
        try:
            self.folder = os.path.realpath(tempfile.mkdtemp(prefix="benchlib-"))
            self.scratch = f"{self.folder}/scratch"
            os.mkdir(self.scratch, 0o700)
            self.made = os.lstat(self.scratch)
            if level == "sandbox-exec":
                command = confine.seatbelt(
                    command, [*readable, str(here), str(harness)], self.folder, program
                )
            # No variable is inherited, so no key is. The fixed hash seed makes verdicts repeatable.
            variables = {
                "PYTHONHASHSEED": "0",
                "HOME": self.folder,
                "TMPDIR": self.folder,
                "MPLBACKEND": "agg",
                "PYTHONUSERBASE": site.getuserbase(),
                "MALLOC_ARENA_MAX": "1",  # or each thread reserves 64 MB of the limit on memory
            }
            variables |= {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
            variables |= {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
            with contextlib.ExitStack() as stack:
                plan = confine.Plan()
                if level == "landlock+seccomp":
                    plan = stack.enter_context(confine.landlock(readable, self.scratch, program))
                self.process = subprocess.Popen(
                    command,
                    cwd=self.folder,
                    env=variables,
                    start_new_session=True,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=stack.enter_context(open(f"{self.folder}/log", "wb")),
                    pass_fds=plan.descriptors,
                )
        except OSError as error:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise BenchlibError(f"The sandbox cannot start: {error}.") from error
        setup = {"harness": str(harness), "scratch": self.scratch, "program": program, **vars(plan)}
        answer = self.call(setup, patience=300)
        if not answer or "value" not in answer:  # that of a trial fork
            lines = Path(self.folder, "log").read_text(errors="replace").splitlines() or ["its worker ended"]
            self.close()
            cause = answer.get("error") or answer["detail"] if answer else lines[-1]
            raise BenchlibError(f"The sandbox cannot start: {cause}")

    def usable(self) -> bool:
        return self.owner == os.getpid() and self.process.poll() is None and os.path.isdir(self.scratch)

    def tidy(self) -> bool:
        """Empty the scratch folder, and say whether it is as new."""
        with contextlib.suppress(OSError, RecursionError):
            now = os.lstat(self.scratch)
            if os.path.samestat(now, self.made) and now.st_mode == self.made.st_mode:
                for entry in list(os.scandir(self.scratch)):
                    shutil.rmtree(entry) if entry.is_dir(follow_symlinks=False) else os.unlink(entry)
                return True
        return False

    def call(self, message: dict[str, Any], patience: float) -> dict[str, Any] | None:
        """The worker's answer, or None if it died, was stopped or hung."""
        assert self.process.stdin and self.process.stdout
        try:
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()
            waiting = select.poll()
            waiting.register(self.process.stdout, select.POLLIN)
            deadline = time.monotonic() + patience
            while not waiting.poll(200):
                stopped = psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED
                if stopped or time.monotonic() > deadline:
                    return None
            return json.loads(self.process.stdout.readline())
        except (OSError, ValueError, psutil.Error):
            return None

    def close(self) -> None:
        if self.owner != os.getpid():  # inherited through a fork, and still in its owner's use
            return
        if self.process.returncode is None:  # not yet reaped, so its id still names its own session
            with contextlib.suppress(OSError):
                os.kill(self.process.pid, signal.SIGKILL)
            for pid in psutil.pids():
                with contextlib.suppress(OSError):
                    if pid and os.getsid(pid) == self.process.pid:
                        os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(OSError):
            self.process.communicate()
        with contextlib.suppress(RecursionError):
            shutil.rmtree(self.folder, ignore_errors=True)
        if os.path.exists(self.folder):  # the code made folders that are locked, or very deep
            for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
                subprocess.run([*command, self.folder], capture_output=True)
