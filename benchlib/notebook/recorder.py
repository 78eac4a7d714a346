"""Starts a kernel that writes down the folders of its runs, for a notebook that chooses them itself."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from benchlib import files, watching


class Recorder(watching.Watcher):
    def __init__(self, journal: Path) -> None:
        self.journal = journal

    @contextlib.contextmanager
    def run(self, folder: Path, asks: bool) -> Iterator[None]:
        yield
        files.append(self.journal, {"folder": str(folder.absolute())})


def main() -> None:
    """The first argument is the journal's path, and the others are ipykernel's."""
    from ipykernel import kernelapp

    watching.set_default(Recorder(Path(sys.argv.pop(1))))
    kernelapp.launch_new_instance()


if __name__ == "__main__":
    main()
