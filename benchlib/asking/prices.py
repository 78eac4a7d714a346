"""What a request costs, in US dollars: as its server says, else at the user's prices, else at `genai-prices`'.

That library is slow to load, so it is imported at the first price that is needed. It is never asked to go online.
"""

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
UNBILLED = ("local:", "baseline:")  # the kinds of model that run in this process
YOURS, REPORTED = "your prices", "the charges that the server reported"
ESTIMATED = "an estimate for requests that were lost"
Entry = dict[str, Any]  # a stored request
Prices = Mapping[str, Mapping[str, float]]  # by model: "input" and "output", each for a million tokens


class Usage(NamedTuple):
    input: int
    output: int
    details: Any = None  # of the input, such as the tokens that a provider's own cache held
    tier: str | None = None
    batch: bool = False


def checked(prices: Any) -> Prices:
    """Prices from YAML or from Python, by the name under which a model's requests are recorded."""
    found = {}
    for model, price in yamltext.mapping(prices or {}, "prices").items():
        sides = yamltext.mapping(price, f"The price of {model}", SIDES)
        if len(sides) < len(SIDES):
            raise yamltext.error(model, "a price needs both `input` and `output`, each for a million tokens.")
        if (name := Model(model).name) in found:
            raise yamltext.error(model, f"{name} is given twice.")
        found[name] = {str(side): yamltext.amount(value, side) for side, value in sides.items()}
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
        return dollars(model, usage._replace(details=None), prices) if usage.details else None
    if found.model_price.input_mtok is None and not name.endswith(":free"):
        return None  # the library lists the model, but not what it costs
    return float(found.total_price)


def between(read_in: Range, written: Range, model: str, tier: str | None, batch: bool) -> Range | None:
    """The dollars of a request that is still to be made, from its tokens. None if its price is not known."""
    if is_unbilled(model, given()):
        return Range(0, 0)
    ends = zip(map(math.ceil, read_in), map(math.ceil, written), strict=True)
    low, high = (dollars(model, Usage(*end, tier=tier, batch=batch), given()) for end in ends)
    return None if high is None else Range(low or 0, high)


def has_price(model: str, prices: Prices) -> bool:
    return dollars(model, Usage(1, 1), prices) is not None


def is_unbilled(model: str, prices: Prices) -> bool:
    """Whether nobody sends a bill for this model, and the user has put no price on it."""
    return model.startswith(UNBILLED) and model not in prices


def usage_of(entry: Entry) -> Usage | None:
    """The tokens that a request was billed for, also if its response was of no use. None if they were not told."""
    received, reply = entry.get("received") or {}, entry.get("reply", {})
    told = received.get("usage") or {}
    read_in = reply.get("input_tokens", told.get("prompt_tokens"))
    written = reply.get("output_tokens", told.get("completion_tokens"))
    match read_in, written:
        case int() | float(), int() | float() if 0 < read_in < math.inf and 0 <= written < math.inf:
            tier = received.get("service_tier") or entry["options"].get("service_tier")
            details = told.get("prompt_tokens_details")
            return Usage(int(read_in), int(written), details, tier, entry.get("batch", False))
    return None


def bill(entry: Entry, prices: Prices) -> tuple[float | None, str]:
    """What a request cost, and by whose prices. Those of its own day hold, unless the user gives others."""
    match entry:
        case {"received": {"usage": {"cost": int(charge) | float(charge)} as told}} if 0 <= charge < math.inf:
            match told:  # with the user's own key at a provider, OpenRouter's cost is only its fee
                case {"is_byok": True, "cost_details": {"upstream_inference_cost": float(upstream)}}:
                    charge += upstream
            return charge, REPORTED
    model, usage = entry["model"], usage_of(entry)
    if "cost" in entry and not (usage and model in prices):
        return entry["cost"], entry["priced_by"]
    if is_unbilled(model, prices):
        return 0.0, ""
    amount = dollars(model, usage, prices) if usage else None
    return amount, "" if amount is None else source(model, prices)


def cost(entry: Entry) -> Entry:
    """The fields that tell an entry's cost, if it has one. Prices change, so they are written down."""
    amount, whose = bill(entry, given())
    return {"cost": amount, "priced_by": whose} if whose else {}


def source(model: str, prices: Prices) -> str:
    """Whose prices hold for this model today."""
    if model in prices:
        return YOURS
    import genai_prices

    return f"the prices of genai-prices {genai_prices.__version__}"


def text(amount: float) -> str:
    """Dollars to the cent, or to two figures where that says more: $12.30, $0.10, $0.0042."""
    if amount == 0 or round(amount, 3) >= 0.1:
        return f"${amount:,.2f}"
    decimals = 1 - math.floor(math.log10(amount))
    return f"${amount:.{decimals}f}"
