"""A request's options: which are mistakes, whose win, and when a default token cap grows."""

import difflib
import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from benchlib import marks
from benchlib.asking.request import Backend, Entry, Request, cap_in, reply_of
from benchlib.core import BenchlibError, Reply
from benchlib.files.machine import holds_key

RANGES = {"temperature": (0, 2), "top_p": (0, 1), "max_tokens": (1, 10**7), "seed": (0, 2**63)}
KINDS: dict[str, type] = {"stream": bool, "image_splitting": bool, "trust_remote_code": bool}
KINDS |= {"system": str, "chat_template_kwargs": Mapping}
WORDS = {bool: "true or false", str: "text", Mapping: "a mapping"}
USUAL = (*RANGES, "reasoning_effort", "stream", "system", "detail", "image_format")
# Fields that some servers take, and that look like a slip for one of our names.
LOOKALIKES = (
    *("top_k", "top_a", "min_p", "min_tokens", "max_new_tokens", "max_output_tokens", "speed"),
    *("stream_options", "reasoning", "reasoning_format", "models", "route", "sampler", "samplers"),
)
RESERVED = {
    **dict.fromkeys(["n", "messages", "model"], "each sample is one plain request"),
    **dict.fromkeys(["tools", "tool_choice", "functions"], "benchlib cannot answer a call of a tool"),
    **dict.fromkeys(["extra_headers", "extra_query"], "name a key's variable, as in NAME@ADDRESS#MY_KEY"),
    "max_completion_tokens": "set max_tokens, which is sent under the name that the server wants",
    "extra_body": "give its fields as options",
}
# What a notebook or a command takes, and what people call our arguments, with the way to say each.
MISPLACED = {
    **dict.fromkeys(["limit", "ids", "categories", "data", "protocol", "prompts", "judge"], "use bl.load"),
    **dict.fromkeys(["n_samples", "num_samples", "epochs"], "write samples"),
    **dict.fromkeys(["system_prompt", "system_message"], "write system"),
    **dict.fromkeys(["base_url", "key_env"], "give the address and the key's variable to bl.Model"),
    **dict.fromkeys(["budget", "fresh"], "give it to bl.run"),
    "dry_run": "use `benchlib run --dry-run`",
    "options": "give its fields as arguments",
    "k": "give it to bl.score",
}
# The papers' caps date from models that did not reason. A cap grows to this in one step, since each step on
# the way would be paid for, and a model is billed for what it writes, not for its cap.
MAX_CAP = 32_768
MIN_REASONING = 0.1  # with a smaller share of the output, reasoning is not what used up the cap
MAX_LOOP = 0.1  # text that compresses to less than this share of its size only repeats itself


def check(options: Mapping[str, Any]) -> None:
    """Refuse what can never be sent. No message quotes a value that might be a key."""
    for name, value in options.items():
        if name in RESERVED:
            raise BenchlibError(f"The option {name!r} cannot be set: {RESERVED[name]}.")
        if holds_key({name: value}):
            raise BenchlibError(f"The option {name!r} holds a key. Keys belong in environment variables.")
        if not isinstance(value, KINDS.get(name, object)):
            raise BenchlibError(f"{name} must be {WORDS[KINDS[name]]}, not {type(value).__name__}.")
        if name == "image_format" and str(value).lower() != "png":
            raise BenchlibError(f'image_format can only be "png", not {value!r}.')
        if name in RANGES:
            low, high = RANGES[name]
            if not (isinstance(value, int | float) and low <= value <= high):
                raise BenchlibError(f"{name} must be a number from {low} to {high:,}, not {value!r}.")


def check_names(options: Iterable[str], arguments: Iterable[str]) -> None:
    """Refuse a name that was surely meant otherwise. Servers ignore unknown fields, so it would go unnoticed."""
    known = [*arguments, *USUAL]
    for name in set(options) - {*known, *LOOKALIKES, *RESERVED}:
        plain = re.sub(r"[\s-]", "_", name.lower())
        close = difflib.get_close_matches(plain, known, n=1, cutoff=0.8)
        if plain in MISPLACED or close:
            hint = f"Instead, {MISPLACED[plain]}." if plain in MISPLACED else f"Did you mean {close[0]!r}?"
            raise BenchlibError(
                f"Unknown option {name!r}. {hint} To send it to the server all the same, set it in bl.Model(NAME, ...)."
            )


def merge(
    defaults: Mapping[str, Any], of_user: Mapping[str, Any], of_method: Mapping[str, Any]
) -> tuple[dict[str, Any], frozenset[str]]:
    """A request's options, and the names of those that are the user's, which a server may not refuse."""
    options = {**defaults, **of_user, **of_method}
    check(options)
    options = {name: _without_point_zero(value) for name, value in options.items()}
    required = {name for name in of_user if options[name] == of_user[name]}
    if options.get("temperature") == 0:
        # Greedy decoding ignores these two. They stay only if the method sets them, or if the user set
        # them and the method did not choose the temperature.
        for name in ("top_p", "top_k"):
            users_own = name in required and "temperature" not in of_method
            if name not in of_method and not users_own:
                options.pop(name, None)
    return options, frozenset(required & options.keys() - {"system"})


def _without_point_zero(value: Any) -> Any:
    """1 for 1.0, so that both make one request."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def grown(request: Request, backend: Backend) -> Request | None:
    """The same request with the largest cap, or None if its cap is not ours to move."""
    cap = request.options.get("max_tokens", backend.default_cap)
    if request.fixed_cap or not backend.takes_cap or cap is None or cap >= MAX_CAP:
        return None
    return replace(request, options={**request.options, "max_tokens": MAX_CAP}, grown_from=cap)


def needs_more(entry: Entry, cap: int | None) -> bool:
    """Whether this cap of ours cut off a reply's reasoning. It depends on the entry alone, so a repeat agrees."""
    was_cut = entry["reply"].get("finish") == "length" and cap_in(entry["options"]) == cap
    return was_cut and _was_reasoning(reply_of(entry))


def _was_reasoning(reply: Reply) -> bool:
    if not reply.text.strip():  # the whole cap went on something that the server does not show
        return True
    if len(reply.reasoning) >= MIN_REASONING * (len(reply.reasoning) + len(reply.text)):
        return True
    if reply.reasoning_tokens:
        return reply.reasoning_tokens >= MIN_REASONING * (reply.output_tokens or 0)
    text = reply.text.encode(errors="replace")
    is_loop = len(zlib.compress(text)) < MAX_LOOP * len(text)
    return not reply.reasoning and marks.deliberates(reply.text) and not is_loop
