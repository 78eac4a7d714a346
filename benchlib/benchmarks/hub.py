"""Data sets of the Hugging Face Hub, kept in Hugging Face's own cache, or in a local copy.

The libraries are slow to import, so each is imported where it is needed.
"""

import os
import re
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import yaml

from benchlib import files
from benchlib.core import BenchlibError

CARD = "README.md"
Part = tuple[str, str, re.Pattern[str]]  # a config, one of its splits, and the names of its files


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
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def _snapshot(repository: str, revision: str, patterns: list[str]) -> Path:
    import httpx
    from huggingface_hub import HfApi, errors

    download = HfApi(endpoint=os.environ.get("HF_ENDPOINT")).snapshot_download
    fetch = partial(download, repository, repo_type="dataset", revision=revision, allow_patterns=patterns)
    try:
        try:
            return Path(fetch())
        except (httpx.TransportError, errors.OfflineModeIsEnabled):
            return Path(fetch(local_files_only=True))
    except (httpx.HTTPError, OSError, ValueError) as error:
        status = getattr(getattr(error, "response", None), "status_code", type(error).__name__)
        raise BenchlibError(
            f"Cannot download {repository} from the Hub ({status}). A gated or private set needs HF_TOKEN. "
            "With a local copy, give its path as data."
        ) from error


def configs(folder: Path) -> tuple[list[Part], str | None]:
    """What a card says: a pattern of files for each split of each config, and the default config."""
    from datasets.data_files import sanitize_patterns
    from datasets.utils.metadata import MetadataConfigs
    from fsspec.utils import glob_translate
    from huggingface_hub import DatasetCard

    if not (folder / CARD).is_file():
        return [], None
    try:
        stated = MetadataConfigs.from_dataset_card_data(DatasetCard.load(folder / CARD).data)
        found = []
        for name, config in stated.items():
            for split, globs in sanitize_patterns(config.get("data_files", {"": "**"})).items():
                paths = [str(Path(config.get("data_dir", ""), glob)) for glob in globs]
                found.append((name, split, re.compile("|".join(map(glob_translate, paths)))))
        return found, stated.get_default_config_name()
    except (ValueError, yaml.YAMLError) as error:
        raise BenchlibError(f"{folder / CARD}: {' '.join(str(error).split())}") from error
