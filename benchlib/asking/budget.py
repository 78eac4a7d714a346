"""The account that keeps a budget. It is a journal, so it outlives a kill, and a sweep's jobs share it.

A line opens each attempt's bill before it is sent, and another settles it. A bill that a kill has left open counts
at its estimate. One in a batch stays open, and reserves the most that it can cost, until the batch has answered.
"""

import contextlib
import math
import os
import threading
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.asking import prices
from benchlib.asking.batches import ticket_of
from benchlib.asking.request import Deferred, Entry, Request
from benchlib.asking.tokens import Range
from benchlib.core import BenchlibError

JOURNAL = "spent.jsonl"
UNITS = ("requests", "tokens", "usd")  # of a budget
DOLLARS = ("usd", "guessed", "reserved")  # paid; for replies that told no usage; for open batches
AMOUNTS = {*UNITS, *DOLLARS, "reasoning_tokens"}
LOST = {"content": [], "options": {}, "reusable": False, "error": "Lost when a run ended."}


def check_prices(models: Iterable[str], known: prices.Prices) -> None:
    for model in models:
        if not (prices.is_unbilled(model, known) or prices.has_price(model, known)):
            raise BenchlibError(
                f"No price is known for {model}, so a budget in dollars cannot be kept. "
                f"Give one with --prices or {prices.VARIABLE}, or under `prices` in a sweep file."
            )


class Account:
    """What the runs in a folder have spent, as one of them sees it. Without a folder, nothing is counted."""

    stopped = ""  # why a request was not allowed
    _unkept = ""  # why the budget cannot be kept
    _read = 0  # how much of the journal is counted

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
        self.spent: Any = Counter()  # the sums of the journal's amounts
        self._by_run: Any = defaultdict(Counter)  # the same for each run
        self._dearest = defaultdict[str, float](float)  # by model and cap
        self._bills: dict[str, Entry] = {}  # the lines of the open ones
        self._lock = threading.Lock()
        self._catch_up()

    def admit(self, request: Request, is_first: bool) -> str:
        """Open an attempt's bill, and return its name. Raises Deferred if the budget is spent."""
        if self.counts_dollars:
            check_prices([request.model], prices.given())
        tariff = request.model, request.options.get("service_tier"), request.batch
        span = prices.between(request.input_tokens, Range(0, request.cap), *tariff) or (0, 0)
        call = request.call({"model": request.model, "endpoint": request.endpoint})
        name = request.cache_key if request.batch else uuid.uuid4().hex  # any job may collect a batch
        like = f"{request.model} {request.cap}"
        with self._alone():
            if reason := self._unkept or self.lack(is_first):
                self.stopped = reason
                raise Deferred
            reserved = max(*span, self._dearest[like]) if request.batch else 0
            self._add(bill=name, requests=int(is_first), reserved=reserved, span=span, like=like, call=call)
        return name

    def settle(self, bill: str, entry: Entry) -> None:
        """Close a bill with what the attempt has cost."""
        amounts = {"usd": entry.get("cost", 0), "reasoning_tokens": entry.get("reasoning_tokens", 0)}
        reply = entry.get("reply", {})
        with self._alone():
            if usage := prices.usage_of(entry):
                amounts["tokens"] = usage.input + usage.output
            elif "cost" not in entry and (reply.get("text") or reply.get("reasoning")):
                amounts["guessed"] = self.estimate(bill).get("cost", 0)
                if "tokens" in self.limits or (amounts["guessed"] and self.counts_dollars):
                    self._unkept = f"{entry['model']} reports no usage, so the budget cannot be kept."
            self._add(bill=bill, **amounts)

    def estimate(self, name: str) -> Entry:
        """The cost of an attempt whose usage never came: as the dearest one like it, or else all that it could."""
        if not (bill := self._bills.get(name)):
            return {}
        dearest, (least, most) = self._dearest[bill["like"]], bill["span"]
        cost = max(dearest, least) if dearest else most
        return {"cost": cost, "priced_by": prices.ESTIMATED} if cost else {}

    def write_off(self, run: Path) -> Iterator[Entry]:
        """Close the bills that a kill has left open in a run. Gives a failed call for each that may be billed."""
        with self._alone():
            for name, bill in list(self._bills.items()):
                if bill["cell"] == os.path.relpath(run, self.folder) and not ticket_of(name):
                    if not bill["reserved"] and (cost := self.estimate(name)):
                        yield bill["call"] | LOST | cost
                    self._add(bill=name)

    def balance(self, run: Path, dollars: float) -> None:
        """Take over what a run's stored requests have cost, wherever and at whatever prices they were made."""
        name = os.path.relpath(run, self.folder)
        with self._alone():
            if more := round(dollars - self._by_run[name]["usd"], 12):
                self._add(cell=name, usd=more)

    def summary(self) -> str:
        """Such as "5 of 12 requests and 90 tokens, for $0.02 of $5.00"."""
        spent = self.spent
        amounts = {unit: f"{spent[unit]:,}" for unit in UNITS}
        amounts["usd"] = ("at least " if spent["guessed"] else "") + prices.text(round(spent["usd"], 9))
        for unit, limit in self.limits.items():
            amounts[unit] += f" of {prices.text(limit)}" if unit == "usd" else f" of {limit:,.0f}"
        text = "{requests} requests and {tokens} tokens".format(**amounts)
        if spent["reasoning_tokens"]:
            text += f", of which {spent['reasoning_tokens']:,} went on reasoning"
        return text if amounts["usd"] == "$0.00" else f"{text}, for {amounts['usd']}"

    def lack(self, is_first: bool = True) -> str:
        """Which budget has no room left. What batches have reserved counts, and a direct request in flight not."""
        for unit in ("requests", "tokens") if is_first else ("tokens",):
            if self.spent[unit] >= self.limits.get(unit, math.inf):
                return f"The budget of {self.limits[unit]:,.0f} {unit} is spent."
        for spent, limit in (self.spent, self.limits.get("usd")), (self._by_run[self.run], self.own):
            if limit is not None and round(sum(spent[unit] for unit in DOLLARS), 9) >= limit:
                return f"The budget of {prices.text(limit)} is spent."
        return ""

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        """Keep other threads and jobs out, and count what they have written."""
        with self._lock, files.lock(self.folder / ".spent.lock") if self.folder else contextlib.nullcontext():
            self._catch_up()
            yield

    def _add(self, **fields: Any) -> None:
        if self.folder:
            files.append(self.folder / JOURNAL, {"cell": self.run, **fields})
            self._catch_up()

    def _catch_up(self) -> None:
        if not self.folder:
            return
        for offset, line in files.journal(self.folder / JOURNAL, self._read):
            self._read = offset + 1  # the rest of this line will be passed over as a torn one
            self._tally(line["cell"], {unit: line.get(unit, 0) for unit in AMOUNTS})
            if closed := self._bills.pop(line.get("bill"), None):
                self._tally(closed["cell"], {"reserved": -closed["reserved"]})
                if "tokens" in line:
                    self._dearest[closed["like"]] = max(self._dearest[closed["like"]], line["usd"])
            if "call" in line:
                self._bills[line["bill"]] = line

    def _tally(self, run: str, amounts: Entry) -> None:
        self.spent.update(amounts)
        self._by_run[run].update(amounts)
