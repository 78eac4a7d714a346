"""What requests cost, in US dollars: at the user's prices, and else at those of `genai-prices`.

That library is slow to load, so it is imported at the first price that is needed. It is never asked to go online.
"""

import datetime
import functools
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchlib import readers
from benchlib.core import BenchlibError, Model
from benchlib.records import Entry

VARIABLE = "BENCHLIB_PRICES"
SIDES = ("input", "output")
PROVIDERS = {"openai": "openai", "anthropic": "anthropic", "gemini": "google", "openrouter": "openrouter"}
UNBILLED = ("local", "baseline")  # the kinds of model that run in this process
YOURS = "your prices"
Prices = Mapping[str, Mapping[str, float]]  # by model: "input" and "output", each for a million tokens


class Usage(NamedTuple):
    input: int
    output: int
    cached: int = 0  # a part of the input, which the provider had seen before and bills for less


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


def given() -> Prices:
    """The user's prices from the environment."""
    return read(os.environ.get(VARIABLE, "").strip())


@functools.lru_cache(maxsize=8)
def read(text: str) -> Prices:
    """Prices from YAML or JSON in braces, or from the file of that name."""
    if not text:
        return {}
    content = text if text.startswith("{") else readers.read_bytes(Path(text).expanduser())
    try:
        prices = yaml.safe_load(content)
    except yaml.YAMLError:
        prices = None
    if not isinstance(prices, Mapping):
        raise BenchlibError(
            f'Prices are written as {{"openai:NAME": {{input: 2.5, output: 10}}}}: {text[:80]}'
        )
    return check_prices(prices)


def dollars(model: str, usage: Usage, prices: Prices, batch: bool = False) -> float | None:
    """The price of one request, or None if it is not known. The user's prices get no discount."""
    if model in prices:
        return (usage.input * prices[model]["input"] + usage.output * prices[model]["output"]) / 1e6
    kind, _, name = model.partition(":")
    if kind not in PROVIDERS:
        return None
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input, output_tokens=usage.output, cache_read_tokens=usage.cached
    )
    context = {"processing": "batch"} if batch else None
    try:
        found = genai_prices.calc_price(counts, name, provider_id=PROVIDERS[kind], price_context=context)
    except (LookupError, ValueError):
        return None
    if found.model_price.input_mtok is None and not name.endswith(":free"):
        return None  # the library lists the model, but not what it costs
    return float(found.total_price)


def has_price(model: str, prices: Prices) -> bool:
    return dollars(model, Usage(1, 1), prices) is not None


def load(model: str) -> None:
    """Read the prices before a request, so that neither a delay nor an error comes between a reply and the disk."""
    has_price(model, given())


def is_unbilled(model: str, prices: Prices) -> bool:
    """Whether nobody sends a bill for this model, and the user has put no price on it."""
    return model.partition(":")[0] in UNBILLED and model not in prices


def is_known(model: str, prices: Prices) -> bool:
    """Whether a budget in dollars can be kept for this model."""
    return is_unbilled(model, prices) or has_price(model, prices)


def usage_of(entry: Entry) -> Usage | None:
    """The tokens that a request was billed for, also if its response was of no use. None if they were not told."""
    received = entry.get("received")
    told = _mapping(_mapping(received).get("usage"))
    reply = entry.get("reply", {})
    read_in: Any = reply.get("input_tokens", told.get("prompt_tokens"))
    written: Any = reply.get("output_tokens", told.get("completion_tokens"))
    if not (_is_amount(read_in) and _is_amount(written)) or read_in == 0:  # no prompt has no tokens
        return None
    cached = _mapping(told.get("prompt_tokens_details")).get("cached_tokens", 0)
    return Usage(int(read_in), int(written), int(min(cached, read_in)) if _is_amount(cached) else 0)


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def cost(entry: Entry, prices: Prices) -> float | None:
    """What a request cost: at the user's prices, else as it was priced when it was made, else at today's."""
    if "cost" in entry and entry["model"] not in prices:
        return entry["cost"]
    usage = usage_of(entry)
    return dollars(entry["model"], usage, prices, entry.get("batch", False)) if usage else None


def source(model: str, prices: Prices) -> str:
    """Whose prices hold for this model today."""
    return YOURS if model in prices else _library()


def source_of(entry: Entry, prices: Prices) -> str:
    """Whose prices `cost` uses for this request."""
    if "priced_by" in entry and entry["model"] not in prices:
        return entry["priced_by"]
    return source(entry["model"], prices)


@functools.cache
def _library() -> str:
    """The library has no date of its own, so the newest change of a price that it lists stands for one."""
    import genai_prices
    from genai_prices.data import providers

    histories = [
        model.prices for provider in providers for model in provider.models if isinstance(model.prices, list)
    ]
    starts = [getattr(price.constraint, "start_date", None) for history in histories for price in history]
    newest = max(start for start in starts if start and start <= datetime.date.today())
    return f"the prices of genai-prices {genai_prices.__version__} (last changed {newest})"


def text(amount: float) -> str:
    """Dollars to the cent, or to two figures where that says more: $12.30, $0.10, $0.0042."""
    if amount == 0 or round(amount, 3) >= 0.1:
        return f"${amount:,.2f}"
    decimals = 1 - math.floor(math.log10(amount))
    return f"${amount:.{decimals}f}"
