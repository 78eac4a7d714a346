"""What a request costs, in US dollars: as its server says, else at the user's prices, else at `genai-prices`'.

That library is slow to load, so it is imported at the first price that is needed. It is never asked to go online.
"""

import datetime
import functools
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from benchlib.asking.tokens import Range
from benchlib.core import Model
from benchlib.files import readers, yamltext

VARIABLE = "BENCHLIB_PRICES"
SIDES = ("input", "output")
PROVIDERS = {"openai": "openai", "anthropic": "anthropic", "gemini": "google", "openrouter": "openrouter"}
USAGE = ("prompt_tokens", "completion_tokens", "prompt_tokens_details")  # OpenAI's names for those of Usage
UNBILLED = ("local", "baseline")  # the kinds of model that run in this process
YOURS, REPORTED = "your prices", "the charges that the server reported"
ESTIMATED = "an estimate for requests that were lost"
Entry = dict[str, Any]  # a stored request
Prices = Mapping[str, Mapping[str, float]]  # by model: "input" and "output", each for a million tokens


class Usage(NamedTuple):
    input: int
    output: int
    details: Mapping[str, Any] = {}  # of the input, such as the tokens that a provider's own cache held
    tier: str | None = None
    batch: bool = False


def checked(prices: Any) -> Prices:
    """Prices from YAML or from Python, by the name under which a model's requests are recorded."""
    found = {}
    for model, price in yamltext.mapping(prices or {}, "prices").items():
        sides = yamltext.mapping(price, f"The price of {model}", SIDES)
        if len(sides) < len(SIDES):
            raise yamltext.error(model, "a price needs both `input` and `output`, each for a million tokens.")
        if Model(model).name in found:
            raise yamltext.error(model, f"{Model(model).name} is given twice.")
        found[Model(model).name] = {str(side): yamltext.amount(value, side) for side, value in sides.items()}
    return found


def given() -> Prices:
    """The user's prices from the environment."""
    return _read(os.environ.get(VARIABLE, "").strip())


@functools.lru_cache(maxsize=8)
def _read(text: str) -> Prices:
    """From YAML in braces, or from the file of that name."""
    if text.startswith("{"):
        return checked(yamltext.read(text, "The prices"))
    return checked(yamltext.read(readers.read_text(Path(text).expanduser()), text)) if text else {}


def dollars(model: str, usage: Usage, prices: Prices) -> float | None:
    """The price of one request, or None if it is not known. The user's prices get no discount."""
    if model in prices:
        return (usage.input * prices[model]["input"] + usage.output * prices[model]["output"]) / 1e6
    kind, _, name = model.partition(":")
    if kind not in PROVIDERS:
        return None
    import genai_prices

    told = dict(zip(USAGE, usage, strict=False))
    context = {"processing": "batch"} if usage.batch else {"service_tier": usage.tier or "default"}
    try:
        counts = genai_prices.extract_usage({"usage": told}, provider_id="openai", api_flavor="chat").usage
        found = genai_prices.calc_price(counts, name, provider_id=PROVIDERS[kind], price_context=context)
    except (LookupError, ValueError):
        return dollars(model, usage._replace(details={}), prices) if usage.details else None
    if found.model_price.input_mtok is None and not name.endswith(":free"):
        return None  # the library lists the model, but not what it costs
    return float(found.total_price)


def between(model: str, tier: str | None, batch: bool, read_in: Range, written: Range) -> Range | None:
    """The dollars of a request that is still to be made, from its tokens. None if its price is not known."""
    known = given()
    if not has_price(model, known):
        return Range(0, 0) if is_unbilled(model, known) else None
    low = dollars(model, Usage(math.floor(read_in.low), math.floor(written.low), {}, tier, batch), known)
    high = dollars(model, Usage(math.ceil(read_in.high), math.ceil(written.high), {}, tier, batch), known)
    return Range(low or 0.0, high or 0.0)


def has_price(model: str, prices: Prices) -> bool:
    return model in prices or _is_listed(model)


@functools.cache
def _is_listed(model: str) -> bool:
    return dollars(model, Usage(1, 1), {}) is not None


def is_unbilled(model: str, prices: Prices) -> bool:
    """Whether nobody sends a bill for this model, and the user has put no price on it."""
    return model.partition(":")[0] in UNBILLED and model not in prices


def usage_of(entry: Entry) -> Usage | None:
    """The tokens that a request was billed for, also if its response was of no use. None if they were not told."""
    told, reply = _field(entry, "received", "usage"), entry.get("reply", {})
    read_in = reply.get("input_tokens", told.get("prompt_tokens"))
    written = reply.get("output_tokens", told.get("completion_tokens"))
    if not (_is_amount(read_in) and _is_amount(written)) or read_in == 0:  # no prompt has no tokens
        return None
    tier = _field(entry, "received").get("service_tier") or entry["options"].get("service_tier")
    details = _field(told, "prompt_tokens_details")
    return Usage(int(read_in), int(written), details, tier, entry.get("batch", False))


def bill(entry: Entry, prices: Prices) -> tuple[float | None, str]:
    """What a request cost, and by whose prices. Those of its own day hold, unless the user gives others."""
    model, usage, told = entry["model"], usage_of(entry), _field(entry, "received", "usage")
    if _is_amount(told.get("cost")):
        # With the user's own key at a provider, OpenRouter's cost is only its fee.
        upstream = _field(told, "cost_details").get("upstream_inference_cost") if told.get("is_byok") else 0
        return told["cost"] + (upstream or 0), REPORTED
    if "cost" in entry and not (usage and model in prices):
        return entry["cost"], entry["priced_by"]
    if is_unbilled(model, prices):
        return 0.0, ""
    if usage and has_price(model, prices):
        return dollars(model, usage, prices), source(model, prices)
    return None, ""


def priced(entry: Entry) -> Entry:
    """Prices change, so a request's cost is written down when it is made."""
    cost, whose = bill(entry, given())
    return entry | {"cost": cost, "priced_by": whose} if whose else entry


def source(model: str, prices: Prices) -> str:
    """Whose prices hold for this model today."""
    return YOURS if model in prices else _library()


@functools.cache
def _library() -> str:
    """The library has no date of its own, so the newest change of a price that it lists stands for one."""
    import genai_prices
    from genai_prices.data import providers

    histories = [model.prices for one in providers for model in one.models if isinstance(model.prices, list)]
    starts = [getattr(price.constraint, "start_date", None) for history in histories for price in history]
    newest = max(start for start in starts if start and start <= datetime.date.today())
    return f"the prices of genai-prices {genai_prices.__version__} (last changed {newest})"


def text(amount: float) -> str:
    """Dollars to the cent, or to two figures where that says more: $12.30, $0.10, $0.0042."""
    if amount == 0 or round(amount, 3) >= 0.1:
        return f"${amount:,.2f}"
    decimals = 1 - math.floor(math.log10(amount))
    return f"${amount:.{decimals}f}"


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf


def _field(value: Any, *path: str) -> Mapping[str, Any]:
    """The mapping at this path of a response, which may have any shape."""
    for name in path:
        value = value.get(name) if isinstance(value, Mapping) else None
    return value if isinstance(value, Mapping) else {}
