"""The dry run: a stand-in answers each request that has no reply yet, and its tokens and dollars are estimated."""

import collections
import functools
import math
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from benchlib import files
from benchlib.asking import options, prices
from benchlib.asking.request import Backend, Entry, Request, unanswered
from benchlib.asking.tokens import Range
from benchlib.files import cache

MIN_PILOT = 5  # stored replies from which a step's range is narrowed
ERRORS, MIN_MARGIN = 2.25, 0.1  # on each side: so many standard errors, and at least this share
STAND_IN = "Stand-in for a reply of up to {} tokens, {}."  # with its request's key
Step = tuple[str, str, bool, bool]
Estimate = dict[str, Any]  # of one request, as it travels to the command


class Seen(NamedTuple):
    """A stored reply."""

    usage: prices.Usage
    guess: Range  # of its input tokens
    category: str


class Wanted(NamedTuple):
    """A request that has no reply yet."""

    guess: Range  # of its input tokens
    category: str
    most_output: int
    most_quoted: int  # the tokens of the replies for which stand-ins stand in its prompt
    content: str  # the hash of its last message
    dollars: Callable[[Range, Range], Range | None]
    facts: Estimate

    def widest(self) -> tuple[Range, Range]:
        return Range(self.guess.low, self.guess.high + self.most_quoted), Range(1, self.most_output)


class DryRun:
    def __init__(self) -> None:
        self.stored: dict[str, float] = {}  # the dollars of the replies that there are, by key
        self.guessed: set[tuple[Any, ...]] = set()  # the samples that have had a stand-in
        self._seen: dict[Step, dict[str, Seen]] = collections.defaultdict(dict)
        self._wanted: dict[Step, dict[str, Wanted]] = collections.defaultdict(dict)

    def learn(self, request: Request, call: Entry) -> None:
        """Take note of a stored reply that the run uses."""
        self.stored[call["key"]] = prices.bill(call, prices.given())[0] or 0.0
        if usage := prices.usage_of(call):
            self._seen[_step(request)][call["key"]] = Seen(usage, request.input_tokens, request.task.category)

    def stand_in(self, request: Request, backend: Backend) -> Entry:
        """Any model may turn out to reason, and is then cut at our cap and asked again with the largest."""
        key, entry, larger = request.cache_key, unanswered(request), options.grown(request, backend)
        sample = request.task.id, request.place["setting"], request.place["sample"]
        cap = request.options.get("max_tokens") or backend.default_cap or options.MAX_CAP
        quoted = re.findall(STAND_IN.format(r"(\d+)", r"\w+"), str([turn.parts for turn in request.turns]))
        is_held = any(one and backend.batches and backend.batches.holds(one) for one in (request, larger))
        tier = request.options.get("service_tier")
        wanted = Wanted(
            guess=request.input_tokens,
            category=request.task.category,
            most_output=cap + options.MAX_CAP if larger else cap,
            most_quoted=sum(map(int, quoted)),
            content=files.digest(entry["content"]),
            dollars=functools.partial(prices.between, request.model, tier, request.batch or is_held),
            facts={"key": key, "model": request.model, "later": sample in self.guessed, "submitted": is_held},
        )
        self._wanted[_step(request)].setdefault(key, wanted)
        self.guessed.add(sample)
        reply = {"text": STAND_IN.format(wanted.most_output, key), "finish": "stop"}
        return {**entry, **request.slip, "reply": reply}

    def estimates(self) -> Iterator[Estimate]:
        for step, by_key in self._wanted.items():
            model, role, is_later_round, _ = step
            seen, wanted = list(self._seen[step].values()), list(by_key.values())
            if len(seen) < MIN_PILOT:
                seen = list(_sampled_otherwise(model, wanted))
            for one, (read_in, written) in zip(wanted, lengths(seen, wanted), strict=True):
                if role == "grade" or is_later_round:  # it may never be needed
                    read_in, written = Range(0, read_in.high), Range(0, written.high)
                amounts = {"input": read_in, "output": written, "usd": one.dollars(read_in, written)}
                yield {**one.facts, **amounts, "pilot": len(seen) >= MIN_PILOT}


def _step(request: Request) -> Step:
    """Requests that play the same part in a method are of a similar length."""
    return request.model, request.role, request.place["round"] > 0, bool(request.pictures)


def _sampled_otherwise(model: str, wanted: Sequence[Wanted]) -> Iterator[Seen]:
    """Cached replies to the same messages under other options, such as the greedy ones of a pilot."""
    by_content = {one.content: one for one in wanted}
    for entry in cache.replies_of(model):
        one, usage = by_content.get(files.digest(entry["content"])), prices.usage_of(entry)
        if one and usage and entry["reply"]["finish"] != "length":
            yield Seen(usage, one.guess, one.category)


def lengths(seen: Sequence[Seen], wanted: Sequence[Wanted]) -> list[tuple[Range, Range]]:
    """The input and output tokens of a step's requests: as those of its stored replies, if there are enough."""
    if len(seen) < MIN_PILOT:
        return [one.widest() for one in wanted]
    known = {one.category for one in seen}
    unseen = statistics.fmean(one.category not in known for one in wanted)
    error = math.sqrt(1 / len(seen) + 1 / len(wanted))  # both means vary

    def ratio(billed: Sequence[int], guessed: Sequence[float]) -> Range:
        """The tokens that are billed for each one that is guessed. Lengths are skewed, so the margin is a factor."""
        mean = sum(billed) / sum(guessed)
        misses = [actual - mean * guess for actual, guess in zip(billed, guessed, strict=True)]
        spread = statistics.stdev(misses) / (statistics.fmean(billed) or 1)
        factor = 1 + max(MIN_MARGIN, ERRORS * spread * error) + unseen
        return Range(mean / factor, mean * factor)

    written = ratio([one.usage.output for one in seen], [1] * len(seen))
    usual = ratio([one.usage.input for one in seen], [1] * len(seen))
    scale = ratio([one.usage.input for one in seen], [one.guess.middle or 1 for one in seen])
    fits = scale.high / scale.low <= 1.25 * usual.high / usual.low  # else our guess says little of the bill
    read_in = [scale.times(one.guess.middle) if fits and not one.most_quoted else usual for one in wanted]
    return [(one, written) for one in read_in]
