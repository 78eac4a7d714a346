"""A model behind a server: makes one attempt at a request, and says what is to follow if that fails."""

import functools
import itertools
import random
import re
import threading
import time
from dataclasses import dataclass, field, replace
from typing import Any

from benchlib.asking import progress, wire
from benchlib.asking.address import MOVED, Address
from benchlib.asking.batches import Batches
from benchlib.asking.request import Backend, Entry, Exchange, NoReply, Request, cap_in, reply_of
from benchlib.asking.server_errors import NO_ANSWER, OK, Do, Failure
from benchlib.core import BenchlibError, Model, Reply
from benchlib.files import cache

ANTHROPIC_IMAGE_LIMITS = (3_750_000, 8000)  # 5 MB once in base64
MAX_PAUSE, MAX_WAIT = 60, 3600  # seconds: of our own, and that a server may ask for
MAX_BATCHES = 3  # that one request goes into, while it fails for a reason that may pass
MIN_CAP = 64  # with less room than this, it is the prompt that is too long
MIN_REPEATS = 8  # of one character, from which a reply is no answer of a model's
DISPENSABLE = ("stream_options", "top_k", "top_p")  # these go first, if an error names several options
FULL = (
    "The server's context is full: it had no room for the whole reply. Give the server a larger context "
    "(in Ollama, the option num_ctx), or set a max_tokens that fits."
)
OVERFLOW = "The reply is one repeated character, as when a server's numbers overflow. Try another precision."
MISFILED = (
    "It sent reasoning and no answer, though the reply was not cut. The server's reasoning parser probably "
    "does not suit this model: change it or turn it off (in vLLM, --reasoning-parser)."
)


@dataclass
class Tries:
    """How one request has fared, and what the server's errors have changed in it."""

    retries: int = 0
    refused: set[str] = field(default_factory=set)  # defaults of ours
    cap: int | None = None  # a smaller one than ours, for which there is room
    is_guess: bool = False  # the server did not say how much room there is
    stream: bool = False  # it was cut on its way
    had_half: bool = False  # a reply to it came with no finish reason


class Server(Backend):
    def __init__(self, model: Model) -> None:
        self.model = model
        self.address = Address(model)
        self.connection = wire.Connection(self.address)
        self.endpoint, self.ignored = self.address.endpoint, self.address.ignored
        self.may_change = not self.address.is_hosted
        self.image_limits = ANTHROPIC_IMAGE_LIMITS if model.kind == "anthropic" else None
        self.retries = int(wire.setting("BENCHLIB_RETRIES", 6))
        self.backoff = wire.setting("BENCHLIB_BACKOFF", 1)
        self.patience = wire.setting("BENCHLIB_PATIENCE", max(10, 900 * self.backoff))
        self.batches = Batches(model, self.connection, self.backoff, self.patience)
        # What the server has shown of itself, so that later requests are not refused first.
        is_openai = self.address.is_hosted and self.address.kind == "openai"
        self.cap_name = "max_completion_tokens" if is_openai else "max_tokens"
        self.max_cap: int | None = None
        self.refused: set[str] = set()
        self.needs_stream = self.has_answered = self.gives_finish = False
        self._away_since: float | None = None
        self._tries: dict[str, Tries] = {}  # of the requests under way
        self._listing = threading.Lock()

    def send(self, request: Request) -> Exchange:
        self.check_key()
        tries = self._tries.setdefault(request.cache_key, Tries())
        exchange, start = self._planned(request, tries), time.monotonic()
        try:
            if self.batches.holds(request) or request.batch:
                exchange, failure = self.batches.send(request, exchange)
                if failure:
                    raise failure
            else:
                exchange = self.connection.complete(self.model.id, request, exchange)
            exchange = replace(exchange, reply=self._whole_reply(exchange, tries))
        except Failure as failure:
            if failure.row.do not in (Do.REFUSAL, Do.CUT):
                failure.cut |= failure.status in (502, 503) and time.monotonic() - start > 10 * self.backoff
                raise self._after(failure, request, exchange, tries) from None
            reply = Reply(finish="refusal" if failure.row.do == Do.REFUSAL else "length")
            exchange = replace(exchange, reply=reply, received=failure.fields)
        return self._accepted(request, exchange, self._tries.pop(request.cache_key, tries))

    def _planned(self, request: Request, tries: Tries) -> Exchange:
        """An exchange with no reply yet: the request's options, changed by what the server has refused."""
        options, dropped = request.sent_options, (self.refused | tries.refused) - request.required
        if "max_tokens" in options and not request.fixed_cap:
            options["max_tokens"] = min(filter(None, [options["max_tokens"], self.max_cap, tries.cap]))
        wants_stream = options.pop("stream", self.needs_stream or tries.stream)
        if wants_stream and not request.batch and "stream" not in dropped:
            options = {"stream": True, "stream_options": {"include_usage": True}, **options}
        kept = {name: value for name, value in options.items() if name not in dropped}
        sent = {self.cap_name if name == "max_tokens" else name: value for name, value in kept.items()}
        return Exchange(Reply(), sent, sorted(dropped & request.options.keys() - {"stream"}))

    def _whole_reply(self, exchange: Exchange, tries: Tries) -> Reply:
        """A reply with no finish reason has broken off, unless a second try shows that the server gives none."""
        reply = wire.reply_in(exchange.received)
        self.gives_finish |= bool(reply.finish)
        if not reply.finish and reply.output_tokens and reply.output_tokens == cap_in(exchange.options):
            return replace(reply, text=reply.raw, finish="length")
        if not reply.finish and (self.gives_finish or not (self.has_answered or tries.had_half)):
            tries.had_half = True
            raise Failure(OK, {**exchange.received, "error": "half a reply, with no finish reason"})
        return reply

    def _accepted(self, request: Request, exchange: Exchange, tries: Tries) -> Exchange:
        """Learn from a response, and hand on its reply if that is the model's own."""
        if self._away_since is not None:
            progress.say(f"{self.address.target} answers again.")
        self.has_answered, self._away_since = True, None
        self.refused = self.refused | tries.refused | set(exchange.dropped)
        model, reply, cap, notes = self.model, exchange.reply, cap_in(exchange.options), []
        fault = FULL if tries.is_guess and reply.finish == "length" else _fault(reply, request, cap)
        if fault:
            raise NoReply(f"{model}: {fault}", exchange.received, alone=reply.finish == "length")
        if tries.stream and exchange.options.get("stream"):
            self.needs_stream = True
            notes.append(f"A request to {model} was cut on its way, so its replies are asked for as streams.")
        if cap and cap < request.options.get("max_tokens", 0):
            notes.append(f"{model} has no room for benchlib's token cap, and is asked with one that fits.")
        if not reply.finish:
            notes.append(f"{model} gives no finish reasons, so a reply that was cut is graded as it is.")
        if self.address.target != self.endpoint:
            notes.append(f"{self.address.target} answered in place of {self.endpoint}, as {MOVED} says.")
        return replace(exchange, notes=notes)

    def _after(self, failure: Failure, request: Request, exchange: Exchange, tries: Tries) -> BenchlibError:
        """What follows from a failure: another attempt, a sample that is not measured, or the end of the run."""
        do, told = failure.row.do, f"{self.model}: {failure}. {failure.row.advice}".strip()
        is_away = self.has_answered and not exchange.batch and self._is_away(failure)
        if (do == Do.STOP and not is_away) or (failure.wait or 0) > MAX_WAIT or self._other_path(failure):
            return self._end(failure, told)
        retry_in: float | None = None
        if do == Do.SHORTEN:
            retry_in = 0 if self._shorten(failure, request, exchange, tries) else None
            told += " The request is too long for the server. A smaller max_tokens may fit."
        elif do == Do.UNKNOWN:
            retry_in = 0 if self._drop(failure, request, exchange, tries) else None
        elif do == Do.RETRY and exchange.batch:
            tries.retries += 1
            retry_in = 0 if tries.retries < MAX_BATCHES else None
        elif do == Do.RETRY or is_away:
            tries.retries += 1
            tries.stream |= failure.cut
            retry_in = self._pause(failure, tries, is_away)
            told = f"{self.model}: {failure}, after {tries.retries} attempts.{self.connection.via}"
        if retry_in is None:
            self._tries.pop(request.cache_key, None)
        if retry_in is None and failure.status == NO_ANSWER and not failure.cut:
            hint = self.connection.via or " Is the server running?"
            return BenchlibError(f"Cannot reach {self.address.target}: {failure}.{hint}")
        billed = failure.body if isinstance(failure.body, dict) and failure.body.get("usage") else None
        alone = exchange.batch or do in (Do.SKIP, Do.SHORTEN) or (do == Do.UNKNOWN and self.has_answered)
        return NoReply(told, billed, alone, lost=failure.cut and not exchange.batch, retry_in=retry_in)

    def _shorten(self, failure: Failure, request: Request, exchange: Exchange, tries: Tries) -> bool:
        """Lower a cap of ours to what the server states, or else to a guess. A user's cap never moves."""
        cap, sizes = cap_in(exchange.options) or 0, failure.sizes
        most = sizes.get("most") or sizes.get("above", 1) - 1
        if request.fixed_cap or not cap:
            fits_no_prompt = cap > 0 and (most or cap >= sizes.get("context", cap + 1))
            return bool(fits_no_prompt) and self._refuse(["max_tokens"], failure, request, tries)
        prompt = sizes["total"] - cap if "total" in sizes else sizes.get("prompt")
        room = sizes.get("context", 0) - (prompt or 0)
        if 0 < most < cap:
            self.max_cap = tries.cap = most
        elif prompt is not None and room < cap - 1:  # vLLM may stop counting at the first token too many
            tries.cap, tries.is_guess = room, False
        else:
            guess = sizes.get("context", 0) - round(request.input_tokens.high)
            tries.cap, tries.is_guess = (guess if cap / 8 < guess < cap else cap // 2), True
        return tries.cap >= MIN_CAP

    def _drop(self, failure: Failure, request: Request, exchange: Exchange, tries: Tries) -> bool:
        """Rename or leave out the option that the server complains of, or else a stream that was our idea."""
        named = failure.names(name for name in exchange.options if name != "image_format")
        if "max_tokens" in named and failure.names(["max_completion_tokens"]):
            self.cap_name = "max_completion_tokens"
            return True
        if not named and tries.stream and "stream" not in request.options:
            named = [name for name in ("stream_options", "stream") if name in exchange.options]
        named = ["max_tokens" if name == "max_completion_tokens" else name for name in named]
        return bool(named) and self._refuse(named, failure, request, tries)

    def _refuse(self, named: list[str], failure: Failure, request: Request, tries: Tries) -> bool:
        ours = [name for name in named if name not in request.required]
        if not ours:
            raise BenchlibError(f"{self.model} refuses your {named[0]} ({failure}).")
        tries.refused.add(max(ours, key=lambda name: name in DISPENSABLE))
        return True

    def _is_away(self, failure: Failure) -> bool:
        """Whether the server may be restarting. One request alone may be what breaks a connection."""
        if failure.is_inside or failure.row.phrase:
            return False
        if failure.status == 502 or (failure.status == NO_ANSWER and failure.cut):
            return sum(tries.retries > 0 for tries in list(self._tries.values())) > 1
        return failure.status in (NO_ANSWER, 404, 503)

    def _pause(self, failure: Failure, tries: Tries, is_away: bool) -> float | None:
        """The seconds until the next attempt, or None if there is to be none. Not all come back at once."""
        if tries.retries <= self.retries:
            pause = min(MAX_PAUSE, self.backoff * 2 ** (tries.retries - 1)) * random.uniform(0.5, 1)
            return pause if failure.wait is None else failure.wait + pause / 10
        if not (is_away and self.retries):
            return None
        if (since := self._away_since) is None:
            since = self._away_since = time.monotonic()
            progress.say(
                f"{self.address.target} has stopped answering ({failure}). Waiting for it for up to "
                f"{self.patience:,.0f} s (BENCHLIB_PATIENCE). Ctrl-C keeps what is done."
            )
        is_over = time.monotonic() - since > self.patience
        return None if is_over else max(0.05, min(MAX_PAUSE, 15 * self.backoff))

    def _other_path(self, failure: Failure) -> str:
        """The usual form of the address, if it has another and nothing was found there. Else ""."""
        stem = re.sub(r"(/chat)?(/completions)?$", "", self.address.target, count=1)
        usual = stem if re.search(r"/v\d", stem) or self.address.kind == "ollama" else f"{stem}/v1"
        is_not_there = failure.status in (404, 405) or (failure.is_page and failure.is_inside)
        return usual if is_not_there and not self.has_answered and usual != self.address.target else ""

    def _end(self, failure: Failure, told: str) -> BenchlibError:
        if failure.status == 401:  # its words are left out, since they often quote a part of the key
            variable = self.address.key_env
            advice = f"Check {variable}." if variable else "It was sent none: write KIND:NAME@ADDRESS#MY_KEY."
            told = f"{self.model}: {self.address.target} does not accept the key (HTTP 401). {advice}"
        elif (usual := self._other_path(failure)) and not failure.names(["model"]):
            told += f" An address stops before /chat/completions, and most end in /v1: try {usual}."
        elif (failure.wait or 0) > MAX_WAIT:
            told += " It asks to wait for more than an hour."
        return BenchlibError(told + self.connection.via)

    def trusts(self, entry: Entry, request: Request) -> bool:
        """Whether a stored reply would be accepted if it came today."""
        reply, received = reply_of(entry), entry.get("received")
        if reply.finish == "refusal" and isinstance(received, dict) and "choices" not in received:
            return Failure(400, received).row.do == Do.REFUSAL  # the error is stored without its status
        if not reply.finish and "notes" not in entry and self._has_stored_finishes:
            return False
        return not _fault(reply, request, cap_in(entry["options"]))

    @functools.cached_property
    def _has_stored_finishes(self) -> bool:
        entries = (entry for entry in cache.replies_of(self.model.name) if entry["endpoint"] == self.endpoint)
        return any(entry["reply"]["finish"] == "stop" for entry in itertools.islice(entries, 20))

    def check_key(self) -> None:
        key, variable = self.address.key, self.address.key_env
        if self.address.needs_key and not key:
            raise BenchlibError(f"{self.model} needs a key: set the environment variable {variable}.")
        if not (key.isascii() and key.isprintable()):
            raise BenchlibError(f"{variable} holds characters that no key has.")

    def check_name(self) -> None:
        """A server's list may lack an alias, so a request for one token decides."""
        if self._models and self.model.id not in self._models:
            body = {"model": self.model.id, "messages": [{"role": "user", "content": "Hi"}], self.cap_name: 1}
            try:
                self.connection.post("/chat/completions", body)
            except Failure as failure:
                if failure.row.do == Do.STOP:
                    raise self._end(failure, f"{self.model}: {failure}.") from None

    def weights(self) -> str | None:
        with self._listing:
            root = self._models.get(self.model.id, {}).get("root")
        return root if isinstance(root, str) and root != self.model.id else None

    @functools.cached_property
    def _models(self) -> dict[str, Any]:
        """What the server lists, which costs nothing. It may be down, or have no list."""
        try:
            self.check_key()
            listing, _ = wire.received(self.connection.get("/models", 10))
            return {model["id"]: model for model in listing["data"]}
        except (Failure, BenchlibError, LookupError, TypeError):
            return {}


def _fault(reply: Reply, request: Request, cap: int | None) -> str:
    """Why a response is not the model's answer, or "" if it is."""
    if reply.finish == "tool_calls":
        return "It answered with a call of a tool, which benchlib cannot serve."
    if reply.finish != "length":
        is_misfiled = reply.reasoning.strip() and not reply.raw.strip() and reply.finish != "refusal"
        return MISFILED if is_misfiled else ""
    written = reply.text or reply.reasoning or reply.raw
    if len(written) >= MIN_REPEATS and len(set("".join(written.split()))) <= 1:
        return OVERFLOW
    papers_cap = request.grown_from or request.options.get("max_tokens", 0)  # ours may have been lowered
    is_early = cap and reply.output_tokens is not None and reply.output_tokens < max(cap, papers_cap) / 2
    return FULL if is_early else ""
