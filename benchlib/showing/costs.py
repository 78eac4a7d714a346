"""What stored runs have cost, and what a dry run expects, in words."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from benchlib.asking import prices, tokens
from benchlib.asking.dry_run import Estimate
from benchlib.asking.request import MAX_CAP
from benchlib.errors import counted
from benchlib.scoring import spending

COLUMNS = ["job", "key", "model", "later", "submitted", "input", "output", "usd"]  # of the estimates
ASSUMPTIONS = (
    "The low end has no further round and no judge, and the high end has all of them. Without a pilot, such as "
    f"-p limit 20, each reply fills its cap at the top; a default cap grows to {MAX_CAP:,} tokens."
)


def sentence(runs: Sequence[Path]) -> str:
    """The cost of the runs, with what is unknown of it."""
    known = prices.given()
    calls = spending.receipts(runs, known).query("not failed or dollars != 0")
    if calls.empty:
        return "Cost: unknown, since no reply was requested here."
    calls = calls[~calls.model.isin([name for name in set(calls.model) if prices.is_unbilled(name, known)])]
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
    found = pd.DataFrame([one | {"job": job} for job in by_job for one in by_job[job]], columns=COLUMNS)
    found = found.sort_values("later", kind="stable").drop_duplicates("key")
    submitted, due = found.loc[found.submitted], found.query("not submitted")
    yield f"{'requests':>9} {'later':>9}   job"
    for job in by_job:
        later = due.later[due.job == job]
        yield f"{len(later) - sum(later):>9,} {sum(later):>9,}{'+?' if job in uncounted else '  '} {job}"
    for job, cause in uncounted.items():
        yield f"Not counted to the end: {job}: {cause}"
    yield f"{len(due) - sum(due.later):,} requests are still to be made."
    if any(due.later):
        yield f"About {sum(due.later):,} more come later. That is an estimate, made with stand-in replies."
    if len(submitted):
        yield f"{len(submitted):,} more are in open batches, and will be billed in any case: {_dollars(submitted)}."
    for model, own in due.groupby("model", sort=False):
        yield _tokens(str(model), own)
    if len(due):
        yield ASSUMPTIONS
    yield f"Cost still to pay: {_dollars(due)}."
    if paid := sum(stored.values()):
        yield f"The whole, with the stored replies: {_dollars(found, paid)}."


def _tokens(model: str, estimates: pd.DataFrame) -> str:
    known, read_in, written = prices.given(), tokens.total(estimates.input), tokens.total(estimates.output)
    text = (
        f"{model}: {len(estimates):,} requests, {read_in.low:,.0f} to {read_in.high:,.0f} input tokens, "
        f"and {written.low:,.0f} to {written.high:,.0f} output tokens"
    )
    if prices.has_price(model, known):
        return f"{text}, at {prices.source(model, known)}."
    return f"{text}." if prices.is_unbilled(model, known) else f"{text}. No price is given for {model}."


def _dollars(estimates: pd.DataFrame, paid: float = 0) -> str:
    amounts = estimates.usd.dropna()
    if len(estimates) and amounts.empty and not paid:
        return "unknown"
    low, high = tokens.total(amounts)
    more = ", and what has no price" if estimates.usd.hasnans else ""
    return f"{prices.text(low + paid)} to {prices.text(high + paid)}{more}"
