"""`benchlib doctor`: what is installed, or what a model and its server can do."""

import importlib.metadata
import os
import platform
import re
import time
from collections.abc import Iterator
from typing import Any

from PIL import Image

from benchlib import __version__, files
from benchlib.asking import backends
from benchlib.asking.address import SERVERS
from benchlib.asking.ask import NO_TASK
from benchlib.asking.options import MAX_CAP, needs_more
from benchlib.asking.request import Exchange, NoReply, Request, entry_of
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
    model = Model(name)
    if model.kind == "baseline":
        raise BenchlibError(f"{model} is a rule and not a model, so there is nothing to try.")
    patient = Patient(model)
    yield f"Asking {model} a few small questions."
    checks = [patient.answers, patient.sees_one_image, patient.sees_several, patient.streams]
    for check in [*checks, patient.refuses_options, patient.reasons, patient.reports_usage]:
        try:
            verdict, evidence = check()
        except BenchlibError as error:
            if check == patient.answers:
                raise
            verdict, evidence = False, " ".join(without_keys(error).split())
        yield f"{check.__name__.replace('_', ' '):17}{'yes' if verdict else 'no':5}{evidence}"
    yield from dict.fromkeys(note for exchange in patient.exchanges for note in exchange.notes)


class Patient:
    """A model under examination. Its requests go past the cache, since they ask how it behaves today."""

    def __init__(self, model: Model) -> None:
        self.backend = backends.connect(model, {})
        self.backend.check_key()
        self.exchanges: list[Exchange] = []
        self.cap = CAP

    def ask(self, text: str, *colors: str, **options: Any) -> Exchange:
        """Send the text with a plain picture of each color. The server may refuse any option."""
        pictures = [images.prepare(images.to_bytes(Image.new("RGB", (224, 224), color))) for color in colors]
        sent = {"temperature": 0, "max_tokens": self.cap, **options}
        turns = (Turn("user", (*pictures, text)),)
        request = Request(self.backend.model.name, self.backend.endpoint, turns, sent, NO_TASK, {"sample": 0})
        try:
            exchange = self.backend.send(request)
        except NoReply as failure:
            if failure.retry_in is None:
                raise
            time.sleep(failure.retry_in)
            return self.ask(text, *colors, **options)
        self.exchanges.append(exchange)
        if self.cap == CAP and needs_more(entry_of(request, exchange), CAP):
            self.cap = MAX_CAP
            return self.ask(text, *colors, **options)
        return exchange

    def answers(self) -> Finding:
        reply = self.ask(SUM).reply
        if reply.finish == "refusal" or not reply.text.strip():
            raise BenchlibError(f"A simple sum ended as '{reply.failure}', so nothing else was tried.")
        served = f", served by {_quoted(reply.served)}" if reply.served else ""
        return True, f"17 + 26: {_quoted(reply.text)}{served}"

    def sees_one_image(self) -> Finding:
        """Two colors under one prompt, so that no guess gets both."""
        for color in ("green", "blue"):
            text = self.ask(ONE, color).reply.text
            if _colors_in(text) != [color]:
                return False, f"of a {color} picture it says {_quoted(text)}. It would score as a blind model"
        return True, "it names a green and a blue picture"

    def sees_several(self) -> Finding:
        text = self.ask(SEVERAL, "yellow", "red").reply.text
        if _colors_in(text) == ["yellow", "red"]:
            return True, "it names a yellow and a red picture in their order"
        return False, f"of a yellow and a red picture it says {_quoted(text)}. For BLINK, try join=true"

    def streams(self) -> Finding:
        exchange = self.ask(SUM, stream=True)
        if not exchange.options.get("stream"):
            return False, "its replies come in one piece"
        return True, "without usage" if exchange.reply.output_tokens is None else "with usage"

    def refuses_options(self) -> Finding:
        """All options at once, and then singly if the refusal names none of them."""
        refused = set()
        if not self._takes(**OPTIONS):
            refused = {name for name, value in OPTIONS.items() if not self._takes(**{name: value})}
        for exchange in self.exchanges:
            refused |= set(exchange.dropped) - {"stream", "stream_options"}
        return bool(refused), ", ".join(sorted(refused)) or f"it accepts {', '.join(OPTIONS)}"

    def _takes(self, **options: Any) -> bool:
        try:
            self.ask(SUM, **options)
        except BenchlibError:
            return False
        return True

    def reasons(self) -> Finding:
        for reply in (exchange.reply for exchange in self.exchanges):
            if reply.reasoning:
                return True, "inside the text" if reply.reasoning[
                    :80
                ] in reply.raw else "in a field of its own"
        if self.cap > CAP or any(exchange.reply.reasoning_tokens for exchange in self.exchanges):
            return True, "it spends tokens on reasoning that is not sent or not marked"
        return False, "no reply held any reasoning"

    def reports_usage(self) -> Finding:
        reply = self.exchanges[0].reply
        if reply.input_tokens is None or reply.output_tokens is None:
            return False, "costs and token budgets cannot be counted"
        return True, f"the sum took {reply.input_tokens:,} tokens in and {reply.output_tokens:,} out"


def _colors_in(text: str) -> list[str]:
    """The colors that a text names, in the order of their first mention."""
    return list(dict.fromkeys(word for word in re.findall("[a-z]+", text.lower()) if word in COLORS))


def _quoted(text: str) -> str:
    """A model's words, short and unable to steer the terminal."""
    return repr(text.strip()[:80])
