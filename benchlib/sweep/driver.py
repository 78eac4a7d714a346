"""A sweep from start to end: rehearse every job, run those that lack something, and compare."""

import contextlib
import functools
import sys
from pathlib import Path

from benchlib import bills, files, frames, machine, store
from benchlib.core import BenchlibError, Model
from benchlib.notebook import execute
from benchlib.notebook.jobs import Job
from benchlib.sweep import host, quote, telling
from benchlib.sweep.grid import REPORT_FOLDER, Sweep
from benchlib.sweep.host import Outcome
from benchlib.sweep.ledger import Ledger
from benchlib.sweep.pool import Pool
from benchlib.sweep.telling import Outcomes, say

# How many jobs run at once, unless the file sets `parallel`.
PARALLEL_HERE = max(2, min(4, machine.CORES))
PARALLEL_IN_BATCHES = 8  # they mostly wait
PARALLEL_ON_CLUSTER = 256


def sweep(plan: Sweep, scheduler: str | None = None, dry_run: bool = False) -> bool:
    """Run a sweep, and return False if the budget stopped it.

    Raises BenchlibError if a job failed, once the others have ended.
    """
    with contextlib.ExitStack() as stack:
        if not dry_run:
            stack.enter_context(store.locked(plan.out, "sweep"))
        ledger = Ledger(plan.out / "spent.jsonl", plan.budget, bills.paid(plan.out, plan.prices))
        if scheduler:
            from benchlib.sweep import cluster  # Dask is optional

            shared = [plan.out.absolute(), files.cache_folder().absolute()]
            run_order = stack.enter_context(cluster.connect(scheduler, ledger, shared))
            pool = Pool(plan, run_order, plan.parallel or PARALLEL_ON_CLUSTER, ledger)
        else:
            for job in plan.jobs:
                job.check_keys()
            run_order = functools.partial(host.work, tell=ledger.decide)
            usual = PARALLEL_IN_BATCHES if plan.batch else PARALLEL_HERE
            pool = Pool(plan, run_order, plan.parallel or usual, ledger)

        rehearsed = _rehearse_all(plan, pool)
        telling.forecast(plan, rehearsed, ledger)
        quote.tell(plan, rehearsed, ledger)
        if dry_run:
            return True
        quote.check(plan, rehearsed)
        outcomes = _run_unfinished(plan, pool, rehearsed)
        return _conclude(plan, outcomes, ledger)


def _rehearse_all(plan: Sweep, pool: Pool) -> Outcomes:
    """What each job lacks. A mistake in any of them stops the sweep before its first request."""
    rehearsed = pool.each(plan.jobs, lambda job: pool.run(job, rehearse=True), "checking")
    wrong = [job for job in plan.jobs if rehearsed[job.name].error]
    if wrong:
        raise BenchlibError(f"{telling.failures(plan, wrong, rehearsed)} Nothing was requested.")
    return rehearsed


def _run_unfinished(plan: Sweep, pool: Pool, rehearsed: Outcomes) -> Outcomes:
    plan.out.mkdir(parents=True, exist_ok=True)
    pool.ledger.on_notice = telling.Notices(plan).tell
    blocked: dict[str, str] = {}  # the cause, by the model as a job names it, so with its server and key

    def run_job(job: Job) -> Outcome:
        for model in _still_to_ask(job, rehearsed[job.name]):
            if model in blocked:
                telling.status("not started", f"{plan.label(job)}: {Model(model).name} takes no request.")
                return Outcome(blocked[model])
        if pool.ledger.closed and rehearsed[job.name].now:
            telling.status("not started", plan.label(job))
            return Outcome(refused=True)
        outcome = pool.run(job, rehearse=False)
        for model in job.models:
            if Model(model).name == outcome.blocked:
                blocked[model] = outcome.error
        if not pool.ledger.interrupted:
            telling.announce(plan.label(job), job.out, outcome)
        return outcome

    unfinished = [job for job in plan.jobs if not rehearsed[job.name].finished]
    return pool.each(unfinished, run_job, "running")


def _still_to_ask(job: Job, rehearsed: Outcome) -> list[str]:
    names = {*rehearsed.now.values(), *rehearsed.later.values()}
    return [model for model in job.models if Model(model).name in names]


def _conclude(plan: Sweep, outcomes: Outcomes, ledger: Ledger) -> bool:
    """Write the report, and tell what failed or is unfinished. False if the budget stopped a job."""
    say(f"This sweep has spent {telling.spent(ledger)}.")
    problems = []
    failed = [job for job in plan.jobs if job.name in outcomes and outcomes[job.name].failed]
    if failed:
        causes = telling.failures(plan, failed, outcomes)
        problems.append(f"{len(failed)} of {len(plan.jobs)} jobs failed. {causes}")

    if plan.report and _has_scores(plan.out):
        _name_other_runs(plan)
        try:
            say(f"Report: {_write_report(plan.report)}")
        except BenchlibError as error:
            problems.append(f"The report failed: {error}")

    stopped = [outcome for outcome in outcomes.values() if outcome.refused]
    if stopped:
        say(
            f"{ledger.closed} {len(stopped)} of {len(plan.jobs)} jobs are unfinished. "
            "Every reply is kept: change `budget` and run again."
        )
    if problems:
        raise BenchlibError(" ".join(problems))
    return not stopped


def _has_scores(folder: Path) -> bool:
    rows = (row for run in frames.graded_runs(folder) for row in frames.stored_rows(run))
    return any(row["score"] is not None for row in rows)


def _name_other_runs(plan: Sweep) -> None:
    own = {job.name for job in plan.jobs} | {REPORT_FOLDER}
    graded = {run.relative_to(plan.out).parts[0] for run in frames.graded_runs(plan.out) if run != plan.out}
    others = sorted(graded - own)
    if others:
        say(f"The report also covers runs in {plan.out} that are not in this grid: {', '.join(others)}.")


def _write_report(report: Job) -> Path:
    if sys.stderr.isatty():
        return execute.execute(report)
    return execute.execute(report, execute.Kernel(echo=lambda text: None))  # no progress bars in a log
