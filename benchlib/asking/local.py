"""`local:` models, in this process: their queue, their prompts, and the generation of a batch.

torch is optional and slow to load, so it is imported where it is used.
"""

import re
import sys
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from jinja2 import TemplateError

from benchlib import files, marks
from benchlib.asking import weights
from benchlib.asking.request import Backend, Entry, NoReply, Options, Request, has_picture, texts_of
from benchlib.core import BenchlibError, Model, Reply, Turn, unknown
from benchlib.errors import Stopped

OF_BATCH = ("image_splitting", "repetition_penalty", "trust_remote_code")  # its requests must agree in these
OPTIONS = ("temperature", "top_p", "top_k", "max_tokens", "seed", "chat_template_kwargs", *OF_BATCH)
FOR_SERVERS = ("stream", "image_format")  # how a request travels; here they change nothing
OPEN_AT_END = re.compile(rf"(?:{marks.OPENS})\s*\Z")
GAP = re.compile(r"\A(?:\n+| (?=\S))")  # what a model writes between the template's words and its own
LIST_AS_TEXT = "'type': "  # what a template prints if it takes a list of parts for a string
SWITCHES = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")  # transformers' names for splitting
NEVER_SPLIT = ("CLIPImage", "LlavaImage", "PixtralImage", "Qwen2VLImage", "SiglipImage")  # image processors
# Architectures that are known to go on correctly from a copied prefill. Others keep state of their own.
SHARES_PREFILL = ("idefics3", "smolvlm")
_worker = ThreadPoolExecutor(max_workers=1)  # one batch at a time: it takes every core


class Job(Future[Reply]):
    """One request on its way through a batch, with its own random generator and token cap."""

    def __init__(self, request: Request, entry: Entry) -> None:
        super().__init__()
        self.request, self.entry = request, entry
        self.options = entry["options"] = {"max_tokens": request.cap, "seed": request.sample}
        self.options |= {name: value for name, value in request.sent_options.items() if name in OPTIONS}
        self.kind = [bool(request.pictures), *map(self.options.get, OF_BATCH)]

    def note(self, text: str) -> None:
        self.entry["notes"].append(f"{self.request.model} {text}")

    def begin(self, prompt: str, size: int, context: int) -> None:
        """Start afresh from a prompt of so many tokens."""
        import torch

        if size >= context:
            told = f"The prompt has {size:,} tokens, and the model's context holds only {context:,}."
            raise NoReply(told, alone=True)
        request, self.prompt, self.size = self.request, prompt, size
        self.cap = self.options["max_tokens"] = min(request.cap, context - size)
        names = [picture.name for picture in request.pictures]
        # With the earlier turns, since the same follow-up to two tasks must not draw the same numbers.
        seeds = [self.options["seed"], request.prompt, names, *texts_of(*request.turns[:-1])]
        seed = files.digest([*seeds, request.draw] if request.draw else seeds)
        self.generator = torch.Generator().manual_seed(int(seed[:12], 16))

    def choose(self, scores: Any) -> Any:
        """Draw the next token, and return scores in which only that one can be picked."""
        import torch

        if not (temperature := self.options.get("temperature")):
            return scores
        chances, tokens = (scores.float().cpu() / temperature).softmax(0).sort(descending=True, stable=True)
        top_k, top_p = self.options.get("top_k", 0), self.options.get("top_p", 1)
        totals = (chances[:top_k] if top_k > 0 else chances).cumsum(0)
        within_top_p = totals[torch.searchsorted(totals, top_p * totals[-1])]
        drawn = torch.searchsorted(totals, within_top_p * torch.rand((), generator=self.generator))
        return torch.full_like(scores, -torch.inf).index_fill(0, tokens[drawn].to(scores.device), 0)

    def end(self, tokenizer: Any, tokens: list[int], finish: str) -> None:
        """Give the reply in these tokens. The marks around reasoning may be special tokens, so those go last."""
        if finish == "length" and self.cap < self.request.cap:
            self.note("filled its context before the token cap, so some replies are cut off there.")
        written = tokens[:-1] if finish == "stop" else tokens
        opened = OPEN_AT_END.search(self.prompt)  # the template has started the model's reasoning for it
        raw = (opened[0] if opened else "") + tokenizer.decode(written)
        said, thought = marks.split_reasoning(raw)
        if said == raw:
            said, raw, thinking = tokenizer.decode(written, skip_special_tokens=True), "", 0
        else:
            thinking = max(0, len(written) - len(tokenizer.tokenize(said)))
            for token in tokenizer.added_tokens_decoder.values():
                if token.special:
                    said = said.replace(token.content, "")
        reply = Reply(said, thought, finish, self.size, len(tokens), raw=raw, reasoning_tokens=thinking)
        self.set_result(reply)


class Local(Backend):
    """Requests that wait together are generated together, so `concurrency` is the size of a batch."""

    default_cap = 2048
    default_temperature = 0

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        where = weights.device()  # first, since it says what to install
        self.name, self.version = model.id, weights.revision(model.id)
        self.endpoint = f"transformers/{where}/{self.version}"
        self.waiting: list[Job] = []

    def send(self, request: Request, entry: Entry) -> Reply:
        if strange := request.required.difference(OPTIONS, FOR_SERVERS):
            raise unknown("option of a local model", min(strange), OPTIONS)
        job = Job(request, entry)
        self.waiting.append(job)
        # Not in this thread, which could then return its reply only when the whole batch has ended.
        _worker.submit(lambda: self._serve(self._take()))
        try:
            return replace(job.result(), served=f"{self.name}@{self.version[:12]}")
        finally:
            job.cancel()  # after Ctrl-C in this thread, the worker must not write on

    def trusts(self, entry: Entry, request: Request) -> bool:
        """Not if an earlier release may have taken cut-off reasoning for the answer, or split pictures otherwise.

        It always recorded `image_splitting`, and applied that only through `do_image_splitting`.
        """
        recorded = entry["options"]
        if entry["reply"]["finish"] == "length" and "reasoning_tokens" not in entry:
            return False
        if not request.pictures or "image_splitting" not in recorded or recorded.keys() & SWITCHES:
            return True
        trusted = recorded.get("trust_remote_code", False)
        images = weights.load_processor(self.name, self.version, trusted)[0].image_processor
        asked = request.options.get("image_splitting")
        if hasattr(images, "do_image_splitting"):
            return recorded["image_splitting"] == (images.do_image_splitting if asked is None else asked)
        return _holds_anyway(images, asked)

    def _take(self) -> list[Job]:
        """The request that has waited longest, if any, and those that can share its batch."""
        count = 0
        while count < len(self.waiting):  # let the threads of the last batch come back
            count = len(self.waiting)
            time.sleep(0.1)
        batch = [job for job in self.waiting[:count] if job.kind == self.waiting[0].kind]
        for job in batch:
            self.waiting.remove(job)
        return batch

    def _serve(self, batch: list[Job]) -> None:
        """Settle every request of the batch that is still open, with its reply or with an error."""
        if not (batch := _open(batch)):
            return
        try:
            trusted = batch[0].options.get("trust_remote_code", False)
            return generate(*weights.load(self.name, self.version, trusted), batch)
        except BenchlibError as error:
            failure = error
        except BaseException as error:  # a model's own code or template can raise anything
            failure = NoReply(f"{self.model} raised {type(error).__name__}: {error}")
        if isinstance(failure, NoReply) and (half := len(batch) // 2):  # out of memory, or one bad request
            self._serve(batch[:half])
            self._serve(batch[half:])
        for job in _open(batch):
            job.set_exception(failure)


def _open(batch: list[Job]) -> list[Job]:
    """The jobs that still need a reply. Those of a run that has stopped are ended."""
    for job in batch:
        if job.request.stop.is_set() and not job.done():
            job.set_exception(Stopped())
    return [job for job in batch if not job.done()]


def generate(model: Any, processor: Any, batch: list[Job]) -> None:
    """Give each job of one kind its reply, at the step at which that ends."""
    import torch

    prompts, pictures = [write(processor, job) for job in batch], [job.request.pictures for job in batch]
    is_one_prompt = prompts.count(prompts[0]) == pictures.count(pictures[0]) == len(batch) > 1
    share = is_one_prompt and model.config.model_type in SHARES_PREFILL
    inputs = encode(processor, batch, prompts[:1] if share else prompts).to(model.device)
    width, sizes = inputs.input_ids.shape[1], inputs.attention_mask.sum(1).expand(len(batch)).tolist()
    context = getattr(model.config.get_text_config(), "max_position_embeddings", None) or sys.maxsize
    for job, prompt, size in zip(batch, prompts, sizes, strict=True):
        job.begin(prompt, size, context)
    tokenizer, config = tokenizer_of(processor), model.generation_config
    ends = config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id]

    def choose(ids: Any, scores: Any) -> Any:
        return torch.stack(list(map(Job.choose, batch, scores)))

    def settle(ids: Any, scores: Any = None, is_last: bool = False) -> Any:
        for job in _open(batch):
            tokens = ids[batch.index(job), width:].tolist()
            if tokens[-1] in (tokenizer.eos_token_id, *ends):
                job.end(tokenizer, tokens, "stop")
            elif len(tokens) == job.cap or is_last:
                job.end(tokenizer, tokens, "length")
        return torch.tensor([job.done() for job in batch], device=ids.device)

    with torch.inference_mode():
        output = model.generate(
            **(_prefilled(model, inputs, len(batch)) if share else inputs),
            do_sample=False,  # `choose` does the sampling
            num_beams=1,
            max_new_tokens=max(job.cap for job in batch),
            logits_processor=[choose],
            stopping_criteria=[settle],
            pad_token_id=tokenizer.pad_token_id,
            repetition_penalty=batch[0].options.get("repetition_penalty", config.repetition_penalty),
        )
    settle(output, is_last=True)  # the model's generation config may have limits of its own


def _prefilled(model: Any, inputs: Any, count: int) -> Entry:
    """Read the images and all but the last token once, and copy the result for each sample."""
    text = ("input_ids", "attention_mask")
    without_last = {name: inputs[name][:, :-1] for name in text}
    past = model(**{**inputs, **without_last}, use_cache=True).past_key_values
    past.batch_repeat_interleave(count)
    return {name: inputs[name].repeat(count, 1) for name in text} | {"past_key_values": past}


def tokenizer_of(processor: Any) -> Any:
    """A text-only model's processor is its tokenizer."""
    return getattr(processor, "tokenizer", processor)


def encode(processor: Any, batch: list[Job], prompts: list[str]) -> Any:
    """The tensors of the prompts, padded on the left, with the pictures of their jobs."""
    tokenizer, first = tokenizer_of(processor), batch[0].request
    tokenizer.padding_side = "left"
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    has_start = tokenizer.bos_token and prompts[0].startswith(tokenizer.bos_token)
    settings = {"return_tensors": "pt", "padding": True, "add_special_tokens": not has_start}
    if first.pictures:
        splitting = _splitting(processor.image_processor, first)
        for job in batch:
            job.options |= splitting
        pixels = [[one.pixels() for one in job.request.pictures] for job in batch[: len(prompts)]]
        settings |= {"images": pixels, **splitting}
    return processor(text=prompts, **settings)


def _splitting(images: Any, request: Request) -> Entry:
    """The image processor's argument for `image_splitting`. With none, the model's own setting holds."""
    asked = request.options.get("image_splitting")
    if _holds_anyway(images, asked):
        return {}
    for switch in SWITCHES:
        if hasattr(images, switch):
            return {switch: asked}
    raise BenchlibError(f"{request.model} has no switch for image_splitting. Leave that option unset.")


def _holds_anyway(images: Any, asked: bool | None) -> bool:
    return asked is None or (not asked and type(images).__name__.startswith(NEVER_SPLIT))


def write(processor: Any, job: Job) -> str:
    """The prompt, in the first form under which the template keeps every text of the conversation."""
    request, settings = job.request, job.options.get("chat_template_kwargs", {})
    if request.pictures and not hasattr(processor, "image_processor"):
        raise BenchlibError(f"{request.model} reads only text, and this request has an image.")
    for name in set(settings).difference(re.findall(r"\w+", str(processor.chat_template))):
        job.note(f"has a chat template that never reads {name}, so that changes nothing.")
    turns = [  # the template puts its own gap before an earlier reply
        Turn(role, (GAP.sub("", parts[0]),) if role == "assistant" else parts)
        for role, parts, _ in request.turns
    ]
    if prompt := _whole(processor, turns, settings):
        return prompt
    if turns[0].role == "system" and (prompt := _whole(processor, _system_in_user_turn(*turns), settings)):
        job.note("takes no system prompt in its chat template, so that text opens the first user message.")
        return prompt
    raise BenchlibError(
        "The model's chat template refuses a turn of this conversation, or leaves it out. "
        "Put everything into one message, or use a model that is made for conversations."
    )


def _whole(processor: Any, turns: Sequence[Turn], settings: Options) -> str:
    """The template's text, or "" if it loses a turn both as a list of parts and as a string.

    That is tried on a label for each turn: a real text may stand in the prompt twice, or be edited on purpose.
    """
    if len(turns) == 1:
        return _render(processor, turns, settings, plain=False)
    labelled = [
        Turn(role, tuple(f"(text {number})" if isinstance(part, str) else part for part in parts))
        for number, (role, parts, _) in enumerate(turns)
    ]
    labels = texts_of(*labelled)
    for plain in (False, True):
        try:
            trial = _render(processor, labelled, settings, plain)
        except (TemplateError, TypeError):
            continue
        if LIST_AS_TEXT not in trial and all(trial.count(label) >= labels.count(label) for label in labels):
            return _render(processor, turns, settings, plain)
    return ""


def _render(processor: Any, turns: Sequence[Turn], settings: Options, plain: bool) -> str:
    """With `plain`, or for a text-only model, a turn without images is handed over as a string."""
    plain = plain or processor is tokenizer_of(processor)
    messages = [{"role": turn.role, "content": _content(turn, plain)} for turn in turns]
    arguments = {"add_generation_prompt": True, **settings, "tokenize": False}
    return processor.apply_chat_template(messages, **arguments)


def _content(turn: Turn, plain: bool) -> Any:
    if plain and not has_picture(turn):
        return "\n".join(turn.parts)
    return [
        {"type": "text", "text": one} if isinstance(one, str) else {"type": "image"} for one in turn.parts
    ]


def _system_in_user_turn(system: Turn, first: Turn, *later: Turn) -> list[Turn]:
    opening, parts = system.parts[0] + "\n\n", first.parts
    match parts:
        case [str(text), *rest]:
            opening, parts = opening + text, tuple(rest)
    return [Turn("user", (opening, *parts)), *later]
