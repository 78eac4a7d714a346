"""`local:` models, in this process. The one module that imports `transformers`.

It and torch are optional and slow to load, so they are imported where they are used.
"""

import functools
import importlib.util
import os
import threading
import time
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.core import BenchlibError, NotMeasured, Reply, unknown
from benchlib.models.base import Backend, Exchange, Request, Stopped

INSTALL = 'pip install ".[local]" in the benchlib checkout'
OPTIONS = ("temperature", "top_p", "top_k", "max_tokens", "seed", "repetition_penalty", "image_splitting")
Waiting = tuple[Request, Future[Reply]]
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


@functools.lru_cache(maxsize=2)  # a model and its coder
def load(name: str, version: str) -> tuple[Any, Any, bool]:
    """The model, its processor, and whether it sees images."""
    hf = _transformers()
    name = os.path.expanduser(name)
    try:
        sees = type(hf.AutoConfig.from_pretrained(name)) in hf.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        processor = (hf.AutoProcessor if sees else hf.AutoTokenizer).from_pretrained(name)
        model = (hf.AutoModelForImageTextToText if sees else hf.AutoModelForCausalLM).from_pretrained(
            name,
            dtype="float32" if device() == "cpu" else "auto",  # half precision is far slower on a CPU
            device_map="auto" if device() == "cuda" else device(),
        )
    except Exception as error:
        raise BenchlibError(f"Cannot load local:{name}: {_brief(error)}") from error
    if not processor.chat_template:
        raise BenchlibError(f"local:{name} has no chat template. Use an instruction-tuned model.")
    return model.eval(), processor, sees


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
        strange = sorted(request.required - {*OPTIONS, "stream"})
        if strange:
            raise unknown("option of a local model", strange[0], OPTIONS)
        # Tiling one image into many takes a CPU up to 16 times as long.
        options = {
            "max_tokens": self.default_cap,
            "image_splitting": self.device != "cpu",
            "seed": request.sample,
        }
        options |= {name: value for name, value in request.options.items() if name in OPTIONS}
        request, answer = replace(request, options=options), Future[Reply]()
        self.waiting.append((request, answer))
        while not answer.done():  # whichever thread gets the turn generates for those that wait with it
            if _turn.acquire(timeout=0.05):
                try:
                    if not answer.done():
                        self.serve(self.take(request))
                finally:
                    _turn.release()
        return Exchange(replace(answer.result(), served=f"{self.name}@{self.version[:12]}"), options)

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
            model, processor, sees = load(self.name, self.version)
            if requests[0].pictures and not sees:
                raise BenchlibError(f"local:{self.name} reads only text, and this request has an image.")
            for (_, answer), reply in zip(batch, generate(model, processor, requests), strict=True):
                if reply is None:
                    answer.set_exception(Stopped())
                else:
                    answer.set_result(reply)
            return
        except (RuntimeError, ValueError, IndexError) as error:
            failure: BaseException = NotMeasured(f"local:{self.name} raised {type(error).__name__}: {error}")
        except BaseException as error:
            failure = error
        if isinstance(failure, NotMeasured) and len(batch) > 1:  # out of memory, or one bad request
            self.serve(batch[: len(batch) // 2])
            self.serve(batch[len(batch) // 2 :])
        else:
            for _, answer in batch:
                answer.set_exception(failure)


def _batch_kind(request: Request) -> tuple[Any, ...]:
    """What the requests of one batch must agree in."""
    options = request.options
    return bool(request.pictures), options.get("image_splitting"), options.get("repetition_penalty")
