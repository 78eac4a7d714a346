"""What stored runs have cost, and what a dry run expects, in words."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from benchlib.asking import options, prices, tokens
from benchlib.asking.dry_run import Estimate
from benchlib.asking.prices import Prices
from benchlib.errors import counted
from benchlib.scoring import spending


def sentence(runs: Sequence[Path]) -> str:
    """The cost of the runs, with what is unknown of it."""
    known = prices.given()
    calls = spending.receipts(runs, known)
    calls = calls[~calls.failed | (calls.dollars != 0)]
    if calls.empty:
        return "Cost: unknown, since no reply was requested here."
    calls = calls[
        calls.model.isin([name for name in set(calls.model) if not prices.is_unbilled(name, known)])
    ]
    if calls.empty:
        return "Cost: nothing is billed for local models and baselines."
    gaps, amount = spending.gaps(calls, known), prices.text(calls.dollars.sum())
    if calls.dollars.isna().all():
        return f"Cost: unknown ({gaps})."
    text = f"Cost: at least {amount} ({gaps})" if gaps else f"Cost: {amount}"
    text += f" for {counted(len(calls), 'request')}"
    if sources := sorted(set(calls.priced_by[calls.dollars > 0])):
        text += f", at {' and '.join(sources)}"
    if reused := calls.dollars[calls.cached].sum():
        text += f". Earlier runs paid {prices.text(reused)} of it, for replies that came from the cache"
    return f"{text}."


def forecast(
    by_job: Mapping[str, Sequence[Estimate]], uncounted: Mapping[str, str], stored: Mapping[str, float]
) -> Iterator[str]:
    """The requests that jobs are still to make, with their tokens and cost. One that they share counts once."""
    submitted = {one["key"]: one for estimates in by_job.values() for one in estimates if one["submitted"]}
    by_job = {job: [one for one in estimates if not one["submitted"]] for job, estimates in by_job.items()}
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
    if submitted:
        amount = _dollars(list(submitted.values()))
        yield f"{len(submitted):,} more are in open batches, and will be billed in any case: {amount}."
    for label, cause in uncounted.items():
        yield f"Not counted to the end: {label}: {cause}"
    yield from _tokens(list(found.values()), prices.given())
    yield f"Cost still to pay: {_dollars(list(found.values()))}."
    if paid := sum(stored.values()):
        yield f"The whole, with the stored replies: {_dollars([*found.values(), *submitted.values()], paid)}."


def _row(estimates: Sequence[Estimate], label: str, doubt: str = "") -> str:
    later = sum(one["later"] for one in estimates)
    return f"{len(estimates) - later:>9,} {f'{later:,}{doubt}':>9}  {label}"


def _tokens(estimates: Sequence[Estimate], known: Prices) -> Iterator[str]:
    """Each model's tokens, with the assumptions behind them."""
    for model in dict.fromkeys(one["model"] for one in estimates):
        own = [one for one in estimates if one["model"] == model]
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


def _dollars(estimates: Sequence[Estimate], paid: float = 0) -> str:
    amounts = [one["usd"] for one in estimates if one["usd"]]
    if estimates and not (amounts or paid):
        return "unknown"
    low, high = tokens.total(amounts)
    more = "" if len(amounts) == len(estimates) else ", and what has no price"
    return f"{prices.text(low + paid)} to {prices.text(high + paid)}{more}"
