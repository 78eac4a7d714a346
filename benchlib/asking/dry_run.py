"""The dry run: a stand-in answers each request that has no reply yet, and its tokens and dollars are estimated."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from benchlib import files
from benchlib.asking import prices
from benchlib.asking.request import MAX_CAP, Backend, Entry, Request, texts_of
from benchlib.asking.tokens import Range
from benchlib.files import cache

MIN_PILOT = 5  # stored replies from which a step's range is narrowed
ERRORS, MIN_MARGIN = 2.25, 0.1  # on each side: so many standard errors, and at least this share
STAND_IN = "Stand-in for a reply of up to {} tokens, {}."  # with its request's key
Estimate = dict[str, Any]  # of one request, as it travels to the command


class Seen(NamedTuple):
    """The tokens of a stored reply."""

    input: int
    output: int
    guess: float  # of its input
    category: str


class DryRun:
    def __init__(self) -> None:
        self.stored: dict[str, float] = {}  # the dollars of the replies that there are, by key
        self.guessed = set[object]()  # the samples that have had a stand-in
        self._seen: dict[Any, dict[str, Seen]] = defaultdict(dict)  # by step and key
        self._wanted: dict[Any, dict[str, Estimate]] = defaultdict(dict)

    def learn(self, request: Request, call: Entry) -> None:
        """Take note of a stored reply that the run uses."""
        self.stored[call["key"]] = prices.cost(call).get("cost", 0)
        if usage := prices.usage_of(call):
            seen = Seen(usage.input, usage.output, request.input_tokens.middle, request.task.category)
            self._seen[_step(request)][call["key"]] = seen

    def stand_in(self, request: Request, backend: Backend) -> Entry:
        """Any model may turn out to reason, and is then cut at our cap and asked again with the largest."""
        key, entry, guess = request.cache_key, request.entry(), request.input_tokens
        sample = request.task.id, request.place["setting"], request.place["sample"]
        quoted = re.findall(STAND_IN.format(r"(\d+)", r"\w+"), "".join(texts_of(*request.turns)))
        most = request.cap + MAX_CAP if request.larger else request.cap
        is_held = backend.holds(request) or backend.holds(request.larger or request)
        estimate = {
            "key": key,
            "model": request.model,
            "later": sample in self.guessed,
            "submitted": is_held,
            "input": Range(guess.low, guess.high + sum(map(int, quoted))),
            "output": Range(1, most),
            "guess": None if quoted else guess.middle,  # a reply that it quotes may have any length
            "category": request.task.category,
            "content": files.digest(entry["content"]),
            "tariff": (request.model, request.options.get("service_tier"), request.batch or is_held),
        }
        self._wanted[_step(request)].setdefault(key, estimate)
        self.guessed.add(sample)
        return entry | {"reply": {"text": STAND_IN.format(most, key), "finish": "stop"}}

    def estimates(self) -> Iterator[Estimate]:
        for step, by_key in self._wanted.items():
            model, is_optional, *_ = step
            seen, wanted = list(self._seen[step].values()), list(by_key.values())
            if len(seen) < MIN_PILOT:
                seen = list(_sampled_otherwise(model, wanted))
            if has_pilot := len(seen) >= MIN_PILOT:
                wanted = list(narrowed(wanted, seen))
            for one in wanted:
                if is_optional:
                    one |= {side: Range(0, one[side].high) for side in prices.SIDES}
                dollars = prices.between(one["input"], one["output"], *one["tariff"])
                yield one | {"usd": dollars, "pilot": has_pilot}


def _step(request: Request) -> tuple[str, bool, str, bool]:
    """Requests that play the same part in a method are of a similar length."""
    is_optional = request.role == "grade" or request.place["round"] > 0
    return request.model, is_optional, request.role, bool(request.pictures)


def _sampled_otherwise(model: str, wanted: list[Estimate]) -> Iterator[Seen]:
    """Cached replies to the same messages under other options, such as the greedy ones of a pilot."""
    by_content = {one["content"]: one for one in wanted}
    for entry in cache.replies_of(model):
        one, usage = by_content.get(files.digest(entry["content"])), prices.usage_of(entry)
        if one and usage and entry["reply"]["finish"] != "length":
            yield Seen(usage.input, usage.output, one["guess"] or usage.input, one["category"])


def narrowed(wanted: list[Estimate], seen: list[Seen]) -> Iterator[Estimate]:
    """A step's estimates, with input and output tokens like those of its stored replies."""
    read_in, written, guesses, categories = map(np.array, zip(*seen, strict=True))
    unseen = 1 - np.isin([one["category"] for one in wanted], categories).mean()
    error = (1 / len(seen) + 1 / len(wanted)) ** 0.5  # both means vary

    def ratio(billed: np.ndarray, guessed: Any = 1) -> Range:
        """The tokens that are billed for each one that is guessed. Lengths are skewed, so the margin is a factor."""
        mean = billed.mean() / np.mean(guessed)
        spread = (billed - mean * guessed).std(ddof=1) / (billed.mean() or 1)
        factor = 1 + max(MIN_MARGIN, ERRORS * spread * error) + unseen
        return Range(mean / factor, mean * factor)

    usual, scale, output = ratio(read_in), ratio(read_in, guesses), ratio(written)
    fits = scale.high / scale.low <= 1.25 * usual.high / usual.low  # else our guess says little of the bill
    for one in wanted:
        yield one | {"input": scale.times(one["guess"]) if fits and one["guess"] else usual, "output": output}
