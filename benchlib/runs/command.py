"""What a command asks of the runs in the kernel that it starts. It travels in one environment variable."""

import functools
import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchlib import progress
from benchlib.asking.budget import Account
from benchlib.runs import folder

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
    home: str = ""  # the folder that the job has taken, once it has played a run there
    played: list[Path] = field(default_factory=list)

    def folders(self, out: Path) -> Iterator[Path]:
        """Where a run into `out` belongs, and then where it may go if that holds a different run."""
        if self.scratch and out.is_relative_to(self.scratch):
            out = Path(os.path.relpath("/" / out.relative_to(self.scratch)))
        tops = [Path(top).absolute() for top in (self.home, self.out) if top and self.movable]
        inner = next(
            (out.absolute().relative_to(top) for top in tops if out.absolute().is_relative_to(top)), None
        )
        if inner is None:
            yield out
        elif not self.home:
            for home in folder.numbered(Path(self.out)):
                if (home / inner).exists() or not any(
                    home.rglob(folder.MANIFEST)
                ):  # else it is another job's
                    self._move_to(home)
                    yield home / inner
        else:  # the job's earlier runs are in place, so a stored one that differs makes way
            path = self.home / inner
            may_move = not (self.scratch or any(one.is_relative_to(path) for one in self.played))
            yield path
            if may_move:
                folder.move_aside(path)
                yield path

    def _move_to(self, home: Path) -> None:
        """The notebook's `out` follows, so that its tables and charts do too."""
        self.home = str(home)
        progress.relay(home=self.home)
        if self.home != self.out and not self.scratch:
            vars(sys.modules["__main__"])["out"] = self.home

    def playground(self, path: Path) -> Path:
        """The folder itself or, in a dry run, a copy of its records."""
        if self.movable:
            self.played.append(path)
        if not self.scratch:
            return path
        copy = Path(self.scratch, *Path(os.path.abspath(path)).parts[1:])
        copy.mkdir(parents=True, exist_ok=True)
        for name in folder.FILES:
            if (path / name).exists() and not self.fresh:
                shutil.copyfile(path / name, copy / name)
        return copy

    def account(self, run: Path, own: float | None) -> Account:
        """The account that a run pays from: its sweep's, its job's or its own."""
        if self.scratch:
            return Account()
        return Account(Path(self.sweep or self.home or self.out or run), self.budget, run, own)


def current() -> Command:
    return _read(os.environ.get(VARIABLE, "{}"))


@functools.cache
def _read(text: str) -> Command:
    return Command(**json.loads(text))
