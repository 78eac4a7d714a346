"""The sweep's one account of requests: it keeps the budget, and lets one job at a time make a given request.

It lives in the memory of the `benchlib sweep` process, which alone writes its journal.
"""

import collections
import math
import threading
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from benchlib import files, pricing
from benchlib.core import BenchlibError
from benchlib.sweep.messages import Action, Answer, Message, Word

UNITS = ("requests", "tokens")  # what a budget can limit, besides dollars
USD = "usd"
FEWEST = 5  # settled requests, from which a batch's like requests are expected to cost their mean


class Attempt(NamedTuple):
    """One try at a job. When its worker dies, another attempt takes over."""

    id: str
    worker: str


class Claim(NamedTuple):
    """A request in flight."""

    job: str
    step: str  # equal for requests of a similar cost
    reserved: float  # the dollars that are set aside while it is in a batch


class Ledger:
    def __init__(self, journal: Path | None, budget: Mapping[str, float], dollars: float = 0.0) -> None:
        """Requests and tokens carry on from the journal, and dollars from what the stored runs have cost."""
        self.journal = journal
        self.budget = budget
        self.dollars = dollars
        self.unpriced = 0  # the replies whose cost is unknown
        lines = [line for _, line in files.journal(journal)] if journal else []
        self.spent = {unit: sum(line.get(unit, 0) for line in lines) for unit in UNITS}
        self.reasoning = sum(line.get("reasoning_tokens", 0) for line in lines)  # a part of the tokens
        self.on_notice: Callable[[str, str], object] = lambda job, text: None
        self.closed = ""  # why no further request is allowed
        self.interrupted = False
        self.attempts: dict[str, Attempt] = {}  # by job
        self._claims: dict[str, Claim] = {}  # by the request's key
        self._reserved = 0.0  # the sum over the claims
        self._settled: collections.Counter[str] = collections.Counter()  # the priced requests of each step
        self._costs: dict[str, float] = collections.defaultdict(float)  # and their dollars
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
                self._count_dollars(message)
            if job not in self.attempts or self.attempts[job].id != message["attempt"]:
                return Answer(Word.GONE)
            if action == Action.SETTLE:
                self._release(message["key"], message["cached"])
            if self.interrupted:
                return Answer(Word.INTERRUPT)
            if action == Action.CLAIM:
                return self._claim(job, message)
            return Answer(Word.GO)

    def answer(self, message: Mapping[str, Any]) -> str:
        """`decide` for outside scripts: the job's key is "cell", and a refusal is just its reason."""
        answer = self.decide({**message, "job": message["cell"]})
        return answer.reason or answer.word.value

    def end(self, cell: str) -> None:
        """The attempt at the job of this name is over, and others may make the requests that it held."""
        with self._lock:
            self.attempts.pop(cell, None)
            for key in [key for key, claim in self._claims.items() if claim.job == cell]:
                self._release(key, cached=False)

    def keep(self, workers: Collection[str]) -> None:
        """End the attempts of all other workers, which have died."""
        with self._lock:
            for job, attempt in list(self.attempts.items()):
                if attempt.worker not in workers:
                    self.end(job)

    def _claim(self, job: str, message: Message) -> Answer:
        """A request that is `submitted` in a batch is paid for already, so it is not counted or refused."""
        key, step = message["key"], message.get("step", "")
        if key in self._claims:
            return Answer(Word.WAIT)
        if key in self._made and not message["again"]:
            return Answer(Word.MADE)
        reserve = self._expected(step, message.get("most", 0.0))
        answer = Answer(Word.GO) if message.get("submitted") else self._admit(job, message, reserve)
        if answer.word == Word.GO:
            self._claims[key] = Claim(job, step, reserve)
            self._reserved += reserve
        return answer

    def _admit(self, job: str, claim: Message, reserve: float) -> Answer:
        """Count a new request, if the budget has room for it."""
        self.closed = self.closed or self._spent_budget(claim)
        if self.closed:
            return Answer(Word.REFUSED, self.closed)
        if reserve and self.dollars + self._reserved >= self.budget.get(USD, math.inf):
            return Answer(Word.WAIT)  # until the open batches are billed
        self._record(job, "requests", 1)  # before the request is sent, so that no kill hides it
        return Answer(Word.REFUSED, self.closed) if self.closed else Answer(Word.GO)

    def _spent_budget(self, claim: Message) -> str:
        """Why no further request fits the budget, if that is so."""
        for unit in UNITS:
            if self.spent[unit] >= self.budget.get(unit, math.inf):
                return f"The sweep's budget of {self.budget[unit]:,} {unit} is spent."
        if USD in self.budget and not claim.get("priced", True):
            return no_price([claim["model"]])
        if USD in self.budget and round(self.dollars, 9) >= self.budget[USD]:
            return f"The budget of {pricing.text(self.budget[USD])} is spent."
        return ""

    def _expected(self, step: str, most: float) -> float:
        """What a request in a batch will cost: the most that it can, until its like have been billed."""
        if most and self._settled[step] >= FEWEST:
            return self._costs[step] / self._settled[step]
        return most

    def _count_dollars(self, message: Message) -> None:
        dollars = message.get(USD, 0.0)
        if dollars is None:
            self.unpriced += 1
            if USD in self.budget:
                self.closed = f"{message['model']} reports no usage, so a budget in dollars cannot be kept."
            return
        self.dollars += dollars
        if dollars and message["key"] in self._claims:
            step = self._claims[message["key"]].step
            self._settled[step] += 1
            self._costs[step] += dollars

    def _release(self, key: str, cached: bool) -> None:
        claim = self._claims.pop(key, None)
        if claim:
            self._reserved = self._reserved - claim.reserved if self._claims else 0.0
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
            if self.journal:
                files.append(self.journal, line)
        except BenchlibError as error:
            self.closed = str(error)
        else:
            self.spent[unit] += amount
            self.reasoning += reasoning


def no_price(models: Collection[str]) -> str:
    return (
        f"No price is known for {', '.join(sorted(models))}, so a budget in dollars cannot be kept. "
        "Give one with --prices, or under `prices` in a sweep file."
    )
