"""Generates the replies to several requests in one pass over a local model."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from benchlib import files, images
from benchlib.core import Reply
from benchlib.models import Request

# Architectures that are known to go on correctly from a copied prefill. Others keep state of their own.
SHARES_PREFILL = ("idefics3", "smolvlm")


def generate(
    model: Any, processor: Any, requests: Sequence[Request], share: bool = True
) -> list[Reply | None]:
    """A reply for each request, or None if its run stopped. All have images or none has.

    Their options are complete, and agree in `image_splitting` and `repetition_penalty`.
    """
    first, tokenizer = requests[0], getattr(processor, "tokenizer", processor)
    share &= len(requests) > 1 and model.config.model_type in SHARES_PREFILL
    share &= all(request.parts == first.parts for request in requests)
    inputs = _inputs(processor, requests[:1] if share else requests).to(model.device)
    width = inputs["input_ids"].shape[1]
    ends = model.generation_config.eos_token_id
    ends = ends if isinstance(ends, list) else [ends]
    generators = [torch.Generator().manual_seed(_seed(request)) for request in requests]
    stopped = [False] * len(requests)

    def choose(ids: Any, scores: Any) -> Any:
        return torch.stack(
            [_sample(*row) for row in zip(scores, (r.options for r in requests), generators, strict=True)]
        )

    def finished(ids: Any, *_: Any, **__: Any) -> Any:
        full = [ids.shape[1] - width >= request.options["max_tokens"] for request in requests]
        for row, request in enumerate(requests):
            if request.stop.is_set() and not full[row] and not set(ids[row, width:].tolist()) & set(ends):
                stopped[row] = True
        return torch.tensor(full, device=ids.device) | torch.tensor(stopped, device=ids.device)

    with torch.inference_mode():
        if share:
            inputs = _prefilled(model, inputs, len(requests))
        output = model.generate(
            **inputs,
            do_sample=False,
            num_beams=1,
            max_new_tokens=max(request.options["max_tokens"] for request in requests),
            logits_processor=[choose],
            stopping_criteria=[finished],
            pad_token_id=tokenizer.pad_token_id,
            **{name: first.options[name] for name in ["repetition_penalty"] if name in first.options},
        )
    replies: list[Reply | None] = []
    for row, request in enumerate(requests):
        tokens = output[row, width:].tolist()[: request.options["max_tokens"]]
        end = next((place + 1 for place, token in enumerate(tokens) if token in ends), None)
        text = processor.decode(tokens[:end], skip_special_tokens=True)
        used = int(inputs["attention_mask"][row].sum()), len(tokens[:end])
        replies.append(None if stopped[row] else Reply(text, "", "stop" if end else "length", *used))
    return replies


def _inputs(processor: Any, requests: Sequence[Request]) -> Any:
    tokenizer = getattr(processor, "tokenizer", processor)
    tokenizer.padding_side = "left"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    texts = []
    for request in requests:
        parts = [
            {"type": "text", "text": p} if isinstance(p, str) else {"type": "image"} for p in request.parts
        ]
        message = {"role": "user", "content": request.prompt if tokenizer is processor else parts}
        texts.append(processor.apply_chat_template([message], add_generation_prompt=True, tokenize=False))
    start = tokenizer.bos_token
    settings: dict[str, Any] = {"add_special_tokens": not (start and texts[0].startswith(start))}
    if requests[0].pictures:
        settings["images"] = [
            [images.to_pil(picture.data) for picture in request.pictures] for request in requests
        ]
        if hasattr(processor.image_processor, "do_image_splitting"):
            settings["do_image_splitting"] = requests[0].options["image_splitting"]
    return processor(text=texts, return_tensors="pt", padding=True, **settings)


def _prefilled(model: Any, inputs: Any, count: int) -> dict[str, Any]:
    """Read the images and all but the last token once, and copy the result for each sample."""
    text = {name: inputs[name] for name in ("input_ids", "attention_mask")}
    past = model(
        **{**inputs, **{name: value[:, :-1] for name, value in text.items()}}, use_cache=True
    ).past_key_values
    past.batch_repeat_interleave(count)
    return {name: value.repeat(count, 1) for name, value in text.items()} | {"past_key_values": past}


def _seed(request: Request) -> int:
    return int(
        files.digest([request.options["seed"], request.prompt, [p.name for p in request.pictures]])[:12], 16
    )


def _sample(scores: Any, options: Mapping[str, Any], generator: Any) -> Any:
    """Scores whose highest is a sample. Each request has its own generator, so its batch does not matter."""
    if not options.get("temperature"):
        return scores
    chances, tokens = torch.softmax(scores.float().cpu() / options["temperature"], 0).sort(
        descending=True, stable=True
    )
    chances = chances[: options["top_k"]] if options.get("top_k", 0) > 0 else chances
    chances = chances[: 1 + int((chances.cumsum(0) < options.get("top_p", 1) * chances.sum()).sum())]
    totals = chances.cumsum(0)
    drawn = torch.searchsorted(totals, torch.rand((), generator=generator) * totals[-1]).clamp(
        max=len(totals) - 1
    )
    return torch.full_like(scores, -torch.inf).index_fill(0, tokens[drawn].to(scores.device), 0)
