"""What stored runs have cost, and what a dry run expects, in words."""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchlib import files, prices
from benchlib.asking import options, tokens
from benchlib.asking.dry_run import Estimate
from benchlib.errors import counted
from benchlib.prices import Prices
from benchlib.runs import frames
from benchlib.runs.folder import Call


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


def receipts(runs: Iterable[Path], known: Prices) -> list[Receipt]:
    """One for each distinct reply, and for each failure that the server billed."""
    found: dict[object, Receipt] = {}
    for run in runs:
        for call in frames.stored_calls(run):
            dollars, source = prices.bill(call, known)
            if "error" in call and not dollars and prices.usage_of(call) is None:
                continue
            key = object() if "error" in call else identity(call)
            if key not in found or not call["cached"]:
                found[key] = Receipt(call["model"], dollars, source if dollars else "", not call["cached"])
    return list(found.values())


def sentence(runs: Sequence[Path]) -> str:
    """The cost of the runs, with what is unknown of it."""
    known = prices.given()
    found = receipts(runs, known)
    if not found:
        return "Cost: unknown, since no reply was requested here."
    billed = [receipt for receipt in found if not prices.is_unbilled(receipt.model, known)]
    if not billed:
        return "Cost: nothing is billed for local models and baselines."
    priced = [receipt for receipt in billed if receipt.dollars is not None]
    gaps = _gaps(billed, known)
    if not priced:
        return f"Cost: unknown ({gaps})."

    amount = prices.text(sum(receipt.dollars or 0 for receipt in priced))
    text = f"Cost: at least {amount} ({gaps})" if gaps else f"Cost: {amount}"
    text += f" for {counted(len(billed), 'request')}"
    sources = sorted({receipt.source for receipt in priced if receipt.source})
    if sources:
        text += f", at {' and '.join(sources)}"
    reused = sum(receipt.dollars or 0 for receipt in priced if not receipt.paid_here)
    if reused:
        text += f". Earlier runs paid {prices.text(reused)} of it, for replies that came from the cache"
    return f"{text}."


def _gaps(billed: Sequence[Receipt], known: Prices) -> str:
    lacking = [receipt.model for receipt in billed if receipt.dollars is None]
    return "; ".join(
        f"{model} told no usage for {counted(lacking.count(model), 'request')}"
        if prices.has_price(model, known)
        else f"no price for {model}"
        for model in sorted(set(lacking))
    )


def forecast(
    by_job: Mapping[str, Sequence[Estimate]], uncounted: Mapping[str, str], stored: Mapping[str, float]
) -> Iterator[str]:
    """The requests that jobs are still to make, with their tokens and cost. One that they share counts once."""
    certain = {one["key"] for estimates in by_job.values() for one in estimates if not one["later"]}
    found: dict[str, Estimate] = {}
    yield f"{'requests':>9} {'later':>9}  cell"
    for label, estimates in by_job.items():
        own = {one["key"]: one for one in estimates if not (one["later"] and one["key"] in certain)}
        new = {key: one for key, one in own.items() if key not in found}
        found |= new
        yield _row(list(new.values()), label, "+?" if label in uncounted else "")
    for model in dict.fromkeys(one["model"] for one in found.values()):
        yield _row([one for one in found.values() if one["model"] == model], f"in all to {model}")
    yield f"{len(certain):,} requests are still to be made."
    if later := len(found) - len(certain):
        yield (
            f"About {later:,} more come later, after replies that are not yet made. They were counted with "
            "stand-in replies, so there may be more or fewer."
        )
    for label, cause in uncounted.items():
        yield f"Not counted to the end: {label}: {cause}"
    yield from _expected(list(found.values()), stored, prices.given())


def _row(estimates: Sequence[Estimate], label: str, doubt: str = "") -> str:
    later = sum(one["later"] for one in estimates)
    return f"{len(estimates) - later:>9,} {f'{later:,}{doubt}':>9}  {label}"


def _expected(estimates: Sequence[Estimate], stored: Mapping[str, float], known: Prices) -> Iterator[str]:
    """Each model's tokens with the assumptions behind them, and then the dollars."""
    by_model = collections.defaultdict(list)
    for estimate in estimates:
        by_model[estimate["model"]].append(estimate)
    for model, own in by_model.items():
        read_in, written = (tokens.total(one[side] for one in own) for side in prices.SIDES)
        yield (
            f"{model}: {len(own):,} requests, {read_in.low:,.0f} to {read_in.high:,.0f} input tokens, "
            f"and {written.low:,.0f} to {written.high:,.0f} output tokens."
        )
        if not all(one["pilot"] for one in own):
            yield (
                f"  At the top, each reply fills its cap; a default cap grows to {options.MAX_CAP:,} tokens. "
                "A pilot, such as -p limit 20, narrows this."
            )
        if any(one["input"][0] == 0 for one in own):
            yield "  The low end has no further round and no judge, and the high end has all of them."
        if prices.has_price(model, known):
            yield f"  At {prices.source(model, known)}."
        elif not prices.is_unbilled(model, known):
            yield f"  No price is given for {model}. The library has none either, so that cost is unknown."
    amounts = [one["usd"] for one in estimates if one["usd"]]
    more = "" if len(amounts) == len(estimates) else ", and what has no price"
    low, high = tokens.total(amounts)
    if amounts or not estimates:
        yield f"Cost still to pay: {prices.text(low)} to {prices.text(high)}{more}."
    if paid := sum(stored.values()):
        yield f"The whole, with the stored replies: {prices.text(low + paid)} to {prices.text(high + paid)}{more}."
