"""Web pages: one warm Chromium in a confined worker process, which draws a page at a time.

Playwright belongs to the thread that started it, and refuses a kernel's event loop. In a process of its
own it serves any thread, and the limits are enforced from outside.
"""

import atexit
import contextlib
import json
import os
import select
import shutil
import site
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from benchlib import cache, files, sandbox
from benchlib.core import NotMeasured, Status
from benchlib.render import common
from benchlib.sandbox import Outcome

SCRIPT = common.HARNESSES / "web.py"
NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"]
NAMES += [f"/Applications/{name}.app/Contents/MacOS/{name}" for name in ("Chromium", "Google Chrome")]
INSTALL = "brew install --cask google-chrome" if sys.platform == "darwin" else "sudo apt-get install chromium"
PATIENCE = 180  # seconds of wall time, after which the machine is at fault


def chromium() -> Path | None:
    """The browser itself. Its launcher script would add the system's extensions, flags and API keys."""
    setting = os.path.expanduser(os.environ.get("BENCHLIB_CHROMIUM", ""))
    for found in filter(None, map(shutil.which, [setting] if setting else NAMES)):
        path = Path(found).resolve()
        with contextlib.suppress(OSError):
            for program in (path, path.with_name("chrome"), path.parents[1] / "lib" / path.name / path.name):
                if program.is_file() and program.name != "snap":  # a snap cannot start inside our isolation
                    with program.open("rb") as file:
                        if file.read(2) != b"#!":
                            return program
    return None


def missing() -> str | None:
    if chromium():
        return common.lacks_package("Webpage", "playwright", "playwright")
    if setting := os.environ.get("BENCHLIB_CHROMIUM"):
        return f"BENCHLIB_CHROMIUM is '{setting}', which is no browser's program. Install one with: {INSTALL}"
    return (
        f"Webpage figures need Chromium or Chrome, and not as a snap. Install it with: {INSTALL} "
        "(or set BENCHLIB_CHROMIUM to its program)"
    )


def draw(code: str) -> common.Rendering:
    program, level = chromium(), sandbox.isolation()
    assert program
    job = {"code": code, "side": common.MAX_SIDE}
    version = [files.digest(SCRIPT.read_bytes()), program, program.stat().st_mtime_ns, common.font_files()]
    key = files.digest([version, level, job, common.SECONDS, common.MEMORY_MB])
    if not (entry := cache.get("outcomes", key)):
        with _turn:
            if not (entry := cache.get("outcomes", key)):
                # A browser that dies once may have been hit from outside; twice, it is the page's doing.
                outcome = _attempt(program, level, job)
                if outcome.failure == Status.CRASH:
                    outcome = _attempt(program, level, job)
                entry = asdict(outcome)
                if outcome.failure != Status.CRASH:
                    cache.put("outcomes", key, entry)
    return common.rendering(Outcome(**{**entry, "failure": entry["failure"] and Status(entry["failure"])}))


_turn = threading.Lock()
_warm: list["_Browser"] = []


@atexit.register
def close() -> None:
    """End the browser. The next page starts another."""
    while _warm:
        _warm.pop().close()


def _attempt(program: Path, level: str, job: dict[str, Any]) -> Outcome:
    if _warm and not _warm[0].serves(program, level):
        close()
    if not _warm:
        _warm.append(_Browser(program, level))
    outcome = None
    try:
        return (outcome := _warm[0].call(job, common.SECONDS, common.MEMORY_MB))
    finally:
        if not outcome or outcome.failure:
            close()


class _Browser:
    def __init__(self, program: Path, level: str) -> None:
        self.program, self.level, self.owner = program, level, os.getpid()
        # Chromium binds a socket in this folder, and such a path has at most 107 bytes.
        short = len(os.path.realpath(tempfile.gettempdir())) < 40
        self.folder = os.path.realpath(tempfile.mkdtemp(prefix="benchlib-", dir=None if short else "/tmp"))
        variables = {"HOME": self.folder, "TMPDIR": self.folder, "PYTHONUSERBASE": site.getuserbase()}
        variables |= {"PATH": os.defpath, "LANG": "C.UTF-8", "TZ": "UTC"}  # no key is inherited
        variables |= {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
        command = [sys.executable, "-P", "-X", "utf8", *["-s"] * (not site.ENABLE_USER_SITE), str(SCRIPT)]
        with open(f"{self.folder}/log", "wb") as log:
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=variables, start_new_session=True, **pipes
            )
        readable = [*sandbox.python_paths(), *common.FONTS]
        try:
            setup = {"program": str(program), "level": level, "readable": readable}
            if (outcome := self.call(setup, PATIENCE, 4096)).failure:
                lines = Path(self.folder, "log").read_text(errors="replace").splitlines() or [outcome.detail]
                raise NotMeasured(
                    f"{program} cannot start: {lines[-1][:500]} Install Chromium with: {INSTALL}"
                )
        except BaseException:
            self.close()
            raise

    def serves(self, program: Path, level: str) -> bool:
        same = (self.program, self.level, self.owner) == (program, level, os.getpid())
        return same and self.process.poll() is None and os.path.isdir(self.folder)

    def family(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.Error):
            return psutil.Process(self.process.pid).children(recursive=True)
        return []

    def usage(self) -> dict[int, tuple[float, int]]:
        """Each process's CPU time, and its memory without the program and libraries that all of them share."""
        used = {}
        for process in self.family():
            with contextlib.suppress(psutil.Error):
                memory = process.memory_info()
                used[process.pid] = sum(process.cpu_times()[:2]), memory.rss - getattr(memory, "shared", 0)
        return used

    def call(self, message: dict[str, Any], seconds: float, memory_mb: int) -> Outcome:
        assert self.process.stdin and self.process.stdout
        before, deadline = self.usage(), time.monotonic() + PATIENCE
        latest, idle = dict(before), sum(memory for _, memory in before.values())
        try:
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()
            waiting = select.poll()
            waiting.register(self.process.stdout, select.POLLIN)
            while not waiting.poll(200):
                latest |= (now := self.usage())
                if sum(memory for _, memory in now.values()) - idle > memory_mb << 20:
                    return Outcome(Status.OUT_OF_MEMORY, detail=f"Needed more than {memory_mb} MB.")
                if sum(cpu - before.get(pid, (0, 0))[0] for pid, (cpu, _) in latest.items()) > seconds:
                    return Outcome(Status.TIMEOUT, detail=f"Ran for more than {seconds:g} s.")
                if time.monotonic() > deadline:
                    raise NotMeasured(f"The browser did not answer in {PATIENCE} s.")
            return Outcome(None, json.loads(self.process.stdout.readline()))
        except (OSError, ValueError):
            return Outcome(Status.CRASH, detail="The page brought down the browser.")

    def close(self) -> None:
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
