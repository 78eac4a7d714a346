"""Web pages: one warm Chromium in a confined worker process draws a page at a time, and each is cached.

Playwright belongs to the thread that started it, and refuses a kernel's event loop. In a process of its
own it serves any thread, and the limits are enforced from outside.
"""

import atexit
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchlib import cache, files
from benchlib.core import NotMeasured, Status
from benchlib.grading import sandbox
from benchlib.grading.render import figures
from benchlib.grading.sandbox import Outcome, confine, pool

SCRIPT = figures.HARNESSES / "web.py"
JAIL = Path(str(confine.KERNEL.__file__))  # the rules that the script loads
SETTINGS = {"PATH": os.defpath, "LANG": "C.UTF-8", "TZ": "UTC"}
INSTALL = "brew install --cask google-chrome" if sys.platform == "darwin" else "sudo apt-get install chromium"
PATIENCE = 180  # seconds of wall time, after which the machine is at fault
NAMES = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
]
_turn = threading.Lock()  # the browser draws one page at a time
_warm: list["Browser"] = []  # the running browser, if there is one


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
                [*pool.python_command(SCRIPT), str(JAIL)],
                cwd=self.folder,
                env={**pool.bare_environment(self.folder), **SETTINGS},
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
        readable = [*pool.python_paths(), *figures.FONTS]
        setup = {"program": str(self.program), "level": self.level, "readable": readable}
        outcome = self.call(setup, seconds=PATIENCE, memory_mb=4096)
        if outcome.failure:
            pool.check_disk(self.folder)
            cause = pool.last_logged(self.folder, default=outcome.detail)[:500]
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
                private = memory.rss - getattr(memory, "shared", 0)
                used[process.pid] = Usage(times.user + times.system, private)
        return used

    def call(self, message: dict[str, Any], seconds: float, memory_mb: int) -> Outcome:
        """The worker's answer, unless the browser first uses `seconds` or `memory_mb` more than it has now."""
        before = self.usage()
        latest = dict(before)  # keeps the processes that end meanwhile, whose time still counts
        deadline = time.monotonic() + PATIENCE
        try:
            waiting = pool.send(self.process, message)
            while not waiting.poll(pool.POLL_MS):
                now = self.usage()
                latest.update(now)
                if _total(now).memory - _total(before).memory > memory_mb << 20:
                    return Outcome(Status.OUT_OF_MEMORY, detail=f"Needed more than {memory_mb} MB.")
                if _total(latest).seconds - _total(before).seconds > seconds:
                    return Outcome(Status.TIMEOUT, detail=f"Ran for more than {seconds:g} s.")
                if time.monotonic() > deadline:
                    raise NotMeasured(f"The browser did not answer in {PATIENCE} s.")
            return Outcome(None, pool.receive(self.process))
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
        message = f"The browser has no temporary folder ({error}). Set TMPDIR to a short path."
        raise NotMeasured(message) from error


def _total(used: dict[int, Usage]) -> Usage:
    return Usage(sum(each.seconds for each in used.values()), sum(each.memory for each in used.values()))


def chromium() -> Path | None:
    """The browser itself. Its launcher script would add the system's extensions, flags and API keys."""
    setting = os.path.expanduser(os.environ.get("BENCHLIB_CHROMIUM", ""))
    names = [setting] if setting else NAMES
    for name in names:
        found = shutil.which(name)
        program = _program_behind(Path(found).resolve()) if found else None
        if program:
            return program
    return None


def _program_behind(command: Path) -> Path | None:
    """The command if it is no script, or else the program that Chrome's or Debian's script would start."""
    with contextlib.suppress(OSError):
        debian = command.parents[1] / "lib" / command.name / command.name
        for program in (command, command.with_name("chrome"), debian):
            if program.is_file() and program.name != "snap":  # a snap cannot start inside our isolation
                with program.open("rb") as file:
                    if file.read(2) != b"#!":
                        return program
    return None


def missing() -> str | None:
    """What this machine lacks to draw a page, if anything."""
    if chromium():
        return figures.lacks_package("Webpage", "playwright", "playwright")
    setting = os.environ.get("BENCHLIB_CHROMIUM")
    if setting:
        return f"BENCHLIB_CHROMIUM is '{setting}', which is no browser's program. Install one with: {INSTALL}"
    return (
        f"Webpage figures need Chromium or Chrome, and not as a snap. Install it with: {INSTALL} "
        "(or set BENCHLIB_CHROMIUM to its program)"
    )


def draw(code: str) -> figures.Rendering:
    """A screenshot of the page."""
    program, level = chromium(), sandbox.isolation()
    assert program
    job = {"code": code, "side": figures.MAX_SIDE}
    key = files.digest([_version(program), level, job, figures.SECONDS, figures.MEMORY_MB])
    outcome = _cached(key)
    if not outcome:
        with _turn:
            # Another thread may have drawn the same page while this one waited.
            outcome = _cached(key) or _draw_and_cache(program, level, job, key)
    return figures.rendering(outcome)


@atexit.register
def close() -> None:
    """End the browser. The next page starts another."""
    while _warm:
        _warm.pop().close()


def _version(program: Path) -> list[Any]:
    """Changes with the worker's code, the browser and the fonts."""
    code = [files.digest(path.read_bytes()) for path in (SCRIPT, JAIL)]
    return [code, program, program.stat().st_mtime_ns, figures.font_files()]


def _cached(key: str) -> Outcome | None:
    entry = cache.get("outcomes", key)
    return Outcome.from_json(entry) if entry else None


def _draw_and_cache(program: Path, level: str, job: dict[str, Any], key: str) -> Outcome:
    # A browser that dies once may have been hit from outside; twice, it is the page's doing.
    outcome = _attempt(program, level, job)
    if outcome.failure == Status.CRASH:
        outcome = _attempt(program, level, job)
    if outcome.failure != Status.CRASH:
        cache.put("outcomes", key, asdict(outcome))
    return outcome


def _attempt(program: Path, level: str, job: dict[str, Any]) -> Outcome:
    """Give the job to the warm browser, which is kept only if it succeeds."""
    if _warm and not _warm[0].serves(program, level):
        close()
    if not _warm:
        _warm.append(Browser(program, level))
    try:
        outcome = _warm[0].call(job, figures.SECONDS, figures.MEMORY_MB)
        pool.check_disk(_warm[0].folder)  # Chromium shares its memory through files there
    except BaseException:
        close()
        raise
    if outcome.failure:
        close()
    return outcome
