"""`bl.ask`: a single request outside a run, which a command's budget and dry run cover all the same."""

from pathlib import Path
from typing import Any

from benchlib.asking import progress
from benchlib.asking.ask import Ask
from benchlib.asking.budget import Account
from benchlib.asking.dry_run import DryRun
from benchlib.asking.request import Deferred
from benchlib.asking.session import Records, Session
from benchlib.core import Model, ModelLike, NotMeasured, Reply
from benchlib.runs import command


def ask(*parts: Any, model: ModelLike, **options: Any) -> Reply:
    """Make one request outside a run. The same call again is answered from the cache.

    Args:
        *parts: Text, and images as bytes, paths or PIL images.
        model: A name such as "openai:NAME", or a Model.
        **options: As for a method's `ask`, such as `system`, `after` and `temperature`.

    Returns:
        The reply. If none can be had, NotMeasured is raised.

    Example:
        >>> import benchlib as bl
        >>> bl.ask("Hello", model=bl.Model("echo", function=lambda prompt, images: prompt)).text
        'Hello'
    """
    asked, session = command.current(), Session(Records())
    session.account = asked.account(Path(asked.out, "bl.ask"), None) if asked.budget else Account()
    session.dry_run = DryRun() if asked.scratch else None
    try:
        reply = Ask(session, model=Model.of(model))(*parts, **options)
    except Deferred:
        reason = session.account.stopped or "This request is in an open batch."
        progress.relay(stopped=reason)
        raise NotMeasured(reason) from None
    if session.dry_run:
        progress.relay(estimates=list(session.dry_run.estimates()), stored=session.dry_run.stored)
    return reply
