"""`benchlib sweep`: maps the jobs over threads or a Dask cluster, and compares their runs.

Jobs share replies through the cache and its locks, and money through the account in the sweep's folder.
"""

import contextlib
import json
import os
from collections.abc import Callable, Iterable
from typing import Any

from benchlib.asking import prices
from benchlib.asking.budget import Account
from benchlib.cli import kernel, running
from benchlib.cli.kernel import Order
from benchlib.cli.sweepfile import Sweep
from benchlib.core import BenchlibError
from benchlib.files import machine
from benchlib.runs import folder, frames
from benchlib.showing import pages, printing
from benchlib.showing.printing import echo


def sweep(plan: Sweep, scheduler: str | None, dry_run: bool) -> bool:
    """False if the budget has stopped it. Raises BenchlibError if a job failed, once the others have ended."""
    os.environ[prices.VARIABLE] = json.dumps(plan.prices, ensure_ascii=False)
    running.check(plan.jobs.values(), plan.budget, plan.batch, dry_run, keys=not scheduler)
    terms, notes = {"sweep": str(plan.out), "budget": plan.budget, "batch": plan.batch}, set[str]()
    execute: Callable[..., Order] = kernel.execute
    parallel = 256 if scheduler else 8 if plan.batch else max(2, min(4, machine.CORES))  # batches mostly wait

    def work(label: str, order: Order) -> Order:
        """Prints how the job ends. A note that several jobs make is printed for the first."""

        def hear(name: str, text: Any) -> None:
            if name == "note" and not dry_run and text not in notes:
                notes.add(text)
                echo(f"{'note':8} {label}: {text}")

        order = execute(order, hear)
        if not (dry_run or kernel.stop.is_set()):
            state = "failed" if order.failed else "stopped" if order.told["stopped"] else "done"
            echo(f"{state:8} {label}{f': {order.error}' if order.failed else printing.gaps(order.home)}")
        return order

    def play(labels: Iterable[str]) -> running.Orders:
        orders = {label: Order(plan.jobs[label], terms, dry_run) for label in labels}
        return running.each(work, orders, plan.parallel or parallel)

    with contextlib.ExitStack() as stack:
        if scheduler:
            from benchlib.cli import cluster  # Dask is optional

            execute = stack.enter_context(cluster.connect(scheduler))
        if dry_run:
            running.forecast(play(plan.jobs))
            echo(f"Spent so far: {Account(plan.out, plan.budget).summary()}.")
            return True
        stack.enter_context(folder.locked(plan.out, "command"))
        before, ended = running.settled(plan.out, plan.budget), play(plan.jobs)
        account = running.settled(plan.out, plan.budget)
        # What one job's batch had reserved may have stopped another, and be free now.
        while plan.batch and not account.lack() and account.spent != before.spent:
            ended |= play(label for label, order in ended.items() if order.told["stopped"])
            before, account = account, running.settled(plan.out, plan.budget)
        echo(f"This sweep has spent {account.summary()}.")
        return _conclude(plan, ended)


def _conclude(plan: Sweep, ended: running.Orders) -> bool:
    problems = []
    if failed := [f"{label}: {order.error}" for label, order in ended.items() if order.failed]:
        problems.append(f"{len(failed)} of {len(ended)} jobs failed. {failed[0]}")
    if plan.report and running.has_scores(plan.out):
        stored = {run.relative_to(plan.out).parts[0] for run in frames.find(plan.out)}
        if others := sorted(stored - {job.out.name for job in plan.jobs.values()}):
            echo(f"The report also covers runs in {plan.out} that are not in this grid: {', '.join(others)}.")
        made = running.each(lambda _, order: kernel.execute(order), {"": Order(plan.report, {})})[""]
        if made.error:
            problems.append(f"The report failed: {made.error}")
        else:
            echo(f"Report: {made.home / pages.FILE}")
    if stopped := [reason for order in ended.values() for reason in order.told["stopped"][-1:]]:
        unfinished = f"{len(stopped)} of {len(ended)} jobs are unfinished"
        echo(f"{stopped[0]} {unfinished}. Every reply is kept: change `budget` and run again.")
    if problems:
        raise BenchlibError(" ".join(problems))
    return not stopped
