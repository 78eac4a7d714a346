"""What a command asks of the runs in the kernel that it starts. It travels in one environment variable."""

import functools
import json
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchlib.asking import progress
from benchlib.asking.budget import Account
from benchlib.runs import folder, frames

VARIABLE = "BENCHLIB_COMMAND"


@dataclass
class Command:
    """Outside a command, each field has its default."""

    out: str = ""  # the job's folder
    movable: bool = False  # nobody named that folder, so the job may take another
    models: list[str] = field(default_factory=list)  # all that its parameters name
    sweep: str = ""  # the folder of the sweep whose account it shares
    budget: Mapping[str, float] = field(default_factory=dict)
    batch: bool = False
    fresh: str = ""  # the time before which stored replies do not count
    scratch: str = ""  # in a dry run: the folder in which runs are played, each at its own absolute path
    homes: list[Path] = field(default_factory=list)  # the folders that the job has taken in turn
    played: list[Path] = field(default_factory=list)  # its runs so far, relative to its folder
    saved: list[Path] = field(default_factory=list)  # and its other files

    def folders(self, out: Path) -> Iterator[Path]:
        """Where a run into `out` belongs, and then where it may go if that holds a different run."""
        if self.scratch and out.is_relative_to(self.scratch):
            out = Path(os.path.relpath("/" / out.relative_to(self.scratch)))
        run, earlier = self._inside(out), list(self.played)
        if run is None or run in earlier:
            yield out if run is None else self.homes[-1] / run
            return
        self.played.append(run)
        for home in folder.numbered(Path(self.out)):
            is_own = all(folder.is_copy(home / one, self.homes[-1] / one) for one in earlier)
            if (is_own if earlier else (home / run).exists()) or not any(home.rglob(frames.MANIFEST)):
                self._move_to(home, earlier)
                yield home / run

    def follow(self, path: Path) -> Path:
        """Where a file that the notebook saves belongs, since the job may have moved."""
        if not (self.homes and (inner := self._inside(path))):
            return path
        self.saved.append(inner)
        return self.homes[-1] / inner

    def _inside(self, path: Path) -> Path | None:
        tops = [Path(self.out), *self.homes] if self.movable else []
        above = [top.absolute() for top in tops if path.absolute().is_relative_to(top.absolute())]
        return path.absolute().relative_to(above[0]) if above else None

    def _move_to(self, home: Path, runs: list[Path]) -> None:
        """The job takes along what it has made so far, and the notebook's `out` follows."""
        if not self.scratch:
            records = [run / name for run in runs for name in (*frames.FILES, frames.IMAGES)]
            folder.copy(self.homes[-1] if self.homes else home, home, [*records, *self.saved])
            for run in runs:  # what they have cost still counts
                folder.settle_up(home / run, Account(home))
            vars(sys.modules["__main__"])["out"] = str(home)
        self.homes.append(home)
        progress.relay(home=str(home))

    def playground(self, path: Path) -> Path:
        """The folder itself or, in a dry run, a copy of its records."""
        if not self.scratch:
            return path
        copy = Path(self.scratch, *Path(os.path.abspath(path)).parts[1:])
        folder.copy(path, copy, () if self.fresh else frames.FILES)
        return copy

    def account(self, run: Path, own: float | None) -> Account:
        """The account that a run pays from: its sweep's, its job's or its own."""
        top = self.homes[-1] if self.homes else Path(self.sweep or self.out or run)
        return Account() if self.scratch else Account(top, self.budget, run, own)


def current() -> Command:
    return _read(os.environ.get(VARIABLE, "{}"))


@functools.cache
def _read(text: str) -> Command:
    return Command(**json.loads(text))
