"""A default token cap grows when it cuts off reasoning. A user's cap never moves.

The papers' caps of 1,024 to 4,096 tokens date from models that did not reason. The cap goes to LARGEST in one
step, since each step on the way would be paid for, and a model is billed for what it writes, not for its cap.
"""

import zlib
from dataclasses import replace

from benchlib import marks
from benchlib.core import Reply
from benchlib.models import Backend, Request
from benchlib.records import Entry, reply_of

LARGEST = 32_768
REASONING_SHARE = 0.1  # with less of the output than this, reasoning is not what used up the cap
LOOP = 0.1  # text that compresses to less than this share of its size only repeats itself


def grown(request: Request, backend: Backend) -> Request | None:
    """The same request with the largest cap, or None if its cap is not ours to move."""
    cap = request.options.get("max_tokens", backend.default_cap)
    if request.fixed_cap or not backend.takes_cap or cap is None or cap >= LARGEST:
        return None
    return replace(request, options={**request.options, "max_tokens": LARGEST}, grown_from=cap)


def needs_more(entry: Entry, cap: int | None) -> bool:
    """Whether this cap of ours cut off a reply's reasoning. It depends on the entry alone, so a repeat agrees."""
    if entry.get("reply", {}).get("finish") != "length":
        return False
    sent = entry.get("options", {})
    # A server that lowered the cap, or refused it, has cut the reply at a limit of its own.
    was_ours = cap in (sent.get("max_tokens"), sent.get("max_completion_tokens"))
    return was_ours and was_reasoning(reply_of(entry))


def was_reasoning(reply: Reply) -> bool:
    """Whether reasoning is what used up the tokens of a reply that was cut off."""
    if not reply.text.strip():  # the whole cap went on something that the server does not show
        return True
    if len(reply.reasoning) >= REASONING_SHARE * (len(reply.reasoning) + len(reply.text)):
        return True
    if reply.reasoning_tokens:
        return reply.reasoning_tokens >= REASONING_SHARE * (reply.output_tokens or 0)
    return not reply.reasoning and marks.deliberates(reply.text) and not _is_loop(reply.text)


def _is_loop(text: str) -> bool:
    data = text.encode(errors="replace")
    return len(zlib.compress(data)) < LOOP * len(data)


def note(model: str, cap: int | None, upstream: bool) -> str:
    text = (
        f"{model} reasons past the default token cap of {cap:,}, so its cap grows to {LARGEST:,} or the server's "
        "limit. Set max_tokens to hold it."
    )
    if upstream:
        text += " This leaves the paper's cap, under which the published scores were made."
    return text
