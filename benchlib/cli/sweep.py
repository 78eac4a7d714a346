"""`benchlib sweep`: maps the jobs over threads or a Dask cluster, and compares their runs.

Jobs share replies through the cache and its locks, and money through the account in the sweep's folder.
"""

import contextlib
import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from benchlib.asking import prices
from benchlib.asking.budget import Account
from benchlib.cli import kernel, running
from benchlib.cli.kernel import Order, Outcome
from benchlib.cli.sweepfile import Sweep
from benchlib.core import BenchlibError
from benchlib.files import machine
from benchlib.runs import folder, frames
from benchlib.showing import pages, printing
from benchlib.showing.printing import echo


def sweep(plan: Sweep, scheduler: str | None, dry_run: bool) -> bool:
    """False if the budget has stopped it. Raises BenchlibError if a job failed, once the others have ended."""
    os.environ[prices.VARIABLE] = json.dumps(plan.prices, ensure_ascii=False)
    running.check(list(plan.jobs.values()), plan.budget, plan.batch, dry_run, keys=not scheduler)
    terms = {"sweep": str(plan.out), "budget": plan.budget, "batch": plan.batch}
    orders = {label: Order(job, terms, dry_run) for label, job in plan.jobs.items()}
    with contextlib.ExitStack() as stack:
        execute: Callable[..., Outcome] = kernel.execute
        parallel = 8 if plan.batch else max(2, min(4, machine.CORES))  # jobs in batches mostly wait
        if scheduler:
            from benchlib.cli import cluster  # Dask is optional

            execute, parallel = stack.enter_context(cluster.connect(scheduler)), 256
        parallel = plan.parallel or parallel
        if dry_run:
            running.forecast(running.each(execute, orders, parallel))
            if plan.budget:
                echo(f"Spent so far: {Account(plan.out, plan.budget).summary()}.")
            return True
        stack.enter_context(folder.locked(plan.out, "command"))
        work, spent = _told(execute, plan), running.settled(plan.out, plan.budget).spent
        outcomes = running.each(work, orders, parallel)
        while plan.batch:  # what one job's batch had reserved may have stopped another, and be free now
            account = Account(plan.out, plan.budget)
            if account.lack() or account.spent == spent:
                break
            spent = account.spent
            stopped = {label: order for label, order in orders.items() if outcomes[label].stopped}
            outcomes |= running.each(work, stopped, parallel)
        return _conclude(plan, outcomes)


def _told(execute: Callable[..., Outcome], plan: Sweep) -> Callable[[Order], Outcome]:
    """Does as `execute`, and prints how each job ends. A note that several jobs make is printed for the first."""
    labels, notes = {job.out: label for label, job in plan.jobs.items()}, set[str]()

    def work(order: Order) -> Outcome:
        label = labels[order.job.out]

        def hear(event: Mapping[str, Any]) -> None:
            if "note" in event and event["note"] not in notes:
                notes.add(event["note"])
                echo(f"{'note':8} {label}: {event['note']}")

        outcome = execute(order, hear)
        if not kernel.stop.is_set():
            state = "failed" if outcome.failed else "stopped" if outcome.stopped else "done"
            trouble = f": {outcome.error}" if outcome.failed else printing.gaps(outcome.home)
            echo(f"{state:8} {label}{trouble}")
        return outcome

    return work


def _conclude(plan: Sweep, outcomes: Mapping[str, Outcome]) -> bool:
    echo(f"This sweep has spent {running.settled(plan.out, plan.budget).summary()}.")
    problems = []
    if failed := [f"{label}: {one.error}" for label, one in outcomes.items() if one.failed]:
        problems.append(f"{len(failed)} of {len(plan.jobs)} jobs failed. {failed[0]}")
    runs = frames.find(plan.out, required=False)
    if plan.report and any(row["score"] is not None for run in runs for row in frames.stored_rows(run)):
        own = {job.out.name for job in plan.jobs.values()}
        if others := sorted({run.relative_to(plan.out).parts[0] for run in runs} - own):
            echo(f"The report also covers runs in {plan.out} that are not in this grid: {', '.join(others)}.")
        [made] = running.each(kernel.execute, {"": Order(plan.report)}).values()
        if made.error:
            problems.append(f"The report failed: {made.error}")
        else:
            echo(f"Report: {made.home / pages.FILE}")
    if stopped := [one.stopped for one in outcomes.values() if one.stopped]:
        unfinished = f"{len(stopped)} of {len(plan.jobs)} jobs are unfinished"
        echo(f"{stopped[0]} {unfinished}. Every reply is kept: change `budget` and run again.")
    if problems:
        raise BenchlibError(" ".join(problems))
    return not stopped
