"""The persistent cache: one JSON file per key, so that processes and machines share it without a lock."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from benchlib import files
from benchlib.records import Entry

FORMAT = 1


def _path(kind: str, key: str) -> Path:
    return files.cache_folder() / f"v{FORMAT}/{kind}/{key[:2]}/{key}.json"


def get(kind: str, key: str) -> dict[str, Any] | None:
    """The entry, or None if it is missing or damaged."""
    try:
        entry = json.loads(_path(kind, key).read_bytes())
    except (OSError, ValueError):
        return None
    return entry if isinstance(entry, dict) else None


def get_reply(key: str) -> Entry | None:
    """The cached request with this key, if it holds a reply."""
    entry = get("replies", key)
    return cast(Entry, entry) if entry and "reply" in entry else None


def put(kind: str, key: str, entry: Mapping[str, Any]) -> None:
    files.write(_path(kind, key), files.encode(entry))
