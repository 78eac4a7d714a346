"""Web pages: a warm Chromium, in a confined worker that runs `harnesses/web.py`.

Playwright belongs to the thread that started it, and refuses a kernel's event loop. In a process of its
own it serves any thread, and the limits are enforced from outside.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import psutil

from benchlib.core import NotMeasured, Status
from benchlib.grading import sandbox
from benchlib.grading.sandbox import Job, Outcome

INSTALL = "brew install --cask google-chrome" if sys.platform == "darwin" else "sudo apt-get install chromium"
ADVICE = f"Use Chromium or Chrome, not as a snap. Set BENCHLIB_CHROMIUM to its program, or install it with: {INSTALL}"
MAX_WAIT = 180  # seconds, after which the machine is at fault
NAMES = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
]


class Browser(sandbox.Worker):
    """A worker that does not fork, so a page's limits hold for what its processes use more than before."""

    def __init__(self, pool: sandbox.Sandbox, version: list[Any]) -> None:
        # Chromium binds a socket in its folder, and such a path has at most 107 bytes.
        if len(os.fsencode(os.path.realpath(tempfile.gettempdir()))) >= 40:
            self.temporary = "/tmp"
        super().__init__(pool, version)

    def start(self) -> Job:
        self.launch([*sandbox.python_command(self.sandbox.harness), str(sandbox.KERNEL.__file__)])
        program = Path(self.sandbox.program or "")
        # Only a folder that is the browser's own: the user may have put its program among their files.
        own = program.parent if any(program.parent.glob("*.pak")) else program
        readable = [*sandbox.python_paths(), *self.sandbox.readable, str(own), f"{sys.prefix}/bin/node"]
        return {"program": str(program), "level": sandbox.isolation(), "readable": readable}

    def error(self, cause: str) -> Exception:
        return NotMeasured(f"{self.sandbox.program} cannot start: {cause[:500]} {ADVICE}")

    def call(self, job: Job) -> Outcome:
        self.before = super().usage(self.family())
        return super().call(job)

    def usage(self, family: list[psutil.Process]) -> tuple[float, int]:
        (seconds, memory), (seconds_before, memory_before) = super().usage(family), self.before
        return seconds - seconds_before, memory - memory_before

    def stalled(self, job: Job, waited: float) -> Outcome | None:
        silence = Outcome(Status.NOT_MEASURED, detail="The browser did not answer.", doubtful=True)
        return silence if waited > MAX_WAIT else None

    def close(self) -> None:
        with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
            self.process.communicate(timeout=10)  # at the end of its input, it ends all that it started
        super().close()


def chromium() -> str | None:
    """The browser itself. Its launcher script would add the system's extensions, flags and API keys."""
    setting = os.path.expanduser(os.environ.get("BENCHLIB_CHROMIUM", ""))
    for found in filter(None, map(shutil.which, [setting] if setting else NAMES)):
        command = Path(found).resolve()
        debian = command.parent.parent / "lib" / command.name / command.name
        for program in (command, command.with_name("chrome"), debian):
            with contextlib.suppress(OSError), program.open("rb") as file:
                is_script = file.read(2) == b"#!"
                if not is_script and program.name != "snap":  # a snap cannot start inside our isolation
                    return str(program)
    return None
