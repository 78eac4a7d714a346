"""Tokens and cost, from the requests that runs recorded."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from benchlib import files, frames
from benchlib.core import BenchlibError, Model
from benchlib.records import Call

SIDES = ("input", "output")
Prices = Mapping[str, Mapping[str, float]]
BILLED = ["input_tokens", "output_tokens"]  # reasoning tokens are a part of the second
_TOKEN_TYPES = dict.fromkeys([*BILLED, "reasoning_tokens"], "Int64")  # whole numbers that may be missing


def check_prices(prices: Mapping[str, Any] | None) -> Prices:
    """The prices by the name under which a model's requests are recorded."""
    prices = prices or {}
    for model, price in prices.items():
        if not isinstance(price, Mapping) or not all(_is_amount(price.get(side)) for side in SIDES):
            raise BenchlibError(
                f'The price of {model} must be like {{"input": 2.5, "output": 10}}, per million tokens, not {price!r}.'
            )
    return {Model(str(model)).name: price for model, price in prices.items()}


def _is_amount(value: Any) -> bool:
    """Whether this is a finite number, not below zero. True and False are not."""
    return type(value) in (int, float) and 0 <= value < math.inf


def cost(*folders: files.PathLike, prices: Prices | None = None) -> pd.DataFrame:
    """Count the replies and tokens of runs, and price them. A reply that runs share counts once.

    Args:
        folders: Folders with runs at or below them; by default `runs`.
        prices: Per million tokens, by model, such as `{"openai:NAME": {"input": 2.5, "output": 10}}`.

    Returns:
        A row for each model that was asked, coders and judges too. With `prices`, it has a `cost` in their
        currency. That is NaN where a price or a token count is `unknown`, and `cost_at_least` is then the part
        that is known. `reasoning_tokens` are a part of `output_tokens`, and are priced there. A reply that a
        default cap cut off counts as well as the longer one that replaced it.

    Example:
        >>> from benchlib import compare, files
        >>> list(compare.cost(files.shipped("data", "runs", "256m")))
        ['model', 'replies', 'as_judge', 'failed', 'input_tokens', 'output_tokens', 'reasoning_tokens', 'unknown']
    """
    prices = check_prices(prices)
    runs = frames.find(*folders or ["runs"])
    calls = pd.DataFrame([_receipt(call) for run in runs for call in frames.stored_calls(run)])
    if calls.empty:
        return pd.DataFrame()
    calls = calls[~calls.model.str.startswith("baseline:")].astype(_TOKEN_TYPES)
    if calls.empty:
        return pd.DataFrame()
    rows = [_bill(str(model), asked, prices) for model, asked in calls.groupby("model")]
    return pd.DataFrame(rows).astype(_TOKEN_TYPES)


def _receipt(call: Call) -> dict[str, Any]:
    """What a bill needs of a request. Its reply may be very long, so a hash stands for it."""
    reply = call.get("reply", {})
    return {
        **{name: call.get(name) for name in ("key", "model", "role", "error", "seconds", "reasoning_tokens")},
        **{name: reply.get(name) for name in BILLED},
        "reply": files.digest(reply.get("raw") or reply.get("text")),
    }


def _bill(model: str, calls: pd.DataFrame, prices: Prices) -> dict[str, Any]:
    """One model's row in the table of costs."""
    # A cached copy repeats its original, down to the time it took. A request that was sent twice does not.
    replies = calls[calls.error.isna()].drop_duplicates(["key", "seconds", "reply"])
    row: dict[str, Any] = {
        "model": model,
        "replies": len(replies),
        "as_judge": int((replies.role == "grade").sum()),
        "failed": int(calls.error.notna().sum()),
    }
    for column in _TOKEN_TYPES:
        row[column] = replies[column].sum(min_count=1) if len(replies) else 0
    uncounted = int(replies[BILLED].isna().any(axis="columns").sum())
    if prices:
        known = _known_cost(row, prices[model]) if model in prices else math.nan
        row["cost"] = math.nan if uncounted else known
        row["cost_at_least"] = known
    gaps = []
    if prices and model not in prices:
        gaps.append("no price")
    if uncounted:
        gaps.append(f"no token count for {uncounted:,}")
    return row | {"unknown": "; ".join(gaps)}


def _known_cost(row: Mapping[str, Any], price: Mapping[str, float]) -> float:
    """The cost of the tokens that were counted. NaN if none were."""
    tokens = {side: row[f"{side}_tokens"] for side in SIDES}
    amounts = [count * price[side] / 1e6 for side, count in tokens.items() if pd.notna(count)]
    return float(sum(amounts)) if amounts else math.nan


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
    return f"In the currency of the prices, the total cost is {text}."
