"""Sends a request until there is a reply, or a reason why there will be none."""

import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import cache, files
from benchlib.core import BenchlibError, Model, Reply
from benchlib.models import providers
from benchlib.models.base import Backend, Deferred, Exchange, NoReply, Request, Stopped
from benchlib.models.server import chat, doubts, room
from benchlib.models.server.address import MOVED, Address
from benchlib.models.server.advice import Advice
from benchlib.models.server.batches import TICKETS, Batches, Ticket, Unfinished
from benchlib.models.server.chat import read_reply
from benchlib.models.server.connection import Connection
from benchlib.models.server.failures import REJECTED, Failure
from benchlib.models.server.patience import Patience, Tries
from benchlib.models.server.plan import Habits, Plan
from benchlib.records import Entry

ANTHROPIC_IMAGE_LIMITS = (3_750_000, 8000)  # 5 MB once in base64
MOST_BATCHES = 3  # that one request goes into, while it fails for a reason that may pass


class NoRoom(NoReply):
    """The prompt and the cap are more than the server takes."""


class Server(Backend):
    def __init__(self, model: Model) -> None:
        self.model = model
        self.address = Address(model)
        self.endpoint = self.address.endpoint
        self.image_limits = ANTHROPIC_IMAGE_LIMITS if model.kind == "anthropic" else None
        self.ignored = providers.ignored_by(model.kind, self.address.url.netloc)
        is_openai = model.kind == "openai" and self.address.at_provider
        self.habits = Habits(cap_name="max_completion_tokens" if is_openai else "max_tokens")
        self.connection = Connection(self.address)
        self.patience = Patience(self.address.target)
        self.advice = Advice(model, self.connection)
        self.doubts = doubts.Doubts(model.name, self.endpoint)
        self.batches = Batches(self.connection, self.advice, self.patience)

    def trusts(self, entry: Entry) -> bool:
        return self.doubts.trusts(entry)

    def send(self, request: Request) -> Exchange:
        """The reply. A request that is in a batch is never sent a second time, even by a run without batches."""
        request = chat.in_image_format(request, self.image_limits)
        plan = Plan(self.model.name, request, self.habits)
        ticket = self.batches.ticket(request.key) if request.key else None
        if ticket:
            exchange = self._redeem(ticket)
        elif request.batch:
            exchange = self._queue(plan)
        else:
            exchange = self._directly(plan)
        if doubts.is_misfiled(exchange.reply):
            raise NoReply(
                f"{self.model} sent reasoning and no answer, though the reply was not cut. The server's reasoning "
                "parser probably does not suit this model: change it or turn it off (in vLLM, --reasoning-parser).",
                exchange.received,
            )
        return exchange

    def _directly(self, plan: Plan) -> Exchange:
        """The reply, under the largest cap that fits if ours does not."""
        exchange = self._exchange(plan)
        while exchange.reply.finish == "length" and plan.cap and plan.cap.lift():
            try:
                exchange = self._exchange(plan)
            except NoRoom:
                break
        return exchange

    def _exchange(self, plan: Plan) -> Exchange:
        """Try until there is a reply: again after a pause, or with a change that the server asks for."""
        tries = Tries()
        while True:
            if plan.request.stop.is_set() and tries.attempts:
                raise Stopped
            tries.attempts += 1
            start = time.monotonic()
            try:
                return self._attempt(plan, tries)
            except Failure as error:
                failure = error
            if failure.is_refusal or failure.is_output_limit:
                return self._error_as_reply(plan, failure)
            if not self._mend(plan, failure):
                is_repeat = failure.status == 502 and tries.retries > 0
                plan.stream_if_cut(failure, is_repeat or self.patience.is_long(time.monotonic() - start))
                self._wait(plan.request, failure, tries)

    def _attempt(self, plan: Plan, tries: Tries) -> Exchange:
        options = plan.options()
        received, streamed = self.connection.post(chat.request_body(self.model.id, plan.request, options))
        reply = _reply_in(received, options)
        if self.doubts.is_half(reply, tries.had_half):
            tries.had_half = True
            raise Failure(None, "half a reply, with no finish reason", paid_for=received)
        self.patience.answered()
        self.advice.most_images = max(self.advice.most_images, len(plan.request.pictures))
        plan.remember(streamed)
        return self._as_exchange(plan, reply, received, streamed)

    def _mend(self, plan: Plan, failure: Failure) -> bool:
        """Change the plan, or return False if waiting may help. Raises if neither can."""
        pictures = plan.request.pictures
        if room.is_short_of_room(failure) and not failure.is_spent_quota:
            self._make_room(plan, failure)
            return True
        error = self.advice.on_images(failure, pictures)
        if error is None and failure.status in REJECTED and plan.drop_refused(failure):
            return True
        error = error or self.advice.on_account(failure)
        if not self.patience.answers:  # else the model may be reloading
            error = error or self.advice.on_address(failure)
        if error:
            raise error
        if failure.may_pass or failure.is_unknown_model:
            return False
        if plan.undo_stream(failure):
            return True
        raise self.advice.on_rejection(failure, pictures)

    def _make_room(self, plan: Plan, failure: Failure) -> None:
        """Lower a cap of ours. A user's cap never moves."""
        if plan.cap and "max_tokens" not in plan.dropped:
            if not plan.cap.lower(failure):
                raise NoRoom(f"{self.model}: the request is too long for the server ({failure}).", alone=True)
            return
        cap, window = plan.options().get(plan.cap_name), room.window(failure)
        fits_no_prompt = cap and (not room.is_too_long(failure) or (window and cap >= window))
        if fits_no_prompt and "max_tokens" not in plan.request.required:  # the method's, which may be refused
            plan.dropped.add("max_tokens")
            return
        if fits_no_prompt:
            raise BenchlibError(f"{self.model} refuses your max_tokens ({failure}). Set a smaller one.")
        hint = " A smaller max_tokens may fit." if cap else ""
        raise NoRoom(f"{self.model}: the request is too long for the server ({failure}).{hint}", alone=True)

    def _wait(self, request: Request, failure: Failure, tries: Tries) -> None:
        pause = self.patience.pause(failure, tries)
        if pause is None:
            raise self.advice.on_last_attempt(failure, tries.attempts, self.patience.answers > 0)
        if request.stop.wait(pause):
            raise Stopped

    def _queue(self, plan: Plan) -> Exchange:
        """Put the request into the next batch, changed by what earlier batches said of it, and raise Deferred."""
        providers.check_batches(self.model)
        plan.streams = False
        failures = self.batches.failures.get(plan.request.key, [])
        retries = 0
        for sent, failure in failures:
            if files.digest(sent) != files.digest(plan.options()):  # other replies have mended it since
                continue
            if failure.is_refusal or failure.is_output_limit:
                return self._error_as_reply(plan, failure)
            if isinstance(failure, Unfinished):
                raise NoReply(f"{self.model}: {failure}.", alone=True)
            if not self._mend(plan, failure):
                retries += 1
            if retries == MOST_BATCHES:
                raise NoReply(f"{self.model}: {failure}, in {retries} batches.", alone=True)
        options = plan.options()
        ticket = {"options": options, "dropped": plan.omitted(), "notes": plan.notes(streamed=False)}
        self.batches.queue(plan.request.key, chat.request_body(self.model.id, plan.request, options), ticket)
        raise Deferred

    def _redeem(self, ticket: Ticket) -> Exchange:
        """The reply that a batch has brought. Raises Deferred if it is still to come."""
        if "response" not in ticket:
            raise Deferred
        try:
            reply = _reply_in(ticket["response"], ticket["options"])
        except Failure as failure:
            raise NoReply(f"{self.model}: {failure}.", ticket["response"], alone=True) from None
        self.habits.refused |= set(ticket["dropped"])
        if "max_completion_tokens" in ticket["options"]:
            self.habits.cap_name = "max_completion_tokens"
        notes = (*ticket["notes"], *self._notes(reply, ticket["options"]))
        return Exchange(
            reply, ticket["options"], tuple(ticket["dropped"]), ticket["response"], notes, batch=True
        )

    def is_submitted(self, key: str) -> bool:
        return self.batches.ticket(key) is not None

    def submit(self, log: Path) -> None:
        self.batches.submit(log)

    def collect(self, stop: threading.Event) -> bool:
        return self.batches.collect(stop)

    def release(self, key: str) -> None:
        cache.remove(TICKETS, key)

    def _error_as_reply(self, plan: Plan, failure: Failure) -> Exchange:
        """Some servers tell of a refusal, or of a cap that was reached, with an error."""
        reply = Reply(finish="refusal" if failure.is_refusal else "length")
        return self._as_exchange(plan, reply, failure.fields, streamed=False)

    def _as_exchange(self, plan: Plan, reply: Reply, received: Any, streamed: bool) -> Exchange:
        sent = plan.options()
        if not streamed:
            sent.pop("stream", None)
        notes = (*plan.notes(streamed), *self._notes(reply, sent))
        return Exchange(reply, sent, plan.omitted(), received, notes)

    def _notes(self, reply: Reply, sent: Mapping[str, Any]) -> list[str]:
        notes = [
            f"{self.model}: by its documentation the server ignores {name}, so that option has no effect."
            for name in sent
            if name in self.ignored
        ]
        if not reply.finish and doubts.looks_cut(reply):
            notes.append(f"{self.model} gives no finish reasons, so a reply that was cut is graded as it is.")
        if self.address.target != self.endpoint:
            notes.append(f"{self.address.target} answered in place of {self.endpoint}, as {MOVED} says.")
        return notes


def _reply_in(received: Any, sent: Mapping[str, Any]) -> Reply:
    """A reply that has no finish reason, and is as long as its cap, was cut by it."""
    reply = read_reply(received)
    cap = sent.get("max_tokens", sent.get("max_completion_tokens"))
    if not reply.finish and reply.output_tokens and reply.output_tokens == cap:
        return replace(reply, text=reply.raw, finish="length")
    return reply
