"""Finds and loads pretrained weights from Hugging Face. The one module that imports `transformers`.

It and torch are optional and slow to load, so they are imported where they are used.
"""

import contextlib
import functools
import importlib.util
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.errors import BenchlibError

INSTALL = 'pip install ".[local]" in the benchlib checkout'
OWN_CODE = (
    "it brings code of its own, which would run outside the sandbox. "
    "If you trust it, set the option trust_remote_code=True."
)
_load_lock = threading.RLock()  # transformers cannot load in two threads at once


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


@contextlib.contextmanager
def _loading(name: str) -> Iterator[Any]:
    """Gives the transformers library, silenced, and words whatever goes wrong in loading with it."""
    with _load_lock:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            yield transformers
        except Exception as error:
            reason = " ".join(str(error).split())[:300]
            if "trust_remote_code=True" in str(error):  # transformers has no exception type for this
                reason = OWN_CODE
            raise BenchlibError(f"Cannot load {name}: {reason}") from error


@functools.lru_cache(maxsize=2)
def load_processor(name: str, version: str, trusted: bool) -> tuple[Any, Any]:
    """The model's processor, and the class that loads its weights."""
    place = os.path.expanduser(name)
    with _loading(f"local:{name}") as hf:
        config = hf.AutoConfig.from_pretrained(place, trust_remote_code=trusted)
        own_classes = getattr(config, "auto_map", {}) if trusted else {}
        sees = (
            type(config) in hf.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
            or "AutoModelForImageTextToText" in own_classes
        )
        # A model with its own code may see images and still be listed as a language model.
        reader = hf.AutoProcessor if sees or own_classes else hf.AutoTokenizer
        processor = reader.from_pretrained(place, trust_remote_code=trusted)
        model_class = hf.AutoModelForImageTextToText if sees else hf.AutoModelForCausalLM
    if not processor.chat_template:
        raise BenchlibError(f"local:{name} has no chat template. Use an instruction-tuned model.")
    return processor, model_class


@functools.lru_cache(maxsize=2)  # a model and its coder
def load(name: str, version: str, trusted: bool = False) -> tuple[Any, Any]:
    """The model and its processor. Only if `trusted` may its own code run."""
    processor, model_class = load_processor(name, version, trusted)
    with _loading(f"local:{name}"):
        model = model_class.from_pretrained(
            os.path.expanduser(name),
            dtype="float32" if device() == "cpu" else "auto",  # half precision is far slower on a CPU
            device_map="auto" if device() == "cuda" else device(),
            trust_remote_code=trusted,
        )
    return model.eval(), processor


def pipeline(task: str, name: str) -> Any:
    """A transformers pipeline, such as "depth-estimation", loaded once onto the best device."""
    with _load_lock:
        return _pipeline(task, name, device())


@functools.lru_cache(maxsize=4)
def _pipeline(task: str, name: str, where: str) -> Any:
    with _loading(f"{name} for {task}") as hf:
        return hf.pipeline(task, model=os.path.expanduser(name), device=where, dtype="float32")
