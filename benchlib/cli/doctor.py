"""`benchlib doctor`: what is installed, or what a model and its server can do."""

import importlib.metadata
import os
import platform
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from PIL import Image

from benchlib import __version__, files
from benchlib.asking import backends
from benchlib.asking.address import SERVERS
from benchlib.asking.ask import NO_TASK
from benchlib.asking.options import needs_more
from benchlib.asking.request import MAX_CAP, Entry, NoReply, Request, add_reply, reply_of
from benchlib.core import BenchlibError, Model, Reply, Status, Turn
from benchlib.files import images
from benchlib.files.machine import without_keys
from benchlib.grading import coding, render, sandbox

PACKAGES = [  # a purpose, what pip installs for it, and its packages
    ("core", ".", "papermill ipykernel jupyterlab pandas seaborn datasets openai pylint"),
    ("local models", ".[local]", "torch torchvision transformers accelerate timm"),
    ("clusters", ".[cluster]", "dask distributed"),
]
SUM = "What is 17 + 26? Reply with the number alone."
ONE = "What color is this image? Answer in one word."
SEVERAL = "Name the color of the first image, and then the color of the second image."
COLORS = ("red", "green", "blue", "yellow", "orange", "purple", "pink", "brown", "black", "white")
CAP = 256  # tokens; it grows for a model that reasons, as in a run
OPTIONS = {"temperature": 0.8, "top_p": 0.95, "top_k": 20, "seed": 1, "reasoning_effort": "low"}
Ask = Callable[..., Entry]
Finding = tuple[bool, str]  # yes or no, and the evidence


def installation() -> Iterator[str]:
    yield f"benchlib {__version__}, Python {platform.python_version()}, cache in {files.cache_folder()}"
    for what, is_present, state in _parts():
        yield f"{'ok' if is_present else 'missing':8}{what:14}{state}"


def _parts() -> Iterator[tuple[str, bool, str]]:
    """Each part, whether it is present, and its state or how to get it. Raises if code cannot be graded."""
    for purpose, extra, names in PACKAGES:
        try:
            versions = [f"{name} {importlib.metadata.version(name)}" for name in names.split()]
            yield purpose, True, ", ".join(versions)
        except importlib.metadata.PackageNotFoundError as error:
            yield purpose, False, f'no {error.name}: run pip install "{extra}" in the benchlib checkout'
    for kind in render.KINDS:
        advice = render.missing(kind)
        yield kind, not advice, advice or "the renderer is installed"
    for kind, server in SERVERS.items():
        if variable := server.key_variable:
            is_set = bool(os.environ.get(variable))
            yield f"{kind}:", is_set, f"{variable} is set" if is_set else f"set {variable} to use it"
    try:
        level = sandbox.isolation()
    except sandbox.NoIsolation as refusal:
        yield "isolation", False, str(refusal)
        return
    trial = coding.grade(Reply("def solution():\n    return 1"), "solution", "assert solution() == 1", 10)
    if trial.status != Status.CORRECT:
        raise BenchlibError(f"The sandbox failed a correct program: {trial.status}. {trial.detail}")
    yield "isolation", level not in sandbox.RISKS, level


def examination(name: str) -> Iterator[str]:
    """If the first request fails, that is the error. A later failure is only that check's finding."""
    backend, entries, cap = backends.connect(Model(name), {}), list[Entry](), CAP
    backend.check_key()

    def ask(text: str, *colors: str, **options: Any) -> Entry:
        """Send the text with a plain picture of each color, past the cache. The server may refuse any option."""
        nonlocal cap
        pictures = [images.prepare(images.to_bytes(Image.new("RGB", (224, 224), color))) for color in colors]
        sent, turns = {"temperature": 0, "max_tokens": cap, **options}, (Turn("user", (*pictures, text)),)
        request = Request(backend.model.name, backend.endpoint, turns, sent, NO_TASK, {"sample": 0})
        entry = request.entry()
        try:
            add_reply(entry, backend.send(request, entry))
            entries.append(entry)
            if cap > CAP or not needs_more(entry, CAP):
                return entry
            cap = MAX_CAP
        except NoReply as failure:
            if failure.retry_in is None:
                raise
            time.sleep(failure.retry_in)
        return ask(text, *colors, **options)

    yield f"Asking {backend.model} a few small questions."
    first = reply_of(ask(SUM))
    if first.finish == "refusal" or not first.text.strip():
        raise BenchlibError(f"A simple sum ended as '{first.failure}', so nothing else was tried.")
    yield _line("answers", True, f"17 + 26: {_quoted(first.text)}")
    for what, check in CHECKS.items():
        try:
            yield _line(what, *check(ask))
        except BenchlibError as error:
            yield _line(what, False, " ".join(without_keys(error).split()))
    thinking = [reply for reply in map(reply_of, entries) if reply.reasoning]
    if thinking:
        is_inline = thinking[0].reasoning[:80] in thinking[0].raw
        yield _line("reasons", True, "inside the text" if is_inline else "in a field of its own")
    elif cap > CAP or first.reasoning_tokens:
        yield _line("reasons", True, "it spends tokens on reasoning that is not sent or not marked")
    else:
        yield _line("reasons", False, "no reply held any reasoning")
    usage = first.input_tokens, first.output_tokens
    yield _line("reports usage", None not in usage, "which costs and token budgets need")
    yield from dict.fromkeys(note for entry in entries for note in entry["notes"])


def _sees_one_image(ask: Ask) -> Finding:
    """Two colors under one prompt, so that no guess gets both."""
    for color in ("green", "blue"):
        text = reply_of(ask(ONE, color)).text
        if _colors_in(text) != [color]:
            return False, f"of a {color} picture it says {_quoted(text)}. It would score as a blind model"
    return True, "it names a green and a blue picture"


def _sees_several(ask: Ask) -> Finding:
    text = reply_of(ask(SEVERAL, "yellow", "red")).text
    if _colors_in(text) == ["yellow", "red"]:
        return True, "it names a yellow and a red picture in their order"
    return False, f"of a yellow and a red picture it says {_quoted(text)}. For BLINK, try join=true"


def _streams(ask: Ask) -> Finding:
    return bool(ask(SUM, stream=True)["options"].get("stream")), "with the option stream=true"


def _refuses_options(ask: Ask) -> Finding:
    refused = set[str]()
    for name, value in OPTIONS.items():
        try:
            refused.update(ask(SUM, **{name: value})["dropped"])
        except BenchlibError:
            refused.add(name)
    return bool(refused), ", ".join(sorted(refused)) or f"it accepts {', '.join(OPTIONS)}"


CHECKS = {
    "sees one image": _sees_one_image,
    "sees several": _sees_several,
    "streams": _streams,
    "refuses options": _refuses_options,
}


def _line(what: str, verdict: bool, evidence: str) -> str:
    return f"{what:17}{'yes' if verdict else 'no':5}{evidence}"


def _colors_in(text: str) -> list[str]:
    """The colors that a text names, in the order of their first mention."""
    return list(dict.fromkeys(word for word in re.findall("[a-z]+", text.lower()) if word in COLORS))


def _quoted(text: str) -> str:
    """A model's words, short and unable to steer the terminal."""
    return repr(text.strip()[:80])
