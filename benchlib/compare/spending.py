"""Tokens and cost, from the requests that runs recorded."""

from typing import Any

import pandas as pd

from benchlib import files, frames
from benchlib import prices as pricing
from benchlib.prices import Prices
from benchlib.showing import costs

_TOKEN_TYPES = dict.fromkeys(["input_tokens", "output_tokens", "reasoning_tokens"], "Int64")  # may be missing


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
        A reply that a default cap cut off counts, and so does a failed attempt that was billed.

    Example:
        >>> from benchlib import compare, files
        >>> list(compare.cost(files.shipped("data", "runs", "256m")))
        ['model', 'replies', 'as_judge', 'failed', 'input_tokens', 'output_tokens', 'reasoning_tokens', 'unknown']
    """
    prices = {**pricing.given(), **pricing.checked(prices)}
    runs = frames.find(*folders or ["runs"])
    receipts = [one for one in costs.receipts(runs, prices) if not one.model.startswith("baseline:")]
    if not receipts:
        return pd.DataFrame()
    calls = pd.DataFrame(receipts).astype({**_TOKEN_TYPES, "dollars": float})
    with_cost = bool(prices) or any(one.source for one in receipts)
    rows = [_bill(str(model), asked, prices, with_cost) for model, asked in calls.groupby("model")]
    return pd.DataFrame(rows).astype(_TOKEN_TYPES)


def _bill(model: str, calls: pd.DataFrame, prices: Prices, with_cost: bool) -> dict[str, Any]:
    """One model's row in the table of costs."""
    replies = calls[~calls.failed]
    row: dict[str, Any] = {
        "model": model,
        "replies": len(replies),
        "as_judge": int((replies.role == "grade").sum()),
        "failed": int(calls.failed.sum()),
        **{column: calls[column].sum(min_count=min(1, len(replies))) for column in _TOKEN_TYPES},
    }
    gaps = []
    if with_cost:
        dollars = calls.dollars[~calls.failed | (calls.dollars != 0)]
        row["cost"] = dollars.sum(skipna=False)
        row["cost_at_least"] = dollars.sum(min_count=min(1, len(dollars)))
        row["priced_by"] = " and ".join(filter(None, calls.source.unique()))
        if dollars.isna().any() and not pricing.has_price(model, prices):
            gaps.append("no price")
    uncounted = replies.input_tokens.isna().sum()
    if uncounted and not (with_cost and pricing.is_unbilled(model, prices)):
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
