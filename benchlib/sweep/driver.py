"""A sweep from start to end: rehearse every cell, run those that lack something, and compare."""

import contextlib
import re
import sys
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from tqdm import tqdm

from benchlib import files, sandbox, store
from benchlib.core import BenchlibError, Model
from benchlib.notebook import execute
from benchlib.sweep import host
from benchlib.sweep.grid import Cell, Sweep
from benchlib.sweep.host import Order, Outcome
from benchlib.sweep.ledger import Ledger


def sweep(plan: Sweep, scheduler: str | None = None, dry_run: bool = False) -> bool:
    """False if the budget stopped it. Raises BenchlibError if a cell failed, once the others have ended."""
    cwd, cache = Path.cwd(), files.cache_folder().absolute()
    with contextlib.ExitStack() as stack:
        if not dry_run:
            stack.enter_context(store.locked(plan.out, "sweep"))
        ledger = Ledger(plan.out / "spent.jsonl", plan.budget)
        if scheduler:
            from benchlib.sweep import cluster

            run = stack.enter_context(cluster.connect(scheduler, ledger, [cwd / plan.out, cache]))
        else:
            for cell in plan.cells:
                cell.job.check_keys()

        def work(cell: Cell, rehearse: bool) -> Outcome:
            order = Order(cell.job, rehearse, cwd, cache)
            try:
                return run(order) if scheduler else host.work(order, ledger.answer)
            finally:
                ledger.end(cell.job.out.name)

        width = plan.parallel or (256 if scheduler else max(2, min(4, sandbox.WORKERS)))
        found = _each(plan.cells, lambda cell: work(cell, True), width, ledger, "checking")
        if wrong := [cell for cell in plan.cells if found[cell.job.out].error]:
            raise BenchlibError(f"{_failures(wrong, found)} Nothing was requested.")
        _forecast(plan, found, ledger)
        if dry_run:
            return True
        plan.out.mkdir(parents=True, exist_ok=True)
        told: set[str] = set()

        def run_cell(cell: Cell) -> Outcome:
            if ledger.closed and found[cell.job.out].now:
                _say(f"not started  {cell.label}")
                return Outcome(refused=True)
            outcome = work(cell, False)
            if not ledger.interrupted:
                _announce(cell, outcome, told)
            return outcome

        missing = [cell for cell in plan.cells if not found[cell.job.out].finished]
        outcomes = _each(missing, run_cell, width, ledger, "running")
        return _conclude(plan, outcomes, ledger)


def _say(text: str) -> None:
    tqdm.write(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text))  # a server's words hold no terminal codes
    sys.stdout.flush()


def _each(
    cells: Sequence[Cell], work: Callable[[Cell], Outcome], width: int, ledger: Ledger, label: str
) -> dict[Path, Outcome]:
    """Daemon threads, so that a second Ctrl-C ends the sweep at once."""
    pending, outcomes = iter(cells), {}

    def loop(ended: threading.Event) -> None:
        try:
            while not ledger.interrupted and (cell := next(pending, None)):
                try:
                    outcomes[cell.job.out] = work(cell)
                except Exception as error:
                    outcomes[cell.job.out] = Outcome(f"{type(error).__name__}: {error}")
        finally:
            ended.set()

    ends: list[threading.Event] = []
    with tqdm(total=len(cells), desc=label, unit="cell", disable=None, leave=False) as bar:
        try:
            for _ in range(min(width, len(cells))):
                ends.append(threading.Event())
                threading.Thread(target=loop, args=(ends[-1],), daemon=True).start()
            for ended in ends:
                while not ended.wait(0.3):
                    bar.update(len(outcomes) - bar.n)
                    bar.set_postfix_str(_spent(ledger))
        except KeyboardInterrupt:
            ledger.interrupted = True
            _say("Waiting up to 10 s for the replies in flight.")
            for ended in ends:
                ended.wait(20)
            raise
    return outcomes


def _spent(ledger: Ledger) -> str:
    return " and ".join(
        f"{amount:,}{f' of {ledger.budget[unit]:,}' if unit in ledger.budget else ''} {unit}"
        for unit, amount in ledger.spent.items()
    )


def _failures(cells: Sequence[Cell], outcomes: dict[Path, Outcome]) -> str:
    """Each cause once, with the first cell that it hit."""
    causes: dict[str, list[str]] = {}
    for cell in cells:
        causes.setdefault(outcomes[cell.job.out].error.rstrip("."), []).append(cell.label)
    parts = [
        f"{labels[0]}{f' (and {len(labels) - 1} more)' * (len(labels) > 1)}: {cause}."
        for cause, labels in causes.items()
    ]
    return " ".join(parts[:3] + [f"There are {len(parts) - 3} other causes."] * (len(parts) > 3))


def _forecast(plan: Sweep, found: dict[Path, Outcome], ledger: Ledger) -> None:
    """A request that several cells share is counted once, for the first."""
    certain = {key for outcome in found.values() for key in outcome.now}
    now: dict[str, str] = {}
    later: dict[str, str] = {}
    _say(f"{'requests':>9} {'later':>9}  cell")
    for cell in plan.cells:
        outcome, before = found[cell.job.out], (len(now), len(later))
        now |= outcome.now
        later |= {key: model for key, model in outcome.later.items() if key not in certain}
        more = f"{len(later) - before[1]:,}{'+?' * bool(outcome.uncounted)}"
        _say(f"{len(now) - before[0]:>9,} {more:>9}  {cell.label}{' (finished)' * outcome.finished}")
    first, second = Counter(now.values()), Counter(later.values())
    for model in first | second:
        _say(f"{first[model]:>9,} {second[model]:>9,}  in all to {model}")
    _say(f"{len(now):,} requests are still to be made.")
    if later:
        _say(
            f"About {len(later):,} more come later, after replies that are not yet made. They were counted "
            "with stand-in replies, so there may be more or fewer."
        )
    for cell in plan.cells:
        if cause := found[cell.job.out].uncounted:
            _say(f"Not counted to the end: {cell.label}: {cause}")
    if plan.budget:
        short = ledger.spent["requests"] + len(now) + len(later) > plan.budget.get("requests", float("inf"))
        _say(f"Spent so far: {_spent(ledger)}.{' Expect the budget to stop the sweep.' * short}")
    named = {Model(model).name for cell in plan.cells for model in cell.job.models}
    if plan.prices and (unpriced := sorted(named - set(plan.prices))):
        _say(f"No price is given for {', '.join(unpriced)}.")


def _announce(cell: Cell, outcome: Outcome, told: set[str]) -> None:
    if outcome.error and not outcome.refused:
        _say(f"failed       {cell.label}: {outcome.error}")
        return
    scores = [row["score"] for path in cell.job.out.rglob("grades.jsonl") for _, row in files.journal(path)]
    lacking = f" ({scores.count(None):,} of {len(scores):,} results not measured)" * (None in scores)
    _say(f"{'stopped' if outcome.refused else 'done':<12} {cell.label}{lacking}")
    for notice in outcome.notices:
        if notice not in told and not outcome.refused:
            told.add(notice)
            _say(f"             {notice}")


def _conclude(plan: Sweep, outcomes: dict[Path, Outcome], ledger: Ledger) -> bool:
    _say(f"This sweep has spent {_spent(ledger)}.")
    own = {cell.job.out.name for cell in plan.cells} | {"compare"}
    graded = {path.relative_to(plan.out).parts[0] for path in plan.out.rglob("grades.jsonl")}
    problems = []
    broken = {out for out, outcome in outcomes.items() if outcome.error and not outcome.refused}
    if failed := [cell for cell in plan.cells if cell.job.out in broken]:
        problems.append(f"{len(failed)} of {len(plan.cells)} cells failed. {_failures(failed, outcomes)}")
    rows = (row for path in plan.out.rglob("grades.jsonl") for _, row in files.journal(path))
    if plan.report and any(row["score"] is not None for row in rows):
        if others := sorted(graded - own):
            _say(f"The report also covers runs in {plan.out} that are not in this grid: {', '.join(others)}.")
        kernel = None if sys.stderr.isatty() else execute.Kernel(echo=lambda text: None)  # no bars in a log
        try:
            _say(f"Report: {execute.execute(plan.report, kernel)}")
        except BenchlibError as error:
            problems.append(f"The report failed: {error}")
    if stopped := sum(outcome.refused for outcome in outcomes.values()):
        _say(
            f"{ledger.closed} {stopped} of {len(plan.cells)} cells are unfinished. "
            "Every reply is kept: change `budget` and run again."
        )
    if problems:
        raise BenchlibError(" ".join(problems))
    return not stopped
