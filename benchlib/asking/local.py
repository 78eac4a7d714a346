"""`local:` models, in this process."""

import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from benchlib import weights
from benchlib.asking import prompting
from benchlib.asking.request import Backend, Entry, Exchange, NoReply, Request
from benchlib.core import BenchlibError, Model, NotMeasured, Turn, unknown
from benchlib.errors import Stopped

OPTIONS = (
    *("temperature", "top_p", "top_k", "max_tokens", "seed", "repetition_penalty"),
    *("image_splitting", "chat_template_kwargs", "trust_remote_code"),
)
FOR_SERVERS = ("stream", "image_format")  # how a request travels; here they change nothing
Job = tuple[Request, Future[Exchange]]
_worker = ThreadPoolExecutor(max_workers=1)  # one batch at a time: it takes every core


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
        _check_options(request)
        options = {"max_tokens": self.default_cap, "seed": request.sample}
        options |= {name: value for name, value in request.options.items() if name in OPTIONS}
        if request.seed is not None:
            options["seed"] = request.seed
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
        applied = any(switch in recorded for switch in prompting.SWITCHES)
        if request.pictures and "image_splitting" in recorded and not applied:
            processor, _ = weights.load_processor(self.name, self.version, _is_trusted(recorded))
            asked = request.options.get("image_splitting")
            if not prompting.was_split_as_asked(processor, recorded["image_splitting"], asked):
                return False
        if "reasoning_tokens" in entry or reply["finish"] != "length" or reply["reasoning"]:
            return True
        processor, _ = weights.load_processor(self.name, self.version, _is_trusted(recorded))
        return not prompting.Prompt(prompting.render(processor, [Turn("user", ("Hello",))], {})).opening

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
            from benchlib.asking.generation import generate

            return generate(model, processor, batch)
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


def _open(batch: list[Job]) -> list[Job]:
    return [(request, answer) for request, answer in batch if not answer.done()]


def _check_options(request: Request) -> None:
    strange = sorted(request.required - {*OPTIONS, *FOR_SERVERS})
    if strange:
        raise unknown("option of a local model", strange[0], OPTIONS)
    for name in ("image_splitting", "trust_remote_code"):
        if not isinstance(request.options.get(name, False), bool):  # the text "false" would count as true
            raise BenchlibError(f"{name} must be true or false, not {request.options[name]!r}.")
    settings = request.options.get("chat_template_kwargs", {})
    if not isinstance(settings, Mapping):
        raise BenchlibError(
            f'chat_template_kwargs must be a mapping, such as {{"enable_thinking": False}}, not {settings!r}.'
        )


def _is_trusted(options: Mapping[str, Any]) -> bool:
    return options.get("trust_remote_code", False)


def _batch_kind(job: Job) -> list[Any]:
    """What the requests of one batch must agree in."""
    request, _ = job
    shared = ("image_splitting", "repetition_penalty", "trust_remote_code")
    return [bool(request.pictures), *map(request.options.get, shared)]
