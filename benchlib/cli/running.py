"""`benchlib run`, and what it shares with a sweep: the checks, the threads and the dry run."""

import collections
import functools
import itertools
import os
import signal
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import click

from benchlib.asking import backends, batches, budget, prices
from benchlib.asking.request import now
from benchlib.cli import kernel
from benchlib.cli.jobs import EXECUTED, Job
from benchlib.core import BenchlibError, given
from benchlib.runs import folder, frames
from benchlib.showing import costs, printing, report
from benchlib.showing.printing import echo

CLEAR = f"\r{'':100}\r"  # a progress bar's line


def run(
    job: Job, dry_run: bool = False, usd: float | None = None, batch: bool = False, fresh: bool = False
) -> bool:
    """Run the job, and print what it has found. False if the budget has stopped it."""
    limits = given({"usd": usd})
    prepare([job], dry_run, budget=limits, batch=batch, fresh=now() if fresh else "")
    echo(f"Running {job.path}", err=True)
    if dry_run:
        each(kernel.execute, [job])
        forecast([job])
        return True

    def show(name: str, text: Any) -> None:
        if name == "progress":
            click.echo(text, nl=False, err=True)
        elif name == "note" and text not in job.told["note"]:
            click.echo(CLEAR if job.told["progress"] else "", nl=False, err=True)
            echo(text, err=True)

    if fresh and ((job.out / EXECUTED).exists() or frames.is_run(job.out)):
        folder.move_aside(job.out)
    with folder.locked(job.out, "command"):
        if limits:
            settled(job.out, limits)
        each(functools.partial(kernel.execute, hear=show), [job])
    if job.failed:
        raise BenchlibError(job.error)
    if job.error and has_scores(job.out):  # too few for the notebook's analysis
        report.of_results(frames.results(job.out), job.out, f"{job.label}, stopped by its budget")
    printing.job(job.out, job.told["note"])
    if stopped := job.told["stopped"]:
        paid = budget.Account(job.out).summary()
        echo(f"{stopped[-1]} So far: {paid}. Every reply is kept: change --budget and run again.")
    return not stopped


def has_scores(top: Path) -> bool:
    runs = frames.find(top, required=False)
    return any(row["score"] is not None for run in runs for row in frames.stored_rows(run))


def prepare(jobs: list[Job], dry_run: bool, needs_keys: bool = True, **terms: Any) -> None:
    """Give the jobs their terms, and find what would stop them later. A dry run needs no key."""
    models, known = [model for job in jobs for model in job.models], prices.given()
    for job in jobs:
        job.terms, job.dry_run = terms, dry_run
    for model in models if terms["batch"] else ():
        batches.check(model)
    if "usd" in terms["budget"] and not dry_run:
        budget.check_prices(map(str, models), known)
    if needs_keys and not dry_run:
        backends.check_keys(models)


def settled(top: Path, limits: Mapping[str, float]) -> budget.Account:
    """The account of a folder, with all that its stored runs have paid."""
    account = budget.Account(top, limits)
    for stored in frames.find(top, required=False):
        folder.settle_up(stored, account)
    return account


def each(work: Callable[[Job], None], jobs: list[Job], parallel: int = 1) -> None:
    """The executor's `map`. After Ctrl-C the kernels keep their replies in flight; a second one ends at once."""
    kernel.stop.clear()
    pool = ThreadPoolExecutor(parallel)
    try:
        for future in [pool.submit(work, job) for job in jobs]:
            while wait([future], 0.2).not_done:  # an endless wait can miss a signal that another thread gets
                pass
            future.result()
    except KeyboardInterrupt:
        kernel.stop.set()
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))  # a kernel ends with its parent
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def forecast(jobs: list[Job]) -> None:
    """Print what a dry run has found."""
    estimates, uncounted, stored = {}, {}, dict[str, float]()
    for job in jobs:
        if job.error:
            raise BenchlibError(f"{job.label}: {job.error} Nothing was requested.")
        estimates[job.label] = list(itertools.chain(*job.told["estimates"]))
        stored |= collections.ChainMap(*job.told["stored"])
        if causes := job.told["uncounted"]:
            uncounted[job.label] = causes[0]
    echo("\n".join([*costs.forecast(estimates, uncounted, stored), "Nothing was sent."]))
