"""`benchlib run` with a dry run, a budget or batches: a sweep of one job, which keeps its usual folder."""

import functools
import os
from dataclasses import replace
from pathlib import Path

from benchlib import bills, frames, models, pricing
from benchlib.core import BenchlibError, Model
from benchlib.notebook import report, summary
from benchlib.notebook.jobs import Job
from benchlib.sweep import host, quote, telling
from benchlib.sweep.grid import LabelledJob, Sweep
from benchlib.sweep.host import Outcome
from benchlib.sweep.ledger import USD, Ledger
from benchlib.sweep.pool import Pool
from benchlib.sweep.telling import Outcomes, say


def dry_run(job: Job, budget: float | None, batch: bool) -> None:
    """Print what the job would request and cost."""
    _stand_in_for_keys(job)
    pool = _pool(job, budget, batch)
    rehearsed = _rehearse(pool)
    telling.forecast(pool.plan, rehearsed, pool.ledger)
    quote.tell(pool.plan, rehearsed, pool.ledger)
    say("Nothing was sent.")


def run(job: Job, budget: float | None, batch: bool) -> tuple[Path | None, str]:
    """The report, if there is one, and the reason if the budget stopped the job."""
    pool = _pool(job, budget, batch)
    if batch:
        for model in job.models:
            models.check_batches(Model(model))
    if budget is not None:
        rehearsed = _rehearse(pool)
        quote.check(pool.plan, rehearsed)
        quote.tell(pool.plan, rehearsed, pool.ledger)
    outcome = _play(pool, rehearse=False)
    if outcome.failed:
        raise BenchlibError(outcome.error)
    if not outcome.refused:
        return job.out / report.FILE, ""
    page = _own_report(job) if outcome.error else job.out / report.FILE
    spent = f"Paid so far: {telling.dollars(pool.ledger)}."
    return page, f"{pool.ledger.closed} {spent} Every reply is kept: change --budget and run again."


def _pool(job: Job, budget: float | None, batch: bool) -> Pool:
    prices = pricing.given()
    limits = {} if budget is None else {USD: budget}
    fixed = replace(job, movable=False)  # a job that moves gets a kernel without the watcher
    plan = Sweep(job.out, [LabelledJob(job.path.stem, fixed)], 1, limits, prices, report=None, batch=batch)
    ledger = Ledger(None, limits, bills.paid(job.out, prices))
    return Pool(plan, functools.partial(host.work, tell=ledger.decide), 1, ledger, attended=True)


def _play(pool: Pool, rehearse: bool) -> Outcome:
    [outcome] = pool.each(pool.plan.jobs, lambda job: pool.run(job, rehearse), "").values()
    return outcome


def _rehearse(pool: Pool) -> Outcomes:
    outcome = _play(pool, rehearse=True)
    if outcome.error:
        raise BenchlibError(f"{outcome.error} Nothing was requested.")
    return {pool.plan.jobs[0].name: outcome}


def _own_report(job: Job) -> Path | None:
    """The notebook could not analyse so few results, so they get the report of stored replies."""
    runs = frames.find(job.out, required=False)
    frame = frames.results(*runs) if runs else None
    if frame is None or frame.score.isna().all():
        return None
    return summary.write(frame, job.out, f"{job.path.stem}, stopped by its budget")


def _stand_in_for_keys(job: Job) -> None:
    """A price can be asked for before there is an account."""
    for name in job.models:
        model = Model(name)
        usual = models.SERVERS[model.kind].key_variable if model.kind in models.SERVERS else None
        variable = model.key_env or usual
        try:
            models.check_key(name)
        except BenchlibError as error:
            if variable is None or os.environ.get(variable, "").strip():
                raise
            say(f"For the real run, {error}")
            os.environ[variable] = "none"
