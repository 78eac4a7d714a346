"""What a job tells the ledger, and what the ledger answers. Both travel as JSON."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

# An `action` with its details. The host adds who sends it: `job`, `attempt` and `worker`.
Message = dict[str, Any]


class Action(StrEnum):
    BEGIN = "begin"  # an attempt at a job starts, and replaces any earlier one
    BEAT = "beat"  # should the kernel go on?
    CLAIM = "claim"  # may it make the request `key`? With `again`, even if another job has made it
    SETTLE = "settle"  # the request `key` has ended: it cost `usd`, and used `tokens`, some on `reasoning`
    NOTICE = "notice"  # a `text` for the user, who should see it at once
    BLOCKED = "blocked"  # the account behind `model` takes no request; the host keeps this for itself
    FOUND = "found"  # a rehearsal's `finding`, which the host keeps for itself


class Word(StrEnum):
    GO = "go"
    WAIT = "wait"  # another job is making this request, or open batches may use up the budget
    MADE = "made"  # another job has made it, so its reply is in the cache
    REFUSED = "refused"  # no further request is allowed
    INTERRUPT = "interrupt"  # the user has stopped the sweep
    GONE = "gone"  # this attempt is over, or the sweep cannot be reached


@dataclass(frozen=True)
class Answer:
    word: Word
    reason: str = ""  # why a request is refused

    def to_json(self) -> str:
        return json.dumps([self.word, self.reason])

    @classmethod
    def from_json(cls, text: str) -> Self:
        word, reason = json.loads(text)
        return cls(Word(word), reason)


@dataclass
class Finding:
    """What the rehearsal of one run shows. Requests are keys, each with its model."""

    now: dict[str, str] = field(default_factory=dict)  # the requests that are certainly still to be made
    later: dict[str, str] = field(default_factory=dict)  # those that followed a stand-in reply
    estimates: dict[str, Any] = field(default_factory=dict)  # an `Estimate` for each that may be billed
    stored: dict[str, float] = field(default_factory=dict)  # the dollars of each reply that is there already
    problem: str = ""  # why there may be more
    changes: bool = True  # whether running it would change the stored grades
    mistake: bool = False  # it raised an error that stand-in replies cannot explain
