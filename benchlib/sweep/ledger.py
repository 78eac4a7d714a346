"""The sweep's one account of requests: it keeps the budget, and lets one cell at a time make a given request.

It lives in the memory of the `benchlib sweep` process, which alone writes its journal.
"""

import threading
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.core import BenchlibError


class Ledger:
    def __init__(self, journal: Path, budget: Mapping[str, int]) -> None:
        self.journal, self.budget = journal, budget
        lines = [line for _, line in files.journal(journal)]
        self.spent = {unit: sum(line.get(unit, 0) for line in lines) for unit in ("requests", "tokens")}
        self.closed = ""  # why no further request is allowed
        self.interrupted = False
        self.attempts: dict[str, tuple[str, str]] = {}  # who works on each cell: an attempt, and its worker
        self._claims: dict[str, str] = {}  # the requests in flight, each with its cell
        self._made: set[str] = set()
        self._lock = threading.RLock()

    def answer(self, message: Mapping[str, Any]) -> str:
        """One word, or for a refused request the reason. It never blocks."""
        with self._lock:
            cell, action = message["cell"], message["action"]
            if action == "begin" and not self.interrupted:
                self.end(cell)
                self.attempts[cell] = (message["attempt"], message["worker"])
            if action == "settle":
                self._record(cell, tokens=message["tokens"])
                if message["uncounted"] and "tokens" in self.budget:
                    self.closed = f"{message['model']} reports no usage, so a token budget cannot be kept."
            if self.attempts.get(cell, [None])[0] != message["attempt"]:
                return "gone"
            if action == "settle":
                self._claims.pop(message["key"], None)
                if message["cached"]:
                    self._made.add(message["key"])
            if self.interrupted:
                return "interrupt"
            return self._claim(cell, message["key"], message["again"]) if action == "claim" else "go"

    def _claim(self, cell: str, key: str, again: bool) -> str:
        if key in self._claims:
            return "wait"
        if key in self._made and not again:
            return "made"
        for unit, limit in self.budget.items():
            if self.spent[unit] >= limit:
                self.closed = self.closed or f"The sweep's budget of {limit:,} {unit} is spent."
        if self.closed or not self._record(cell, requests=1):
            return self.closed
        self._claims[key] = cell
        return "go"

    def _record(self, cell: str, **amounts: int) -> bool:
        """A request is written down before it is sent, so that no kill hides it."""
        try:
            files.append(self.journal, {"cell": cell, **amounts})
        except BenchlibError as error:
            self.closed = str(error)
            return False
        for unit, amount in amounts.items():
            self.spent[unit] += amount
        return True

    def end(self, cell: str) -> None:
        """The cell's attempt is over, and others may make the requests that it held."""
        with self._lock:
            self.attempts.pop(cell, None)
            self._claims = {key: holder for key, holder in self._claims.items() if holder != cell}

    def keep(self, workers: Collection[str]) -> None:
        """End the attempts of all other workers, which have died."""
        with self._lock:
            for cell, (_, worker) in list(self.attempts.items()):
                if worker not in workers:
                    self.end(cell)
