"""`benchlib run`, and what it shares with a sweep: the checks, the threads and the dry run."""

import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from benchlib import prices
from benchlib.asking import backends, batches, budget
from benchlib.asking.request import now
from benchlib.cli import jobs, kernel
from benchlib.cli.jobs import Job
from benchlib.cli.kernel import Order, Outcome
from benchlib.core import BenchlibError
from benchlib.runs import folder, frames
from benchlib.runs.command import Command
from benchlib.showing import costs, printing, report, summary
from benchlib.showing.printing import echo

stop = threading.Event()  # the user has interrupted the command


def run(
    job: Job, dry_run: bool = False, dollars: float | None = None, batch: bool = False, fresh: bool = False
) -> Outcome:
    """Run the job, and write its report. Raises BenchlibError if it fails for another reason than its budget."""
    limits = {} if dollars is None else {"usd": dollars}
    check([job], limits, batch, dry_run)
    command = command_for(job, budget=limits, batch=batch, fresh=now() if fresh else "")
    order = Order(job, command, dry_run)
    echo(f"Running {job.path}", err=True)
    if dry_run:
        [outcome] = each([order], lambda order: kernel.execute(order, lambda event: None, stop.is_set), 1)
        return forecast({job.path.stem: outcome})[0]
    if fresh and ((job.out / jobs.EXECUTED).exists() or frames.is_run(job.out)):
        folder.move_aside(job.out)
    with folder.locked(job.out, "command"):
        if limits:
            settled(job.out, limits)
        [outcome] = each([order], lambda order: kernel.execute(order, Terminal().hear, stop.is_set), 1)
    if outcome.error and not outcome.stopped:
        raise BenchlibError(outcome.error)
    if (
        outcome.error and frames.results(outcome.home).score.notna().any()
    ):  # too few for the notebook's analysis
        summary.write(frames.results(outcome.home), outcome.home, f"{job.path.stem}, stopped by its budget")
    return outcome


def conclude(outcome: Outcome) -> None:
    """Print the finding, the scores and the report's path."""
    printing.finding(outcome.home)
    printing.runs(outcome.home, told=outcome.notes)
    if (outcome.home / report.FILE).exists():
        echo(f"Report: {outcome.home / report.FILE}")
    if outcome.stopped:
        paid = budget.Account(outcome.home).summary()
        echo(f"{outcome.stopped} So far: {paid}. Every reply is kept: change --budget and run again.")


def command_for(job: Job, **settings: Any) -> Command:
    return Command(str(job.out), job.movable, [model.address for model in job.models], **settings)


def check(
    planned: Sequence[Job], limits: Mapping[str, float], batch: bool, dry_run: bool, keys: bool = True
) -> None:
    """Find what would stop the jobs later. A price can be asked for before there is a key."""
    models = list({model.address: model for job in planned for model in job.models}.values())
    known = prices.given()
    if "usd" in limits and not dry_run:
        budget.check_prices([model.name for model in models], known)
    for model in models if batch else ():
        batches.check(model)
    try:
        backends.check_keys(models if keys else ())
    except BenchlibError as error:
        if not dry_run:
            raise
        echo(f"For the real run, {error}")


def settled(top: Path, limits: Mapping[str, float]) -> budget.Account:
    """The account of a folder, with all that its stored runs have paid."""
    account = budget.Account(top, limits)
    for stored in frames.find(top, required=False):
        frames.settle_up(stored, account)
    return account


def each(orders: Sequence[Order], work: Callable[[Order], Outcome], parallel: int) -> list[Outcome]:
    """The executor's `map`. After Ctrl-C the kernels keep their replies in flight; a second one ends at once."""
    stop.clear()
    with ThreadPoolExecutor(parallel) as pool:
        futures = [pool.submit(work, order) for order in orders]
        try:
            return [future.result() for future in futures]
        except KeyboardInterrupt:
            stop.set()
            try:
                wait([future for future in futures if not future.cancel()])
            except KeyboardInterrupt:
                os._exit(130)  # a kernel ends with its parent
            raise


def forecast(outcomes: Mapping[str, Outcome]) -> list[Outcome]:
    """Print what a dry run has found. The outcomes come by their jobs' labels."""
    for label, outcome in outcomes.items():
        if outcome.error:
            raise BenchlibError(f"{label}: {outcome.error} Nothing was requested.")
    stored = {key: dollars for outcome in outcomes.values() for key, dollars in outcome.stored.items()}
    estimates = {label: outcome.estimates for label, outcome in outcomes.items()}
    uncounted = {label: outcome.uncounted for label, outcome in outcomes.items() if outcome.uncounted}
    for line in costs.forecast(estimates, uncounted, stored):
        echo(line)
    echo("Nothing was sent.")
    return list(outcomes.values())


class Terminal:
    """Shows one kernel's progress, and each of its notes once."""

    def __init__(self) -> None:
        self.told: set[str] = set()
        self.line = ""  # the progress bar, while it is unfinished

    def hear(self, event: Mapping[str, Any]) -> None:
        if "progress" in event:
            self.line = (self.line + event["progress"]).rpartition("\n")[2][-1:]
            print(event["progress"], end="", file=sys.stderr, flush=True)
        elif "note" in event and event["note"] not in self.told:
            self.told.add(event["note"])
            echo(("\n" if self.line else "") + event["note"], err=True)
            self.line = ""
