"""Web pages: finds Chromium, keeps one browser warm, and caches what it draws."""

import atexit
import contextlib
import os
import shutil
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchlib import cache, files, sandbox
from benchlib.core import Status
from benchlib.render import common
from benchlib.render.browser import INSTALL, JAIL, SCRIPT, Browser
from benchlib.sandbox import Outcome, disk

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
_warm: list[Browser] = []  # the running browser, if there is one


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
        return common.lacks_package("Webpage", "playwright", "playwright")
    setting = os.environ.get("BENCHLIB_CHROMIUM")
    if setting:
        return f"BENCHLIB_CHROMIUM is '{setting}', which is no browser's program. Install one with: {INSTALL}"
    return (
        f"Webpage figures need Chromium or Chrome, and not as a snap. Install it with: {INSTALL} "
        "(or set BENCHLIB_CHROMIUM to its program)"
    )


def draw(code: str) -> common.Rendering:
    """A screenshot of the page."""
    program, level = chromium(), sandbox.isolation()
    assert program
    job = {"code": code, "side": common.MAX_SIDE}
    key = files.digest([_version(program), level, job, common.SECONDS, common.MEMORY_MB])
    outcome = _cached(key)
    if not outcome:
        with _turn:
            # Another thread may have drawn the same page while this one waited.
            outcome = _cached(key) or _draw_and_cache(program, level, job, key)
    return common.rendering(outcome)


@atexit.register
def close() -> None:
    """End the browser. The next page starts another."""
    while _warm:
        _warm.pop().close()


def _version(program: Path) -> list[Any]:
    """Changes with the worker's code, the browser and the fonts."""
    code = [files.digest(path.read_bytes()) for path in (SCRIPT, JAIL)]
    return [code, program, program.stat().st_mtime_ns, common.font_files()]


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
        outcome = _warm[0].call(job, common.SECONDS, common.MEMORY_MB)
        disk.check(_warm[0].folder)  # Chromium shares its memory through files there
    except BaseException:
        close()
        raise
    if outcome.failure:
        close()
    return outcome
