"""Hands each job to an idle worker and caches its outcome. Starts workers, and cleans up after them."""

import atexit
import contextlib
import errno
import functools
import json
import os
import re
import select
import shutil
import signal
import site
import subprocess
import sys
import sysconfig
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchlib import cache, files
from benchlib.core import BenchlibError, NotMeasured, Status
from benchlib.grading.sandbox import linux, macos
from benchlib.grading.sandbox.confine import isolation
from benchlib.machine import CORES

_cores = threading.Semaphore(CORES)  # each running job holds one
SCRIPT = Path(__file__).with_name("worker.py")
POLL_MS = 200  # between two looks at a process that has not answered
SETTINGS = {
    "PYTHONHASHSEED": "0",  # so that verdicts are repeatable
    "PYTHONINTMAXSTRDIGITS": "0",  # a right result may have any number of digits
    "MPLBACKEND": "agg",
    "MALLOC_ARENA_MAX": "1",  # or each thread reserves 64 MB of the limit on memory
    "KMP_AFFINITY": "disabled",  # or PyTorch's OpenMP aborts, since it may not pin its threads
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}
DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT)
DISK_SYMPTOM = re.compile("No space left on device|Dis[kc] quota exceeded|No usable temporary directory")
MIN_ROOM = 1 << 20  # bytes; a disk with less counts as full
DISK_FULL = "The disk with the temporary folder is full. Free some space or set TMPDIR, and run again."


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


class Worker:
    """A process that runs `worker.py` for one harness, in a temporary folder of its own."""

    def __init__(self, harness: Path, readable: list[str], level: str, program: str | None = None) -> None:
        self.level = level
        self.installed = installed()
        self.owner = os.getpid()
        self.folder = ""
        try:
            self._make_folders()
            plan = self._start(harness, [*python_paths(), *readable], program)
        except OSError as error:
            shutil.rmtree(self.folder, ignore_errors=True)
            if error.errno in DISK_ERRORS:
                raise NotMeasured(DISK_FULL) from error
            raise BenchlibError(f"The sandbox cannot start: {error}.") from error
        self._set_up({"harness": str(harness), "scratch": self.scratch, "program": program, **vars(plan)})

    def _make_folders(self) -> None:
        self.folder = os.path.realpath(tempfile.mkdtemp(prefix="benchlib-"))
        self.scratch = f"{self.folder}/scratch"
        os.mkdir(self.scratch, 0o700)
        self.scratch_as_made = os.lstat(self.scratch)

    def _start(self, harness: Path, readable: list[str], program: str | None) -> linux.Plan:
        """Start the process. Returns the plan by which it is to confine itself, which is empty off Linux."""
        command = python_command(SCRIPT)
        plan = linux.Plan()
        with contextlib.ExitStack() as stack:
            if self.level == "sandbox-exec":
                own_files = [str(SCRIPT.parent), str(harness.parent if is_package(harness) else harness)]
                command = macos.seatbelt(command, [*readable, *own_files], self.folder, program)
            elif self.level == "landlock+seccomp":
                plan = stack.enter_context(linux.landlock(readable, self.scratch, program))
            elif self.level == "seccomp":
                plan = linux.seccomp(program)
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                env={**bare_environment(self.folder), **SETTINGS},
                start_new_session=True,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stack.enter_context(open(f"{self.folder}/log", "wb")),
                pass_fds=plan.descriptors,
            )
        return plan

    def _set_up(self, setup: dict[str, Any]) -> None:
        """Have the worker load its harness and try one fork. Raises with the cause if that fails."""
        answer = self.call(setup, patience=300)
        if not answer:
            cause = last_logged(self.folder, default="its worker ended")
        elif "value" not in answer:
            cause = answer.get("error") or answer["detail"]
        else:
            return
        try:
            check_disk(self.folder)
        finally:
            self.close()
        raise BenchlibError(f"The sandbox cannot start: {cause}")

    def usable(self) -> bool:
        """Whether the worker is this process's own, is alive, has its scratch folder and knows today's packages."""
        is_alive = self.owner == os.getpid() and self.process.poll() is None
        return is_alive and os.path.isdir(self.scratch) and self.installed == installed()

    def call(self, message: dict[str, Any], patience: float) -> dict[str, Any] | None:
        """The worker's answer, or None if it died, was stopped, or hung for `patience` seconds."""
        try:
            waiting = send(self.process, message)
            deadline = time.monotonic() + patience
            while not waiting.poll(POLL_MS):
                stopped = psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED
                if stopped or time.monotonic() > deadline:
                    return None
            return receive(self.process)
        except (OSError, ValueError, psutil.Error):
            return None

    def tidy(self) -> bool:
        """Empty the scratch folder, and say whether it is as new."""
        try:
            now = os.lstat(self.scratch)
            if not os.path.samestat(now, self.scratch_as_made) or now.st_mode != self.scratch_as_made.st_mode:
                return False
            for entry in list(os.scandir(self.scratch)):
                if entry.is_dir(follow_symlinks=False):
                    shutil.rmtree(entry)
                else:
                    os.unlink(entry)
        except (OSError, RecursionError):
            return False
        return True

    def close(self) -> None:
        """End the worker with all that it started, and remove its folder."""
        if self.owner != os.getpid():  # inherited through a fork, and still in its owner's use
            return
        if self.process.returncode is None:  # not yet reaped, so its id still names its own session
            _kill_session(self.process.pid)
        with contextlib.suppress(OSError):
            self.process.communicate()
        _remove(self.folder)


def _kill_session(leader: int) -> None:
    with contextlib.suppress(OSError):
        os.kill(leader, signal.SIGKILL)
    for pid in psutil.pids():
        with contextlib.suppress(OSError):
            if pid != 0 and os.getsid(pid) == leader:
                os.kill(pid, signal.SIGKILL)


def _remove(folder: str) -> None:
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if os.path.exists(folder):  # the code made folders that are locked, or very deep
        subprocess.run(["chmod", "-R", "u+rwx", folder], capture_output=True)
        subprocess.run(["rm", "-rf", folder], capture_output=True)


def check_disk(folder: str) -> None:
    """Raise NotMeasured unless the folder has room. Only writing shows a quota."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(MIN_ROOM))  # zeros would fit on a disk that compresses
    except OSError as error:
        if error.errno in DISK_ERRORS:
            raise NotMeasured(DISK_FULL) from error


class Sandbox:
    """A pool of workers for one harness. Safe to call from many threads.

    Args:
        harness: A Python file with a `main(**arguments)`.
        readable: Paths that it may read, besides Python's own files.
        program: The one program that it may start, which is confined and limited as the harness is.

    Example:
        >>> from pathlib import Path
        >>> from benchlib.grading.sandbox import Sandbox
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
                check_disk(worker.folder)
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
        return bool(DISK_SYMPTOM.search(str(answer.get("value"))))


def python_paths() -> list[str]:
    """Python's own files and the system libraries that it links. Never a project on `sys.path`."""
    paths = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    for prefix in (sys.prefix, sys.base_prefix, "/usr", ""):
        paths += [f"{prefix}/lib", f"{prefix}/lib64"]
    paths += [f"{sys.base_prefix}/share/zoneinfo", "/usr/share/zoneinfo"]
    return [*paths, *package_folders(), "/etc/ld.so.cache", "/dev/urandom"]


def package_folders() -> list[str]:
    """The folders that hold installed packages."""
    folders = site.getsitepackages()
    if site.ENABLE_USER_SITE:
        folders = [site.getusersitepackages(), *folders]
    return [folder for folder in folders if os.path.isdir(folder)]


def installed() -> list[int]:
    """Changes when a package is installed or removed."""
    return [os.stat(folder).st_mtime_ns for folder in package_folders()]


def python_command(script: Path) -> list[str]:
    """The command that runs a script with this Python's packages, and without its folder on `sys.path`."""
    flags = ["-P", "-X", "utf8"]
    if not site.ENABLE_USER_SITE:
        flags.append("-s")
    return [sys.executable, *flags, str(script)]


def is_package(harness: Path) -> bool:
    """Whether the harness has further files in its folder, which it imports as `from . import name`."""
    return harness.name == "__init__.py"


def bare_environment(folder: str) -> dict[str, str]:
    """The variables that Python needs to run in `folder`. No other is inherited, so no key is."""
    variables = {"HOME": folder, "TMPDIR": folder, "PYTHONUSERBASE": site.getuserbase()}
    if "LD_LIBRARY_PATH" in os.environ:
        variables["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
    return variables


def send(process: "subprocess.Popen[bytes]", message: dict[str, Any]) -> "select.poll":
    """Write a line of JSON to the process. Returns an object whose `poll` waits for the answer."""
    assert process.stdin and process.stdout
    process.stdin.write(json.dumps(message).encode() + b"\n")
    process.stdin.flush()
    waiting = select.poll()
    waiting.register(process.stdout, select.POLLIN)
    return waiting


def receive(process: "subprocess.Popen[bytes]") -> Any:
    """Read a line of JSON from the process. Raises ValueError if it has ended."""
    assert process.stdout
    return json.loads(process.stdout.readline())


def last_logged(folder: str, default: str) -> str:
    """The last line of the file `log` in a process's folder."""
    lines = Path(folder, "log").read_text(errors="replace").splitlines()
    return lines[-1] if lines else default
