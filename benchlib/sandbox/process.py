"""A worker as benchlib sees it: starting its process, sending it a job, and cleaning up after it."""

import contextlib
import json
import os
import select
import shutil
import signal
import site
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from benchlib.core import BenchlibError, NotMeasured
from benchlib.sandbox import disk, linux, macos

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
            if error.errno in disk.ERRORS:
                raise NotMeasured(disk.FULL) from error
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
            disk.check(self.folder)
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
