"""`benchlib sweep`: reads a grid of jobs, maps them over threads or a Dask cluster, and compares their runs.

Jobs share replies through the cache and its locks, and money through the account in the sweep's folder.
"""

import contextlib
import itertools
import json
import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pydantic

from benchlib.asking import prices
from benchlib.asking.budget import UNITS, Account
from benchlib.cli import jobs, kernel, running
from benchlib.cli.jobs import Job
from benchlib.core import BenchlibError
from benchlib.files import machine, readers, yamltext
from benchlib.runs import folder, frames, parameters
from benchlib.showing import printing
from benchlib.showing.printing import echo
from benchlib.showing.report import FILE

MAX_JOBS = 10_000
MAX_LABEL = 150  # characters; a job with a long system prompt is called after its folder
UNSET = ("null", "~")
Pairs = Sequence[tuple[str, str]]


class Entries(pydantic.BaseModel):
    """What a sweep file may hold."""

    out: Path
    parameters: dict = {}
    grid: dict = {}
    parallel: pydantic.PositiveInt | None = None
    budget: dict = {}
    prices: dict = {}
    batch: bool = False
    report: str = "compare"


def read(name: str, pairs: Pairs = (), out: str | None = None) -> tuple[Entries, list[Job], Job | None]:
    """The entries, the jobs and that of the report. `pairs` and `out` replace what the file says."""
    path = jobs.find(name, kind="sweep", suffix=".yaml")
    top = yamltext.mapping(yamltext.read(readers.read_text(path), path), str(path), Entries.model_fields)
    stated = {name: value for name, value in top.items() if name == "report" or value not in UNSET}
    try:
        entries = Entries.model_validate({"out": f"runs/{path.stem}"} | stated)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        [name] = [name for name in top if name == first["loc"][0]]  # which knows its line
        raise yamltext.error(name, f"{name}: {first['msg']}.") from None
    entries.out = Path(out or entries.out).expanduser()
    if frames.is_run(entries.out):
        raise BenchlibError(f"{entries.out} holds a single run. Choose another `out` for the sweep.")
    limits = yamltext.mapping(entries.budget, "budget", UNITS)
    entries.budget = {str(unit): yamltext.amount(value, unit) for unit, value in limits.items()}
    if entries.batch and "tokens" in limits:
        raise BenchlibError(f"{path}: batches cannot keep a budget of tokens. Use `usd` or `requests`.")
    entries.prices = {**prices.given(), **prices.checked(entries.prices)}
    return entries, _jobs(entries, path, pairs), _report_job(entries, path)


def _jobs(entries: Entries, path: Path, pairs: Pairs) -> list[Job]:
    """Each is labelled by its notebook, and by the parameters that not all of them share."""
    rows = list(_combinations(entries, path))
    for name in dict(pairs):  # each replaces the name wherever it is set, or else everywhere
        values = [yamltext.text(text, f"-p {name}") for other, text in pairs if other == name]
        is_new = not any(name in row for row in rows)
        rows = [row | {name: value} if is_new or name in row else row for row in rows for value in values]
    shared = [name for name, value in rows[0].items() if all(row.get(name) == value for row in rows)]
    planned: dict[Path, Job] = {}  # equal combinations are one job
    for row in rows:
        notebook, known = _notebook(row["notebook"], path)
        typed = {str(name): _value(name, value, known) for name, value in row.items() if name != "notebook"}
        job = jobs.plan(notebook, typed, top=entries.out)
        if not planned.setdefault(job.out, job).path.samefile(notebook):
            raise BenchlibError(f"{path}: two notebooks are called {notebook.name}. Rename one.")
        label = job.label + "".join(f" {name}={value}" for name, value in typed.items() if name not in shared)
        job.label = label if len(label) <= MAX_LABEL else job.out.name
    return list(planned.values())


def _report_job(entries: Entries, path: Path) -> Job | None:
    if entries.report.lower() in (*UNSET, "none", "false", "no"):
        return None
    (notebook, known), runs = _notebook(entries.report, path), str(entries.out)
    given: dict[str, Any] = {"runs": [runs] if "runs" in known and known["runs"].takes(list) else runs}
    if entries.prices and "prices" in known:
        given["prices"] = entries.prices
    return jobs.plan(notebook, given, entries.out / "compare")


def _notebook(name: Any, sweep: Path) -> tuple[Path, dict[str, parameters.Parameter]]:
    path = jobs.find(str(name), sweep.parent)
    known = jobs.declared(path)
    if "out" not in known:
        raise BenchlibError(f"{path} needs a parameter `out`, which the sweep sets.")
    return path, known


def _combinations(entries: Entries, path: Path) -> Iterator[dict[str, Any]]:
    """Every way to choose one entry from each axis, as the file writes it."""
    axes = {name: axis if isinstance(axis, list) else [axis] for name, axis in entries.grid.items()}
    if not 0 < (count := math.prod(map(len, axes.values()))) <= MAX_JOBS:
        raise BenchlibError(f"{path}: the grid has {count:,} jobs, and may have from 1 to {MAX_JOBS:,}.")
    for row in itertools.product(*axes.values()):
        chosen, found = dict(zip(axes, row, strict=True)), {}
        places = [*(entry for entry in row if isinstance(entry, dict)), chosen, entries.parameters]
        notebooks = [place["notebook"] for place in places if "notebook" in place]
        if not notebooks:
            raise BenchlibError(f"{path}: a job has no notebook. Add `notebook: [v2c]` to `grid`.")
        _, known = _notebook(notebooks[0], path)
        for axis, entry in chosen.items():
            # A mapping holds parameters, unless its axis is itself a parameter that takes one, such as `options`.
            holds_parameters = isinstance(entry, dict) and not (axis in known and known[axis].takes(dict))
            for name, value in entry.items() if holds_parameters else [(axis, entry)]:
                if name in found:
                    raise yamltext.error(name, f"two axes of the grid set {name}.")
                found[name] = value
        yield entries.parameters | found


def _value(name: str, value: Any, known: dict[str, parameters.Parameter]) -> Any:
    """The value as its parameter's type. An error names its line."""
    try:
        if name == "out":
            raise BenchlibError("the sweep names each job's folder. Set `out` at the top of the file.")
        is_text = name in known and {str, list[str]} & set(known[name].kinds)
        return parameters.convert(known, {name: yamltext.plain(value, typed=not is_text)})[name]
    except BenchlibError as error:
        raise yamltext.error(value if isinstance(value, str) else name, error) from None


# Running the jobs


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
        echo(f"Report: {report.out / FILE}")
