"""Data sets of the Hugging Face Hub, kept in Hugging Face's own cache, and local copies of them.

The libraries are slow to import, so each is imported where it is needed.
"""

import os
import re
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import yaml

from benchlib import files
from benchlib.core import BenchlibError

CARD = "README.md"


def local_path(data: files.PathLike) -> Path:
    """A user's own file or folder, which must exist."""
    path = Path(data).expanduser()
    if not path.exists():
        raise BenchlibError(f"data must be 'starter', 'hub' or a path, and {path} does not exist.")
    return path


def download(repository: str, revision: str, patterns: list[str]) -> Path:
    """The folder with the data set's matching files. Once fetched, by any program, they need no network."""
    earlier = files.cache_folder() / "hub" / files.slug(repository) / files.slug(revision)
    if (earlier / f".complete-{files.digest(patterns)[:16]}").exists():  # where earlier releases kept them
        return earlier
    folder = _snapshot(repository, revision, patterns)
    present = _files_in(folder)
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in present):
            raise BenchlibError(f"Cannot download {pattern} of {repository}, and it is not in the cache.")
    return folder


def listing(repository: str, revision: str) -> tuple[Path, list[str]]:
    """The folder with the data set's card, which is named after the commit, and the names of all its files."""
    from huggingface_hub import errors, get_cached_repo_tree

    folder = _snapshot(repository, revision, [CARD])
    try:
        tree = get_cached_repo_tree(repository, repo_type="dataset", revision=folder.name)
    except errors.CachedRepoTreeNotFoundError:  # offline, with what `load_dataset` has fetched
        return folder, _files_in(folder)
    return folder, [file.path for file in tree]


def _files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _snapshot(repository: str, revision: str, patterns: list[str]) -> Path:
    import httpx
    from huggingface_hub import HfApi, errors

    fetch = HfApi(endpoint=os.environ.get("HF_ENDPOINT")).snapshot_download
    wanted: dict[str, Any] = {"repo_type": "dataset", "revision": revision, "allow_patterns": patterns}
    try:
        try:
            return Path(fetch(repository, **wanted))
        except (httpx.TransportError, errors.OfflineModeIsEnabled):
            return Path(fetch(repository, **wanted, local_files_only=True))
    except (httpx.HTTPError, OSError, ValueError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        advice = "With a local copy, give its path as data."
        if status in (401, 403):
            advice = "If it is gated or private, ask for access on its page, and set HF_TOKEN."
        cause = f"HTTP {status}" if status else type(error).__name__
        raise BenchlibError(f"Cannot download {repository} from the Hub ({cause}). {advice}") from error


def configs(folder: Path) -> tuple[dict[str, dict[str, re.Pattern[str]]], str | None]:
    """What a card says: for each config and each of its splits, a pattern of files. And the default config."""
    from datasets.data_files import sanitize_patterns
    from datasets.utils.metadata import MetadataConfigs
    from fsspec.utils import glob_translate
    from huggingface_hub import DatasetCard

    if not (folder / CARD).is_file():
        return {}, None
    try:
        stated = MetadataConfigs.from_dataset_card_data(DatasetCard.load(folder / CARD).data)
        found: dict[str, dict[str, re.Pattern[str]]] = {}
        for name, config in stated.items():
            for split, globs in sanitize_patterns(config.get("data_files", {"": "**"})).items():
                paths = [Path(config.get("data_dir", ""), glob).as_posix() for glob in globs]
                found.setdefault(name, {})[split] = re.compile("|".join(map(glob_translate, paths)))
        return found, stated.get_default_config_name()
    except (ValueError, yaml.YAMLError) as error:
        raise BenchlibError(f"{folder / CARD}: {' '.join(str(error).split())}") from error


def rows(path: Path, split: str) -> list[dict[str, Any]] | None:
    """A split of a `save_to_disk` folder or of Parquet files, with undecoded images. None if there is neither."""
    try:
        if (path / "state.json").exists() or (path / "dataset_dict.json").exists():
            from datasets import load_from_disk

            saved = load_from_disk(str(path))
            return (saved[split] if isinstance(saved, dict) else saved).with_format("arrow")[:].to_pylist()
        from pyarrow.parquet import ParquetFile

        found = [path] if path.is_file() else sorted([*path.glob(f"{split}*"), *path.glob(f"*/{split}*")])
        parts = [file for file in found if file.suffix.lower() == ".parquet"]
        return [row for part in parts for row in ParquetFile(part).read().to_pylist()] if parts else None
    except (OSError, ValueError, KeyError) as error:
        cause = " ".join(str(error).split())
        raise BenchlibError(f"{path}: cannot read its {split} split ({cause}).") from error
