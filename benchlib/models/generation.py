"""Generates the replies to several requests in one pass over a local model."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from benchlib import files, images
from benchlib.core import Reply
from benchlib.models.base import Request

# Architectures that are known to go on correctly from a copied prefill. Others keep state of their own.
SHARES_PREFILL = ("idefics3", "smolvlm")


def generate(
    model: Any, processor: Any, requests: Sequence[Request], share: bool = True
) -> list[Reply | None]:
    """A reply for each request, or None if its run stopped. All have images or none has.

    Their options are complete, and agree in `image_splitting` and `repetition_penalty`.
    """
    first = requests[0]
    one_prompt = len(requests) > 1 and all(request.turns == first.turns for request in requests)
    share = share and one_prompt and model.config.model_type in SHARES_PREFILL
    inputs = _inputs(processor, [first] if share else requests).to(model.device)
    batch = _Batch(requests, inputs["input_ids"].shape[1], model.generation_config.eos_token_id)
    penalty = {name: value for name, value in first.options.items() if name == "repetition_penalty"}
    with torch.inference_mode():
        if share:
            inputs = _prefilled(model, inputs, len(requests))
        output = model.generate(
            **inputs,
            do_sample=False,  # `batch.choose` does the sampling
            num_beams=1,
            max_new_tokens=max(request.options["max_tokens"] for request in requests),
            logits_processor=[batch.choose],
            stopping_criteria=[batch.finished],
            pad_token_id=_tokenizer(processor).pad_token_id,
            **penalty,
        )
    replies: list[Reply | None] = []
    for row in range(len(requests)):
        tokens, finish = batch.answer(output, row)
        reply = Reply(
            processor.decode(tokens, skip_special_tokens=True),
            finish=finish,
            input_tokens=int(inputs["attention_mask"][row].sum()),
            output_tokens=len(tokens),
        )
        replies.append(None if batch.abandoned[row] else reply)
    return replies


class _Batch:
    """Gives each row of a batch its own sampling options, random generator and token cap."""

    def __init__(self, requests: Sequence[Request], prompt_width: int, ends: int | list[int]) -> None:
        self.requests = requests
        self.prompt_width = prompt_width
        self.ends = set(ends) if isinstance(ends, list) else {ends}  # the tokens that end a reply
        self.generators = [torch.Generator().manual_seed(_seed(request)) for request in requests]
        self.abandoned = [False] * len(requests)  # cut off because the run stopped

    def choose(self, ids: Any, scores: Any) -> Any:
        rows = zip(scores, self.requests, self.generators, strict=True)
        return torch.stack([_sample(row, request.options, generator) for row, request, generator in rows])

    def finished(self, ids: Any, *_: Any, **__: Any) -> Any:
        done = []
        for row, request in enumerate(self.requests):
            at_cap = ids.shape[1] - self.prompt_width >= request.options["max_tokens"]
            if request.stop.is_set() and not at_cap and self.answer(ids, row)[1] != "stop":
                self.abandoned[row] = True
            done.append(at_cap or self.abandoned[row])
        return torch.tensor(done, device=ids.device)

    def answer(self, ids: Any, row: int) -> tuple[list[int], str]:
        """A row's new tokens, and why they ended."""
        tokens = ids[row, self.prompt_width :].tolist()[: self.requests[row].options["max_tokens"]]
        for count, token in enumerate(tokens, 1):
            if token in self.ends:
                return tokens[:count], "stop"
        return tokens, "length"


def _tokenizer(processor: Any) -> Any:
    """A text-only model's processor is its tokenizer."""
    return getattr(processor, "tokenizer", processor)


def _inputs(processor: Any, requests: Sequence[Request]) -> Any:
    tokenizer = _tokenizer(processor)
    tokenizer.padding_side = "left"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    texts = [_chat_text(processor, request) for request in requests]
    has_start = bool(tokenizer.bos_token) and texts[0].startswith(tokenizer.bos_token)
    settings: dict[str, Any] = {"add_special_tokens": not has_start}
    if requests[0].pictures:
        settings["images"] = [
            [images.to_pil(picture.data) for picture in request.pictures] for request in requests
        ]
        if hasattr(processor.image_processor, "do_image_splitting"):
            settings["do_image_splitting"] = requests[0].options["image_splitting"]
    return processor(text=texts, return_tensors="pt", padding=True, **settings)


def _chat_text(processor: Any, request: Request) -> str:
    """The request as the model's chat template writes it."""
    messages = [{"role": turn.role, "content": _content(processor, turn.parts)} for turn in request.turns]
    return processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)


def _content(processor: Any, parts: Sequence[Any]) -> Any:
    if processor is _tokenizer(processor):
        return "\n".join(parts)
    return [{"type": "text", "text": part} if isinstance(part, str) else {"type": "image"} for part in parts]


def _prefilled(model: Any, inputs: Any, count: int) -> dict[str, Any]:
    """Read the images and all but the last token once, and copy the result for each sample."""
    text = {name: inputs[name] for name in ("input_ids", "attention_mask")}
    without_last = {name: value[:, :-1] for name, value in text.items()}
    past = model(**{**inputs, **without_last}, use_cache=True).past_key_values
    past.batch_repeat_interleave(count)
    repeated = {name: value.repeat(count, 1) for name, value in text.items()}
    return {**repeated, "past_key_values": past}


def _seed(request: Request) -> int:
    names = [picture.name for picture in request.pictures]
    return int(files.digest([request.options["seed"], request.prompt, names])[:12], 16)


def _sample(scores: Any, options: Mapping[str, Any], generator: Any) -> Any:
    """Draw the next token, and return scores in which only that one can be picked."""
    if not options.get("temperature"):
        return scores
    chances = torch.softmax(scores.float().cpu() / options["temperature"], 0)
    chances, tokens = chances.sort(descending=True, stable=True)
    if options.get("top_k", 0) > 0:
        chances = chances[: options["top_k"]]
    below_top_p = chances.cumsum(0) < options.get("top_p", 1) * chances.sum()
    totals = chances[: 1 + int(below_top_p.sum())].cumsum(0)
    draw = torch.rand((), generator=generator) * totals[-1]
    drawn = torch.searchsorted(totals, draw).clamp(max=len(totals) - 1)
    return torch.full_like(scores, -torch.inf).index_fill(0, tokens[drawn].to(scores.device), 0)
