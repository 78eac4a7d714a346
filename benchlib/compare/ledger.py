"""Remembers which files of a folder a report wrote, so that its next edition removes those and no others."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from benchlib import files


class Ledger:
    """A hidden journal of paths below the folder, each with the hash of what was written there."""

    def __init__(self, folder: Path, owner: str) -> None:
        self.folder = folder
        self.journal = folder / f".{files.slug(owner)}-files.jsonl"
        self.current: dict[str, str] = {}

    def add(self, names: Iterable[str]) -> None:
        """Note files that were just written. The journal grows at once, since the report may not get to its end."""
        for name in names:
            self.current[name] = files.digest((self.folder / name).read_bytes())
            files.append(self.journal, {"path": name, "sha256": self.current[name]})

    def remove_old(self) -> None:
        """Remove the files of earlier editions that are still as they were written."""
        for _, line in files.journal(self.journal):
            path = self.folder / line["path"]
            if line["path"] in self.current or not path.resolve().is_relative_to(self.folder.resolve()):
                continue
            with contextlib.suppress(FileNotFoundError):
                if files.digest(path.read_bytes()) == line["sha256"]:
                    path.unlink()
        lines = (files.encode({"path": name, "sha256": digest}) for name, digest in self.current.items())
        files.write(self.journal, lines)
