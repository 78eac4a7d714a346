"""The persistent cache: one JSON file for each key, which threads, commands and machines share."""

import contextlib
import itertools
import json
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.errors import BenchlibError, Stopped

FORMAT = 1
MAX_SCANNED = 50_000  # files, when replies are looked for without their keys


def path(kind: str, key: str) -> Path:
    return files.cache_folder() / f"v{FORMAT}/{kind}/{key[:2]}/{key}.json"


def get(kind: str, key: str) -> dict[str, Any] | None:
    """The entry, or None if it is missing or damaged."""
    try:
        entry = json.loads(path(kind, key).read_bytes())
    except (OSError, ValueError):
        return None
    return entry if isinstance(entry, dict) else None


def put(kind: str, key: str, entry: Mapping[str, Any]) -> None:
    files.write(path(kind, key), files.encode(entry))


def remove(kind: str, key: str) -> None:
    path(kind, key).unlink(missing_ok=True)


@contextlib.contextmanager
def locked(kind: str, key: str, stop: threading.Event) -> Iterator[None]:
    """Wait for the key's lock. It lies beside the entry, so a cache that cannot be written shows at no cost."""
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(files.lock(path(kind, key).with_suffix(".lock"), give_up=stop.is_set))
        except TimeoutError:
            raise Stopped from None
        except BenchlibError as error:
            raise BenchlibError(f"{error} Set BENCHLIB_CACHE to a folder of your own.") from None
        yield


def replies_of(model: str) -> Iterator[dict[str, Any]]:
    """The model's replies, in no order. In a very large cache, only some of them."""
    name = files.encode(model).strip()
    paths = files.cache_folder().glob(f"v{FORMAT}/replies/*/*.json")
    for found in itertools.islice(paths, MAX_SCANNED):
        with contextlib.suppress(OSError), found.open("rb") as file:
            entry = get("replies", found.stem) if name in file.read(len(name) + 20) else None
            if entry and entry["model"] == model and "reply" in entry:
                yield entry
