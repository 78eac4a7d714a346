"""The chat-completions format: a request as its body, and a response's body as a reply."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from benchlib import images
from benchlib.core import BenchlibError, Reply, Turn
from benchlib.images import Picture
from benchlib.models.base import Request
from benchlib.models.server.failures import Failure, failure_in

# Servers' words for why a reply ended, and ours.
FINISHES = {
    **dict.fromkeys(["length", "max_tokens", "model_length"], "length"),
    **dict.fromkeys(["refusal", "content_filter", "safety", "prohibited_content", "recitation"], "refusal"),
    **dict.fromkeys(["error", "abort", "insufficient_system_resource"], "error"),
}


def request_body(model: str, request: Request, options: Mapping[str, Any]) -> dict[str, Any]:
    fields = dict(options)
    detail = fields.pop("detail", None)  # it belongs to each image
    fields.pop("image_format", None)  # see `in_image_format`
    messages = [{"role": turn.role, "content": _content(turn.parts, detail)} for turn in request.turns]
    return {**fields, "model": model, "messages": messages}


def in_image_format(request: Request, limits: tuple[int, int] | None) -> Request:
    """The request with its pictures as PNG, if the option `image_format` asks for that."""
    wanted = request.options.get("image_format")
    if wanted is None:
        return request
    if str(wanted).lower() != "png":
        raise BenchlibError(f'image_format can only be "png", not {wanted!r}.')
    *history, last = [
        Turn(turn.role, tuple(_as_png(part, limits) for part in turn.parts)) for turn in request.turns
    ]
    return replace(request, parts=last.parts, history=tuple(history))


def _as_png(part: str | Picture, limits: tuple[int, int] | None) -> str | Picture:
    if isinstance(part, str) or part.kind == "png":
        return part
    return images.prepare(images.to_bytes(part.pixels()), limits)


def _content(parts: Sequence[Any], detail: str | None) -> Any:
    """Plain text where there is no picture, since text-only servers take nothing else."""
    if all(isinstance(part, str) for part in parts):
        return "\n".join(parts)
    return [_part(part, detail) for part in parts]


def _part(part: str | Picture, detail: str | None) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    image = {"url": f"data:image/{part.kind};base64,{base64.b64encode(part.data).decode()}"}
    if detail is not None:
        image["detail"] = detail
    return {"type": "image_url", "image_url": image}


def read_reply(body: Any) -> Reply:
    """The reply in the body of a 200. Raises Failure if that is an error or a web page instead."""
    try:
        return _reply_in(body)
    except (TypeError, LookupError, AttributeError):
        raise _not_a_reply(body) from None


def _reply_in(body: Any) -> Reply:
    choice = body["choices"][0]
    finish = choice.get("finish_reason")
    finish = FINISHES.get(str(finish).lower().partition(":")[0], finish)
    may_be_empty = finish in ("refusal", "length")
    message = (choice.get("message") or {}) if may_be_empty else choice["message"]
    text, refusal = text_in(message), message.get("refusal")
    if choice.get("error"):
        raise failure_in(choice)
    if finish == "error" or not isinstance(text, str):
        raise Failure(None, "the server broke off its reply")
    if not (finish or refusal or text.strip()):
        raise Failure(None, "neither text nor a finish reason")
    usage = body.get("usage") or {}
    return Reply(
        text=text or str(refusal or ""),
        reasoning=reasoning_in(message),
        finish="refusal" if refusal else finish,
        input_tokens=usage.get("prompt_tokens"),
        output_tokens=_output_tokens(usage),
        reasoning_tokens=_reasoning_tokens(usage),
        served=body.get("model"),
    )


def text_in(message: Mapping[str, Any]) -> Any:
    content = message.get("content") or ""
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content if part.get("type", "text") == "text")
    return content


def reasoning_in(message: Mapping[str, Any]) -> str:
    """Servers put reasoning in a field of its own, in `reasoning_details`, or among the content's parts."""
    for field in ("reasoning", "reasoning_content", "reasoning_details"):
        if message.get(field):
            return _words(message[field])
    content = message.get("content")
    if isinstance(content, list):
        return _words([part for part in content if part.get("type") in ("thinking", "reasoning")])
    return ""


def _words(value: Any) -> str:
    """The text within nested parts. Encrypted reasoning has none."""
    if isinstance(value, list):
        return "".join(map(_words, value))
    if isinstance(value, dict):
        return _words([value.get(name) for name in ("thinking", "text", "summary", "content")])
    return value if isinstance(value, str) else ""


def _output_tokens(usage: Mapping[str, Any]) -> int | None:
    hidden = _uncounted_tokens(usage)
    return (usage.get("completion_tokens") or 0) + hidden if hidden else usage.get("completion_tokens")


def _reasoning_tokens(usage: Mapping[str, Any]) -> int | None:
    details = usage.get("completion_tokens_details") or {}
    told = details.get("reasoning_tokens", usage.get("reasoning_tokens"))
    return told or _uncounted_tokens(usage) or told


def _uncounted_tokens(usage: Mapping[str, Any]) -> int:
    """Gemini and xAI bill thinking as output, but count it only in the total."""
    total, prompt = usage.get("total_tokens"), usage.get("prompt_tokens")
    if not (total and prompt):
        return 0
    return max(0, total - prompt - (usage.get("completion_tokens") or 0))


def _not_a_reply(body: Any) -> Failure:
    failure = failure_in(body)
    failure.message = f"not a reply: {failure.message}"
    return failure
