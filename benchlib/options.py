"""A request's options: whose they are, which one wins, and which names are mistakes."""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from benchlib import models
from benchlib.core import BenchlibError

USUAL = (
    *("temperature", "top_p", "max_tokens", "seed", "reasoning_effort"),
    *("stream", "system", "detail", "image_format"),
)
# Fields that some servers take, and that look like a slip for one of our names.
LOOKALIKES = {
    *(
        "top_k",
        "top_a",
        "min_p",
        "min_tokens",
        "max_new_tokens",
        "max_output_tokens",
        "max_completion_tokens",
    ),
    *("stream_options", "reasoning", "reasoning_format", "models", "route", "sampler", "samplers", "speed"),
}
# What a notebook or a command takes, and what people call our arguments, with the way to say each.
MISPLACED = {
    **dict.fromkeys(
        ["limit", "ids", "categories", "data", "protocol", "prompts", "judge"], "give it to bl.load"
    ),
    **dict.fromkeys(["dry_run", "budget"], "use `benchlib sweep`, which has it"),
    **dict.fromkeys(["n_samples", "num_samples", "epochs"], "write samples"),
    **dict.fromkeys(["system_prompt", "system_message"], "write system"),
    **dict.fromkeys(
        ["base_url", "key_env", "api_key"], "give the address and the key's variable to bl.Model"
    ),
    "options": "give its fields as arguments",
    "k": "give it to bl.score",
}


def check_names(options: Iterable[str], arguments: Iterable[str]) -> None:
    """Refuse a name that was surely meant otherwise. Servers ignore unknown fields, so it would go unnoticed."""
    known = [*arguments, *USUAL]
    for name in options:
        if name in known or name in LOOKALIKES:
            continue
        plain = re.sub(r"[\s-]", "_", name.lower())
        close = difflib.get_close_matches(plain, known, n=1, cutoff=0.8)
        if plain in MISPLACED:
            hint = f"Instead, {MISPLACED[plain]}."
        elif close:
            hint = f"Did you mean {close[0]!r}?"
        else:
            continue
        raise BenchlibError(
            f"Unknown option {name!r}. {hint} To send it to the server all the same, set it in bl.Model(NAME, ...)."
        )


def merge(
    defaults: Mapping[str, Any], of_user: Mapping[str, Any], of_method: Mapping[str, Any]
) -> tuple[dict[str, Any], frozenset[str]]:
    """A request's options, and the names of those that are the user's, which a server may not refuse."""
    options = {**defaults, **of_user, **of_method}
    models.check_options(options)
    options = {name: _without_point_zero(value) for name, value in options.items()}
    required = {name for name in of_user if options[name] == of_user[name]}
    if options.get("temperature") == 0:
        # Greedy decoding ignores these two. They stay only if the method sets them, or if the user set
        # them and the method did not choose the temperature.
        for name in ("top_p", "top_k"):
            users_own = name in required and "temperature" not in of_method
            if name not in of_method and not users_own:
                options.pop(name, None)
    return options, frozenset(required & options.keys())


def _without_point_zero(value: Any) -> Any:
    """1 for 1.0, so that both make one request."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
