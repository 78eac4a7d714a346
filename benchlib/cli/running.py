"""`benchlib run`, and what it shares with a sweep: the checks, the threads and the dry run."""

import collections
import itertools
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import click

from benchlib.asking import backends, batches, budget, prices
from benchlib.asking.request import now
from benchlib.cli import jobs, kernel
from benchlib.cli.jobs import Job
from benchlib.cli.kernel import Order
from benchlib.core import BenchlibError, given
from benchlib.runs import folder, frames
from benchlib.showing import costs, printing, summary
from benchlib.showing.printing import echo

Orders = dict[str, Order]  # by label
CLEAR = f"\r{'':100}\r"  # a progress bar's line


def run(
    job: Job, dry_run: bool = False, dollars: float | None = None, batch: bool = False, fresh: bool = False
) -> bool:
    """Run the job, and print what it has found. False if the budget has stopped it."""
    limits = given({"usd": dollars})
    check([job], limits, batch, dry_run)
    order = Order(job, {"budget": limits, "batch": batch, "fresh": now() if fresh else ""}, dry_run)
    echo(f"Running {job.path}", err=True)
    if dry_run:
        forecast(each(lambda _, order: kernel.execute(order), {job.path.stem: order}))
        return True

    def show(name: str, text: Any) -> None:
        if name == "progress":
            click.echo(text, nl=False, err=True)
        elif name == "note" and text not in order.told["note"]:
            click.echo(CLEAR if order.told["progress"] else "", nl=False, err=True)
            echo(text, err=True)

    if fresh and ((job.out / jobs.EXECUTED).exists() or frames.is_run(job.out)):
        folder.move_aside(job.out)
    with folder.locked(job.out, "command"):
        if limits:
            settled(job.out, limits)
        each(lambda _, order: kernel.execute(order, show), {"": order})
    if order.failed:
        raise BenchlibError(order.error)
    if order.error and has_scores(order.home):  # too few for the notebook's analysis
        summary.write(frames.results(order.home), order.home, f"{job.path.stem}, stopped by its budget")
    printing.job(order.home, order.told["note"])
    for reason in order.told["stopped"][-1:]:
        paid = budget.Account(order.home).summary()
        echo(f"{reason} So far: {paid}. Every reply is kept: change --budget and run again.")
    return not order.told["stopped"]


def has_scores(top: Path) -> bool:
    runs = frames.find(top, required=False)
    return any(row["score"] is not None for run in runs for row in frames.stored_rows(run))


def check(
    planned: Iterable[Job], limits: Mapping[str, float], batch: bool, dry_run: bool, keys: bool = True
) -> None:
    """Find what would stop the jobs later. A price can be asked for before there is a key."""
    models, known = [model for job in planned for model in job.models], prices.given()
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


def each(work: Callable[[str, Order], Order], orders: Orders, parallel: int = 1) -> Orders:
    """The executor's `map`. After Ctrl-C the kernels keep their replies in flight; a second one ends at once."""
    kernel.stop.clear()
    with ThreadPoolExecutor(parallel) as pool:
        futures = {label: pool.submit(work, label, order) for label, order in orders.items()}
        try:
            return {label: future.result() for label, future in futures.items()}
        except KeyboardInterrupt:
            kernel.stop.set()
            try:
                wait([future for future in futures.values() if not future.cancel()])
            except KeyboardInterrupt:
                os._exit(130)  # a kernel ends with its parent
            raise


def forecast(orders: Orders) -> None:
    """Print what a dry run has found."""
    estimates, uncounted, stored = {}, {}, dict[str, float]()
    for label, order in orders.items():
        if order.error:
            raise BenchlibError(f"{label}: {order.error} Nothing was requested.")
        estimates[label] = list(itertools.chain(*order.told["estimates"]))
        stored |= collections.ChainMap(*order.told["stored"])
        if causes := order.told["uncounted"]:
            uncounted[label] = causes[0]
    echo("\n".join([*costs.forecast(estimates, uncounted, stored), "Nothing was sent."]))
