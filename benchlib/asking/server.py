"""A model behind a server: makes one attempt at a request, and says what is to follow if that fails."""

import functools
import random
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import replace

from benchlib.asking import progress, wire
from benchlib.asking.address import MOVED, Address
from benchlib.asking.batches import Batches
from benchlib.asking.request import Backend, Entry, NoReply, Request, cap_in, reply_of, without
from benchlib.asking.server_errors import NO_ANSWER, OK, Failure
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


class Tries:
    """How one request has fared, and what the server's errors have changed in it."""

    retries = 0
    refused = frozenset[str]()  # defaults of ours
    cap = sys.maxsize  # the most for which there is room
    is_guess = False  # the server did not say how much room there is
    had_half = False  # a reply to it came with no finish reason


class Server(Backend):
    takes_tools = True
    # What the server has shown of itself, so that later requests are not refused first.
    cap_name = "max_tokens"
    max_cap = sys.maxsize
    refused = frozenset[str]()
    needs_stream = has_answered = gives_finish = False
    away_since = 0.0

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.address = address = Address(model)
        self.connection = wire.Connection(address)
        self.batches = Batches(model, self.connection)
        self.endpoint, self.ignored = address.endpoint, address.ignored
        self.may_change = not address.is_hosted
        if model.kind == "anthropic":
            self.image_limits = ANTHROPIC_IMAGE_LIMITS
        if address.is_hosted and address.kind == "openai":
            self.cap_name = "max_completion_tokens"
        self._tries: dict[str, Tries] = {}  # of the requests under way
        self._listing = threading.Lock()

    def holds(self, request: Request) -> bool:
        return self.batches.holds(request)

    def send(self, request: Request, entry: Entry) -> Reply:
        self.check_key()
        tries, start = self._tries.setdefault(request.key, Tries()), time.monotonic()
        self._plan(request, entry, tries)
        way = self.batches if request.batch or self.holds(request) else self.connection
        try:
            response = way.complete(request, entry)
            reply = self._whole_reply(response, entry, tries)
        except Failure as failure:
            if failure.row.do not in ("refusal", "length"):
                is_late = time.monotonic() - start > 10 * self.connection.backoff
                failure.cut |= is_late and failure.status in (502, 503)
                raise self._after(failure, request, entry, tries) from None
            response, reply = failure.fields, Reply(finish=failure.row.do)
        self._tries.pop(request.key, None)
        self.has_answered, self.away_since = True, 0
        self.refused = self.refused.union(tries.refused, entry["dropped"])
        entry["received"] = response
        if "streamed" not in response:
            entry["options"].pop("stream", None)
        if reply.finish == "tool_calls" and "tools" in request.options:
            entry["called"] = wire.called(response)
        is_cut = reply.finish == "length"
        fault = FULL if is_cut and tries.is_guess else _fault(reply, request, entry)
        if fault:
            raise NoReply(f"{self.model}: {fault}", alone=is_cut)
        entry["notes"] = list(self._notes(request, entry, reply))
        return reply

    def _plan(self, request: Request, entry: Entry, tries: Tries) -> None:
        """Enter the request's options, changed by what the server has refused."""
        options, dropped = request.sent_options, (self.refused | tries.refused) - request.required
        entry["dropped"] = sorted(dropped.intersection(options) - {"stream"})
        if options.pop("stream", self.needs_stream) and not request.batch and "stream" not in dropped:
            options = {"stream": True, "stream_options": {"include_usage": True}, **options}
        entry["options"] = options = without(options, *dropped)
        if cap := options.pop("max_tokens", None):
            options[self.cap_name] = cap if request.fixed_cap else min(cap, self.max_cap, tries.cap)

    def _whole_reply(self, response: wire.Json, entry: Entry, tries: Tries) -> Reply:
        """A reply with no finish reason has broken off, unless a second try shows that the server gives none."""
        reply = wire.reply_in(response)
        if reply.finish:
            self.gives_finish = True
        elif reply.output_tokens and reply.output_tokens == cap_in(entry):
            return replace(reply, text=reply.raw, finish="length")
        elif self.gives_finish or not (self.has_answered or tries.had_half):
            tries.had_half = True
            raise Failure(OK, response | {"error": "half a reply, with no finish reason"})
        return reply

    def _notes(self, request: Request, entry: Entry, reply: Reply) -> Iterator[str]:
        if "stream" in entry["options"] and "stream" not in request.options:
            yield f"A request to {self.model} was cut on its way, so its replies are asked for as streams."
        if 0 < cap_in(entry) < request.cap:
            yield f"{self.model} has no room for benchlib's token cap, and is asked with one that fits."
        if not reply.finish:
            yield f"{self.model} gives no finish reasons, so a reply that was cut is graded as it is."
        if self.address.target != self.endpoint:
            yield f"{self.address.target} answered in place of {self.endpoint}, as {MOVED} says."

    def _after(self, failure: Failure, request: Request, entry: Entry, tries: Tries) -> BenchlibError:
        """What follows from a failure: another attempt, a sample that is not measured, or the end of the run."""
        do, in_batch = failure.row.do, "batch" in entry
        is_away = not in_batch and self._is_away(failure)
        if (do == "stop" and not is_away) or (failure.wait or 0) > MAX_WAIT:
            return BenchlibError(self._told(failure))
        match failure.body:
            case {"usage": dict()}:  # it is billed
                entry["received"] = failure.body
        lost = failure.cut and not in_batch
        self.needs_stream |= lost
        if do == "retry" or is_away:
            tries.retries += 1
            retry_in = self._pause(failure, tries, is_away, in_batch)
        else:
            mend = {"shorten": self._shorten, "unknown": self._drop}.get(do)
            retry_in = 0 if mend and mend(failure, request, entry, tries) else None
        if retry_in is None:
            self._tries.pop(request.key, None)
            if failure.status == NO_ANSWER and not lost:
                hint = "Is the server running, and are https_proxy and no_proxy as it needs them?"
                return BenchlibError(f"Cannot reach {self.address.target}: {failure}. {hint}")
        alone = in_batch or do in ("skip", "shorten") or (do == "unknown" and self.has_answered)
        return NoReply(self._told(failure), alone, lost, retry_in)

    def _told(self, failure: Failure) -> str:
        if failure.status == 401:  # its words are left out, since they often quote a part of the key
            variable = self.address.key_env
            advice = f"Check {variable}." if variable else "It was sent none: write KIND:NAME@ADDRESS#MY_KEY."
            return f"{self.model}: {self.address.target} does not accept the key (HTTP 401). {advice}"
        advice = "It asks to wait for more than an hour." if (failure.wait or 0) > MAX_WAIT else ""
        return f"{self.model}: {failure}. {failure.row.advice or advice}".strip()

    def _shorten(self, failure: Failure, request: Request, entry: Entry, tries: Tries) -> bool:
        """Lower a cap of ours to what the server states, or else to a guess. A user's cap never moves."""
        cap, sizes = cap_in(entry), failure.sizes
        fits_no_prompt = "most" in sizes or cap >= sizes.get("context", sys.maxsize)
        if fits_no_prompt and "max_tokens" in request.required:
            raise BenchlibError(f"{self.model} refuses your max_tokens ({failure}).")
        if request.fixed_cap or not cap:
            return False
        tries.is_guess = False
        match sizes:
            case {"most": most} if 0 < most < cap:
                self.max_cap = tries.cap = most
            case {"context": context, "total": total} if total > context + 1:
                tries.cap = cap - (total - context)
            case {"context": context, "prompt": prompt} if prompt + cap > context + 1:
                tries.cap = context - prompt
            case _:  # also one token too many, at which vLLM may stop counting
                guess = sizes.get("context", 0) - round(request.input_tokens.high)
                tries.cap, tries.is_guess = (guess if cap / 8 < guess < cap else cap // 2), True
        return tries.cap >= MIN_CAP

    def _drop(self, failure: Failure, request: Request, entry: Entry, tries: Tries) -> bool:
        """Rename or leave out the option that the server complains of, or else a stream that was our idea."""
        named = failure.names(without(entry["options"], "image_format"))
        if "max_tokens" in named and failure.names(["max_completion_tokens"]):
            self.cap_name = "max_completion_tokens"
            return True
        if not named and "stream" in entry["options"] and "stream" not in request.options:
            named = ["stream"]
        named = ["max_tokens" if name == self.cap_name else name for name in named]
        if ours := [name for name in named if name not in request.required]:
            tries.refused |= {max(ours, key=lambda name: name in DISPENSABLE)}
        elif named:
            raise BenchlibError(f"{self.model} refuses your {named[0]} ({failure}).")
        return bool(ours)

    def _is_away(self, failure: Failure) -> bool:
        """Whether a server that has answered may be restarting. One request alone may be what breaks a connection."""
        if not self.has_answered or failure.is_inside or failure.row.phrases:
            return False
        if failure.status == 502 or (failure.status == NO_ANSWER and failure.cut):
            return sum(tries.retries > 0 for tries in list(self._tries.values())) > 1
        return failure.status in (NO_ANSWER, 404, 503)

    def _pause(self, failure: Failure, tries: Tries, is_away: bool, in_batch: bool) -> float | None:
        """The seconds until the next attempt, or None if there is to be none. Not all come back at once."""
        link = self.connection
        if in_batch:
            return 0 if tries.retries < MAX_BATCHES else None
        if tries.retries <= link.retries:
            pause = min(MAX_PAUSE, link.backoff * 2 ** (tries.retries - 1)) * random.uniform(0.5, 1)
            return pause if failure.wait is None else failure.wait + pause / 10
        if not (is_away and link.retries):
            return None
        if not (since := self.away_since):
            since = self.away_since = time.monotonic()
            progress.say(
                f"{self.address.target} has stopped answering ({failure}). Waiting for it for up to "
                f"{link.patience:,.0f} s (BENCHLIB_PATIENCE). Ctrl-C keeps what is done."
            )
        is_over = time.monotonic() - since > link.patience
        return None if is_over else min(MAX_PAUSE, 0.05 + 15 * link.backoff)

    def trusts(self, entry: Entry, request: Request) -> bool:
        """Whether a stored reply would be accepted if it came today."""
        reply, received = reply_of(entry), entry.get("received")
        if reply.finish == "refusal" and received and "choices" not in received:
            return Failure(400, received).row.do == "refusal"  # the error is stored without its status
        if not reply.finish and not entry.get("notes") and self._has_given_finishes:
            return False  # the first release also kept replies that broke off
        return not _fault(reply, request, entry)

    @functools.cached_property
    def _has_given_finishes(self) -> bool:
        entries = cache.replies_of(self.model.name)
        return any(entry["reply"]["finish"] for entry in entries if entry["endpoint"] == self.endpoint)

    def check_key(self) -> None:
        key, variable = self.address.key, self.address.key_env
        if self.address.needs_key and not key:
            raise BenchlibError(f"{self.model} needs a key: set the environment variable {variable}.")
        if not (key.isascii() and key.isprintable()):
            raise BenchlibError(f"{variable} holds characters that no key has.")

    def check_name(self) -> None:
        """A server's list may lack an alias, so a request for one token decides."""
        if self._roots and self.model.id not in self._roots:
            body = {"model": self.model.id, "messages": [{"role": "user", "content": "Hi"}], self.cap_name: 1}
            try:
                self.connection.post("/chat/completions", body)
            except Failure as failure:
                if failure.row.do == "stop":
                    raise BenchlibError(self._told(failure)) from None

    def weights(self) -> str | None:
        with self._listing:
            root = self._roots.get(self.model.id)
        return None if root == self.model.id else root

    @functools.cached_property
    def _roots(self) -> dict[str, str | None]:
        """The models that the server lists, with their weights. That costs nothing; it may be down, or have no list."""
        try:
            self.check_key()
            listing = wire.received(self.connection.get("/models", timeout=10))
            return {model["id"]: model.get("root") for model in listing["data"]}
        except (Failure, BenchlibError, LookupError, TypeError):
            return {}


def _fault(reply: Reply, request: Request, entry: Entry) -> str:
    """Why a response is not the model's answer, or "" if it is."""
    if reply.finish == "tool_calls":
        return "" if entry.get("called") else "It called a tool, but was offered none or names none."
    if reply.finish != "length":
        is_misfiled = reply.reasoning.strip() and not reply.raw.strip() and reply.finish != "refusal"
        return MISFILED if is_misfiled else ""
    written = reply.text or reply.reasoning or reply.raw
    if len(written) >= MIN_REPEATS and len(set("".join(written.split()))) <= 1:
        return OVERFLOW
    if not cap_in(entry) or reply.output_tokens is None:
        return ""
    papers_cap = request.grown_from or request.cap  # ours may have been lowered
    return FULL if reply.output_tokens < max(cap_in(entry), papers_cap) / 2 else ""
