"""Rows of a Hugging Face data set: from the Hub, a copy in the Hub's layout, or a `save_to_disk` folder.

Rows come out as plain dictionaries, with each image as `{"bytes": ..., "path": ...}`, undecoded.
"""

import os
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.core import BenchlibError


def local_path(data: files.PathLike) -> Path:
    path = Path(data).expanduser()
    if not path.exists():
        raise BenchlibError(f"data must be 'starter', 'hub' or a path, and {path} does not exist.")
    return path


def download(repository: str, revision: str, patterns: list[str]) -> Path:
    """A local copy of the data set's matching files. Once fetched, it needs no network."""
    folder = files.cache_folder() / "hub" / files.slug(repository) / files.slug(revision)
    done = folder / f".complete-{files.digest(patterns)[:16]}"
    if not done.exists():
        from huggingface_hub import HfApi

        try:
            api = HfApi(endpoint=os.environ.get("HF_ENDPOINT"))
            which: dict[str, Any] = {"repo_type": "dataset", "revision": revision}
            for name in api.list_repo_files(repository, **which):
                if any(fnmatch(name, pattern) for pattern in patterns):
                    api.hf_hub_download(repository, name, local_dir=folder, **which)
        except Exception as error:
            raise BenchlibError(
                f"Cannot download {repository} from the Hugging Face Hub ({type(error).__name__}). "
                "With a local copy, give its path as data."
            ) from error
        files.write(done, b"")
    return folder


def rows(path: Path, split: str) -> list[dict[str, Any]] | None:
    """The split's rows, or None if the path holds no data set."""
    try:
        if (path / "state.json").exists() or (path / "dataset_dict.json").exists():
            from datasets import load_from_disk

            saved = load_from_disk(str(path))
            return (saved[split] if isinstance(saved, dict) else saved).with_format("arrow")[:].to_pylist()
        parts = [path] if path.is_file() else sorted([*path.glob(f"{split}*"), *path.glob(f"*/{split}*")])
        if parts := [part for part in parts if part.suffix.lower() == ".parquet"]:
            import pyarrow.parquet

            return [row for part in parts for row in pyarrow.parquet.ParquetFile(part).read().to_pylist()]
    except (OSError, ValueError, KeyError) as error:
        raise BenchlibError(
            f"{path}: cannot read its {split} split ({' '.join(str(error).split())})."
        ) from error
    return None
