"""One warm Chromium in a confined worker process, which draws a page at a time.

Playwright belongs to the thread that started it, and refuses a kernel's event loop. In a process of its
own it serves any thread, and the limits are enforced from outside.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchlib.core import NotMeasured, Status
from benchlib.render import common
from benchlib.sandbox import Outcome, confine, disk
from benchlib.sandbox.process import (
    POLL_MS,
    bare_environment,
    last_logged,
    python_command,
    python_paths,
    receive,
    send,
)

SCRIPT = common.HARNESSES / "web.py"
JAIL = Path(str(confine.KERNEL.__file__))  # the rules that the script loads
SETTINGS = {"PATH": os.defpath, "LANG": "C.UTF-8", "TZ": "UTC"}
INSTALL = "brew install --cask google-chrome" if sys.platform == "darwin" else "sudo apt-get install chromium"
PATIENCE = 180  # seconds of wall time, after which the machine is at fault


class Usage(NamedTuple):
    """What one process has used."""

    seconds: float  # of CPU time
    memory: int  # bytes, without the program and libraries that all the processes share


class Browser:
    """A process that runs `harnesses/web.py` and its Chromium, in a temporary folder of its own."""

    def __init__(self, program: Path, level: str) -> None:
        self.program = program
        self.level = level
        self.owner = os.getpid()
        self.folder = _short_folder()
        with open(f"{self.folder}/log", "wb") as log:
            self.process = subprocess.Popen(
                [*python_command(SCRIPT), str(JAIL)],
                cwd=self.folder,
                env={**bare_environment(self.folder), **SETTINGS},
                start_new_session=True,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        try:
            self._set_up()
        except BaseException:
            self.close()
            raise

    def _set_up(self) -> None:
        """Have the worker start Chromium and draw a trial page. Raises with the cause if that fails."""
        readable = [*python_paths(), *common.FONTS]
        setup = {"program": str(self.program), "level": self.level, "readable": readable}
        outcome = self.call(setup, seconds=PATIENCE, memory_mb=4096)
        if outcome.failure:
            disk.check(self.folder)
            cause = last_logged(self.folder, default=outcome.detail)[:500]
            raise NotMeasured(f"{self.program} cannot start: {cause} Install Chromium with: {INSTALL}")

    def serves(self, program: Path, level: str) -> bool:
        """Whether this browser is alive, is this process's own, and is the one that is wanted."""
        same = self.program == program and self.level == level and self.owner == os.getpid()
        return same and self.process.poll() is None and os.path.isdir(self.folder)

    def family(self) -> list[psutil.Process]:
        """All the processes that the worker has started."""
        try:
            return psutil.Process(self.process.pid).children(recursive=True)
        except psutil.Error:
            return []

    def usage(self) -> dict[int, Usage]:
        """What each of those processes has used, by its id."""
        used = {}
        for process in self.family():
            with contextlib.suppress(psutil.Error):
                memory, times = process.memory_info(), process.cpu_times()
                used[process.pid] = Usage(
                    times.user + times.system, memory.rss - getattr(memory, "shared", 0)
                )
        return used

    def call(self, message: dict[str, Any], seconds: float, memory_mb: int) -> Outcome:
        """The worker's answer, unless the browser first uses `seconds` or `memory_mb` more than it has now."""
        before = self.usage()
        latest = dict(before)  # keeps the processes that end meanwhile, whose time still counts
        deadline = time.monotonic() + PATIENCE
        try:
            waiting = send(self.process, message)
            while not waiting.poll(POLL_MS):
                now = self.usage()
                latest.update(now)
                if _total(now).memory - _total(before).memory > memory_mb << 20:
                    return Outcome(Status.OUT_OF_MEMORY, detail=f"Needed more than {memory_mb} MB.")
                if _total(latest).seconds - _total(before).seconds > seconds:
                    return Outcome(Status.TIMEOUT, detail=f"Ran for more than {seconds:g} s.")
                if time.monotonic() > deadline:
                    raise NotMeasured(f"The browser did not answer in {PATIENCE} s.")
            return Outcome(None, receive(self.process))
        except (OSError, ValueError):
            return Outcome(Status.CRASH, detail="The page brought down the browser.")

    def close(self) -> None:
        """End the worker with all that it started, and remove its folder."""
        if self.owner != os.getpid():  # inherited through a fork, and still in its owner's use
            return
        if self.process.returncode is None:  # not yet reaped, so its id is still its own
            with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
                self.process.communicate(timeout=10)  # at the end of its input, it ends all that it started
        if self.process.returncode is None:
            for process in self.family():
                with contextlib.suppress(psutil.Error):
                    process.kill()
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)


def _short_folder() -> str:
    """A new temporary folder. Chromium binds a socket in it, and such a path has at most 107 bytes."""
    try:
        usual_is_short = len(os.fsencode(os.path.realpath(tempfile.gettempdir()))) < 40
        return os.path.realpath(tempfile.mkdtemp(prefix="benchlib-", dir=None if usual_is_short else "/tmp"))
    except OSError as error:
        raise NotMeasured(
            f"The browser has no temporary folder ({error}). Set TMPDIR to a short path."
        ) from error


def _total(used: dict[int, Usage]) -> Usage:
    return Usage(sum(each.seconds for each in used.values()), sum(each.memory for each in used.values()))
