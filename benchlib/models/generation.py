"""Generates the replies to several requests in one pass over a local model."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from benchlib import files, marks
from benchlib.core import Reply
from benchlib.models import prompting
from benchlib.models.base import NoReply, Request
from benchlib.models.prompting import Prompt, tokenizer_of

# Architectures that are known to go on correctly from a copied prefill. Others keep state of their own.
SHARES_PREFILL = ("idefics3", "smolvlm")


def generate(
    model: Any, processor: Any, requests: Sequence[Request], share: bool = True
) -> list[Reply | None]:
    """A reply for each request, or None if its run stopped. All have images or none has.

    Their options are complete, and agree in `image_splitting` and `repetition_penalty`.
    """
    first = requests[0]
    prompts = [prompting.write(processor, request) for request in requests]
    one_prompt = len(set(prompts)) == 1 and all(request.pictures == first.pictures for request in requests)
    share = share and one_prompt and len(requests) > 1 and model.config.model_type in SHARES_PREFILL
    different = 1 if share else len(requests)
    inputs = _inputs(processor, requests[:different], prompts[:different]).to(model.device)
    sizes = inputs["attention_mask"].sum(1).expand(len(requests)).tolist()
    caps = [cap_in_context(model, request, size) for request, size in zip(requests, sizes, strict=True)]
    batch = _Batch(requests, caps, inputs["input_ids"].shape[1], model.generation_config.eos_token_id)
    penalty = {name: value for name, value in first.options.items() if name == "repetition_penalty"}
    with torch.inference_mode():
        if share:
            inputs = _prefilled(model, inputs, len(requests))
        output = model.generate(
            **inputs,
            do_sample=False,  # `batch.choose` does the sampling
            num_beams=1,
            max_new_tokens=max(caps),
            logits_processor=[batch.choose],
            stopping_criteria=[batch.finished],
            pad_token_id=tokenizer_of(processor).pad_token_id,
            **penalty,
        )
    replies: list[Reply | None] = []
    for row, prompt in enumerate(prompts):
        tokens, finish = batch.answer(output, row)
        reply = _decoded(tokenizer_of(processor), prompt.opening, tokens, finish)
        replies.append(None if batch.abandoned[row] else replace(reply, input_tokens=sizes[row]))
    return replies


def cap_in_context(model: Any, request: Request, prompt_size: int) -> int:
    """The request's cap, or the room that its prompt leaves in the model's context."""
    context = getattr(model.config.get_text_config(), "max_position_embeddings", None) or sys.maxsize
    if prompt_size >= context:
        told = f"The prompt has {prompt_size:,} tokens, and the model's context holds only {context:,}."
        raise NoReply(told, alone=True)
    return min(request.options["max_tokens"], context - prompt_size)


def _decoded(tokenizer: Any, opening: str, tokens: list[int], finish: str) -> Reply:
    """The reply in these tokens. The marks around reasoning may be special tokens, so those go last."""
    written = tokens[:-1] if finish == "stop" else tokens
    raw = opening + tokenizer.decode(written, skip_special_tokens=False)
    said, thought = marks.split_reasoning(raw)
    if said == raw:
        text = tokenizer.decode(tokens, skip_special_tokens=True)
        return Reply(text, finish=finish, output_tokens=len(tokens), reasoning_tokens=0)
    said_tokens = tokenizer.encode(said, add_special_tokens=False)
    reasoning_tokens = max(0, len(written) - len(said_tokens))
    for token in tokenizer.added_tokens_decoder.values():
        if token.special:
            said = said.replace(token.content, "")
    return Reply(said, thought, finish, output_tokens=len(tokens), raw=raw, reasoning_tokens=reasoning_tokens)


class _Batch:
    """Gives each row of a batch its own sampling options, random generator and token cap."""

    def __init__(
        self, requests: Sequence[Request], caps: Sequence[int], prompt_width: int, ends: int | list[int]
    ) -> None:
        self.requests = requests
        self.caps = caps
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
            at_cap = ids.shape[1] - self.prompt_width >= self.caps[row]
            if request.stop.is_set() and not at_cap and self.answer(ids, row)[1] != "stop":
                self.abandoned[row] = True
            done.append(at_cap or self.abandoned[row])
        return torch.tensor(done, device=ids.device)

    def answer(self, ids: Any, row: int) -> tuple[list[int], str]:
        """A row's new tokens, and why they ended."""
        tokens = ids[row, self.prompt_width :].tolist()[: self.caps[row]]
        for count, token in enumerate(tokens, 1):
            if token in self.ends:
                return tokens[:count], "stop"
        return tokens, "length"


def _inputs(processor: Any, requests: Sequence[Request], prompts: Sequence[Prompt]) -> Any:
    tokenizer = tokenizer_of(processor)
    tokenizer.padding_side = "left"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    texts = [prompt.text for prompt in prompts]
    has_start = bool(tokenizer.bos_token) and texts[0].startswith(tokenizer.bos_token)
    settings: dict[str, Any] = {"add_special_tokens": not has_start}
    if requests[0].pictures:
        settings["images"] = [[picture.pixels() for picture in request.pictures] for request in requests]
        if hasattr(processor.image_processor, "do_image_splitting"):
            settings["do_image_splitting"] = requests[0].options["image_splitting"]
    return processor(text=texts, return_tensors="pt", padding=True, **settings)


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
    # With the earlier turns, since the same follow-up to two tasks must not draw the same numbers.
    earlier = [part for turn in request.history for part in turn.parts if isinstance(part, str)]
    return int(files.digest([request.options["seed"], request.prompt, names, *earlier])[:12], 16)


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
