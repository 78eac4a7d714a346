"""The account that keeps a budget. It is a journal, so it outlives a kill, and a sweep's jobs share it.

A line opens each attempt's bill before it is sent, and another settles it. A bill that a kill has left open counts
at its estimate. One in a batch stays open, and reserves the most that it can cost, until the batch has answered.
"""

import collections
import contextlib
import math
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.asking import prices
from benchlib.asking.batches import ticket_of
from benchlib.asking.options import MAX_CAP
from benchlib.asking.request import Backend, Deferred, Entry, Request
from benchlib.asking.tokens import Range
from benchlib.core import BenchlibError

JOURNAL = "spent.jsonl"
UNITS = ("requests", "tokens", "usd")
LOST = {"content": [], "options": {}, "cached": False, "reusable": False, "error": "Lost when a run ended."}


def check_prices(models: Iterable[str], known: prices.Prices) -> None:
    for model in models:
        if not (prices.is_unbilled(model, known) or prices.has_price(model, known)):
            raise BenchlibError(
                f"No price is known for {model}, so a budget in dollars cannot be kept. "
                f"Give one with --prices or {prices.VARIABLE}, or under `prices` in a sweep file."
            )


class Account:
    """What the runs in a folder have spent, as one of them sees it. Without a folder, nothing is written."""

    def __init__(
        self,
        folder: Path | None = None,
        limits: Mapping[str, float] = {},
        run: Path = Path(),
        own: float | None = None,
    ) -> None:
        self.folder, self.run = folder, os.path.relpath(run, folder)
        self.limits, self.own = limits, own  # for all runs together, by unit; and this run's own dollars
        self.counts_dollars = "usd" in limits or own is not None
        self.stopped = ""  # why a request was not allowed
        self.spent: collections.Counter[str] = collections.Counter()  # requests, tokens and reasoning_tokens
        self._paid: dict[str, float] = collections.defaultdict(float)  # dollars, by run
        self._guessed: dict[str, float] = collections.defaultdict(float)  # for replies that told no usage
        self._reserved: dict[str, float] = collections.defaultdict(float)  # for open batches
        self._dearest: dict[str, float] = collections.defaultdict(float)  # by model and cap
        self._bills: dict[tuple[str, str], dict[str, Any]] = {}  # the open ones, by run and key
        self._held: dict[str, tuple[str, float]] = {}  # for each key: which run has reserved how much
        self._read = 0  # how much of the journal is counted
        self._lock = threading.RLock()
        self._catch_up()

    def admit(self, request: Request, backend: Backend, is_first: bool) -> None:
        """Open an attempt's bill. Raises Deferred if the budget is spent."""
        if self.counts_dollars:
            check_prices([request.model], prices.given())
        written = Range(0, request.options.get("max_tokens") or backend.default_cap or MAX_CAP)
        read_in, tier = request.input_tokens, request.options.get("service_tier")
        least, most = prices.between(request.model, tier, request.batch, read_in, written) or (0, 0)
        call = {"model": request.model, "endpoint": request.endpoint, **request.slip}
        like = f"{request.model} {written.high}"
        bill = {"least": least, "most": most, "batch": request.batch, "like": like, "call": call}
        with self._alone():
            reason = self.stopped or self.lack(is_first)
            if not self._reserved[self.run]:  # else its own batch may leave room
                self.stopped = reason
            if reason:
                raise Deferred
            self._add(key=request.cache_key, requests=int(is_first), bill=bill)

    def settle(self, key: str, entry: Entry) -> None:
        """Close a bill with what the attempt has cost."""
        model, usage, reply = entry["model"], prices.usage_of(entry), entry.get("reply", {})
        amounts = {"usd": entry.get("cost", 0), "reasoning_tokens": entry.get("reasoning_tokens", 0)}
        with self._alone():
            if usage:
                amounts["tokens"] = usage.input + usage.output
            elif "cost" not in entry and (reply.get("text") or reply.get("reasoning")):
                amounts["guessed"] = self.estimate(key).get("cost", 0)
                if "tokens" in self.limits or (amounts["guessed"] and self.counts_dollars):
                    self.stopped = f"{model} reports no usage, so the budget cannot be kept."
            self._add(key=key, **amounts)

    def estimate(self, key: str, run: str = "") -> Entry:
        """The cost of an attempt whose usage never came: as the dearest one like it, or else all that it could."""
        if not (bill := self._bills.get((run or self.run, key))):
            return {}
        dearest = self._dearest[bill["like"]]
        cost = max(dearest, bill["least"]) if dearest else bill["most"]
        return {"cost": cost, "priced_by": prices.ESTIMATED} if cost else {}

    def write_off(self, run: Path) -> Iterator[Entry]:
        """Close the bills that a kill has left open in a run. Gives a failed call for each that may be billed."""
        name = os.path.relpath(run, self.folder)
        with self._alone():
            for (owner, key), bill in list(self._bills.items()):
                if owner == name and not (bill["batch"] and ticket_of(key)):
                    if not bill["batch"] and self.estimate(key, name):
                        yield bill["call"] | LOST | self.estimate(key, name)
                    self._add(cell=name, key=key)

    def balance(self, run: Path, dollars: float) -> None:
        """Take over what a run's stored requests have cost, wherever and at whatever prices they were made."""
        name = os.path.relpath(run, self.folder)
        with self._alone():
            if not math.isclose(dollars, self._paid[name], abs_tol=1e-9):
                self._add(cell=name, usd=dollars - self._paid[name])

    def summary(self) -> str:
        """Such as "5 of 12 requests and 90 tokens, for $0.02 of $5.00"."""
        amounts = {unit: f"{self.spent[unit]:,}" for unit in ("requests", "tokens")}
        paid, guessed = sum(self._paid.values()), sum(self._guessed.values())
        amounts["usd"] = f"at least {prices.text(paid)}" if guessed else prices.text(paid)
        for unit, limit in self.limits.items():
            amounts[unit] += f" of {prices.text(limit)}" if unit == "usd" else f" of {limit:,.0f}"
        text = f"{amounts['requests']} requests and {amounts['tokens']} tokens"
        if self.spent["reasoning_tokens"]:
            text += f", of which {self.spent['reasoning_tokens']:,} went on reasoning"
        return f"{text}, for {amounts['usd']}" if paid or guessed or "usd" in self.limits else text

    def lack(self, is_first: bool = True) -> str:
        """Which budget has no room left. What batches have reserved counts, and a direct request in flight not."""
        for unit in ("requests", "tokens") if is_first else ("tokens",):
            if self.spent[unit] >= self.limits.get(unit, math.inf):
                return f"The budget of {self.limits[unit]:,.0f} {unit} is spent."
        used = {run: paid + self._guessed[run] + self._reserved[run] for run, paid in self._paid.items()}
        in_all, own = sum(used.values()), used.get(self.run, 0)
        for amount, limit in ((in_all, self.limits.get("usd")), (own, self.own)):
            if limit is not None and round(amount, 9) >= limit:
                return f"The budget of {prices.text(limit)} is spent."
        return ""

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        """Keep other threads and jobs out, and count what they have written."""
        with self._lock, files.lock(self.folder / ".spent.lock") if self.folder else contextlib.nullcontext():
            self._catch_up()
            yield

    def _add(self, **fields: Any) -> None:
        line = {"cell": self.run, **fields}
        if self.folder:
            files.append(self.folder / JOURNAL, line)
            self._catch_up()
        else:
            self._count(line)

    def _catch_up(self) -> None:
        if self.folder:
            for _, line in files.journal(self.folder / JOURNAL, self._read):
                self._count(line)
            self._read = files.size(self.folder / JOURNAL)

    def _count(self, line: dict[str, Any]) -> None:
        run, key, bill = line["cell"], line.get("key", ""), line.get("bill")
        self.spent.update({unit: line.get(unit, 0) for unit in ("requests", "tokens", "reasoning_tokens")})
        self._paid[run] += line.get("usd", 0)
        self._guessed[run] += line.get("guessed", 0)
        if (closed := self._bills.pop((run, key), None)) and "tokens" in line:
            self._dearest[closed["like"]] = max(self._dearest[closed["like"]], line["usd"])
        holder, amount = self._held.pop(key, (run, 0))  # any job may collect a batch
        self._reserved[holder] = round(self._reserved[holder] - amount, 9)
        if bill:
            self._bills[run, key] = bill
        if bill and bill["batch"]:
            self._held[key] = run, round(max(bill["most"], self._dearest[bill["like"]]), 9)
            self._reserved[run] += self._held[key][1]
