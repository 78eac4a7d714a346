"""A sweep from start to end: rehearse every job, run those that lack something, and compare."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from benchlib import files, frames, machine, store
from benchlib.core import BenchlibError, Model
from benchlib.notebook import execute
from benchlib.notebook.jobs import Job
from benchlib.sweep import host, telling
from benchlib.sweep.grid import REPORT_FOLDER, Sweep
from benchlib.sweep.host import Order, Outcome
from benchlib.sweep.ledger import Ledger
from benchlib.sweep.telling import Outcomes, say

# How many jobs run at once, unless the file sets `parallel`.
PARALLEL_HERE = max(2, min(4, machine.CORES))
PARALLEL_ON_CLUSTER = 256


def sweep(plan: Sweep, scheduler: str | None = None, dry_run: bool = False) -> bool:
    """Run a sweep, and return False if the budget stopped it.

    Raises BenchlibError if a job failed, once the others have ended.
    """
    with contextlib.ExitStack() as stack:
        if not dry_run:
            stack.enter_context(store.locked(plan.out, "sweep"))
        ledger = Ledger(plan.out / "spent.jsonl", plan.budget)
        if scheduler:
            from benchlib.sweep import cluster  # Dask is optional

            shared = [plan.out.absolute(), files.cache_folder().absolute()]
            run_order = stack.enter_context(cluster.connect(scheduler, ledger, shared))
            pool = _Pool(run_order, plan.parallel or PARALLEL_ON_CLUSTER, ledger)
        else:
            for job in plan.jobs:
                job.check_keys()
            run_order = functools.partial(host.work, tell=ledger.decide)
            pool = _Pool(run_order, plan.parallel or PARALLEL_HERE, ledger)

        rehearsed = _rehearse_all(plan, pool)
        telling.forecast(plan, rehearsed, ledger)
        if dry_run:
            return True
        outcomes = _run_unfinished(plan, pool, rehearsed)
        return _conclude(plan, outcomes, ledger)


@dataclass(frozen=True)
class _Pool:
    """Works on several jobs at once, on this machine or on a cluster."""

    run_order: Callable[[Order], Outcome]
    parallel: int
    ledger: Ledger

    def run(self, job: Job, rehearse: bool) -> Outcome:
        try:
            return self.run_order(Order(job, rehearse, Path.cwd(), files.cache_folder().absolute()))
        finally:
            self.ledger.end(job.name)

    def each(self, jobs: Sequence[Job], work: Callable[[Job], Outcome], title: str) -> Outcomes:
        """Call `work` for each job, on daemon threads, so that a second Ctrl-C ends the sweep at once."""
        pending = iter(jobs)
        outcomes: dict[str, Outcome] = {}

        def take_jobs(ended: threading.Event) -> None:
            try:
                for job in pending:
                    if self.ledger.interrupted:
                        break
                    outcomes[job.name] = _never_raising(work, job)
            finally:
                ended.set()

        ends: list[threading.Event] = []
        with tqdm(total=len(jobs), desc=title, unit="job", disable=None, leave=False) as bar:
            try:
                for _ in range(min(self.parallel, len(jobs))):
                    ends.append(threading.Event())
                    threading.Thread(target=take_jobs, args=(ends[-1],), daemon=True).start()
                for ended in ends:
                    while not ended.wait(0.3):
                        bar.update(len(outcomes) - bar.n)
                        bar.set_postfix_str(telling.spent(self.ledger))
            except KeyboardInterrupt:
                self.ledger.interrupted = True
                say("Waiting up to 10 s for the replies in flight.")
                for ended in ends:
                    ended.wait(20)
                raise
        return outcomes


def _never_raising(work: Callable[[Job], Outcome], job: Job) -> Outcome:
    try:
        return work(job)
    except Exception as error:
        return Outcome(f"{type(error).__name__}: {error}")


def _rehearse_all(plan: Sweep, pool: _Pool) -> Outcomes:
    """What each job lacks. A mistake in any of them stops the sweep before its first request."""
    rehearsed = pool.each(plan.jobs, lambda job: pool.run(job, rehearse=True), "checking")
    wrong = [job for job in plan.jobs if rehearsed[job.name].error]
    if wrong:
        raise BenchlibError(f"{telling.failures(plan, wrong, rehearsed)} Nothing was requested.")
    return rehearsed


def _run_unfinished(plan: Sweep, pool: _Pool, rehearsed: Outcomes) -> Outcomes:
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
