"""Tokens and cost, from the requests that runs recorded."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from benchlib import files, frames
from benchlib.core import BenchlibError, Model

SIDES = ("input", "output")
Prices = Mapping[str, Mapping[str, float]]


def check_prices(prices: Mapping[str, Any] | None) -> Prices:
    """The prices by the name under which a model's requests are recorded."""
    for model, price in (prices or {}).items():
        numbers = [price.get(side) for side in SIDES] if isinstance(price, Mapping) else [None]
        if not all(type(number) in (int, float) and 0 <= (number or 0) < math.inf for number in numbers):
            raise BenchlibError(
                f'The price of {model} must be like {{"input": 2.5, "output": 10}}, per million tokens, not {price!r}.'
            )
    return {Model(str(model)).name: price for model, price in (prices or {}).items()}


def cost(*folders: files.PathLike, prices: Prices | None = None) -> pd.DataFrame:
    """A row for each model that was asked, coders and judges too. A reply that runs share counts once.

    `cost` is in the currency of `prices`, which are per million tokens. It is NaN where a price or a token
    count is unknown, and `cost_at_least` is then the part that is known.
    """
    known, calls = check_prices(prices), frames.calls(*folders)
    if calls.empty:
        return pd.DataFrame()
    tokens = [f"{side}_tokens" for side in SIDES]
    calls = calls.reindex(columns=["key", "model", "role", "error", "seconds", "reply", *tokens])
    calls = calls[~calls.model.str.startswith("baseline:")].astype(dict.fromkeys(tokens, "Int64"))
    rows = []
    for model, asked in calls.groupby("model"):
        # A cached copy repeats its original, down to the time it took. A request that was sent twice does not.
        replies = asked[asked.error.isna()].drop_duplicates(["key", "seconds", "reply"])
        sums = {name: replies[name].sum(min_count=min(1, len(replies))) for name in tokens}
        uncounted, price = int(replies[tokens].isna().any(axis="columns").sum()), known.get(str(model))
        parts = [
            sums[f"{s}_tokens"] * price[s] / 1e6 for s in SIDES if price and pd.notna(sums[f"{s}_tokens"])
        ]
        least = float(sum(parts)) if parts else math.nan
        gaps = ["no price"] * (bool(known) and not price) + [f"no token count for {uncounted:,}"] * bool(
            uncounted
        )
        rows.append(
            {"model": model, "replies": len(replies), "as_judge": int((replies.role == "grade").sum())}
            | {"failed": int(asked.error.notna().sum()), **sums}
            | ({"cost": math.nan if uncounted else least, "cost_at_least": least} if known else {})
            | {"unknown": "; ".join(gaps)}
        )
    return pd.DataFrame(rows).astype(dict.fromkeys(tokens, "Int64")) if rows else pd.DataFrame()


def total(table: pd.DataFrame) -> str:
    """The sum of a table from `cost`, in words that say what it lacks."""
    if table.empty:
        return "These runs record no request to a model, so their tokens and cost are unknown."
    if "cost" not in table:
        return "No prices were given, so the cost is unknown."
    gaps = "; ".join(f"{row.model}: {row.unknown}" for row in table.itertuples() if row.unknown)
    if table.cost_at_least.isna().all():
        return f"The cost is unknown ({gaps})."
    amount = table.cost_at_least.sum()
    text = f"{amount:,.2f}" if amount >= 1 else f"{amount:.6f}".rstrip("0").rstrip(".")
    return (
        f"In the currency of the prices, the total cost is {f'at least {text} ({gaps})' if gaps else text}."
    )
