"""Runs model code outside this process: each job in a fresh, confined fork of a warm worker.

A *harness* is a Python file with a `main(**arguments)`. The worker imports it once, so its imports are
paid for once; `main` runs only in the fork, and what it returns comes back as JSON. It may also have a
`prepare(**arguments)`, which runs unconfined before each fork.

`worker` is the script that the workers run. `linux` and `macos` hold the kernel's rules, which need no root.
"""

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
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchlib import files
from benchlib.asking.progress import say
from benchlib.core import BenchlibError, NotMeasured, Status, unknown
from benchlib.files import cache
from benchlib.files.machine import CORES
from benchlib.grading.sandbox import linux, macos

KERNEL = macos if sys.platform == "darwin" else linux
SCRIPT = Path(__file__).with_name("worker.py")
HARNESSES = Path(__file__).parents[1] / "harnesses"
SETTINGS = ["auto", "strict", "unsafe", "process"]
# What model code can do at the levels that fall short.
RISKS = {"seccomp": "read and change your files", "process": "reach your files and the network"}
VARIABLES = {
    "PATH": os.defpath,
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "PYTHONHASHSEED": "0",  # so that verdicts are repeatable
    "PYTHONINTMAXSTRDIGITS": "0",  # a right result may have any number of digits
    "MPLBACKEND": "agg",
    "MALLOC_ARENA_MAX": "1",  # or each thread reserves 64 MB of the limit on memory
    "KMP_AFFINITY": "disabled",  # or PyTorch's OpenMP aborts, since it may not pin its threads
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}
POLL = 0.2  # seconds between two looks at a worker that has not answered
# The share of its time that counts as waiting while a job is ready to run. Only Linux tells that from sleep.
AWAKE = 1 / 30 if sys.platform == "linux" else 1 / 10
LIMITS = {
    Status.TIMEOUT: "Ran for more than {seconds:g} s.",
    Status.OUT_OF_MEMORY: "Needed more than {megabytes} MB.",
}
DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT)
DISK_SYMPTOM = re.compile("No space left on device|Dis[kc] quota exceeded|No usable temporary directory")
DISK_FULL = "The disk with the temporary folder is full. Free some space or set TMPDIR, and run again."
Job = dict[str, Any]  # what a worker is sent, as JSON
_cores = threading.Semaphore(CORES)  # each running job holds one


class NoIsolation(BenchlibError):
    """This machine cannot isolate model code, and the user has not allowed it to run all the same."""


def isolation() -> str:
    """The level of isolation in force, given the variable BENCHLIB_SANDBOX.

    It is "landlock+seccomp" on Linux and "sandbox-exec" on macOS. Less than that raises NoIsolation, unless the
    variable allows it: "seccomp" without Landlock, and "process" without any.
    """
    return _level_for(os.environ.get("BENCHLIB_SANDBOX", "").strip().lower() or "auto")


@functools.cache  # so that the warning is given once
def _level_for(setting: str) -> str:
    if setting not in SETTINGS:
        raise unknown("BENCHLIB_SANDBOX", setting, SETTINGS)
    if not hasattr(os, "fork"):
        raise BenchlibError("The sandbox cannot start: this system has no fork(). On Windows, use WSL 2.")
    level, why = "process", "BENCHLIB_SANDBOX is 'process'"
    try:
        if setting != "process":
            level, why = KERNEL.available()
    except (ImportError, OSError, subprocess.CalledProcessError) as error:
        why = str(error)
    if level in RISKS:
        risk = f"Model code is not isolated ({why}), so it could {RISKS[level]}."
        if setting in ("auto", "strict"):
            raise NoIsolation(f"{risk} To run it all the same: export BENCHLIB_SANDBOX=unsafe")
        say(f"Warning: {risk}")
    return level


@dataclass
class Outcome:
    """How a job ended."""

    failure: Status | None = None  # timeout, crash or out of memory; None if the harness returned
    value: Any = None
    detail: str = ""
    absent: Sequence[str] = ()  # the modules that an import looked for in vain
    doubtful: bool = False  # whether the machine may have caused the failure

    def __post_init__(self) -> None:
        self.failure = Status(self.failure) if self.failure else None

    def verdict(self) -> tuple[Status | None, str]:
        """The failure and its detail, or else the `status` and `detail` that the harness returned, if any."""
        if self.failure:
            return self.failure, self.detail
        status = self.value.get("status")
        return Status(status) if status else None, self.value.get("detail", "")


class Worker:
    """A process in a temporary folder of its own, which answers each line of JSON with another."""

    temporary: str | None = None  # where that folder is made, if not in the usual place

    def __init__(self, sandbox: "Sandbox", version: list[Any]) -> None:
        self.sandbox = sandbox
        self.version = version
        self.busy = False  # whether it owes an answer
        self.folder = ""
        try:
            self.folder = os.path.realpath(tempfile.mkdtemp(prefix="benchlib-", dir=self.temporary))
            self.scratch = f"{self.folder}/scratch"
            os.mkdir(self.scratch, 0o700)
            self.scratch_as_made = os.lstat(self.scratch)
            setup = self.start()
        except OSError as error:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise NotMeasured(DISK_FULL) if error.errno in DISK_ERRORS else self.error(str(error)) from error
        try:
            trial = self.call({**setup, "arguments": {}, "seconds": 60, "megabytes": 4096})
            if trial.failure:
                check_disk(self.folder)
                log = Path(self.folder, "log").read_text(errors="replace").splitlines()
                raise self.error(log[-1] if log else trial.detail)
        except BaseException:
            self.close()
            raise

    def start(self) -> Job:
        """Start the process, and return its setup: it loads the harness, confines itself and tries one fork."""
        level, harness, program = isolation(), self.sandbox.harness, self.sandbox.program
        readable = [*python_paths(), *self.sandbox.readable]
        prefix = []
        if level == "sandbox-exec":
            prefix = macos.seatbelt([*readable, str(SCRIPT), str(harness.parent)], self.folder, program)
        with linux.plan(level, readable, self.scratch, program) as plan:
            self.launch([*prefix, *python_command(SCRIPT)], plan["descriptors"])
        return {"harness": str(harness), "scratch": self.scratch, "program": program, **plan}

    def launch(self, command: list[str], descriptors: Sequence[int] = ()) -> None:
        """Run the command with only the variables that Python needs, so that it inherits no key."""
        variables = {"HOME": self.folder, "TMPDIR": self.folder, "PYTHONUSERBASE": site.getuserbase()}
        if libraries := os.environ.get("LD_LIBRARY_PATH"):
            variables["LD_LIBRARY_PATH"] = libraries
        with open(f"{self.folder}/log", "wb") as log:
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                env={**variables, **VARIABLES},
                start_new_session=True,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                pass_fds=descriptors,
            )

    def error(self, cause: str) -> Exception:
        return BenchlibError(f"The sandbox cannot start: {cause}")

    def call(self, job: Job) -> Outcome:
        """Hand the job over, and wait for its outcome. A worker whose job passed a limit here stays busy."""
        assert self.process.stdin and self.process.stdout
        self.busy = True
        try:
            self.process.stdin.write(json.dumps(job).encode() + b"\n")
            self.process.stdin.flush()
            outcome = self.watch(job, self.process.stdout.fileno())
            if not outcome:
                answer = json.loads(self.process.stdout.readline())
                if "error" in answer:
                    raise self.error(answer["error"])
                outcome, self.busy = Outcome(**answer), False
        except (OSError, ValueError):
            return Outcome(Status.CRASH, detail="The code brought down its sandbox worker.", doubtful=True)
        if outcome.failure in LIMITS:
            outcome.detail = LIMITS[outcome.failure].format(**job)
        return outcome

    def watch(self, job: Job, pipe: int) -> Outcome | None:
        """Wait until there is an answer, or else say which limit the job has passed.

        Waiting is counted in looks, since the clock goes on while the whole job is suspended.
        """
        answer = select.poll()
        answer.register(pipe, select.POLLIN)
        waited = 0.0
        while not answer.poll(1000 * POLL):
            family = self.family()
            seconds, memory = self.usage(family)
            is_asleep = family and not any(map(is_awake, family))
            waited += POLL if is_asleep else POLL * AWAKE
            if memory > job["megabytes"] << 20:
                return Outcome(Status.OUT_OF_MEMORY)
            if seconds > job["seconds"]:
                return Outcome(Status.TIMEOUT)
            if stalled := self.stalled(job, waited):
                return stalled
        return None

    def usage(self, family: list[psutil.Process]) -> tuple[float, int]:
        """The CPU time of the job's processes, and the memory that they do not share."""
        seconds = private = 0
        for process in family:
            with contextlib.suppress(psutil.Error):
                memory = process.memory_info()
                seconds += sum(process.cpu_times()[:4])  # with the children that have ended
                private += memory.rss - getattr(memory, "shared", 0)
        return seconds, private

    def stalled(self, job: Job, waited: float) -> Outcome | None:
        """The outcome of a job that has waited too long."""
        return Outcome(Status.TIMEOUT, doubtful=True) if waited > job["seconds"] + 1 else None

    def recover(self) -> bool:
        """Empty the scratch folder after a job, and say whether the worker is as new."""
        try:
            if os.lstat(self.scratch)[:3] != self.scratch_as_made[:3]:  # its mode, inode and device
                return False
            for entry in list(os.scandir(self.scratch)):
                if entry.is_dir(follow_symlinks=False):
                    shutil.rmtree(entry)
                else:
                    os.unlink(entry)
        except (OSError, RecursionError):
            return False
        return True

    def family(self) -> list[psutil.Process]:
        """All the processes that descend from the worker."""
        with contextlib.suppress(psutil.Error):
            return psutil.Process(self.process.pid).children(recursive=True)
        return []

    def close(self) -> None:
        """End the worker with all that it started, and remove its folder."""
        if self.process.returncode is None:  # not yet reaped, so its id still names its own session
            family = self.family()
            os.kill(self.process.pid, signal.SIGKILL)
            for process in psutil.process_iter():
                with contextlib.suppress(OSError, psutil.Error):
                    if process in family or (process.pid and os.getsid(process.pid) == self.process.pid):
                        process.kill()
        with contextlib.suppress(OSError, ValueError):
            self.process.communicate()
        with contextlib.suppress(RecursionError):
            shutil.rmtree(self.folder, ignore_errors=True)
        if os.path.exists(self.folder):  # the code made folders that are locked, or very deep
            subprocess.run(["chmod", "-R", "u+rwx", self.folder], capture_output=True)
            subprocess.run(["rm", "-rf", self.folder], capture_output=True)


class Sandbox:
    """A pool of workers for one harness. Safe to call from many threads.

    Args:
        harness: A Python file with a `main(**arguments)`.
        readable: Paths that it may read, besides Python's own files.
        program: The one program that it may start, which is confined and limited as the harness is.
        kind: The class of its workers.
    """

    def __init__(
        self,
        harness: Path,
        readable: Sequence[str] = (),
        program: str | None = None,
        kind: type[Worker] = Worker,
    ) -> None:
        self.harness = harness
        self.readable = readable
        self.program = program
        self.kind = kind
        self.idle: list[Worker] = []
        atexit.register(self.close)
        if hasattr(os, "fork"):
            os.register_at_fork(after_in_child=self.idle.clear)  # they are still the parent's

    def check(self) -> dict[str, str]:
        """Start a worker, so that a sandbox that cannot work says so before any request is made."""
        self.idle.append(self._take(self._version()))
        return {"isolation": isolation()}

    def run(
        self, arguments: dict[str, Any], seconds: float, memory_mb: int = 2048, needs: Any = None
    ) -> Outcome:
        """Call the harness within `seconds` of CPU time. The outcome is cached until the job or `needs` changes.

        A doubtful failure is tried again, and never cached. Raises NotMeasured if the machine is at fault.
        """
        job = {"arguments": arguments, "seconds": float(seconds), "megabytes": memory_mb}
        version = self._version(needs)
        key = files.digest([version, job])
        if cached := cache.get("outcomes", key):
            return Outcome(**cached)
        with _cores:
            outcome = self._attempt(job, version)
            if outcome.doubtful:
                outcome = self._attempt(job, version)
        if outcome.failure == Status.NOT_MEASURED:
            raise NotMeasured(outcome.detail)
        if not outcome.doubtful:
            cache.put("outcomes", key, vars(outcome))
        return outcome

    def close(self) -> None:
        """End the idle workers. The next job starts another."""
        while self.idle:
            self.idle.pop().close()

    def _version(self, needs: Any = None) -> list[Any]:
        """All that an outcome depends on besides its job. A folder's date changes when a package is installed."""
        installed = [os.stat(folder).st_mtime_ns for folder in package_folders()]
        return [isolation(), self._code_version, sys.version, installed, needs]

    @functools.cached_property
    def _code_version(self) -> str:
        sources = sorted([*self.harness.parent.glob("*.py"), *SCRIPT.parent.glob("*.py")])
        return self.harness.name + files.digest(b"".join(map(Path.read_bytes, sources)))

    def _take(self, version: list[Any]) -> Worker:
        """An idle worker that is still fit for use, or else a new one."""
        with contextlib.suppress(IndexError):  # not tested first, since another thread may take the last one
            while worker := self.idle.pop():
                is_whole = worker.process.poll() is None and os.path.isdir(worker.scratch)
                if is_whole and worker.version == version:
                    return worker
                worker.close()
        return self.kind(self, version)

    def _attempt(self, job: Job, version: list[Any]) -> Outcome:
        worker = self._take(version)
        try:
            outcome = worker.call(job)
            # A program reports a full disk in words of its own.
            if self.program or outcome.doubtful or DISK_SYMPTOM.search(str(outcome.value)):
                check_disk(worker.folder)
        except BaseException:
            worker.close()
            raise
        if not worker.busy and not outcome.doubtful and worker.recover():
            self.idle.append(worker)
        else:
            worker.close()
        return outcome


def is_awake(process: psutil.Process) -> bool:
    """Whether one of its threads may be running, or waiting for a CPU or the disk."""
    if sys.platform == "linux":
        with contextlib.suppress(psutil.Error):  # a thread has just ended
            states = [psutil.Process(thread.id).status() for thread in process.threads()]
            return psutil.STATUS_RUNNING in states or psutil.STATUS_DISK_SLEEP in states
    return True


def check_disk(folder: str) -> None:
    """Raise NotMeasured unless the folder has room for a megabyte. Only writing shows a quota."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(1 << 20))  # zeros would fit on a disk that compresses
    except OSError as error:
        if error.errno in DISK_ERRORS:
            raise NotMeasured(DISK_FULL) from error


def python_paths() -> list[str]:
    """Python's own files and the system libraries that it links. Never a project on `sys.path`."""
    paths = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    for prefix in (sys.prefix, sys.base_prefix, "/usr", ""):
        paths += [f"{prefix}/lib", f"{prefix}/lib64"]
    paths += [f"{sys.base_prefix}/share/zoneinfo", "/usr/share/zoneinfo"]
    return [*paths, *package_folders(), "/etc/ld.so.cache", "/dev/urandom"]


def package_folders() -> list[str]:
    """The folders that hold installed packages."""
    users = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return list(filter(os.path.isdir, users + site.getsitepackages()))


def python_command(script: Path) -> list[str]:
    """The command that runs a script with this Python's packages, and without its folder on `sys.path`."""
    flags = ["-P"] if site.ENABLE_USER_SITE else ["-P", "-s"]
    return [sys.executable, *flags, "-X", "utf8", str(script)]
