"""What benchlib needs to know of the machine and the process that it runs in."""

import contextlib
import functools
import importlib.metadata
import os
import platform
import re

# The cores that this process may use, which in a container or a batch job are fewer than the machine has.
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
KEY_FIELD = re.compile(r"(x-)?api[_-]?key|authorization|password", re.I)
NAMED_SECRET = re.compile(r"""(?i)((?:key|token|secret|password)["']?(?:: *str)? *[=:] *)(["']).*?\2""")
LIKE_A_KEY = re.compile(r"(?<![\w-])(?:sk-|hf_|(?=[\w-]{24})(?=[\w-]*\d))[\w-]+|(?<=Bearer )[\w.-]+")
PACKAGES = ("datasets", "openai", "pandas", "papermill", "pillow", "pylint", "torch", "transformers")
SHORTEST_SECRET = 8  # a shorter value, such as "EMPTY", is a stand-in and could be part of any text


@functools.cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "system": platform.system()}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


def masked(source: str) -> str:
    """Source code without whatever looks like a key."""
    return LIKE_A_KEY.sub("...", NAMED_SECRET.sub(r"\1\2...\2", source))


def without_keys(error: object) -> str:
    """The error's text with every key of the environment blanked out, since an error may quote one."""
    text = str(error)
    for name, value in os.environ.items():
        if SECRET_NAME.search(name) and len(value.strip()) >= SHORTEST_SECRET:
            text = text.replace(value.strip(), "[key]")
    return text


def holds_key(value: object) -> bool:
    """Whether text, or anything in a mapping or list, is a key of the environment or is called one."""
    if isinstance(value, dict):
        return any(KEY_FIELD.fullmatch(str(name)) or holds_key(item) for name, item in value.items())
    if isinstance(value, list | tuple):
        return any(map(holds_key, value))
    return isinstance(value, str) and len(value) >= 16 and without_keys(value) != value
