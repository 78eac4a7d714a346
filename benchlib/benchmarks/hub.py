"""Rows of a Hugging Face data set: from the Hub, a copy in the Hub's layout, or a `save_to_disk` folder.

Rows come out as plain dictionaries, with each image as `{"bytes": ..., "path": ...}`, undecoded.
The libraries that read them are slow to import, so each is imported where it is needed.
"""

import contextlib
import os
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.core import BenchlibError


def local_path(data: files.PathLike) -> Path:
    """A user's own file or folder, which must exist."""
    path = Path(data).expanduser()
    if not path.exists():
        raise BenchlibError(f"data must be 'starter', 'hub' or a path, and {path} does not exist.")
    return path


def download(repository: str, revision: str, patterns: list[str]) -> Path:
    """A local copy of the data set's matching files. Once fetched, it needs no network."""
    folder = _folder(repository, revision)
    done = folder / f".complete-{files.digest(patterns)[:16]}"
    if not done.exists():
        pinned = {"repo_id": repository, "repo_type": "dataset", "revision": revision}
        with _hub(repository) as api:
            for name in api.list_repo_files(**pinned):
                if any(fnmatch(name, pattern) for pattern in patterns):
                    api.hf_hub_download(filename=name, local_dir=folder, **pinned)
        files.write(done, b"")
    return folder


def listing(repository: str, revision: str) -> list[str]:
    """The names of the data set's files. Once fetched, they need no network."""
    kept = _folder(repository, revision) / ".files"
    if not kept.exists():
        with _hub(repository) as api:
            names = api.list_repo_files(repository, repo_type="dataset", revision=revision)
        files.write(kept, "\n".join(names).encode())
    return kept.read_text(encoding="utf-8").splitlines()


def _folder(repository: str, revision: str) -> Path:
    return files.cache_folder() / "hub" / files.slug(repository) / files.slug(revision)


@contextlib.contextmanager
def _hub(repository: str) -> Iterator[Any]:
    """The Hub's client. Whatever goes wrong with it is told in one line."""
    from huggingface_hub import HfApi

    try:
        yield HfApi(endpoint=os.environ.get("HF_ENDPOINT"))
    except Exception as error:
        response = getattr(error, "response", None)
        cause = type(error).__name__ if response is None else f"HTTP {response.status_code}"
        raise BenchlibError(
            f"Cannot download {repository} from the Hugging Face Hub ({cause}). "
            "With a local copy, give its path as data."
        ) from error


def rows(path: Path, split: str) -> list[dict[str, Any]] | None:
    """The split's rows, or None if the path holds no data set."""
    try:
        if (path / "state.json").exists() or (path / "dataset_dict.json").exists():
            return _saved_rows(path, split)
        return _parquet_rows(path, split)
    except (OSError, ValueError, KeyError) as error:
        cause = " ".join(str(error).split())
        raise BenchlibError(f"{path}: cannot read its {split} split ({cause}).") from error


def _saved_rows(folder: Path, split: str) -> list[dict[str, Any]]:
    """The rows of a `save_to_disk` folder, which holds either all splits or just one."""
    from datasets import load_from_disk

    saved = load_from_disk(str(folder))
    dataset = saved[split] if isinstance(saved, dict) else saved
    table = dataset.with_format("arrow")[:]  # as an Arrow table, its images stay undecoded
    return table.to_pylist()


def _parquet_rows(path: Path, split: str) -> list[dict[str, Any]] | None:
    """The rows of a Parquet file, or of the split's files in a folder and in the folders directly below it."""
    candidates = [path] if path.is_file() else sorted([*path.glob(f"{split}*"), *path.glob(f"*/{split}*")])
    parts = [file for file in candidates if file.suffix.lower() == ".parquet"]
    if not parts:
        return None
    from pyarrow.parquet import ParquetFile

    return [row for part in parts for row in ParquetFile(part).read().to_pylist()]
