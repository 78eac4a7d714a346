"""The persistent cache: one JSON file per key, so that processes and machines share it without a lock."""

import json
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

from benchlib import files
from benchlib.errors import BenchlibError
from benchlib.records import Entry

FORMAT = 1


def folder(kind: str, key: str) -> Path:
    return files.cache_folder() / f"v{FORMAT}/{kind}/{key[:2]}"


def _path(kind: str, key: str) -> Path:
    return folder(kind, key) / f"{key}.json"


def get(kind: str, key: str) -> dict[str, Any] | None:
    """The entry, or None if it is missing or damaged."""
    try:
        entry = json.loads(_path(kind, key).read_bytes())
    except (OSError, ValueError):
        return None
    return entry if isinstance(entry, dict) else None


def get_reply(key: str, trusts: Callable[[Entry], bool]) -> Entry | None:
    """The cached request with this key, if it holds a reply that can be trusted."""
    entry = cast(Entry | None, get("replies", key))
    return entry if entry and "reply" in entry and trusts(entry) else None


def check_writable(folder: Path) -> None:
    """Find out before a request is paid for that its reply could not be kept."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BenchlibError(
            f"Cannot write to the cache, {folder}: {error.strerror}. Set BENCHLIB_CACHE to a folder of your own."
        ) from error


def put(kind: str, key: str, entry: Mapping[str, Any]) -> None:
    files.write(_path(kind, key), files.encode(entry))
