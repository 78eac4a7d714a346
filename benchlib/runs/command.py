"""What a command asks of the runs in the kernel that it starts. It travels in one environment variable."""

import functools
import itertools
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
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
    homes: Sequence[str] = ()  # the folders that it has had; none if the user named it, so that it must stay
    models: Sequence[str] = ()  # all that its parameters name
    sweep: str = ""  # the folder of the sweep whose account it shares
    budget: Mapping[str, float] = field(default_factory=dict)
    batch: bool = False
    fresh: str = ""  # the time before which stored replies do not count
    scratch: str = ""  # in a dry run: the folder in which runs are played, each at its own absolute path
    played: tuple[Path, ...] = ()  # its runs so far, relative to its folder
    saved: tuple[Path, ...] = ()  # and its other files

    def folders(self, out: Path) -> Iterator[Path]:
        """Where a run into `out` belongs, and then where it may go if that holds a different run."""
        run, earlier = self._inside(out), self.played
        if self.scratch and self.homes:
            yield from folder.numbered(out)
        elif run is None or run in earlier:
            yield self.follow(out)
        else:
            self.played += (run,)
            homes = folder.numbered(Path(self.homes[0]))
            for home in itertools.dropwhile(lambda one: one != Path(self.out), homes):  # never back
                is_own = all(_created(home / one) == _created(self.out / one) for one in earlier)
                if (is_own if earlier else (home / run).exists()) or not any(home.rglob(frames.MANIFEST)):
                    self._move_to(home, earlier)
                    yield home / run

    def follow(self, path: Path) -> Path:
        """Where a file that the notebook saves belongs, since the job may have moved."""
        if inner := self._inside(path):
            self.saved += (inner,)
            return self.out / inner
        return path

    def _inside(self, path: Path) -> Path | None:
        ways = (Path(os.path.relpath(path, home)) for home in self.homes)
        return next((way for way in ways if ".." not in way.parts), None)

    def _move_to(self, home: Path, runs: Sequence[Path]) -> None:
        """The job takes along what it has made so far, with its cost, and the notebook's `out` follows."""
        if str(home) != self.out:
            folder.copy(Path(self.out), home, map(str, self.saved))
            for run in runs:
                folder.copy(self.out / run, home / run, [*frames.FILES, "images/*"])
                folder.settle_up(home / run, Account(home))
            self.out = vars(sys.modules["__main__"])["out"] = str(home)
            self.homes = [*self.homes, self.out]
            progress.relay(home=self.out)

    def playground(self, path: Path) -> Path:
        """The folder itself or, in a dry run, a copy of its records."""
        if not self.scratch:
            return path
        real = os.path.abspath(path).removeprefix(self.scratch)
        folder.copy(Path(real), Path(self.scratch + real), () if self.fresh else frames.FILES)
        return Path(self.scratch + real)

    def account(self, run: Path, own: float | None) -> Account:
        """The account that a run pays from: its sweep's, its job's or its own."""
        top = Path(self.sweep or self.out or run)
        return Account() if self.scratch else Account(top, self.budget, run, own)


def _created(run: Path) -> str | None:
    """Tells a run, and its copies, from others."""
    return (frames.read_manifest(run) or {}).get("created")


def current() -> Command:
    return _read(os.environ.get(VARIABLE, "{}"))


@functools.cache
def _read(text: str) -> Command:
    return Command(**json.loads(text))
