"""Where benchlib keeps things, and how it writes them so that a kill or a full disk spoils nothing."""

import contextlib
import fcntl
import functools
import hashlib
import io
import json
import os
import re
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import jiter
import platformdirs

from benchlib.errors import BenchlibError

PathLike = str | os.PathLike[str]
MAX_SLUG = 80


def shipped(*parts: str) -> Path:
    """A path under `notebooks/` or `data/`: inside the installed wheel, or else in the checkout."""
    package = Path(__file__).parents[1]
    in_wheel = package / "_shipped"
    top = in_wheel if in_wheel.is_dir() else package.parent
    return top.joinpath(*parts)


def cache_folder() -> Path:
    return Path(os.environ.get("BENCHLIB_CACHE") or platformdirs.user_cache_dir("benchlib")).expanduser()


def portable(path: PathLike) -> str:
    """A path that tells nothing of this machine. One outside the working folder keeps its end, after a hash."""
    whole, here = Path(os.path.expanduser(path)), Path.cwd()
    if not whole.is_absolute():
        return str(path)
    if whole.is_relative_to(here) and here not in Path.home().parents:
        return str(whole.relative_to(here))
    return f"…{digest(str(whole))[:6]}/{whole.name if whole != Path.home() else ''}"


def without_paths(record: Any, given: Iterable[Any] = ()) -> Any:
    """A record for JSON whose texts name neither this machine's folders nor an absolute path that is `given`."""
    names = dict.fromkeys([str(Path.home()), sys.prefix, str(Path(__file__).parents[2])], "…")
    for setting in [os.getcwd(), *given]:
        for path in map(str, setting if isinstance(setting, list) else [setting]):
            if path.startswith(("/", "~/")) and os.path.exists(whole := os.path.expanduser(path)):
                names |= dict.fromkeys([path, whole, os.path.normpath(whole)], portable(path))
    longest_first = sorted(names.keys() - {"/"}, key=len, reverse=True)
    start = r"(?:(?<![\w/+.])|(?<=\dm))"  # of a word, or after a traceback's colour code
    pattern = re.compile(rf"{start}(?:{'|'.join(map(re.escape, longest_first))})(?![\w-])")

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: cleaned(one) for name, one in value.items()}
        if isinstance(value, list | tuple):
            return list(map(cleaned, value))
        is_affected = isinstance(value, str | os.PathLike) and any(name in str(value) for name in names)
        return pattern.sub(lambda found: names[found[0]], str(value)) if is_affected else value

    return cleaned(record)


def digest(value: Any) -> str:
    """SHA-256 of bytes, or of anything else as canonical JSON."""
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True, default=_plain).encode()
    return hashlib.sha256(data).hexdigest()


def slug(text: str, max_length: int | None = MAX_SLUG) -> str:
    """Text as a file name that every system takes. A long one is cut."""
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")[:max_length] or "unnamed"


def distinct_slug(text: str) -> str:
    """As `slug`, but one that is cut ends in a hash of the whole, so that long names stay apart."""
    whole = slug(text, max_length=None)
    return f"{whole[: MAX_SLUG - 9]}-{digest(text)[:8]}" if len(whole) > MAX_SLUG else whole


def encode(value: Any, indent: int | None = None) -> bytes:
    """JSON and a newline."""
    text = json.dumps(value, indent=indent, ensure_ascii=False, default=_plain)
    return f"{text}\n".encode(errors="replace")


def decode(data: bytes) -> Any:
    """As `json.loads`, but faster."""
    try:
        return jiter.from_json(data, allow_inf_nan=False)
    except ValueError:  # half of a surrogate pair, or NaN: records compare as equal only with json's one NaN
        return json.loads(data)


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
        with draft.open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
        draft.replace(path)
    except OSError as error:
        raise BenchlibError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_linked(path: Path, data: bytes, shared: Path) -> None:
    """Write a file as a hard link to a shared copy, where the file system allows that."""
    try:
        if not shared.exists() or shared.read_bytes() != data:
            write(shared, data)
        path.parent.mkdir(exist_ok=True)
        os.link(shared, path)
    except (OSError, BenchlibError):
        write(path, data)


def folders_with(name: str, top: Path) -> Iterator[Path]:
    """The folders at or below `top` that hold a file of this name. Links are followed, and hidden folders not."""
    seen: set[Path] = set()  # a link may lead back to a folder above it
    for folder, below, names in os.walk(top, followlinks=True):
        real = Path(folder).resolve()
        if real in seen or (real != top.resolve() and top.resolve().is_relative_to(real)):
            below.clear()
            continue
        seen.add(real)
        below[:] = sorted(one for one in below if not one.startswith("."))
        if name in names:
            yield Path(folder)


@contextlib.contextmanager
def lock(path: Path, give_up: Callable[[], bool] = lambda: False) -> Iterator[None]:
    """Hold a lock against other threads, processes and machines. The system frees it when its holder is killed.

    Raises TimeoutError once `give_up` is true. On a disk that has no locks, everybody gets it.
    """
    while (file := _locked_file(path)) is None:
        if give_up():
            raise TimeoutError
        time.sleep(0.02)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            path.unlink()
        with file, contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_UN)  # a fork may still have the file open


def _locked_file(path: Path) -> io.FileIO | None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = io.FileIO(path, "a" if os.access(path, os.W_OK) or not path.exists() else "r")
    except OSError as error:
        raise BenchlibError(f"Cannot write to {path.parent}: {error.strerror}.") from error
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):  # else its last holder has removed it
            return file
    except (BlockingIOError, FileNotFoundError):
        pass
    except OSError:
        return file
    file.close()
    return None


def append(path: Path, record: Any) -> int:
    """Add a record to a journal, after ending a torn line, and return its offset."""
    try:
        with path.open("a+b") as file:
            if file.tell() > 0 and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
                file.write(b"\n")
            offset = file.tell()
            file.write(encode(record))
            return offset
    except OSError as error:
        raise BenchlibError(f"Cannot write {path}: {error.strerror}.") from error


def size(path: Path) -> int:
    """A file's length in bytes, or 0 if there is none yet."""
    return path.stat().st_size if path.exists() else 0


def journal(path: Path, offset: int = 0) -> Iterator[tuple[int, Any]]:
    """A journal's records with their offsets. Torn lines are passed over."""
    if not path.exists():
        return
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            try:
                record = decode(line)
            except ValueError:
                record = None
            if isinstance(record, dict):
                yield offset, record
            offset += len(line)


def record_at(path: Path, offset: int) -> Any:
    """The first whole record of a journal from this offset on."""
    _, record = next(journal(path, offset))
    return record


def lookup(path: Path, field: str, value: str) -> Any:
    """A journal's last record with this value, or None. The rest is not read again for the next one."""
    if not path.exists():
        return None
    offsets = _offsets(path.absolute(), field, path.stat().st_mtime_ns, path.stat().st_size)
    return record_at(path, offsets[value]) if value in offsets else None


@functools.lru_cache(maxsize=2048)
def _offsets(path: Path, field: str, changed: int, size: int) -> dict[str, int]:
    """The time and the size are arguments so that a changed file is read again."""
    return {record[field]: offset for offset, record in journal(path)}


def lines_at(path: Path, offsets: Iterable[int]) -> Iterator[bytes]:
    """The lines that start at these offsets, each with its line end."""
    with path.open("rb") as file:
        for offset in offsets:
            file.seek(offset)
            yield file.readline().rstrip(b"\n") + b"\n"


def download(url: str, sha256: str | None, name: str) -> Path:
    """A file fetched once into the cache, and checked against its hash. A failure is tried again twice."""
    import pooch  # slow to load, and most runs download nothing

    folder = cache_folder() / "downloads"
    pooch.get_logger().setLevel("WARNING")
    try:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)  # pooch's own fails when threads meet
        return Path(pooch.Pooch(folder, "", {name: sha256}, {name: url}, retry_if_failed=2).fetch(name))
    except OSError as error:  # the errors of `requests` are among them
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else error.strerror or type(error).__name__
        advice = f"Run it again later, or save that file as {folder / name}."
        raise BenchlibError(f"Cannot download {url}: {cause}. {advice}") from error
    except ValueError as error:
        raise BenchlibError(f"{url} does not have the expected SHA-256 {sha256}.") from error
