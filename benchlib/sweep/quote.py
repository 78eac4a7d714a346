"""Prints what the requests that a rehearsal has found will cost, and refuses what cannot be paid as planned."""

import collections
from collections.abc import Mapping, Sequence

from benchlib import models, pricing
from benchlib.core import BenchlibError, Model
from benchlib.errors import counted
from benchlib.sweep import tokens
from benchlib.sweep.estimate import Estimate
from benchlib.sweep.grid import Sweep
from benchlib.sweep.ledger import USD, Ledger, no_price
from benchlib.sweep.telling import Outcomes, say
from benchlib.sweep.tokens import Range

ON_DEMAND = ("judge", "vision")  # the parameters whose models only some replies lead to


def check(plan: Sweep, rehearsed: Outcomes) -> None:
    """Raises before the first request, if a model has no price for the budget, or no batches."""
    asked = _asked(rehearsed) | _unseen(plan, rehearsed)
    unpriced = [model for model in asked if not pricing.is_known(model, plan.prices)]
    if USD in plan.budget and unpriced:
        raise BenchlibError(f"{no_price(unpriced)} Nothing was requested.")
    if plan.batch:
        for model in asked:
            models.check_batches(Model(model))


def tell(plan: Sweep, rehearsed: Outcomes, ledger: Ledger) -> None:
    """Print each model's tokens with the assumptions behind them, and then the dollars."""
    by_model = _estimates(rehearsed)
    for model, estimates in by_model.items():
        read, written = (
            tokens.total([one.input for one in estimates]),
            tokens.total([one.output for one in estimates]),
        )
        say(
            f"{model}: {read.low:,.0f} to {read.high:,.0f} input tokens, "
            f"and {written.low:,.0f} to {written.high:,.0f} output tokens."
        )
        for line in _assumptions(model, estimates, plan):
            say(f"  {line}")
    for model in sorted(_asked(rehearsed) - set(by_model)):
        say(f"{model} runs in the notebook's process, and is not billed.")
    unseen = sorted(
        model for model in _unseen(plan, rehearsed) if not pricing.is_unbilled(model, plan.prices)
    )
    for model in unseen:
        say(f"No stand-in reply led to {model}, but real ones may. Its requests are not counted.")
    unpriced = sorted(model for model in {*by_model, *unseen} if not pricing.is_known(model, plan.prices))
    if unpriced:
        say(
            f"No price is given for {', '.join(unpriced)}. The library has none either, so that cost is unknown."
        )
    is_whole = not unpriced and not unseen and not any(outcome.uncounted for outcome in rehearsed.values())
    amounts = [one.dollars for estimates in by_model.values() for one in estimates if one.dollars]
    if amounts or is_whole:
        _tell_dollars(tokens.total(amounts), is_whole, rehearsed, ledger)


def _tell_dollars(cost: Range, is_whole: bool, rehearsed: Outcomes, ledger: Ledger) -> None:
    more = "" if is_whole else ", and what is not counted or priced above"
    say(f"Cost still to pay: {_span(cost)}{more}.")
    stored = sum({key: usd for outcome in rehearsed.values() for key, usd in outcome.stored.items()}.values())
    if stored:
        say(
            f"The whole, with the stored replies: {_span(Range(cost.low + stored, cost.high + stored))}{more}."
        )
    if USD in ledger.budget and cost.high:
        left = ledger.budget[USD] - ledger.dollars
        if left < cost.low:
            say("Expect the budget to stop it before the end.")
        elif left < cost.high:
            say("The budget may stop it before the end.")


def _span(cost: Range) -> str:
    return f"{pricing.text(cost.low)} to {pricing.text(cost.high)}" if cost.high else pricing.text(0)


def _assumptions(model: str, estimates: Sequence[Estimate], plan: Sweep) -> list[str]:
    lines = []
    blind = [one for one in estimates if not one.evidence]
    if len(blind) < len(estimates):
        most = max(one.evidence for one in estimates)
        lines.append(
            f"{counted(len(estimates) - len(blind), 'request')}: lengths from the usage of up to {most:,} "
            "stored replies, with a margin for how they vary."
        )
    if blind:
        longest = max(one.output.high for one in blind)
        lines.append(
            f"{counted(len(blind), 'request')}: text at {tokens.CHARACTERS[1]} to {tokens.CHARACTERS[0]} characters a "
            f"token, and replies of up to {longest:,.0f} tokens. A pilot, such as -p limit 20, narrows this."
        )
    if any(one.has_images for one in blind):
        rule = "its provider's rule" if tokens.rule_of(model) else "the usual rules, since its own is unknown"
        lines.append(f"Images count by their size and detail, under {rule}.")
    if any(one.input.low == 0 for one in estimates):
        lines.append("The low end has no further round and no judge, and the high end has all of them.")
    if pricing.has_price(model, plan.prices):
        kind = "in batches" if plan.batch and model not in plan.prices else "without discounts"
        lines.append(f"At {pricing.source(model, plan.prices)}, {kind}.")
    return lines


def _estimates(rehearsed: Outcomes) -> Mapping[str, list[Estimate]]:
    """By model. A request that several jobs share counts once."""
    found = {}
    for outcome in rehearsed.values():
        asked = outcome.now | outcome.later
        for key, (read, written, dollars, *rest) in outcome.estimates.items():
            found[key] = (
                asked[key],
                Estimate(Range(*read), Range(*written), dollars and Range(*dollars), *rest),
            )
    by_model = collections.defaultdict(list)
    for model, estimate in found.values():
        by_model[model].append(estimate)
    return by_model


def _asked(rehearsed: Outcomes) -> set[str]:
    return {model for outcome in rehearsed.values() for model in (outcome.now | outcome.later).values()}


def _unseen(plan: Sweep, rehearsed: Outcomes) -> set[str]:
    """The models that an unfinished job names and that its rehearsal never asked, such as a figure's judge."""
    unseen = set()
    for job in plan.jobs:
        outcome = rehearsed[job.name]
        named = {Model(job.values[name]).name for name in ON_DEMAND if job.values.get(name)}
        if outcome.now:
            unseen |= named - _asked({job.name: outcome})
    return unseen
