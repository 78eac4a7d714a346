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

from benchlib import cache, files, prices
from benchlib.asking import tokens
from benchlib.asking.options import MAX_CAP
from benchlib.asking.request import Backend, Deferred, Entry, Request
from benchlib.core import BenchlibError

JOURNAL = "spent.jsonl"
TICKETS = "tickets"  # the cache's records of the requests that are in a batch
UNITS = ("requests", "tokens", "usd")
ESTIMATED = "an estimate for requests that were lost"


def check_prices(models: Iterable[str], known: prices.Prices) -> None:
    lacking = {
        model for model in models if not (prices.is_unbilled(model, known) or prices.has_price(model, known))
    }
    if lacking:
        raise BenchlibError(
            f"No price is known for {', '.join(sorted(lacking))}, so a budget in dollars cannot be kept. "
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
        self.folder = folder
        self.limits = limits  # for all runs together, by unit
        self.own = own  # the dollars that this run may spend by itself
        self.run = self._name(run)
        self.stopped = ""  # why a request was not allowed
        self.spent: collections.Counter[str] = collections.Counter()  # requests, tokens and reasoning_tokens
        self.dollars: dict[str, float] = collections.defaultdict(float)  # by run
        self.open: dict[str, dict[str, Any]] = {}  # the lines that are not settled, by the cache's key
        self._reserved: dict[str, float] = collections.defaultdict(float)  # by run
        self._dearest: dict[str, float] = collections.defaultdict(float)  # by model
        self._read = 0  # how much of the journal is counted
        self._lock = threading.RLock()
        self._catch_up()

    def admit(self, request: Request, backend: Backend, is_first: bool) -> None:
        """Open an attempt's bill. Raises Deferred if the budget is spent."""
        model, known = request.model, prices.given()
        if self._counts_dollars():
            check_prices([model], known)
        least = most = 0.0
        if prices.has_price(model, known):
            cap = request.options.get("max_tokens") or backend.default_cap or MAX_CAP
            read_in = math.ceil(tokens.of_request(request).high) or 1
            usage = prices.Usage(read_in, cap, {}, request.options.get("service_tier"), request.batch)
            most = prices.dollars(model, usage, known) or 0.0
            least = prices.dollars(model, usage._replace(output=0), known) or 0.0
        call = {"model": model, "endpoint": request.endpoint, **request.slip}
        bill = {"least": least, "most": most, "batch": request.batch, "call": call}
        with self._alone():
            reason = self.stopped or self._lack(is_first)
            if reason and (self.stopped or not self._reserved[self.run]):  # else its own batch may leave room
                self.stopped = reason
            if reason:
                raise Deferred
            self._add(key=request.cache_key, requests=int(is_first), bill=bill)

    def settle(self, key: str, entry: Entry) -> None:
        """Close a bill with what the attempt has cost."""
        model, usage, cost = entry["model"], prices.usage_of(entry), entry.get("cost")
        with self._alone():
            if usage is None and cost is None and entry.get("reply", {}).get("text"):
                cost = self.estimate(key).get("cost")
                is_billed = not prices.is_unbilled(model, prices.given())
                if "tokens" in self.limits or (is_billed and self._counts_dollars()):
                    self.stopped = f"{model} reports no usage, so the budget cannot be kept."
            self._add(
                key=key,
                usd=cost or 0.0,
                tokens=usage.input + usage.output if usage else 0,
                reasoning_tokens=entry.get("reasoning_tokens", 0),
            )

    def estimate(self, key: str) -> Entry:
        """The cost of an attempt whose usage never came: as the model's dearest so far, or else all that it could."""
        bill = self.open.get(key, {}).get("bill")
        if not bill or not bill["most"]:
            return {}
        dearest = self._dearest[bill["call"]["model"]]
        return {"cost": max(dearest, bill["least"]) if dearest else bill["most"], "priced_by": ESTIMATED}

    def write_off(self, run: Path) -> Iterator[Entry]:
        """Close the bills that a kill has left open in a run. Gives a failed call for each that may be billed."""
        with self._alone():
            for key, line in list(self.open.items()):
                bill = line["bill"]
                if line["cell"] != self._name(run) or (bill["batch"] and cache.get(TICKETS, key)):
                    continue
                estimate = (
                    {} if bill["batch"] else self.estimate(key)
                )  # a batch without a ticket was never made
                if estimate:
                    empty = {"content": [], "options": {}, "cached": False, "reusable": False}
                    yield {
                        **bill["call"],
                        **empty,
                        "error": "The run ended before the reply came.",
                        **estimate,
                    }
                self._add(key=key, cell=line["cell"])

    def balance(self, run: Path, dollars: float) -> None:
        """Take over what a run's stored requests have cost, wherever and at whatever prices they were made."""
        with self._alone():
            if not math.isclose(dollars, self.dollars[self._name(run)], abs_tol=1e-9):
                self._add(cell=self._name(run), balance=dollars)

    def summary(self) -> str:
        """Such as "5 of 12 requests and 90 tokens, for $0.02 of $5.00"."""
        amounts = {unit: f"{self.spent[unit]:,}" for unit in ("requests", "tokens")}
        amounts["usd"] = prices.text(sum(self.dollars.values()))
        for unit, limit in self.limits.items():
            amounts[unit] += f" of {prices.text(limit)}" if unit == "usd" else f" of {limit:,.0f}"
        text = f"{amounts['requests']} requests and {amounts['tokens']} tokens"
        if self.spent["reasoning_tokens"]:
            text += f", of which {self.spent['reasoning_tokens']:,} went on reasoning"
        return f"{text}, for {amounts['usd']}" if "usd" in self.limits or any(self.dollars.values()) else text

    def is_spent(self) -> bool:
        return bool(self._lack(is_first=True))

    def _counts_dollars(self) -> bool:
        return "usd" in self.limits or self.own is not None

    def _lack(self, is_first: bool) -> str:
        """Which budget has no room left. What batches have reserved counts, and a direct request in flight not."""
        for unit in ("requests", "tokens") if is_first else ("tokens",):
            if self.spent[unit] >= self.limits.get(unit, math.inf):
                return f"The budget of {self.limits[unit]:,.0f} {unit} is spent."
        in_all = sum(self.dollars.values()) + sum(self._reserved.values())
        own = self.dollars[self.run] + self._reserved[self.run]
        for amount, limit in ((in_all, self.limits.get("usd")), (own, self.own)):
            if limit is not None and round(amount, 9) >= limit:
                return f"The budget of {prices.text(limit)} is spent."
        return ""

    def _name(self, run: Path) -> str:
        return os.path.relpath(run, self.folder or ".")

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
        run = line["cell"]
        self.spent.update({unit: line.get(unit, 0) for unit in ("requests", "tokens", "reasoning_tokens")})
        self.dollars[run] = line.get("balance", self.dollars[run] + line.get("usd", 0))
        closed = self.open.pop(line.get("key", ""), None)
        if closed:
            model = closed["bill"]["call"]["model"]
            self._dearest[model] = max(self._dearest[model], line.get("usd", 0))
            self._reserve(closed, -1)
        if "bill" in line:
            self.open[line["key"]] = line
            self._reserve(line, +1)

    def _reserve(self, line: dict[str, Any], sign: int) -> None:
        if line["bill"]["batch"]:
            run = line["cell"]
            self._reserved[run] = round(self._reserved[run] + sign * round(line["bill"]["most"], 9), 9)
