"""Where benchlib keeps things, and how it writes them so that a kill or a full disk spoils nothing."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import platformdirs

from benchlib.errors import BenchlibError

PathLike = str | os.PathLike[str]


def shipped(*parts: str) -> Path:
    """A path under `notebooks/` or `data/`: inside the installed wheel, or else in the checkout."""
    package = Path(__file__).parent
    in_wheel = package / "_shipped"
    top = in_wheel if in_wheel.is_dir() else package.parent
    return top.joinpath(*parts)


def cache_folder() -> Path:
    return Path(os.environ.get("BENCHLIB_CACHE") or platformdirs.user_cache_dir("benchlib")).expanduser()


def digest(value: Any) -> str:
    """SHA-256 of bytes, or of anything else as canonical JSON."""
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True, default=_plain).encode()
    return hashlib.sha256(data).hexdigest()


def slug(text: str) -> str:
    """Text as a file name that every system takes."""
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")[:80] or "unnamed"


def encode(value: Any, indent: int | None = None) -> bytes:
    """JSON and a newline."""
    text = json.dumps(value, indent=indent, ensure_ascii=False, default=_plain)
    return f"{text}\n".encode(errors="replace")


def _plain(value: Any) -> Any:
    """NumPy's numbers stay numbers, and a set has the same order in every process."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def write(path: Path, data: bytes | Iterator[bytes]) -> None:
    """Replace a file in one step: a reader sees the old content or the new, never a part."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.writelines([data] if isinstance(data, bytes) else data)
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise BenchlibError(f"Cannot write {path}: {error.strerror}.") from error


def append(path: Path, record: Any) -> int:
    """Add a line to a journal, after ending a torn one, and return its offset."""
    try:
        with path.open("a+b") as file:
            offset = file.tell()
            if offset > 0:
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    offset += file.write(b"\n")
            file.write(encode(record))
        return offset
    except OSError as error:
        raise BenchlibError(f"Cannot write {path}: {error.strerror}.") from error


def journal(path: Path, offset: int = 0) -> Iterator[tuple[int, Any]]:
    """A journal's records with their offsets. Torn lines are passed over."""
    if not path.exists():
        return
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            try:
                record = json.loads(line)
            except ValueError:
                record = None
            if isinstance(record, dict):
                yield offset, record
            offset += len(line)


def record_at(path: Path, offset: int) -> Any:
    """The first whole record of a journal from this offset on."""
    _, record = next(journal(path, offset))
    return record


def lines_at(path: Path, offsets: Iterable[int]) -> Iterator[bytes]:
    """The lines that start at these offsets, each with its line end."""
    with path.open("rb") as file:
        for offset in offsets:
            file.seek(offset)
            yield file.readline().rstrip(b"\n") + b"\n"


def download(url: str, sha256: str | None, name: str) -> Path:
    """A file fetched once into the cache, and checked against its hash."""
    import pooch  # slow to load, and most runs download nothing

    target = cache_folder() / "downloads" / name
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, sha256, fname=target.name, path=target.parent))
    except ValueError as error:
        raise BenchlibError(
            f"{url} does not have the expected SHA-256 {sha256}, so it is not used."
        ) from error
    except OSError as error:
        raise BenchlibError(
            f"Cannot download {url} ({type(error).__name__}). Without a network, save that file as {target}."
        ) from error
