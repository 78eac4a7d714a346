"""`benchlib sweep`: maps the jobs over threads or a Dask cluster, and compares their runs.

Jobs share replies through the cache and its locks, and money through the account in the sweep's folder.
"""

import contextlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchlib.asking import prices
from benchlib.asking.budget import Account
from benchlib.cli import kernel, running
from benchlib.cli.jobs import Job
from benchlib.cli.sweepfile import Entries
from benchlib.core import BenchlibError
from benchlib.files import machine
from benchlib.runs import folder, frames
from benchlib.showing import pages, printing
from benchlib.showing.printing import echo


def sweep(plan: Entries, jobs: list[Job], report: Job | None, scheduler: str | None, dry_run: bool) -> bool:
    """False if the budget has stopped it. Raises BenchlibError if a job failed, once the others have ended."""
    out, budget, notes = plan.out, plan.budget, set[str]()
    os.environ[prices.VARIABLE] = json.dumps(plan.prices, ensure_ascii=False)
    running.prepare(jobs, dry_run, needs_keys=not scheduler, sweep=str(out), budget=budget, batch=plan.batch)
    execute: Callable[..., None] = kernel.execute
    parallel = plan.parallel or (256 if scheduler else 8 if plan.batch else max(2, min(4, machine.CORES)))

    def work(job: Job) -> None:
        """Prints how the job ends. A note that several jobs make is printed for the first."""

        def hear(name: str, text: Any) -> None:
            if name == "note" and text not in notes:
                notes.add(text)
                echo(f"note     {job.label}: {text}")

        execute(job, hear)
        if not kernel.stop.is_set():
            state = "failed" if job.failed else "stopped" if job.told["stopped"] else "done"
            echo(f"{state:8} {job.label}{f': {job.error}' if job.failed else printing.gaps(job.out)}")

    with contextlib.ExitStack() as stack:
        if scheduler:
            from benchlib.cli import cluster  # Dask is optional

            execute = stack.enter_context(cluster.connect(scheduler))
        if dry_run:
            running.each(execute, jobs, parallel)
            running.forecast(jobs)
            echo(f"Spent so far: {Account(out, budget).summary()}.")
            return True
        stack.enter_context(folder.locked(out, "command"))
        waiting, account = jobs, running.settled(out, budget)
        while waiting:
            running.each(work, waiting, parallel)
            before, account = account, running.settled(out, budget)
            # What one job's batch had reserved may have stopped another, and be free now.
            has_room = plan.batch and not account.lack() and account.spent != before.spent
            waiting = [job for job in jobs if has_room and job.told["stopped"]]
        echo(f"This sweep has spent {account.summary()}.")
        if report and running.has_scores(out):
            _report(report, out, jobs)
    if stopped := [job.told["stopped"][-1] for job in jobs if job.told["stopped"]]:
        unfinished = f"{len(stopped)} of {len(jobs)} jobs are unfinished"
        echo(f"{stopped[0]} {unfinished}. Every reply is kept: change `budget` and run again.")
    if failed := [job for job in jobs if job.failed]:
        raise BenchlibError(f"{len(failed)} of {len(jobs)} jobs failed. {failed[0].label}: {failed[0].error}")
    if report and report.error:
        raise BenchlibError(f"The report failed: {report.error}")
    return not stopped


def _report(report: Job, out: Path, jobs: list[Job]) -> None:
    stored = {out / run.relative_to(out).parts[0] for run in frames.find(out)}
    for other in sorted(stored - {job.out for job in jobs}):
        echo(f"The report also covers {other}, which is not in this grid.")
    running.each(kernel.execute, [report])
    if not report.error:
        echo(f"Report: {report.out / pages.FILE}")
