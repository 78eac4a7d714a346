"""`benchlib sweep`: maps the jobs over threads or a Dask cluster, and compares their runs.

Jobs share replies through the cache and its locks, and money through the account in the sweep's folder.
"""

import contextlib
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from benchlib import files, machine, prices
from benchlib.asking.budget import Account
from benchlib.cli import kernel, running
from benchlib.cli.kernel import Order, Outcome
from benchlib.cli.sweepfile import Sweep
from benchlib.core import BenchlibError
from benchlib.runs import folder, frames
from benchlib.showing import printing, report
from benchlib.showing.printing import echo

Execute = Callable[[Order, Callable[[Mapping[str, Any]], None], Callable[[], bool]], Outcome]


def sweep(plan: Sweep, scheduler: str | None, dry_run: bool) -> bool:
    """False if the budget has stopped it. Raises BenchlibError if a job failed, once the others have ended."""
    os.environ[prices.VARIABLE] = json.dumps(plan.prices, ensure_ascii=False)
    running.check(list(plan.jobs.values()), plan.budget, plan.batch, dry_run, keys=not scheduler)
    with contextlib.ExitStack() as stack:
        execute: Execute = kernel.execute
        parallel = 8 if plan.batch else max(2, min(4, machine.CORES))  # jobs in batches mostly wait
        if not dry_run:
            stack.enter_context(folder.locked(plan.out, "command"))
        if scheduler:
            from benchlib.cli import cluster  # Dask is optional

            execute, parallel = stack.enter_context(cluster.connect(scheduler)), 256
        runner = Runner(plan, execute, plan.parallel or parallel, dry_run)
        if dry_run:
            running.forecast(runner.map(list(plan.jobs)))
            if plan.budget:
                echo(f"Spent so far: {Account(plan.out, plan.budget).summary()}.")
            return True
        running.settled(plan.out, plan.budget)
        outcomes = runner.map(list(plan.jobs))
        # What one job's batch had reserved may have stopped another, and be free now.
        while (stopped := [label for label, one in outcomes.items() if one.stopped]) and plan.batch:
            before = Account(plan.out, plan.budget)
            if before.is_spent():
                break
            outcomes |= runner.map(stopped)
            if Account(plan.out).spent == before.spent:
                break
        return _conclude(plan, outcomes)


class Runner:
    def __init__(self, plan: Sweep, execute: Execute, parallel: int, dry_run: bool) -> None:
        self.plan, self.execute, self.parallel, self.dry_run = plan, execute, parallel, dry_run
        self.labels = {job.out: label for label, job in plan.jobs.items()}
        self.told: set[str] = set()

    def map(self, labels: list[str]) -> dict[str, Outcome]:
        plan = self.plan
        shared = {"sweep": str(plan.out), "budget": plan.budget, "batch": plan.batch}
        variables = {
            "BENCHLIB_CACHE": str(files.cache_folder().absolute()),
            prices.VARIABLE: os.environ[prices.VARIABLE],
        }
        chosen = [plan.jobs[label] for label in labels]
        orders = [
            Order(job, running.command_for(job, **shared), self.dry_run, variables=variables)
            for job in chosen
        ]
        return dict(zip(labels, running.each(orders, self._work, self.parallel), strict=True))

    def _work(self, order: Order) -> Outcome:
        label = self.labels[order.job.out]

        def hear(event: Mapping[str, Any]) -> None:
            """What several jobs say is printed for the first."""
            if "note" in event and event["note"] not in self.told and not self.dry_run:
                self.told.add(event["note"])
                echo(f"{'note':12} {label}: {event['note']}")

        outcome = self.execute(order, hear, running.stop.is_set)
        if self.dry_run or running.stop.is_set():
            return outcome
        if outcome.error and not outcome.stopped:
            echo(f"{'failed':12} {label}: {outcome.error}")
        else:
            echo(f"{'stopped' if outcome.stopped else 'done':12} {label}{printing.gaps(outcome.home)}")
        return outcome


def _conclude(plan: Sweep, outcomes: Mapping[str, Outcome]) -> bool:
    echo(f"This sweep has spent {running.settled(plan.out, plan.budget).summary()}.")
    problems = []
    failed = {label: one.error for label, one in outcomes.items() if one.error and not one.stopped}
    if failed:
        label, cause = next(iter(failed.items()))
        problems.append(f"{len(failed)} of {len(plan.jobs)} jobs failed. {label}: {cause}")
    runs = frames.find(plan.out, required=False)
    if plan.report and any(row["score"] is not None for run in runs for row in frames.stored_rows(run)):
        own = {job.out.name for job in plan.jobs.values()}
        if others := sorted({run.relative_to(plan.out).parts[0] for run in runs} - own):
            echo(f"The report also covers runs in {plan.out} that are not in this grid: {', '.join(others)}.")
        order = Order(plan.report, running.command_for(plan.report))
        [made] = running.each(
            [order], lambda one: kernel.execute(one, lambda event: None, running.stop.is_set), 1
        )
        if made.error:
            problems.append(f"The report failed: {made.error}")
        else:
            echo(f"Report: {Path(made.home, report.FILE)}")
    stopped = [one.stopped for one in outcomes.values() if one.stopped]
    if stopped:
        unfinished = f"{len(stopped)} of {len(plan.jobs)} jobs are unfinished"
        echo(f"{stopped[0]} {unfinished}. Every reply is kept: change `budget` and run again.")
    if problems:
        raise BenchlibError(" ".join(problems))
    return not stopped
