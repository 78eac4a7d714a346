"""The persistent cache: one JSON file per key, so that processes and machines share it without a lock."""

import contextlib
import itertools
import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

from benchlib import files
from benchlib.errors import BenchlibError
from benchlib.records import Entry

FORMAT = 1
MOST_SCANNED = 50_000  # files, when replies are looked for without their keys


def folder(kind: str, key: str) -> Path:
    return files.cache_folder() / f"v{FORMAT}/{kind}/{key[:2]}"


def path(kind: str, key: str) -> Path:
    return folder(kind, key) / f"{key}.json"


def get(kind: str, key: str) -> dict[str, Any] | None:
    """The entry, or None if it is missing or damaged."""
    try:
        entry = json.loads(path(kind, key).read_bytes())
    except (OSError, ValueError):
        return None
    return entry if isinstance(entry, dict) else None


def get_reply(key: str, trusts: Callable[[Entry], bool]) -> Entry | None:
    """The cached request with this key, if it holds a reply that can be trusted."""
    entry = cast(Entry | None, get("replies", key))
    return entry if entry and "reply" in entry and trusts(entry) else None


def replies_of(model: str) -> Iterator[Entry]:
    """The model's replies, in no order. In a very large cache, only some of them."""
    name = files.encode(model).strip()
    paths = files.cache_folder().glob(f"v{FORMAT}/replies/*/*.json")
    for found in itertools.islice(paths, MOST_SCANNED):
        with contextlib.suppress(OSError), found.open("rb") as file:
            entry = get_reply(found.stem, lambda entry: True) if name in file.read(len(name) + 20) else None
            if entry and entry["model"] == model:
                yield entry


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
    files.write(path(kind, key), files.encode(entry))


def has(kind: str, key: str) -> bool:
    return path(kind, key).exists()


def remove(kind: str, key: str) -> None:
    path(kind, key).unlink(missing_ok=True)
