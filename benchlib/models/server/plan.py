"""What is sent for one request: its options, changed by what the server has refused."""

from dataclasses import dataclass, field
from typing import Any

from benchlib.core import BenchlibError
from benchlib.models.base import Request
from benchlib.models.server.failures import REJECTED, Cut, Failure
from benchlib.models.server.room import Cap, Room

GATEWAY_TIMEOUTS = (408, 504, 524, 598, 599)
GATEWAY_ERRORS = (502, 503, 520)  # a cut, if it comes late


@dataclass
class Habits:
    """What a server has shown of itself, so that later requests are not refused first."""

    cap_name: str
    refused: set[str] = field(default_factory=set)  # defaults of ours
    needs_stream: bool = False
    room: Room = field(default_factory=Room)


class Plan:
    def __init__(self, model: str, request: Request, habits: Habits) -> None:
        self.model, self.request, self.habits = model, request, habits
        self.dropped = habits.refused - request.required
        self.cap_name = habits.cap_name
        self.streams = request.options.get("stream", habits.needs_stream)
        self.cut: Failure | None = None  # the failure that made this request a stream
        self.cap: Cap | None = None  # None where the cap is not ours to move
        if "max_tokens" in request.options and not request.fixed_cap and "max_tokens" not in request.required:
            self.cap = Cap(request.options["max_tokens"], habits.room)

    def options(self) -> dict[str, Any]:
        options = {name: value for name, value in self.request.options.items() if name != "stream"}
        if self.cap:
            options["max_tokens"] = self.cap.value
        if self.streams and "stream" not in self.dropped:
            options["stream"] = True
            options.setdefault("stream_options", {"include_usage": True})
        kept = {name: value for name, value in options.items() if name not in self.dropped}
        return {self.cap_name if name == "max_tokens" else name: value for name, value in kept.items()}

    def omitted(self) -> tuple[str, ...]:
        """The defaults that are left out and could have changed the reply."""
        return tuple(sorted(self.dropped & set(self.request.options) - {"stream"}))

    def drop_refused(self, failure: Failure) -> bool:
        """Rename or leave out the option that the server complains of. False if it names none."""
        named = failure.names(self.options())
        if "max_tokens" in named and "max_completion_tokens" in failure.text:
            self.cap_name = "max_completion_tokens"
            return True
        named = ["max_tokens" if name == self.cap_name else name for name in named if name != "image_format"]
        for name in named:
            if name not in self.request.required:
                self.dropped.add(name)
                return True
        if named:
            raise BenchlibError(f"{self.model} refuses your {named[0]} ({failure}).") from None
        return False

    def stream_if_cut(self, failure: Failure, was_long: bool) -> None:
        """A gateway that cuts a silent request lets a stream through. The user's `stream=False` forbids that."""
        is_cut = isinstance(failure, Cut) or failure.status in GATEWAY_TIMEOUTS
        is_cut = is_cut or (was_long and failure.status in GATEWAY_ERRORS)
        if is_cut and not self.streams and "stream" not in self.request.options:
            self.streams, self.cut = True, failure

    def undo_stream(self, failure: Failure) -> bool:
        """After an unexplained refusal, leave out what `stream_if_cut` added, one option at a time."""
        added = [name for name in ("stream_options", "stream") if name in self.options()]
        if not (self.cut and added and failure.status in REJECTED):
            return False
        self.dropped.add(added[0])
        return True

    def remember(self, streamed: bool) -> None:
        """Only a success shows that the changes were what the server needed."""
        self.habits.refused |= self.dropped
        if self.cap_name != "max_tokens":
            self.habits.cap_name = self.cap_name
        if self.cut and streamed:
            self.habits.needs_stream = True
        if self.cap:
            self.cap.remember()

    def notes(self, streamed: bool) -> list[str]:
        """They hold nothing that differs between requests, so each is told once."""
        notes = []
        if self.cut and streamed:
            notes.append(
                f"A request to {self.model} was cut on its way, so its replies are asked for as streams."
            )
        if streamed and "stream_options" in self.dropped:
            notes.append(f"{self.model} does not take stream_options, so its streams may report no tokens.")
        if "max_tokens" in self.omitted():
            notes.append(f"{self.model} is asked with no token cap, so its server's own limit holds.")
        elif self.cap and self.cap.value < self.request.options["max_tokens"]:
            notes.append(
                f"{self.model} has no room for benchlib's token cap, and is asked with one that fits; "
                "calls.jsonl has each request's."
            )
        return notes
