"""Tokens and cost, from the requests that runs recorded."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.asking import prices as pricing
from benchlib.asking.prices import Prices
from benchlib.runs import frames
from benchlib.scoring import stats

COUNTS = dict.fromkeys(frames.TOKENS, "Int64")
KINDS = COUNTS | {"dollars": float, "failed": bool, "cached": bool}
COLUMNS = ["run", "setting", "model", "priced_by", "reply", *KINDS]
BILL = ["replies", "failed", *frames.TOKENS, "cost", "cost_at_least", "priced_by", "unknown"]


def receipts(runs: Iterable[files.PathLike], known: Prices, by: Sequence[str] = ()) -> pd.DataFrame:
    """A row for each failure, and for each distinct reply within each value of `by`. What is unknown is null.

    A cached copy repeats its original, down to the time it took. A request that was sent twice does not.
    """
    rows = []
    for run in runs:
        for call in frames.stored_calls(run):
            reply, failed, usage = call.get("reply", {}), "error" in call, pricing.usage_of(call)
            dollars, source = pricing.bill(call, known)
            if failed and not usage:  # it is billed only if it was lost on its way
                dollars = dollars or 0.0
            identity = files.digest([call["key"], call.get("seconds"), reply.get("raw") or reply.get("text")])
            tokens = *(usage[:2] if usage else (None, None)), call.get("reasoning_tokens")
            who = str(run), call["setting"], call["model"], source
            rows.append((*who, identity, *tokens, dollars, failed, call["cached"]))
    table = pd.DataFrame(rows, columns=COLUMNS).astype(KINDS).sort_values("cached", kind="stable")
    return table[table.failed | ~table.duplicated([*by, "reply"])]


def cost(*folders: files.PathLike, prices: Prices | None = None, by: stats.Columns = "model") -> pd.DataFrame:
    """Count the replies and tokens of runs, and price them. Within a row, a reply counts once.

    Args:
        folders: Folders with runs at or below them; by default `runs`.
        prices: Dollars per million tokens, by model, such as `{"openai:NAME": {"input": 2.5, "output": 10}}`.
            Other models keep the price at which they were asked, or else get that of `genai-prices`.
        by: Any of "model" (the one that was asked, so coders and judges too), "run" and "setting".

    Returns:
        The tokens, and the `cost` with its source in `priced_by`. That is NaN where a price or a token count is
        `unknown`, and `cost_at_least` is then the part that is known. `reasoning_tokens` are a part of
        `output_tokens`. A reply that a default cap cut off counts, and so does a failed attempt that was billed.
    """
    by, known = stats.listed(by), {**pricing.given(), **pricing.checked(prices)}
    calls = receipts(frames.find(*folders or ["runs"]), known, by)
    calls = calls[~calls.model.astype(str).str.startswith("baseline:")]
    rows = [names | _bill(own, known) for names, own in stats.grouped(calls, by)]
    return pd.DataFrame(rows, columns=[*by, *BILL]).astype(COUNTS | {"cost": float})


def _bill(calls: pd.DataFrame, known: Prices) -> dict[str, Any]:
    return {
        "replies": (~calls.failed).sum(),
        "failed": calls.failed.sum(),
        **calls[frames.TOKENS].sum(min_count=1),
        "cost": calls.dollars.sum(skipna=False),
        "cost_at_least": calls.dollars.sum(min_count=1),
        "priced_by": " and ".join(filter(None, calls.priced_by.unique())),
        "unknown": gaps(calls, known),
    }


def gaps(calls: pd.DataFrame, known: Prices) -> str:
    """Why some of these receipts have no cost."""
    lacking = calls.model[calls.dollars.isna()].value_counts().sort_index()
    return "; ".join(
        f"{model} told no usage for {count:,} of its requests"
        if pricing.has_price(str(model), known)
        else f"no price for {model}"
        for model, count in lacking.items()
    )
