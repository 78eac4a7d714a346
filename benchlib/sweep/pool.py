"""Works on several jobs at once, in a way that Ctrl-C can end."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from benchlib import files
from benchlib.notebook.jobs import Job
from benchlib.sweep import telling
from benchlib.sweep.grid import Sweep
from benchlib.sweep.host import Order, Outcome
from benchlib.sweep.ledger import Ledger
from benchlib.sweep.telling import Outcomes, say


@dataclass(frozen=True)
class Pool:
    """`run_order` runs a job on this machine, or on a cluster."""

    plan: Sweep
    run_order: Callable[[Order], Outcome]
    parallel: int
    ledger: Ledger
    attended: bool = False  # the one job shows its own progress

    def run(self, job: Job, rehearse: bool) -> Outcome:
        order = Order(
            job,
            rehearse,
            Path.cwd(),
            files.cache_folder().absolute(),
            prices=self.plan.prices,
            batch=self.plan.batch,
            attended=self.attended,
        )
        try:
            return self.run_order(order)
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
        with tqdm(total=len(jobs), desc=title, unit="job", disable=self.attended or None, leave=False) as bar:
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
