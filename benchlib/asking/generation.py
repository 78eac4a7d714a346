"""Generates the replies to several requests in one pass over a local model."""

import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import torch

from benchlib import files, marks
from benchlib.asking import prompting
from benchlib.asking.prompting import Prompt, tokenizer_of
from benchlib.asking.request import Exchange, NoReply, Request
from benchlib.core import Reply
from benchlib.errors import Stopped

# Architectures that are known to go on correctly from a copied prefill. Others keep state of their own.
SHARES_PREFILL = ("idefics3", "smolvlm")
CONTEXT_FULL = "filled its context before the token cap, so some replies are cut off there."


def generate(model: Any, processor: Any, batch: Sequence[tuple[Request, Future[Exchange]]]) -> None:
    """Give each request its answer, at the step at which its reply ends.

    All have pictures or none has. Their options are complete, and agree in what holds for the whole batch.
    """
    requests = [request for request, _ in batch]
    first, tokenizer = requests[0], tokenizer_of(processor)
    prompts = [prompting.write(processor, request) for request in requests]
    one_prompt = len(set(prompts)) == 1 and all(request.pictures == first.pictures for request in requests)
    share = one_prompt and len(batch) > 1 and model.config.model_type in SHARES_PREFILL
    different = 1 if share else len(batch)
    inputs = prompting.encode(processor, requests[:different], prompts[:different]).to(model.device)
    width = inputs["input_ids"].shape[1]
    sizes = inputs["attention_mask"].sum(1).expand(len(batch)).tolist()
    rows = [
        _Row(model, processor, request, answer, prompt, size)
        for (request, answer), prompt, size in zip(batch, prompts, sizes, strict=True)
    ]

    def choose(ids: Any, scores: Any) -> Any:
        pairs = zip(rows, scores, strict=True)
        return torch.stack([_sample(its, row.request.options, row.generator) for row, its in pairs])

    def settle(ids: Any, scores: Any, last: bool = False) -> Any:
        for row, tokens in zip(rows, ids[:, width:].tolist(), strict=True):
            row.settle(tokens, last)
        return torch.tensor([row.answer.done() for row in rows], device=ids.device)

    penalty = {name: value for name, value in first.options.items() if name == "repetition_penalty"}
    with torch.inference_mode():
        output = model.generate(
            **(_prefilled(model, inputs, len(batch)) if share else inputs),
            do_sample=False,  # `choose` does the sampling
            num_beams=1,
            max_new_tokens=max(row.cap for row in rows),
            logits_processor=[choose],
            stopping_criteria=[settle],
            pad_token_id=tokenizer.pad_token_id,
            **penalty,
        )
    settle(output, None, last=True)  # the model's generation config may have limits of its own


class _Row:
    """One request of a batch, with its own random generator and token cap."""

    def __init__(
        self,
        model: Any,
        processor: Any,
        request: Request,
        answer: Future[Exchange],
        prompt: Prompt,
        size: int,
    ) -> None:
        context = getattr(model.config.get_text_config(), "max_position_embeddings", None) or sys.maxsize
        if size >= context:
            told = f"The prompt has {size:,} tokens, and the model's context holds only {context:,}."
            raise NoReply(told, alone=True)
        self.request, self.answer, self.prompt, self.size = request, answer, prompt, size
        self.tokenizer = tokenizer_of(processor)
        self.cap = min(request.options["max_tokens"], context - size)
        self.sent = {**request.options, **prompting.splitting(processor, request), "max_tokens": self.cap}
        self.generator = torch.Generator().manual_seed(_seed(request))
        ends = model.generation_config.eos_token_id
        self.ends = {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}

    def settle(self, tokens: list[int], last: bool) -> None:
        """Give the answer, if these tokens end the reply or its run has stopped."""
        if self.answer.done():
            return
        finish = "stop" if tokens[-1] in self.ends else "length"
        if finish == "stop" or len(tokens) == self.cap or last:
            reply = _decoded(self.tokenizer, self.prompt.opening, tokens, finish)
            notes = self.prompt.notes
            if finish == "length" and self.cap < self.request.options["max_tokens"]:
                notes += (CONTEXT_FULL,)
            self.answer.set_result(Exchange(replace(reply, input_tokens=self.size), self.sent, notes=notes))
        elif self.request.stop.is_set():
            self.answer.set_exception(Stopped())


def _decoded(tokenizer: Any, opening: str, tokens: list[int], finish: str) -> Reply:
    """The reply in these tokens. The marks around reasoning may be special tokens, so those go last."""
    written = tokens[:-1] if finish == "stop" else tokens
    raw = opening + tokenizer.decode(written, skip_special_tokens=False)
    said, thought = marks.split_reasoning(raw)
    if said == raw:
        text = tokenizer.decode(written, skip_special_tokens=True)
        return Reply(text, finish=finish, output_tokens=len(tokens), reasoning_tokens=0)
    said_tokens = tokenizer.encode(said, add_special_tokens=False)
    reasoning_tokens = max(0, len(written) - len(said_tokens))
    for token in tokenizer.added_tokens_decoder.values():
        if token.special:
            said = said.replace(token.content, "")
    return Reply(said, thought, finish, output_tokens=len(tokens), raw=raw, reasoning_tokens=reasoning_tokens)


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
    draw = [request.draw] if request.draw else []
    return int(files.digest([request.options["seed"], request.prompt, names, *earlier, *draw])[:12], 16)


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
