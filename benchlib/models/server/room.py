"""Finds a token cap that the server has room for, when it refuses benchlib's as too large."""

import re
from dataclasses import dataclass, field

from benchlib.models.server.failures import Failure
from benchlib.models.server.wording import CAP, TOO_LARGE, TOO_LONG, any_of

SMALLEST = 16  # with less room than this, it is the prompt that is too long
SMALLEST_GUESS = 128
CLOSE = 1.125  # a guess within this factor of a refused cap is as good as the limit

NUMBER = re.compile(r"(?<![\w.-])\d+(?![\w-]|\.\d)")
STATUS = any_of(r"(code|status|HTTP)\W{1,4}[45]\d\d\b")
OVER = any_of(TOO_LARGE.pattern, "exceed", "maximum", "limit", "between", "too many")
NOT_OVER = any_of(r"must be (greater|larger|at least)", r"too (small|low)", "unsupported param")
OVER_ALLOWANCE = any_of(r"request too large.* limit:? \d+, requested")  # it exceeds a whole minute's tokens
ABOUT_PROMPT = any_of("prompt", "input(?! should| validation)", "messages")
ABOUT_REPLY = any_of(CAP.pattern, "completion", "output", "requested")
# Each of these finds one number.
WINDOW = any_of(
    r"\d \+ \d+ > (\d+)",
    r"(?:context[ _](?:length|window|size|limit)|model[ _]len\w*|n_ctx)[^\d.]{1,25}(\d+)\b(?! \+)",
    r"(\d+)[ -]tokens? context",
    r"(?:must be <=|limit:?) (\d+)\b(?! \+)",
)
PROMPT = any_of(
    r"(\d+) \+ \d+ >",
    r"(\d+) (?:tokens )?(?:in|from) (?:the|your) (?:messages|input|prompt)",
    r"(\d+) \W?(?:inputs?|prompt)\W? tokens",
    r"(?:n_prompt_tokens|prompt|input|messages)(?: has| is| of| contains| length| tokens| resulted in)*\W{1,3}(\d+)",
)
TOTAL = any_of(r"requested:? (?:about |a total of )?(\d+)")


@dataclass
class Room:
    """What one server has shown of its limits."""

    limit: int | None = None  # the model's longest output, as the server stated it
    guesses: dict[int, int] = field(default_factory=dict)  # for each cap of ours, the guess that last fitted


class Cap:
    """One request's cap. Where the server's error gives no numbers, it is found by bisection."""

    def __init__(self, default: int, room: Room) -> None:
        self.room = room
        self.wanted = min(default, room.limit or default)
        self.value = room.guesses.get(self.wanted, self.wanted)
        self.is_guess = self.value < self.wanted
        self._too_small = 0  # the largest guess that cut the reply
        self._too_large: int | None = None  # the smallest cap that was refused

    def lower(self, failure: Failure) -> bool:
        """Take a smaller cap after this failure. False if none would help."""
        self._too_large = self.value
        stated = _stated_room(failure, self.value)
        self.is_guess = stated is None
        if stated is not None:
            if not is_too_long(failure):
                self.room.limit = self.wanted = stated
            self.value = stated
            return stated >= SMALLEST
        if _blames_prompt(failure) or self._is_close():
            return False
        context = window(failure)
        if context and context <= self.value and not self._too_small:
            self._too_large = context
            self.value = int(context / CLOSE)
        else:
            self.value = (self._too_small + self.value) // 2
        return self.value >= SMALLEST_GUESS

    def lift(self) -> bool:
        """Take a larger cap after a guess has cut the reply. False if the server has no more room."""
        if not self.is_guess:
            return False
        self._too_small = self.value
        if self._too_large is None:
            self.value, self.is_guess = self.wanted, False
            return True
        if self._is_close():
            return False
        self.value = (self.value + self._too_large) // 2
        return True

    def _is_close(self) -> bool:
        return self._too_large is not None and self._too_large <= self._too_small * CLOSE + 1

    def remember(self) -> None:
        """The server took this cap, so the next request starts from it."""
        if self.is_guess:
            self.room.guesses[self.wanted] = self.value
        else:
            self.room.guesses.pop(self.wanted, None)


def is_too_long(failure: Failure) -> bool:
    """Whether the prompt and the cap together are more than the server takes."""
    if OVER_ALLOWANCE.search(failure.message):
        return True
    if failure.status not in (400, 413, 422, 500):
        return False
    names_both = ABOUT_PROMPT.search(failure.message) and _is_cap_over(failure)
    return bool(TOO_LONG.search(failure.text) or names_both)


def is_short_of_room(failure: Failure) -> bool:
    """Whether a smaller cap might mend this failure."""
    return is_too_long(failure) or (failure.status in (400, 422, 500) and _is_cap_over(failure))


def window(failure: Failure) -> int | None:
    """The most tokens that prompt and reply may have together, if the error says."""
    return _first(WINDOW, _text(failure))


def _is_cap_over(failure: Failure) -> bool:
    text = f"{failure.params} {failure.message}"
    return bool(CAP.search(text) and OVER.search(text) and not NOT_OVER.search(text))


def _blames_prompt(failure: Failure) -> bool:
    text = f"{failure.params} {failure.message}"
    return bool(ABOUT_PROMPT.search(text) and not ABOUT_REPLY.search(text))


def _stated_room(failure: Failure, cap: int) -> int | None:
    """The largest cap that fits by the error's own numbers."""
    text = _text(failure)
    if not is_too_long(failure):
        limits = [number for number in map(int, NUMBER.findall(text)) if SMALLEST <= number < cap]
        if not limits:
            return None
        return max(limits) - 1 if "exclusive" in text else max(limits)
    context, prompt, total = window(failure), _first(PROMPT, text), _first(TOTAL, text)
    if total and total > cap:
        prompt = total - cap
    if context is None or prompt is None:
        return None
    room = context - prompt
    if cap - room <= 1 and room >= SMALLEST:  # vLLM stops counting at the first token too many
        return None
    return room


def _text(failure: Failure) -> str:
    """The message without statuses and thousands' commas, and with the sizes that llama.cpp adds."""
    sizes = [
        f"{name}: {failure.fields[name]}" for name in ("n_ctx", "n_prompt_tokens") if name in failure.fields
    ]
    text = ". ".join([*sizes, STATUS.sub("", failure.message)])
    return re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)


def _first(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(found[found.lastindex or 0]) if found else None
