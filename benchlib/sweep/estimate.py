"""Estimates the tokens and dollars of the requests that a rehearsal finds, from the replies that are stored."""

import collections
import io
import math
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from benchlib import cache, caps, files, pricing, store
from benchlib.models import Backend, Request
from benchlib.pricing import Prices, Usage
from benchlib.records import Call, Entry, Slip
from benchlib.sweep import tokens
from benchlib.sweep.tokens import Range

FEWEST = 5  # stored replies from which a step's range is narrowed
ERRORS = 2.25  # standard errors on each side
LEAST_MARGIN = 0.1
UNSEEN_MARGIN = 1.0  # what a category without a stored reply adds
SAMPLING = ("temperature", "top_p", "top_k", "seed", "stream", "stream_options")  # they leave lengths alike
REASONS = re.compile(r"[:/](o\d|gpt-5|gpt-oss|gemini-(2\.5|[3-9]))|think|reason|-r1|qwq|qvq", re.IGNORECASE)
STAND_IN = "Stand-in for reply {}."  # with the start of its request's key
QUOTED = re.compile(STAND_IN.format(r"(\w+)"))


class Step(NamedTuple):
    """Requests that play the same part in a method, and so are of a similar length."""

    model: str
    role: str
    is_later_round: bool
    has_images: bool

    @property
    def is_certain(self) -> bool:
        return self.role != "grade" and not self.is_later_round


class Estimate(NamedTuple):
    """Of one request. It travels as a list."""

    input: Range
    output: Range
    dollars: Range | None
    evidence: int  # the stored replies that narrowed it
    has_images: bool


@dataclass(frozen=True)
class Wanted:
    """A request that is still to be made."""

    step: Step
    category: str
    input: Range
    cap: int
    quoted: Sequence[str]  # the keys of the stand-in replies in its prompt
    likeness: str  # equal for requests that differ only in their sampling


class Seen(NamedTuple):
    """A stored reply."""

    usage: Usage
    guess: float  # what `tokens` makes of its input
    category: str


def wanted(slip: Slip, backend: Backend, request: Request) -> Wanted:
    model, detail = slip["model"], request.options.get("detail")
    texts = [part for turn in request.turns for part in turn.parts if isinstance(part, str)]
    sizes = [Image.open(io.BytesIO(picture.data)).size for picture in request.pictures]
    cap = request.options.get("max_tokens") or backend.default_cap or caps.LARGEST
    if caps.grown(request, backend) and (REASONS.search(model) or "reasoning_effort" in request.options):
        cap = caps.LARGEST
    return Wanted(
        step=Step(model, slip["role"], slip["round"] > 0, bool(sizes)),
        category=request.task.category,
        input=tokens.of_request(model, texts, sizes, detail),
        cap=cap,
        quoted=QUOTED.findall("\n".join(texts)),
        likeness=_likeness(model, texts, [picture.name for picture in request.pictures], request.options),
    )


def _likeness(model: str, texts: Sequence[str], images: Sequence[str], options: Mapping[str, Any]) -> str:
    kept = {name: value for name, value in options.items() if name not in SAMPLING}
    if "max_completion_tokens" in kept:
        kept["max_tokens"] = kept.pop("max_completion_tokens")
    return files.digest([model, texts, images, sorted(kept.items())])


def _texts_and_images(entry: Entry) -> tuple[list[str], list[str]]:
    parts = [part for turn in entry.get("history", ()) for part in turn["content"]] + entry["content"]
    return [part["text"] for part in parts if "text" in part], [
        part["image"] for part in parts if "image" in part
    ]


def stored(calls: Iterable[Call], categories: Mapping[str, str], run: Path) -> dict[Step, list[Seen]]:
    """The run's replies, from its folder and from the cache alike."""
    seen = collections.defaultdict(list)
    for call in calls:
        usage = pricing.usage_of(call)
        texts, images = _texts_and_images(call)
        paths = [run / store.IMAGES / name for name in images]
        if usage and all(path.exists() for path in paths):
            guess = tokens.of_request(
                call["model"], texts, [_size(path) for path in paths], call["options"].get("detail")
            )
            step = Step(call["model"], call["role"], call["round"] > 0, bool(images))
            seen[step].append(Seen(usage, guess.middle, categories[call["task_id"]]))
    return seen


def _size(path: Path) -> tokens.Size:
    with Image.open(path) as image:
        return image.size


def _sampled_otherwise(requests: Sequence[Wanted]) -> list[Seen]:
    """Cached replies to the same prompts, such as the greedy ones of a pilot."""
    by_likeness = {request.likeness: request for request in requests}
    seen = []
    for entry in cache.replies_of(requests[0].step.model):
        request = by_likeness.get(_likeness(entry["model"], *_texts_and_images(entry), entry["options"]))
        usage = pricing.usage_of(entry)
        if request and usage:
            seen.append(Seen(usage, request.input.middle, request.category))
    return seen


def estimates(
    requests: Mapping[str, Wanted], seen: Mapping[Step, Sequence[Seen]], prices: Prices, batch: bool
) -> dict[str, Estimate]:
    """An estimate for each request, by its key. A request comes after those whose replies it quotes."""
    by_step = collections.defaultdict(list)
    for request in requests.values():
        by_step[request.step].append(request)
    pilots = {}
    for step, alike in by_step.items():
        evidence = seen.get(step, ())
        if len(evidence) < FEWEST:
            evidence = _sampled_otherwise(alike)
        if len(evidence) >= FEWEST:
            pilots[step] = Pilot(evidence, alike)

    found: dict[str, Estimate] = {}
    for key, request in requests.items():
        pilot = pilots.get(request.step)
        if pilot:
            read, written = pilot.input(request), pilot.output
        else:
            quoted = sum(found[earlier].output.high for earlier in request.quoted if earlier in found)
            read, written = Range(request.input.low, request.input.high + quoted), Range(1, request.cap)
        if not request.step.is_certain:
            read, written = Range(0, read.high), Range(0, written.high)
        dollars = priced(request.step.model, read, written, prices, batch)
        found[key] = Estimate(read, written, dollars, pilot.size if pilot else 0, request.step.has_images)
    return found


class Pilot:
    """What a step's stored replies say of the mean length of its other requests."""

    def __init__(self, seen: Sequence[Seen], requests: Sequence[Wanted]) -> None:
        self.size = len(seen)
        known = {one.category for one in seen}
        self._unseen = statistics.fmean(request.category not in known for request in requests)
        self._error = math.sqrt(1 / len(seen) + 1 / len(requests))  # both means vary
        read = [one.usage.input for one in seen]
        self.output = self._ratio([one.usage.output for one in seen], [1.0] * len(seen))
        self._input = self._ratio(read, [1.0] * len(seen))
        self._for_each_guessed = self._ratio(read, [one.guess for one in seen])

    def input(self, request: Wanted) -> Range:
        """Our guess, scaled as the server bills. The mean holds for a stand-in, or if it fits far better."""
        low, high = self._for_each_guessed
        if request.quoted or high * self._input.low > 1.25 * low * self._input.high:
            return self._input
        return Range(low * request.input.middle, high * request.input.middle)

    def _ratio(self, billed: Sequence[int], guessed: Sequence[float]) -> Range:
        """The tokens that are billed for each one that is guessed. Lengths are skewed, so the margin is a factor."""
        if not sum(billed) or not sum(guessed):
            return Range(0, 0)
        ratio = sum(billed) / sum(guessed)
        misses = [actual - ratio * guess for actual, guess in zip(billed, guessed, strict=True)]
        spread = statistics.stdev(misses) / statistics.fmean(billed)
        factor = 1 + max(LEAST_MARGIN, ERRORS * spread * self._error) + UNSEEN_MARGIN * self._unseen
        return Range(ratio / factor, ratio * factor)


def priced(model: str, read: Range, written: Range, prices: Prices, batch: bool) -> Range | None:
    """Both ends are at the rates of the longer request, since a price can depend on the length."""
    most = Usage(math.ceil(read.high) or 1, math.ceil(written.high) or 1)
    whole = pricing.dollars(model, most, prices, batch)
    reading = pricing.dollars(model, Usage(most.input, 0), prices, batch)
    if whole is None or reading is None:
        return None
    input_rate, output_rate = reading / most.input, (whole - reading) / most.output
    return Range(
        read.low * input_rate + written.low * output_rate, read.high * input_rate + written.high * output_rate
    )
