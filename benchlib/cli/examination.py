"""`benchlib doctor MODEL`: a handful of tiny requests that show what a model and its server can do.

They go past the cache, since the question is how the server behaves today.
"""

import re
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import click
from PIL import Image

from benchlib import images
from benchlib.asking import backends
from benchlib.asking.ask import NO_TASK
from benchlib.asking.options import MAX_CAP, needs_more
from benchlib.asking.request import Exchange, NoReply, Request, entry_of
from benchlib.core import BenchlibError, Model, Turn, counted
from benchlib.machine import without_keys

SUM = "What is 17 + 26? Reply with the number alone."
ONE = "What color is this image? Answer in one word."
SEVERAL = "Name the color of the first image, and then the color of the second image."
COLORS = ("red", "green", "blue", "yellow", "orange", "purple", "pink", "brown", "black", "white")
CAP = 256  # tokens; it grows for a model that reasons, as in a run
OPTIONS = {"temperature": 0.8, "top_p": 0.95, "top_k": 20, "seed": 1, "reasoning_effort": "low"}


class Finding(NamedTuple):
    what: str
    verdict: str
    evidence: str


class Patient:
    """A model, with the exchanges that it has had."""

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


def answers(patient: Patient) -> Finding:
    reply = patient.ask(SUM).reply
    if reply.finish == "refusal" or not reply.text.strip():
        return Finding("answers", "no", f"a simple sum ended as '{reply.failure}'")
    served = f", served by {_quoted(reply.served)}" if reply.served else ""
    return Finding("answers", "yes", f"17 + 26: {_quoted(reply.text)}{served}")


def sees_one(patient: Patient) -> Finding:
    """Two colors under one prompt, so that no guess gets both."""
    for color in ("green", "blue"):
        text = patient.ask(ONE, color).reply.text
        if _colors_in(text) != [color]:
            evidence = f"of a {color} picture it says {_quoted(text)}. Scores would be those of a blind model"
            return Finding("sees one image", "no", evidence)
    return Finding("sees one image", "yes", "it names a green and a blue picture")


def sees_several(patient: Patient) -> Finding:
    text = patient.ask(SEVERAL, "yellow", "red").reply.text
    if _colors_in(text) == ["yellow", "red"]:
        return Finding("sees several", "yes", "it names a yellow and a red picture in their order")
    evidence = f"of a yellow and a red picture it says {_quoted(text)}. For BLINK, try join=true"
    return Finding("sees several", "no", evidence)


def streams(patient: Patient) -> Finding:
    exchange = patient.ask(SUM, stream=True)
    if not exchange.options.get("stream"):
        return Finding("streams", "no", "its replies come in one piece")
    return Finding(
        "streams", "yes", "without usage" if exchange.reply.output_tokens is None else "with usage"
    )


def takes_options(patient: Patient) -> Finding:
    """All options at once, and then singly if the refusal names none of them."""
    try:
        patient.ask(SUM, **OPTIONS)
        refused = set()
    except BenchlibError:
        refused = {name for name in OPTIONS if _fails_with(patient, name)}
    for exchange in patient.exchanges:
        refused |= set(exchange.dropped) - {"stream", "stream_options"}
    taken = ", ".join(name for name in OPTIONS if name not in refused) or "none"
    if refused:
        return Finding("refuses options", "yes", f"{', '.join(sorted(refused))}. It accepts {taken}")
    return Finding("refuses options", "no", f"it accepts {taken}")


def _fails_with(patient: Patient, name: str) -> bool:
    try:
        patient.ask(SUM, **{name: OPTIONS[name]})
    except BenchlibError:
        return True
    return False


def reasons(patient: Patient) -> Finding:
    for exchange in patient.exchanges:
        reply = exchange.reply
        if reply.reasoning and reply.reasoning[:80] in reply.raw:
            return Finding("reasons", "yes", "inside the text, between marks that benchlib takes out")
        if reply.reasoning:
            return Finding("reasons", "yes", f"in the field {_field_of(exchange)}")
    if patient.cap > CAP or any(exchange.reply.reasoning_tokens for exchange in patient.exchanges):
        return Finding("reasons", "yes", "it spends tokens on reasoning that is not sent or not marked")
    return Finding("reasons", "no", "no reply held any reasoning")


def _field_of(exchange: Exchange) -> str:
    message = exchange.received["choices"][0]["message"]
    names = [name for name, value in message.items() if value and name.startswith("reasoning")]
    return names[0] if names else "content, as a part of its own"


def reports_usage(patient: Patient) -> Finding:
    replies = [exchange.reply for exchange in patient.exchanges]
    if replies[0].input_tokens is None or replies[0].output_tokens is None:
        return Finding("reports usage", "no", "costs and token budgets cannot be counted")
    sent = sum(reply.input_tokens or 0 for reply in replies)
    written = sum(reply.output_tokens or 0 for reply in replies)
    evidence = f"{counted(len(replies), 'reply', 'replies')} took {sent:,} tokens in and {written:,} out"
    return Finding("reports usage", "yes", evidence)


def findings(patient: Patient) -> Iterator[Finding]:
    """If the first request fails, that is the error. A later failure is only that check's finding."""
    first = answers(patient)
    yield first
    if first.verdict == "no":
        raise BenchlibError("The model gave no answer, so nothing else was tried.")
    checks = {"sees one image": sees_one, "sees several": sees_several, "streams": streams}
    for what, check in checks.items():
        try:
            yield check(patient)
        except BenchlibError as error:
            yield Finding(what, "no", " ".join(without_keys(error).split()))
    yield takes_options(patient)
    yield reasons(patient)
    yield reports_usage(patient)


def doctor(name: str) -> None:
    model = Model(name)
    if model.kind == "baseline":
        raise BenchlibError(f"{model} is a rule and not a model, so there is nothing to try.")
    patient = Patient(model)
    click.echo(f"Asking {model} a few small questions.")
    for finding in findings(patient):
        click.echo(f"{finding.what:17}{finding.verdict:5}{finding.evidence}")
    for note in dict.fromkeys(note for exchange in patient.exchanges for note in exchange.notes):
        click.echo(note)


def _colors_in(text: str) -> list[str]:
    """The colors that a text names, in the order of their first mention."""
    return list(dict.fromkeys(word for word in re.findall("[a-z]+", text.lower()) if word in COLORS))


def _quoted(text: str) -> str:
    """A model's words, short and unable to steer the terminal."""
    return repr(text.strip()[:80])
