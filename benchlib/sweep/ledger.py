"""The sweep's one account of requests: it keeps the budget, and lets one job at a time make a given request.

It lives in the memory of the `benchlib sweep` process, which alone writes its journal.
"""

import threading
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from benchlib import files
from benchlib.core import BenchlibError
from benchlib.sweep.messages import Action, Answer, Message, Word

UNITS = ("requests", "tokens")  # what a budget can limit


class Attempt(NamedTuple):
    """One try at a job. When its worker dies, another attempt takes over."""

    id: str
    worker: str


class Ledger:
    def __init__(self, journal: Path, budget: Mapping[str, int]) -> None:
        self.journal = journal
        self.budget = budget
        lines = [line for _, line in files.journal(journal)]
        self.spent = {unit: sum(line.get(unit, 0) for line in lines) for unit in UNITS}
        self.reasoning = sum(line.get("reasoning_tokens", 0) for line in lines)  # a part of the tokens
        self.on_notice: Callable[[str, str], object] = lambda job, text: None
        self.closed = ""  # why no further request is allowed
        self.interrupted = False
        self.attempts: dict[str, Attempt] = {}  # by job
        self._claims: dict[str, str] = {}  # the keys of the requests in flight, each with its job
        self._made: set[str] = set()  # the keys whose replies are in the cache
        self._lock = threading.RLock()

    def decide(self, message: Message) -> Answer:
        """Take note of a job's message, and say what the job should do. It never blocks."""
        job, action = message["job"], message["action"]
        with self._lock:
            if action == Action.BEGIN and not self.interrupted:
                self.end(job)
                self.attempts[job] = Attempt(message["attempt"], message["worker"])
            if action == Action.NOTICE:
                self.on_notice(job, message["text"])
            if action == Action.SETTLE:
                self._count_tokens(message)  # they are spent even if the attempt is over
            if job not in self.attempts or self.attempts[job].id != message["attempt"]:
                return Answer(Word.GONE)
            if action == Action.SETTLE:
                self._release(message["key"], message["cached"])
            if self.interrupted:
                return Answer(Word.INTERRUPT)
            if action == Action.CLAIM:
                return self._claim(job, message["key"], message["again"])
            return Answer(Word.GO)

    def answer(self, message: Mapping[str, Any]) -> str:
        """`decide` for outside scripts: the job's key is "cell", and a refusal is just its reason."""
        answer = self.decide({**message, "job": message["cell"]})
        return answer.reason or answer.word.value

    def end(self, cell: str) -> None:
        """The attempt at the job of this name is over, and others may make the requests that it held."""
        with self._lock:
            self.attempts.pop(cell, None)
            self._claims = {key: holder for key, holder in self._claims.items() if holder != cell}

    def keep(self, workers: Collection[str]) -> None:
        """End the attempts of all other workers, which have died."""
        with self._lock:
            for job, attempt in list(self.attempts.items()):
                if attempt.worker not in workers:
                    self.end(job)

    def _claim(self, job: str, key: str, again: bool) -> Answer:
        if key in self._claims:
            return Answer(Word.WAIT)
        if key in self._made and not again:
            return Answer(Word.MADE)
        for unit, limit in self.budget.items():
            if self.spent[unit] >= limit and not self.closed:
                self.closed = f"The sweep's budget of {limit:,} {unit} is spent."
        if not self.closed:
            self._record(job, "requests", 1)  # before the request is sent, so that no kill hides it
        if self.closed:
            return Answer(Word.REFUSED, self.closed)
        self._claims[key] = job
        return Answer(Word.GO)

    def _release(self, key: str, cached: bool) -> None:
        self._claims.pop(key, None)
        if cached:
            self._made.add(key)

    def _count_tokens(self, message: Message) -> None:
        self._record(message["job"], "tokens", message["tokens"], message.get("reasoning", 0))
        if message["uncounted"] and "tokens" in self.budget:
            self.closed = f"{message['model']} reports no usage, so a token budget cannot be kept."

    def _record(self, job: str, unit: str, amount: int, reasoning: int = 0) -> None:
        """Add to the account. If the journal cannot be written, the ledger closes."""
        line = {"cell": job, unit: amount}
        if reasoning:
            line["reasoning_tokens"] = reasoning
        try:
            files.append(self.journal, line)
        except BenchlibError as error:
            self.closed = str(error)
        else:
            self.spent[unit] += amount
            self.reasoning += reasoning
