"""Kernel isolation on macOS, by Seatbelt profiles.

The browser's worker loads this file by its path, so it imports no benchlib.
"""

import ctypes
import json
import os
import subprocess
import sys

SEATBELT = "/usr/bin/sandbox-exec"
LIBRARIES = [
    "/System/Library",
    "/System/Volumes/Preboot",
    "/private/var/db/dyld",
    "/opt/homebrew/Cellar",  # this and the next hold the libraries of Homebrew's Python
    "/usr/local/Cellar",
]


def available() -> tuple[str, str]:
    """The level of isolation, and no reason against it. Raises if sandbox-exec does not work."""
    probe = [SEATBELT, "-p", "(version 1)(allow default)", "/usr/bin/true"]
    subprocess.run(probe, check=True, capture_output=True)
    return "sandbox-exec", ""


def seatbelt(readable: list[str], scratch: str, program: str | None) -> list[str]:
    """The start of a command that runs under sandbox-exec. The worker and all its forks share this profile."""
    python = [sys.executable, sys.prefix + "/pyvenv.cfg"]
    python += [sys.base_prefix + "/Python", sys.base_prefix + "/Resources"]
    if program:
        python.append(program)
    profile = f"""(version 1) (deny default)
        (allow process-fork sysctl-read file-read-metadata)
        (allow signal process-info* (target same-sandbox))
        (allow process-exec {_beneath(python)})
        (allow file-read* file-map-executable (literal "/") {_beneath([*readable, *python, *LIBRARIES])})
        (allow file-read* file-write* (literal "/dev/null") {_beneath([scratch])})"""
    return [SEATBELT, "-p", profile]


def enter_jail(readable: list[str], scratch: str) -> None:
    """For a browser: from here on, it opens none of the user's files but these, and connects to nothing."""
    profile = f"""(version 1) (allow default)
        (deny network-outbound) (deny network-inbound (local ip))
        (deny file-read-data file-write* {_beneath(["/Users", "/Volumes", "/tmp"])})
        (allow file-read-data {_beneath(readable)})
        (allow file-read-data file-write* {_beneath([scratch])})"""
    error = ctypes.c_char_p()
    if ctypes.CDLL(None).sandbox_init(profile.encode(), ctypes.c_uint64(0), ctypes.byref(error)):
        raise OSError(f"sandbox_init: {error.value!r}")


def _beneath(paths: list[str]) -> str:
    """The part of a rule that matches these paths and all that is inside them."""
    quoted = [json.dumps(os.path.realpath(path), ensure_ascii=False) for path in paths]
    return " ".join(f"(subpath {path})" for path in quoted)
