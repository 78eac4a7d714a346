"""`local:` models, in this process. The one module that imports `transformers`.

It and torch are optional and slow to load, so they are imported where they are used.
"""

import functools
import importlib.util
import os
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.core import BenchlibError, NotMeasured, Reply, Turn, unknown
from benchlib.models import prompting
from benchlib.models.base import Backend, Exchange, Request, Stopped
from benchlib.records import Entry

INSTALL = 'pip install ".[local]" in the benchlib checkout'
OPTIONS = (
    *("temperature", "top_p", "top_k", "max_tokens", "seed", "repetition_penalty"),
    *("image_splitting", "chat_template_kwargs", "trust_remote_code"),
)
FOR_SERVERS = ("stream", "image_format")  # how a request travels; here they change nothing
CONTEXT_FULL = "filled its context before the token cap, so some replies are cut off there."
Waiting = tuple[Request, Future[Exchange]]
_turn = threading.Lock()  # one batch at a time: it takes every core


def device() -> str:
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise BenchlibError(f"Local models need torch and transformers: {INSTALL}.")
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if torch.backends.mps.is_available():
        return "mps"
    return "cpu"


def revision(name: str) -> str:
    """What tells one set of weights from the next: the Hub commit, or a folder's file sizes and dates."""
    from huggingface_hub import hf_hub_download

    folder = Path(name).expanduser()
    if folder.is_dir():
        stats = {file.name: file.stat() for file in folder.iterdir() if file.is_file()}
        return files.digest({file: (stat.st_size, stat.st_mtime_ns) for file, stat in stats.items()})[:40]
    try:
        return Path(hf_hub_download(name, "config.json")).parent.name
    except Exception as error:
        raise BenchlibError(
            f"{name!r} is not a folder, and cannot be fetched from the Hub ({type(error).__name__})."
        ) from error


def _transformers() -> Any:
    """The library, with its logging and progress bars turned off."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


def _cannot_load(name: str, error: Exception, trusted: bool) -> BenchlibError:
    if "trust_remote_code" in str(error) and not trusted:  # transformers has no exception type for this
        return BenchlibError(
            f"local:{name} brings code of its own, which would run outside the sandbox. "
            "If you trust it, set the option trust_remote_code=True."
        )
    return BenchlibError(f"Cannot load local:{name}: {_brief(error)}")


@functools.lru_cache(maxsize=2)
def _load_processor(name: str, version: str, trusted: bool) -> tuple[Any, Any]:
    """The model's processor, and the class that loads its weights."""
    hf = _transformers()
    place = os.path.expanduser(name)
    try:
        config = hf.AutoConfig.from_pretrained(place, trust_remote_code=trusted)
        own_classes = getattr(config, "auto_map", {}) if trusted else {}
        sees = (
            type(config) in hf.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
            or "AutoModelForImageTextToText" in own_classes
        )
        # A model with its own code may see images and still be listed as a language model.
        reader = hf.AutoProcessor if sees or own_classes else hf.AutoTokenizer
        processor = reader.from_pretrained(place, trust_remote_code=trusted)
    except Exception as error:
        raise _cannot_load(name, error, trusted) from error
    if not processor.chat_template:
        raise BenchlibError(f"local:{name} has no chat template. Use an instruction-tuned model.")
    return processor, hf.AutoModelForImageTextToText if sees else hf.AutoModelForCausalLM


@functools.lru_cache(maxsize=2)  # a model and its coder
def load(name: str, version: str, trusted: bool = False) -> tuple[Any, Any, bool]:
    """The model, its processor, and whether it sees images. Only if `trusted` may its own code run."""
    processor, model_class = _load_processor(name, version, trusted)
    try:
        model = model_class.from_pretrained(
            os.path.expanduser(name),
            dtype="float32" if device() == "cpu" else "auto",  # half precision is far slower on a CPU
            device_map="auto" if device() == "cuda" else device(),
            trust_remote_code=trusted,
        )
    except Exception as error:
        raise _cannot_load(name, error, trusted) from error
    return model.eval(), processor, hasattr(processor, "image_processor")


def pipeline(task: str, name: str) -> Any:
    """A transformers pipeline, such as "depth-estimation", loaded once onto the best device."""
    with _turn:
        return _pipeline(task, os.path.expanduser(name))


@functools.lru_cache(maxsize=4)
def _pipeline(task: str, name: str) -> Any:
    where = device()
    hf = _transformers()
    try:
        return hf.pipeline(task, model=name, device=where, dtype="float32")
    except Exception as error:
        raise BenchlibError(f"Cannot load {name} for {task}: {_brief(error)}") from error


class Local(Backend):
    """Requests that wait together are generated together, so `concurrency` is the size of a batch."""

    default_cap = 2048

    def __init__(self, name: str) -> None:
        self.device = device()
        self.name = name
        self.version = revision(name)
        self.endpoint = f"transformers/{self.device}/{self.version}"
        self.waiting: list[Waiting] = []

    def send(self, request: Request) -> Exchange:
        _check_options(request)
        # Tiling one image into many takes a CPU up to 16 times as long.
        options = {
            "max_tokens": self.default_cap,
            "image_splitting": self.device != "cpu",
            "seed": request.sample,
        }
        options |= {name: value for name, value in request.options.items() if name in OPTIONS}
        request, answer = replace(request, options=options), Future[Exchange]()
        self.waiting.append((request, answer))
        while not answer.done():  # whichever thread gets the turn generates for those that wait with it
            if _turn.acquire(timeout=0.05):
                try:
                    if not answer.done():
                        self.serve(self.take(request))
                finally:
                    _turn.release()
        return answer.result()

    def trusts(self, entry: Entry) -> bool:
        """An entry without a count of reasoning tokens may hold, as its answer, reasoning that the cap cut off."""
        reply = entry["reply"]
        if "reasoning_tokens" in entry or reply["finish"] != "length" or reply["reasoning"]:
            return True
        with _turn:
            processor, _ = _load_processor(self.name, self.version, False)
            return not prompting.Prompt(prompting.render(processor, [Turn("user", ("Hello",))], {})).opening

    def take(self, leader: Request) -> list[Waiting]:
        """The waiting requests that can share a batch with this one."""
        count = 0
        while count < len(self.waiting):  # let the threads of the last batch come back
            count = len(self.waiting)
            time.sleep(0.1)
        batch = [item for item in self.waiting[:] if _batch_kind(item[0]) == _batch_kind(leader)]
        for item in batch:
            self.waiting.remove(item)
        return batch

    def serve(self, batch: list[Waiting]) -> None:
        """Settle every request of the batch, with its reply or with an error."""
        from benchlib.models.generation import generate

        requests = [request for request, _ in batch]
        try:
            if requests[0].stop.is_set():
                raise Stopped
            model, processor, sees = load(self.name, self.version, _is_trusted(requests[0]))
            if requests[0].pictures and not sees:
                raise BenchlibError(f"local:{self.name} reads only text, and this request has an image.")
            for (request, answer), reply in zip(batch, generate(model, processor, requests), strict=True):
                if reply is None:
                    answer.set_exception(Stopped())
                else:
                    answer.set_result(self._exchange(model, processor, request, reply))
            return
        except BenchlibError as error:
            failure: BaseException = error
        except Exception as error:  # a model's own code or template can raise anything
            failure = NotMeasured(f"local:{self.name} raised {type(error).__name__}: {error}")
        except BaseException as error:
            failure = error
        if isinstance(failure, NotMeasured) and len(batch) > 1:  # out of memory, or one bad request
            self.serve(batch[: len(batch) // 2])
            self.serve(batch[len(batch) // 2 :])
        else:
            for _, answer in batch:
                answer.set_exception(failure)

    def _exchange(self, model: Any, processor: Any, request: Request, reply: Reply) -> Exchange:
        from benchlib.models.generation import cap_in_context

        cap = cap_in_context(model, request, reply.input_tokens or 0)
        notes = list(prompting.write(processor, request).notes)
        if reply.finish == "length" and cap < request.options["max_tokens"]:
            notes.append(CONTEXT_FULL)
        return Exchange(
            replace(reply, served=f"{self.name}@{self.version[:12]}"),
            {**request.options, "max_tokens": cap},
            notes=tuple(f"local:{self.name} {note}" for note in notes),
        )


def _check_options(request: Request) -> None:
    strange = sorted(request.required - {*OPTIONS, *FOR_SERVERS})
    if strange:
        raise unknown("option of a local model", strange[0], OPTIONS)
    trust = request.options.get("trust_remote_code", False)
    if not isinstance(trust, bool):  # the text "false" would count as true
        raise BenchlibError(f"trust_remote_code must be true or false, not {trust!r}.")
    settings = request.options.get("chat_template_kwargs", {})
    if not isinstance(settings, Mapping):
        raise BenchlibError(
            f'chat_template_kwargs must be a mapping, such as {{"enable_thinking": False}}, not {settings!r}.'
        )


def _is_trusted(request: Request) -> bool:
    return request.options.get("trust_remote_code", False)


def _batch_kind(request: Request) -> tuple[Any, ...]:
    """What the requests of one batch must agree in."""
    shared = [request.options.get(name) for name in ("image_splitting", "repetition_penalty")]
    return bool(request.pictures), _is_trusted(request), *shared
