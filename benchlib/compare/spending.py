"""Tokens and cost, from the requests that runs recorded."""

import math
from typing import Any

import pandas as pd

from benchlib import files
from benchlib import prices as pricing
from benchlib.prices import Prices
from benchlib.runs import frames
from benchlib.runs.folder import Call
from benchlib.showing import costs

BILLED = ["input_tokens", "output_tokens"]  # reasoning tokens are a part of the second
_TOKEN_TYPES = dict.fromkeys([*BILLED, "reasoning_tokens"], "Int64")  # whole numbers that may be missing


def cost(*folders: files.PathLike, prices: Prices | None = None) -> pd.DataFrame:
    """Count the replies and tokens of runs, and price them. A reply that runs share counts once.

    Args:
        folders: Folders with runs at or below them; by default `runs`.
        prices: Dollars per million tokens, by model, such as `{"openai:NAME": {"input": 2.5, "output": 10}}`.
            Other models keep the price at which they were asked, or else get that of `genai-prices`.

    Returns:
        A row for each model that was asked, coders and judges too. If any has a price, there is a `cost`, with
        its source in `priced_by`. That is NaN where a price or a token count is `unknown`, and `cost_at_least`
        is then the part that is known. `reasoning_tokens` are a part of `output_tokens`, and are priced there.
        A reply that a default cap cut off counts as well as the longer one that replaced it.

    Example:
        >>> from benchlib import compare, files
        >>> list(compare.cost(files.shipped("data", "runs", "256m")))
        ['model', 'replies', 'as_judge', 'failed', 'input_tokens', 'output_tokens', 'reasoning_tokens', 'unknown']
    """
    prices = {**pricing.given(), **pricing.checked(prices)}
    runs = frames.find(*folders or ["runs"])
    calls = pd.DataFrame([_receipt(call, prices) for run in runs for call in frames.stored_calls(run)])
    if calls.empty:
        return pd.DataFrame()
    calls = calls[~calls.model.str.startswith("baseline:")].astype(_TOKEN_TYPES)
    if calls.empty:
        return pd.DataFrame()
    with_cost = bool(prices) or bool(calls.priced_by.notna().any())
    rows = [_bill(str(model), asked, prices, with_cost) for model, asked in calls.groupby("model")]
    return pd.DataFrame(rows).astype(_TOKEN_TYPES)


def _receipt(call: Call, prices: Prices) -> dict[str, Any]:
    """What a bill needs of a request. Its reply may be very long, so a hash stands for it."""
    reply = call.get("reply", {})
    dollars, source = pricing.bill(call, prices)
    return {
        **{name: call.get(name) for name in ("model", "role", "error", "reasoning_tokens")},
        **{name: reply.get(name) for name in BILLED},
        "identity": costs.identity(call),
        "cost": math.nan if dollars is None else dollars,
        "priced_by": source or None,
    }


def _bill(model: str, calls: pd.DataFrame, prices: Prices, with_cost: bool) -> dict[str, Any]:
    """One model's row in the table of costs."""
    replies = calls[calls.error.isna()].drop_duplicates("identity")
    row: dict[str, Any] = {
        "model": model,
        "replies": len(replies),
        "as_judge": int((replies.role == "grade").sum()),
        "failed": int(calls.error.notna().sum()),
    }
    for column in _TOKEN_TYPES:
        row[column] = replies[column].sum(min_count=1) if len(replies) else 0
    uncounted = int(replies[BILLED].isna().any(axis="columns").sum())
    gaps = []
    if with_cost and pricing.is_unbilled(model, prices):
        return row | {"cost": 0.0, "cost_at_least": 0.0, "priced_by": "", "unknown": ""}
    if with_cost:
        billed = pd.concat([replies, calls[calls.error.notna() & calls.cost.notna()]])
        row["cost"] = billed.cost.sum(skipna=False)
        row["cost_at_least"] = billed.cost.sum(min_count=min(1, len(billed)))
        row["priced_by"] = " and ".join(billed.priced_by.dropna().unique())
        if billed.cost.isna().any() and not pricing.has_price(model, prices):
            gaps.append("no price")
    if uncounted:
        gaps.append(f"no token count for {uncounted:,}")
    return row | {"unknown": "; ".join(gaps)}


def total(table: pd.DataFrame) -> str:
    """Sum up the cost.

    Args:
        table: A table from `cost`.

    Returns:
        A sentence with the sum, which says what it lacks.

    Example:
        >>> from benchlib import compare, files
        >>> compare.total(compare.cost(files.shipped("data", "runs", "256m")))
        'No prices were given, so the cost is unknown.'
    """
    if table.empty:
        return "These runs record no request to a model, so their tokens and cost are unknown."
    if "cost" not in table:
        return "No prices were given, so the cost is unknown."
    gaps = "; ".join(f"{row.model}: {row.unknown}" for row in table.itertuples() if row.unknown)
    if table.cost_at_least.isna().all():
        return f"The cost is unknown ({gaps})."
    amount = table.cost_at_least.sum()
    text = f"{amount:,.2f}" if amount >= 1 else f"{amount:.6f}".rstrip("0").rstrip(".")
    if gaps:
        text = f"at least {text} ({gaps})"
    sources = " and ".join(dict.fromkeys(filter(None, table.get("priced_by", ()))))
    if sources in ("", pricing.YOURS):
        return f"In the currency of the prices, the total cost is {text}."
    return f"In US dollars, at {sources}, the total cost is {text}."
