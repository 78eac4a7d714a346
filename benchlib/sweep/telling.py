"""What a sweep prints."""

import math
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

from benchlib import caps, frames, pricing, stats
from benchlib.notebook.jobs import Job
from benchlib.sweep.grid import Sweep
from benchlib.sweep.host import Outcome
from benchlib.sweep.ledger import USD, Ledger

Outcomes = Mapping[str, Outcome]  # by the job's name
CONTROL_CODES = re.compile(r"[\x00-\x1f\x7f-\x9f]")
CAUSES_TOLD = 3


def say(text: str) -> None:
    """Print a line above the progress bar. It may quote a server, which must not steer the terminal."""
    tqdm.write(CONTROL_CODES.sub(" ", text))
    sys.stdout.flush()


def spent(ledger: Ledger) -> str:
    """Such as "5 of 12 requests and 90 tokens, for $0.02"."""
    amounts = []
    for unit, amount in ledger.spent.items():
        if unit in ledger.budget:
            amounts.append(f"{amount:,} of {ledger.budget[unit]:,} {unit}")
        else:
            amounts.append(f"{amount:,} {unit}")
    reasoning = f", of which {ledger.reasoning:,} went on reasoning" if ledger.reasoning else ""
    has_dollars = ledger.dollars or USD in ledger.budget
    return " and ".join(amounts) + reasoning + (f", for {dollars(ledger)}" if has_dollars else "")


def dollars(ledger: Ledger) -> str:
    """Such as "$0.02 of $5.00"."""
    text = pricing.text(ledger.dollars)
    if ledger.unpriced:
        text = f"at least {text}"
    return f"{text} of {pricing.text(ledger.budget[USD])}" if USD in ledger.budget else text


def failures(plan: Sweep, failed: Sequence[Job], outcomes: Outcomes) -> str:
    """Each cause once, with the first job that it hit."""
    labels_by_cause: dict[str, list[str]] = {}
    for job in failed:
        cause = outcomes[job.name].error.rstrip(".")
        labels_by_cause.setdefault(cause, []).append(plan.label(job))
    sentences = []
    for cause, (first, *others) in labels_by_cause.items():
        who = f"{first} (and {len(others)} more)" if others else first
        sentences.append(f"{who}: {cause}.")
    untold = len(sentences) - CAUSES_TOLD
    if untold > 0:
        sentences[CAUSES_TOLD:] = [f"There are {untold} other causes."]
    return " ".join(sentences)


def forecast(plan: Sweep, rehearsed: Outcomes, ledger: Ledger) -> None:
    """Print the requests that are still to be made, and whether a budget of requests covers them."""
    now, later = _request_table(plan, rehearsed)
    say(f"{now:,} requests are still to be made.")
    if later:
        say(
            f"About {later:,} more come later, after replies that are not yet made. They were counted "
            "with stand-in replies, so there may be more or fewer."
        )
    for job in plan.jobs:
        cause = rehearsed[job.name].uncounted
        if cause:
            say(f"Not counted to the end: {plan.label(job)}: {cause}")

    if any(rehearsed[job.name].now and _cap_may_grow(job) for job in plan.jobs):
        say(
            f"If a model reasons past a default token cap, the cap grows to {caps.LARGEST:,} tokens a reply, and "
            "the requests then in flight (`concurrency` for each run) are made again. Set max_tokens to hold it."
        )

    if plan.budget and ledger.journal:
        line = f"Spent so far: {spent(ledger)}."
        if ledger.spent["requests"] + now + later > plan.budget.get("requests", math.inf):
            line += " Expect the budget to stop the sweep."
        say(line)


def _cap_may_grow(job: Job) -> bool:
    options = job.values.get("options")
    in_options = isinstance(options, dict) and options.get("max_tokens")
    return not job.values.get("max_tokens") and not in_options


def _request_table(plan: Sweep, rehearsed: Outcomes) -> tuple[int, int]:
    """Print a row for each job and each model, and return how many requests come now, and how many later.

    A request that several jobs share is counted once, for the first.
    """
    certain = {key for outcome in rehearsed.values() for key in outcome.now}
    now: dict[str, str] = {}
    later: dict[str, str] = {}
    _row("requests", "later", "cell")  # scripts know the jobs' column by this name
    for job in plan.jobs:
        outcome = rehearsed[job.name]
        new_now = {key: model for key, model in outcome.now.items() if key not in now}
        new_later = {
            key: model for key, model in outcome.later.items() if key not in later and key not in certain
        }
        now |= new_now
        later |= new_later
        doubt = "+?" if outcome.uncounted else ""
        state = " (finished)" if outcome.finished else ""
        _row(f"{len(new_now):,}", f"{len(new_later):,}{doubt}", f"{plan.label(job)}{state}")

    now_by_model, later_by_model = Counter(now.values()), Counter(later.values())
    for model in now_by_model | later_by_model:
        _row(f"{now_by_model[model]:,}", f"{later_by_model[model]:,}", f"in all to {model}")
    return len(now), len(later)


def _row(now: str, later: str, label: str) -> None:
    say(f"{now:>9} {later:>9}  {label}")


def status(state: str, text: str) -> None:
    say(f"{state:<12} {text}")


class Notices:
    """Prints what the jobs' runs have to say. What several of them say is printed for the first."""

    def __init__(self, plan: Sweep) -> None:
        self.labels = {job.name: plan.label(job) for job in plan.jobs}
        self.told: set[str] = set()

    def tell(self, job: str, text: str) -> None:
        if text not in self.told:
            self.told.add(text)
            status("note", f"{self.labels[job]}: {text}")


def announce(label: str, out: Path, outcome: Outcome) -> None:
    """Print how a job ended."""
    if outcome.failed:
        status("failed", f"{label}: {outcome.error}")
        return
    runs = frames.graded_runs(out)
    scores = [row["score"] for run in runs for row in frames.stored_rows(run)]
    if None in scores:
        label += f" ({scores.count(None):,} of {len(scores):,} results not measured)"
        for lacks in dict.fromkeys(filter(None, map(_lacking, runs))):
            label += f"; its score lacks {lacks}"
    status("stopped" if outcome.refused else "done", label)


def _lacking(run: Path) -> str:
    measured = {row["task_id"] for row in frames.stored_rows(run) if row["score"] is not None}
    tasks = frames.stored_tasks(run)
    return stats.lacking([task["category"] for task in tasks], [task["id"] in measured for task in tasks])
