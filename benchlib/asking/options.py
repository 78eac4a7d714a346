"""A request's options: which are mistakes, whose win, and when a default token cap must grow."""

import difflib
import zlib
from collections.abc import Iterable, Mapping

from benchlib import marks
from benchlib.asking.request import Entry, Options, cap_in, reply_of, without
from benchlib.core import BenchlibError
from benchlib.files.machine import holds_key

RANGES = {"temperature": (0, 2), "top_p": (0, 1), "max_tokens": (1, 10**7), "seed": (0, 2**63)}
KINDS: dict[str, tuple[type, str]] = {
    **dict.fromkeys(["stream", "image_splitting", "trust_remote_code"], (bool, "true or false")),
    "system": (str, "text"),
    "chat_template_kwargs": (Mapping, "a mapping"),
}
USUAL = (*RANGES, "reasoning_effort", "stream", "system", "detail", "image_format")
# Fields that some servers take, and that look like a slip for one of our names.
LOOKALIKES = (
    *("top_k", "top_a", "min_p", "min_tokens", "max_new_tokens", "max_output_tokens", "speed"),
    *("stream_options", "reasoning", "reasoning_format", "models", "route", "sampler", "samplers"),
)
RESERVED = {
    **dict.fromkeys(["n", "messages", "model"], "each sample is one plain request"),
    **dict.fromkeys(["tools", "tool_choice", "functions"], "give functions to ask(..., tools=[...])"),
    **dict.fromkeys(["extra_headers", "extra_query"], "name a key's variable, as in NAME@ADDRESS#MY_KEY"),
    "max_completion_tokens": "set max_tokens, which is sent under the name that the server wants",
    "extra_body": "give its fields as options",
}
# What a notebook, a command or another function takes, and what people call our arguments.
MISPLACED = (
    *("limit", "ids", "categories", "data", "protocol", "prompts", "judge", "k", "base_url", "key_env"),
    *("n_samples", "num_samples", "epochs", "system_prompt", "system_message"),
    *("budget", "fresh", "dry_run", "options"),
)
MIN_REASONING = 0.1  # with a smaller share of the output, reasoning is not what used up the cap
MAX_LOOP = 0.1  # text that compresses to less than this share of its size only repeats itself


def check(options: Options) -> None:
    """Refuse what can never be sent. No message quotes a value that might be a key."""
    for name, value in options.items():
        if name in RESERVED:
            raise BenchlibError(f"The option {name!r} cannot be set: {RESERVED[name]}.")
        if holds_key({name: value}):
            raise BenchlibError(f"The option {name!r} holds a key. Keys belong in environment variables.")
        kind, words = KINDS.get(name, (object, ""))
        if not isinstance(value, kind):
            raise BenchlibError(f"{name} must be {words}.")
        if name == "image_format" and value not in ("png", "PNG"):
            raise BenchlibError('image_format can only be "png".')
        if name in RANGES:
            low, high = RANGES[name]
            if not (isinstance(value, int | float) and low <= value <= high):
                raise BenchlibError(f"{name} must be a number from {low} to {high:,}, not {value!r}.")


def check_names(options: Iterable[str], arguments: Iterable[str]) -> None:
    """Refuse a name that was surely meant otherwise. Servers ignore unknown fields, so it would go unnoticed."""
    known = [*arguments, *USUAL]
    for name in set(options).difference(known, LOOKALIKES, RESERVED):
        close = difflib.get_close_matches(name.lower(), known, cutoff=0.8)
        if close or name in MISPLACED:
            hint = f"Did you mean {close[0]!r}?" if close else "See the help of bl.run, bl.load and bl.Model."
            raise BenchlibError(f"Unknown option {name!r}. {hint} bl.Model(NAME, ...) sends any option.")


def merge(defaults: Options, of_user: Options, of_method: Options) -> tuple[Entry, frozenset[str]]:
    """A request's options, and the names of those that are the user's, which a server may not refuse."""
    options = {**defaults, **of_user, **of_method}
    check(options)
    for name, value in options.items():
        if isinstance(value, float) and value.is_integer():
            options[name] = int(value)  # so that 1 and 1.0 make one request
    if options.get("temperature") == 0:
        # Greedy decoding ignores these two. They stay only if the method sets them, or if the user set
        # them and the method did not choose the temperature.
        wanted = of_method if "temperature" in of_method else {**of_user, **of_method}
        options = without(options, *{"top_p", "top_k"}.difference(wanted))
    return options, frozenset(name for name in of_user if options.get(name) == of_user[name]) - {"system"}


def needs_more(entry: Entry, cap: int) -> bool:
    """Whether this cap of ours cut off a reply's reasoning. It depends on the entry alone, so a repeat agrees."""
    if entry["reply"].get("finish") != "length" or cap_in(entry) != cap:
        return False
    reply = reply_of(entry)
    if not reply.text.strip():  # the whole cap went on something that the server does not show
        return True
    if len(reply.reasoning) >= MIN_REASONING * len(reply.reasoning + reply.text):
        return True
    if reply.reasoning_tokens:
        return reply.reasoning_tokens >= MIN_REASONING * (reply.output_tokens or 0)
    text = reply.text.encode(errors="replace")
    is_loop = len(zlib.compress(text)) < MAX_LOOP * len(text)
    return not reply.reasoning and marks.deliberates(reply.text) and not is_loop
