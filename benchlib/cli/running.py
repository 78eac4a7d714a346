"""`benchlib run`, and what it shares with a sweep: the checks, the threads and the dry run."""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from benchlib.asking import backends, batches, budget, prices
from benchlib.asking.request import now
from benchlib.cli import jobs, kernel
from benchlib.cli.jobs import Job
from benchlib.cli.kernel import Order, Outcome
from benchlib.core import BenchlibError
from benchlib.runs import folder, frames
from benchlib.showing import costs, printing, summary
from benchlib.showing.printing import echo


def run(
    job: Job,
    dry_run: bool = False,
    dollars: float | None = None,
    batch: bool = False,
    fresh: bool = False,
) -> bool:
    """Run the job, and print what it has found. False if the budget has stopped it."""
    limits = {} if dollars is None else {"usd": dollars}
    check([job], limits, batch, dry_run)
    order = Order(job, {"budget": limits, "batch": batch, "fresh": now() if fresh else ""}, dry_run)
    echo(f"Running {job.path}", err=True)
    if dry_run:
        forecast(each(kernel.execute, {job.path.stem: order}))
        return True
    if fresh and ((job.out / jobs.EXECUTED).exists() or frames.is_run(job.out)):
        folder.move_aside(job.out)
    with folder.locked(job.out, "command"):
        if limits:
            settled(job.out, limits)
        [outcome] = each(lambda order: kernel.execute(order, Terminal().hear), {"": order}).values()
    if outcome.failed:
        raise BenchlibError(outcome.error)
    is_cut_short = outcome.error and frames.find(outcome.home, required=False)  # too little for its analysis
    if is_cut_short and (frame := frames.results(outcome.home)).score.notna().any():
        summary.write(frame, outcome.home, f"{job.path.stem}, stopped by its budget")
    printing.job(outcome.home, outcome.notes)
    if outcome.stopped:
        paid = budget.Account(outcome.home).summary()
        echo(f"{outcome.stopped} So far: {paid}. Every reply is kept: change --budget and run again.")
    return not outcome.stopped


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
        folder.settle_up(stored, account)
    return account


def each(
    work: Callable[[Order], Outcome], orders: Mapping[str, Order], parallel: int = 1
) -> dict[str, Outcome]:
    """The executor's `map`. After Ctrl-C the kernels keep their replies in flight; a second one ends at once."""
    kernel.stop.clear()
    with ThreadPoolExecutor(parallel) as pool:
        futures = {label: pool.submit(work, order) for label, order in orders.items()}
        try:
            return {label: future.result() for label, future in futures.items()}
        except KeyboardInterrupt:
            kernel.stop.set()
            try:
                wait([future for future in futures.values() if not future.cancel()])
            except KeyboardInterrupt:
                os._exit(130)  # a kernel ends with its parent
            raise


def forecast(outcomes: Mapping[str, Outcome]) -> None:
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


class Terminal:
    """Shows one kernel's progress, and each of its notes once."""

    def __init__(self) -> None:
        self.told: set[str] = set()
        self.bar = ""  # the progress bar, while it is unfinished

    def hear(self, event: Mapping[str, Any]) -> None:
        if "progress" in event:
            self.bar = re.split("[\r\n]", self.bar + event["progress"])[-1]
            print(event["progress"], end="", file=sys.stderr, flush=True)
        elif "note" in event and event["note"] not in self.told:
            self.told.add(event["note"])
            if self.bar:  # the note takes its line, and it is drawn again below
                print(f"\r{' ' * len(self.bar)}\r", end="", file=sys.stderr)
            echo(event["note"], err=True)
            print(self.bar, end="", file=sys.stderr, flush=True)
