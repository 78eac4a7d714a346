"""The dry run: a stand-in answers each request that has no reply yet, and its tokens and dollars are estimated."""

import collections
import math
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from benchlib import cache, files, prices
from benchlib.asking import options, tokens
from benchlib.asking.request import Backend, Entry, Request, unanswered
from benchlib.asking.tokens import Range

MIN_PILOT = 5  # stored replies from which a step's range is narrowed
ERRORS = 2.25  # standard errors on each side
MIN_MARGIN = 0.1
STAND_IN = "Stand-in for reply {}."  # with its request's key
Estimate = dict[str, Any]  # of one request, as it travels to the command


class Step(NamedTuple):
    """Requests that play the same part in a method, and so are of a similar length."""

    model: str
    is_certain: bool  # it is neither a judge's nor of a further round
    role: str
    has_images: bool


class Seen(NamedTuple):
    """A stored reply."""

    usage: prices.Usage
    guess: float  # what `tokens` makes of its input
    category: str


class Wanted(NamedTuple):
    """A request that is still to be made."""

    key: str
    later: bool  # it has followed a stand-in
    category: str
    input: Range
    most_output: int
    quoted: list[str]  # the keys of the stand-ins in its prompt
    content: str  # the hash of its last message
    usage: prices.Usage  # with its tier, and whether it goes in a batch


class DryRun:
    def __init__(self) -> None:
        self.stored: dict[str, float] = {}  # the dollars of the replies that there are, by key
        self.guessed: set[tuple[Any, ...]] = set()  # the samples that have had a stand-in
        self._seen: dict[Step, dict[str, Seen]] = collections.defaultdict(dict)
        self._wanted: dict[Step, dict[str, Wanted]] = collections.defaultdict(dict)

    def learn(self, request: Request, call: Entry) -> None:
        """Take note of a stored reply that the run uses."""
        self.stored[call["key"]] = prices.bill(call, prices.given())[0] or 0.0
        usage = prices.usage_of(call)
        if usage:
            guess = statistics.fmean(tokens.of_request(request))
            self._seen[_step(request)][call["key"]] = Seen(usage, guess, request.task.category)

    def stand_in(self, request: Request, backend: Backend) -> Entry:
        """Any model may turn out to reason, and is then cut at our cap and asked again with the largest."""
        sample = (request.task.id, request.place["setting"], request.place["sample"])
        cap = request.options.get("max_tokens") or backend.default_cap or options.MAX_CAP
        entry = unanswered(request)
        wanted = Wanted(
            key=request.cache_key,
            later=sample in self.guessed,
            category=request.task.category,
            input=tokens.of_request(request),
            most_output=cap + options.MAX_CAP if options.grown(request, backend) else cap,
            quoted=re.findall(STAND_IN.format(r"(\w+)"), str([turn.parts for turn in request.turns])),
            content=files.digest(entry["content"]),
            usage=prices.Usage(0, 0, {}, request.options.get("service_tier"), request.batch),
        )
        self._wanted[_step(request)].setdefault(wanted.key, wanted)
        self.guessed.add(sample)
        return {**entry, **request.slip, "reply": {"text": STAND_IN.format(wanted.key), "finish": "stop"}}

    def estimates(self) -> Iterator[Estimate]:
        longest = {key: one.most_output for wanted in self._wanted.values() for key, one in wanted.items()}
        for step, by_key in self._wanted.items():
            wanted = list(by_key.values())
            seen = list(self._seen[step].values())
            if len(seen) < MIN_PILOT:
                seen = list(_sampled_otherwise(step.model, wanted))
            pilot = Pilot(seen, wanted) if len(seen) >= MIN_PILOT else None
            for one in wanted:
                if pilot:
                    read_in, written = pilot.input(one), pilot.output
                else:
                    quoted = sum(longest.get(key, 0) for key in one.quoted)
                    read_in, written = (
                        Range(one.input.low, one.input.high + quoted),
                        Range(1, one.most_output),
                    )
                if not step.is_certain:
                    read_in, written = Range(0, read_in.high), Range(0, written.high)
                yield {
                    **{"key": one.key, "model": step.model, "later": one.later, "pilot": bool(pilot)},
                    **{
                        "input": read_in,
                        "output": written,
                        "usd": _priced(step.model, one.usage, read_in, written),
                    },
                }


def _step(request: Request) -> Step:
    is_certain = request.role == "answer" and request.place["round"] == 0
    return Step(request.model, is_certain, request.role, bool(request.pictures))


def _sampled_otherwise(model: str, wanted: Sequence[Wanted]) -> Iterator[Seen]:
    """Cached replies to the same messages under other options, such as the greedy ones of a pilot."""
    by_content = {one.content: one for one in wanted}
    for entry in cache.replies_of(model):
        one, usage = by_content.get(files.digest(entry["content"])), prices.usage_of(entry)
        if one and usage and entry["reply"]["finish"] != "length":
            yield Seen(usage, statistics.fmean(one.input), one.category)


class Pilot:
    """What a step's stored replies say of the mean length of its other requests."""

    def __init__(self, seen: Sequence[Seen], wanted: Sequence[Wanted]) -> None:
        known = {one.category for one in seen}
        self._unseen = statistics.fmean(one.category not in known for one in wanted)
        self._error = math.sqrt(1 / len(seen) + 1 / len(wanted))  # both means vary
        read_in = [one.usage.input for one in seen]
        self.output = self._ratio([one.usage.output for one in seen], [1.0] * len(seen))
        self._input = self._ratio(read_in, [1.0] * len(seen))
        self._for_each_guessed = self._ratio(read_in, [one.guess for one in seen])

    def input(self, wanted: Wanted) -> Range:
        """Our guess, scaled as the server bills. The mean holds for a stand-in, or if it fits far better."""
        low, high = self._for_each_guessed
        if wanted.quoted or high * self._input.low > 1.25 * low * self._input.high:
            return self._input
        return Range(low * statistics.fmean(wanted.input), high * statistics.fmean(wanted.input))

    def _ratio(self, billed: Sequence[int], guessed: Sequence[float]) -> Range:
        """The tokens that are billed for each one that is guessed. Lengths are skewed, so the margin is a factor."""
        if not sum(billed) or not sum(guessed):
            return Range(0, 0)
        ratio = sum(billed) / sum(guessed)
        misses = [actual - ratio * guess for actual, guess in zip(billed, guessed, strict=True)]
        spread = statistics.stdev(misses) / statistics.fmean(billed)
        factor = 1 + max(MIN_MARGIN, ERRORS * spread * self._error) + self._unseen
        return Range(ratio / factor, ratio * factor)


def _priced(model: str, usage: prices.Usage, read_in: Range, written: Range) -> Range | None:
    known = prices.given()
    if prices.is_unbilled(model, known):
        return Range(0, 0)
    if not prices.has_price(model, known):
        return None
    low = usage._replace(input=math.floor(read_in.low), output=math.floor(written.low))
    high = usage._replace(input=math.ceil(read_in.high), output=math.ceil(written.high))
    return Range(prices.dollars(model, low, known) or 0.0, prices.dollars(model, high, known) or 0.0)
