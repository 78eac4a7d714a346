"""What stored runs have cost, from the requests that they recorded."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchlib import files, frames, pricing
from benchlib.errors import counted
from benchlib.pricing import Prices
from benchlib.records import Call


class Receipt(NamedTuple):
    """A response that somebody may have billed."""

    model: str
    dollars: float | None  # None if its price or its usage is unknown
    source: str  # whose prices
    paid_here: bool  # one of these runs asked for it, and did not find it in the cache


def identity(call: Call) -> tuple[str, float | None, str]:
    """A cached copy repeats its original, down to the time it took. A request that was sent twice does not."""
    reply = call.get("reply", {})
    return call["key"], call.get("seconds"), files.digest(reply.get("raw") or reply.get("text"))


def receipts(runs: Iterable[Path], prices: Prices) -> list[Receipt]:
    """One for each distinct reply, and for each failure that the server billed."""
    found: dict[object, Receipt] = {}
    for run in runs:
        for call in frames.stored_calls(run):
            if "error" in call and pricing.usage_of(call) is None:
                continue
            key = object() if "error" in call else identity(call)
            if key not in found or not call["cached"]:
                dollars = 0.0 if pricing.is_unbilled(call["model"], prices) else pricing.cost(call, prices)
                source = pricing.source_of(call, prices) if dollars else ""
                found[key] = Receipt(call["model"], dollars, source, not call["cached"])
    return list(found.values())


def paid(folder: Path, prices: Prices) -> float:
    """The dollars that the runs in a folder are known to have spent themselves."""
    runs = frames.find(folder, required=False)
    return sum(receipt.dollars or 0 for receipt in receipts(runs, prices) if receipt.paid_here)


def sentence(runs: Sequence[Path]) -> str:
    """The cost of the runs, with what is unknown of it."""
    prices = pricing.given()
    found = receipts(runs, prices)
    if not found:
        return "Cost: unknown, since no reply was requested here."
    billed = [receipt for receipt in found if not pricing.is_unbilled(receipt.model, prices)]
    if not billed:
        return "Cost: nothing is billed for local models and baselines."
    known = [receipt for receipt in billed if receipt.dollars is not None]
    gaps = _gaps(billed, prices)
    if not known:
        return f"Cost: unknown ({gaps})."

    amount = pricing.text(sum(receipt.dollars or 0 for receipt in known))
    text = f"Cost: at least {amount} ({gaps})" if gaps else f"Cost: {amount}"
    text += f" for {counted(len(billed), 'request')}"
    sources = sorted({receipt.source for receipt in known if receipt.source})
    if sources:
        text += f", at {' and '.join(sources)}"
    reused = sum(receipt.dollars or 0 for receipt in known if not receipt.paid_here)
    if reused:
        text += f". Earlier runs paid {pricing.text(reused)} of it, for replies that came from the cache"
    return f"{text}."


def _gaps(billed: Sequence[Receipt], prices: Prices) -> str:
    lacking = [receipt.model for receipt in billed if receipt.dollars is None]
    return "; ".join(
        f"{model} told no usage for {counted(lacking.count(model), 'request')}"
        if pricing.has_price(model, prices)
        else f"no price for {model}"
        for model in sorted(set(lacking))
    )
