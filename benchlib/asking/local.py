"""`local:` models, in this process: their queue, their prompts, and the generation of a batch.

torch is optional and slow to load, so it is imported where it is used.
"""

import inspect
import re
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

from jinja2 import TemplateError

from benchlib import files, marks
from benchlib.asking import weights
from benchlib.asking.request import Backend, Entry, Exchange, NoReply, Request
from benchlib.core import BenchlibError, Model, NotMeasured, Reply, Turn, unknown
from benchlib.errors import Stopped

OPTIONS = (
    *("temperature", "top_p", "top_k", "max_tokens", "seed", "repetition_penalty"),
    *("image_splitting", "chat_template_kwargs", "trust_remote_code"),
)
FOR_SERVERS = ("stream", "image_format")  # how a request travels; here they change nothing
OPEN_AT_END = re.compile(rf"(?:{marks.OPENS})\s*\Z")
GAP = re.compile(r"\A(?:\n+| (?=\S))")  # what a model writes between the template's words and its own
LIST_AS_TEXT = "'type': "  # what a template prints if it takes a list of parts for a string
NO_SYSTEM = "takes no system prompt in its chat template, so that text opens the first user message."
UNREAD = "has a chat template that never reads {}, so that part of chat_template_kwargs changes nothing."
SWITCHES = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")  # transformers' names for splitting
NEVER_SPLIT = ("CLIPImage", "LlavaImage", "PixtralImage", "Qwen2VLImage", "SiglipImage")  # image processors
# Architectures that are known to go on correctly from a copied prefill. Others keep state of their own.
SHARES_PREFILL = ("idefics3", "smolvlm")
CONTEXT_FULL = "filled its context before the token cap, so some replies are cut off there."
# A CPU keeps paying for a batch's finished rows. If most have ended by this token, the rest start again alone.
REGROUP_AT = 256
Job = tuple[Request, Future[Exchange]]
_worker = ThreadPoolExecutor(max_workers=1)  # one batch at a time: it takes every core


class Prompt(NamedTuple):
    text: str
    notes: tuple[str, ...] = ()  # each goes on from the model's name


class Local(Backend):
    """Requests that wait together are generated together, so `concurrency` is the size of a batch."""

    default_cap = 2048
    default_temperature = 0

    def __init__(self, model: Model) -> None:
        self.model, self.name = model, model.id
        where = weights.device()  # first, since it says what to install
        self.version = weights.revision(self.name)
        self.endpoint = f"transformers/{where}/{self.version}"
        self.waiting: list[Job] = []

    def send(self, request: Request) -> Exchange:
        if strange := sorted(request.required - {*OPTIONS, *FOR_SERVERS}):
            raise unknown("option of a local model", strange[0], OPTIONS)
        options = {"max_tokens": self.default_cap, "seed": request.sample}
        options |= {name: value for name, value in request.sent_options.items() if name in OPTIONS}
        answer = Future[Exchange]()
        self.waiting.append((replace(request, options=options), answer))
        # Not in this thread, which could then return its reply only when the whole batch has ended.
        _worker.submit(lambda: self.serve(self.take()))
        try:
            exchange = answer.result()
        finally:
            answer.cancel()  # after Ctrl-C in this thread, the worker must not write on
        reply = replace(exchange.reply, served=f"{self.name}@{self.version[:12]}")
        notes = tuple(f"local:{self.name} {note}" for note in exchange.notes)
        return replace(exchange, reply=reply, notes=notes)

    def trusts(self, entry: Entry, request: Request) -> bool:
        """Not if an earlier release split the pictures otherwise, or took cut-off reasoning for the answer."""
        reply, recorded = entry["reply"], entry["options"]
        is_as_asked = not request.pictures or "image_splitting" not in recorded or recorded.keys() & SWITCHES
        is_draft = "reasoning_tokens" not in entry and reply["finish"] == "length" and not reply["reasoning"]
        if is_as_asked and not is_draft:
            return True
        processor, _ = weights.load_processor(self.name, self.version, _is_trusted(recorded))
        if is_draft and OPEN_AT_END.search(render(processor, [Turn("user", ("Hello",))], {})):
            return False
        return bool(is_as_asked) or _was_split_as_asked(processor, recorded["image_splitting"], request)

    def take(self) -> list[Job]:
        """The request that has waited longest, if any, and those that can share its batch."""
        count = 0
        while count < len(self.waiting):  # let the threads of the last batch come back
            count = len(self.waiting)
            time.sleep(0.1)
        batch = [job for job in self.waiting[:count] if _batch_kind(job) == _batch_kind(self.waiting[0])]
        for job in batch:
            self.waiting.remove(job)
        return batch

    def serve(self, batch: list[Job]) -> None:
        """Settle every request of the batch that is still open, with its reply or with an error."""
        for request, answer in _open(batch):
            if request.stop.is_set():
                answer.set_exception(Stopped())
        batch = _open(batch)
        if not batch:
            return
        try:
            model, processor = weights.load(self.name, self.version, _is_trusted(batch[0][0].options))
            generate(model, processor, batch)
            return self.serve(batch)
        except BenchlibError as error:
            failure = error
        except BaseException as error:  # a model's own code or template can raise anything
            failure = NoReply(f"local:{self.name} raised {type(error).__name__}: {error}")
        if isinstance(failure, NotMeasured) and len(batch) > 1:  # out of memory, or one bad request
            self.serve(batch[: len(batch) // 2])
            self.serve(batch[len(batch) // 2 :])
        else:
            for _, answer in _open(batch):
                answer.set_exception(failure)


def _open(batch: Sequence[Job]) -> list[Job]:
    return [(request, answer) for request, answer in batch if not answer.done()]


def _is_trusted(options: Mapping[str, Any]) -> bool:
    return options.get("trust_remote_code", False)


def _batch_kind(job: Job) -> list[Any]:
    """What the requests of one batch must agree in."""
    request, _ = job
    shared = ("image_splitting", "repetition_penalty", "trust_remote_code")
    return [bool(request.pictures), *map(request.options.get, shared)]


def generate(model: Any, processor: Any, batch: Sequence[Job]) -> None:
    """Give each request its answer, at the step at which its reply ends. A few stragglers may be left open.

    All have pictures or none has. Their options are complete, and agree in what holds for the whole batch.
    """
    import torch

    requests = [request for request, _ in batch]
    first, tokenizer = requests[0], tokenizer_of(processor)
    prompts = [write(processor, request) for request in requests]
    one_prompt = len(set(prompts)) == 1 and all(request.pictures == first.pictures for request in requests)
    share = one_prompt and len(batch) > 1 and model.config.model_type in SHARES_PREFILL
    different = 1 if share else len(batch)
    inputs = encode(processor, requests[:different], prompts[:different]).to(model.device)
    width = inputs["input_ids"].shape[1]
    sizes = inputs["attention_mask"].sum(1).expand(len(batch)).tolist()
    rows = [_Row(model, processor, *each) for each in zip(batch, prompts, sizes, strict=True)]

    def choose(ids: Any, scores: Any) -> Any:
        pairs = zip(rows, scores, strict=True)
        return torch.stack([_sample(its, row.request.options, row.generator) for row, its in pairs])

    def settle(ids: Any, scores: Any, last: bool = False) -> Any:
        for row, tokens in zip(rows, ids[:, width:].tolist(), strict=True):
            row.settle(tokens, last)
        return torch.tensor([row.answer.done() or regroups(ids) for row in rows], device=ids.device)

    def regroups(ids: Any) -> bool:
        is_due = ids.shape[1] - width == REGROUP_AT and model.device.type == "cpu"
        return is_due and 2 * len(_open(batch)) <= len(batch)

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
    settle(
        output, None, last=not regroups(output)
    )  # the model's generation config may have limits of its own


class _Row:
    """One request of a batch, with its own random generator and token cap."""

    def __init__(self, model: Any, processor: Any, job: Job, prompt: Prompt, size: int) -> None:
        import torch

        request, answer = job
        context = getattr(model.config.get_text_config(), "max_position_embeddings", None) or sys.maxsize
        if size >= context:
            told = f"The prompt has {size:,} tokens, and the model's context holds only {context:,}."
            raise NoReply(told, alone=True)
        self.request, self.answer, self.prompt, self.size = request, answer, prompt, size
        self.tokenizer = tokenizer_of(processor)
        self.cap = min(request.options["max_tokens"], context - size)
        self.sent = {**request.options, **splitting(processor, request), "max_tokens": self.cap}
        self.generator = torch.Generator().manual_seed(_seed(request))
        ends = model.generation_config.eos_token_id
        self.ends = {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}

    def settle(self, tokens: list[int], last: bool) -> None:
        """Give the answer, if these tokens end the reply or its run has stopped."""
        if self.answer.done():
            return
        finish = "stop" if tokens[-1] in self.ends else "length"
        if finish == "stop" or len(tokens) == self.cap or last:
            reply = _decoded(self.tokenizer, self.prompt.text, tokens, finish)
            notes = self.prompt.notes
            if finish == "length" and self.cap < self.request.options["max_tokens"]:
                notes += (CONTEXT_FULL,)
            self.answer.set_result(Exchange(replace(reply, input_tokens=self.size), self.sent, notes=notes))
        elif self.request.stop.is_set():
            self.answer.set_exception(Stopped())


def _decoded(tokenizer: Any, prompt: str, tokens: list[int], finish: str) -> Reply:
    """The reply in these tokens. The marks around reasoning may be special tokens, so those go last."""
    written = tokens[:-1] if finish == "stop" else tokens
    opened = OPEN_AT_END.search(prompt)  # the template has started the model's reasoning for it
    raw = (opened[0] if opened else "") + tokenizer.decode(written, skip_special_tokens=False)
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
    import torch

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


def tokenizer_of(processor: Any) -> Any:
    """A text-only model's processor is its tokenizer."""
    return getattr(processor, "tokenizer", processor)


def write(processor: Any, request: Request) -> Prompt:
    """The prompt, in the first form under which the template keeps every text of the conversation."""
    if request.pictures and not hasattr(processor, "image_processor"):
        raise BenchlibError(f"{request.model} reads only text, and this request has an image.")
    settings = request.options.get("chat_template_kwargs", {})
    read = re.findall(r"\w+", str(processor.chat_template))
    notes = tuple(UNREAD.format(name) for name in settings if name not in read)
    turns = [_without_gap(turn) if turn.role == "assistant" else turn for turn in request.turns]
    if not request.history:
        return Prompt(render(processor, turns, settings), notes)
    layouts = [(turns, notes)]
    if turns[0].role == "system":
        layouts.append((_system_in_user_turn(turns), (*notes, NO_SYSTEM)))
    for layout, its_notes in layouts:
        for plain in (False, True):
            fault = _fault(processor, layout, settings, plain)
            if not fault:
                return Prompt(render(processor, layout, settings, plain), its_notes)
    raise BenchlibError(
        f"The model's chat template cannot write this conversation: {fault}. "
        "Put everything into one message, or use a model that is made for conversations."
    )


def render(processor: Any, turns: Sequence[Turn], settings: Mapping[str, Any], plain: bool = False) -> str:
    """The template's text. With `plain`, a turn without images is handed over as a string, not as a list."""
    plain = plain or processor is tokenizer_of(processor)
    messages = [{"role": turn.role, "content": _content(turn.parts, plain)} for turn in turns]
    arguments = {"add_generation_prompt": True, **settings, "tokenize": False}
    return processor.apply_chat_template(messages, **arguments)


def encode(processor: Any, requests: Sequence[Request], prompts: Sequence[Prompt]) -> Any:
    """The tensors of a batch: its prompts, padded on the left, and its pictures."""
    tokenizer = tokenizer_of(processor)
    tokenizer.padding_side = "left"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    texts = [prompt.text for prompt in prompts]
    has_start = bool(tokenizer.bos_token) and texts[0].startswith(tokenizer.bos_token)
    settings: dict[str, Any] = {"add_special_tokens": not has_start, **splitting(processor, requests[0])}
    if requests[0].pictures:
        settings["images"] = [[picture.pixels() for picture in request.pictures] for request in requests]
    return processor(text=texts, return_tensors="pt", padding=True, **settings)


def splitting(processor: Any, request: Request) -> dict[str, bool]:
    """The processor's argument for the request's `image_splitting`. With none, the model's own setting holds."""
    asked = request.options.get("image_splitting")
    if asked is None or not request.pictures:
        return {}
    switch, own = _switch(processor)
    if not switch and asked != own:
        raise BenchlibError(f"{request.model} has no switch for image_splitting. Leave that option unset.")
    return {switch: asked} if switch else {}


def _was_split_as_asked(processor: Any, recorded: bool, request: Request) -> bool:
    """For a reply of an earlier release, which always recorded a value and set only `do_image_splitting`."""
    (switch, own), asked = _switch(processor), request.options.get("image_splitting")
    if asked is None:
        return not switch or recorded == own
    return switch == "do_image_splitting" or asked == own


def _switch(processor: Any) -> tuple[str, bool | None]:
    """The name of the processor's switch for splitting, or "", and whether it splits by itself, if known."""
    images = processor.image_processor
    # A processor's defaults beat its image processor's: InternVL's passes True, whatever its files say.
    arguments = getattr(inspect.getmodule(processor), f"{type(processor).__name__}Kwargs", None)
    defaults = getattr(arguments, "_defaults", {}).get("images_kwargs", {})
    for switch in SWITCHES:
        if hasattr(images, switch):
            return switch, bool(defaults.get(switch, getattr(images, switch)))
    return "", False if type(images).__name__.startswith(NEVER_SPLIT) else None


def _content(parts: Sequence[Any], plain: bool) -> Any:
    if plain and all(isinstance(part, str) for part in parts):
        return "\n".join(parts)
    return [{"type": "text", "text": part} if isinstance(part, str) else {"type": "image"} for part in parts]


def _fault(processor: Any, turns: Sequence[Turn], settings: Mapping[str, Any], plain: bool) -> str:
    """What the template does wrong with turns of this shape, or "".

    It is tried on a label for each turn: a real text may stand in the prompt twice, or be edited on purpose.
    """
    labels = [f"(text {number})" for number in range(len(turns))]
    labelled = [
        Turn(turn.role, tuple(label if isinstance(part, str) else part for part in turn.parts))
        for turn, label in zip(turns, labels, strict=True)
    ]
    try:
        text = render(processor, labelled, settings, plain)
    except (TemplateError, TypeError) as error:
        return f"it raises {str(error)!r}"
    if LIST_AS_TEXT in text:
        return "it takes no list of parts"
    for turn, label in zip(labelled, labels, strict=True):
        if text.count(label) < turn.parts.count(label):
            return f"it leaves out text of the {turn.role}'s"
    return ""


def _system_in_user_turn(turns: Sequence[Turn]) -> list[Turn]:
    system, first, *later = turns
    opening = "\n".join(system.parts) + "\n\n"
    has_text = bool(first.parts) and isinstance(first.parts[0], str)
    parts = (opening + first.parts[0], *first.parts[1:]) if has_text else (opening, *first.parts)
    return [Turn("user", parts), *later]


def _without_gap(turn: Turn) -> Turn:
    """The template puts its own gap before an earlier reply."""
    return Turn(turn.role, tuple(GAP.sub("", part) for part in turn.parts))
