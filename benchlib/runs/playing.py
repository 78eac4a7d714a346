"""Plays a run's samples into its folder, on threads and in passes.

The first pass has only stored replies. So a changed method shows, and the run can say what it reuses, before
anything is paid for. A sample that waits for a batch is played again in the next pass.
"""

import contextlib
import inspect
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from benchlib.asking import backends, prices, progress
from benchlib.asking.ask import Ask
from benchlib.asking.dry_run import DryRun
from benchlib.asking.request import Deferred
from benchlib.asking.session import Records, Session
from benchlib.core import BenchlibError, Benchmark, Grade, Model, NotMeasured, Reply, Status, Task, counted
from benchlib.errors import DifferentRun, Stopped
from benchlib.files import cache, machine
from benchlib.runs import command, folder, frames
from benchlib.runs.folder import Folder
from benchlib.runs.frames import Manifest, Row

Setting = Mapping[str, Any]  # a value for each varied argument of the experiment
Sample = tuple[Task, Setting, int]  # the last is its number
LINGERING = 30  # seconds for which a killed worker's kernel may still hold its folder
FIRST = 5  # so many samples that begin a run in the same trouble are no accident
GRACE = 10  # seconds that the replies in flight get after an interrupt


@dataclass
class Plan:
    """What is to be played. Without a model, the experiment gives stored replies."""

    experiment: Callable[..., Any]
    bench: Benchmark
    samples: Sequence[Sample]
    manifest: Manifest
    concurrency: int
    batch: bool = False
    model: Model | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)  # the benchmark's options
    options: Mapping[str, Any] = field(default_factory=dict)  # the user's
    others: Sequence[Model] = ()  # the further models that it is known to ask
    budget: float | None = None
    no_judge: str = ""  # why no judge is asked
    statuses: list[str] = field(default_factory=list)  # of the samples that have been paid for

    def play(self, path: Path, bar: tqdm) -> None:
        """What has finished is on disk, however this ends."""
        asked = command.current()
        session = Session(Records(), self.concurrency, self.bench.baselines, self.batch or asked.batch)
        session.dry_run, session.no_judge = DryRun() if asked.scratch else None, self.no_judge
        may_change = self.model is not None and session.backend(self.model).may_change
        with folder.locked(path, "run", patience=LINGERING if asked.sweep else 0):
            session.records = records = Folder(path, self.manifest, self.bench.tasks, may_change)
            self.session, self.records, self.bar = session, records, bar
            try:
                waiting = self._pay_for(self._reuse())
                self._warn()
                if not waiting:
                    records.finish(self.bench.tasks)
            except DifferentRun as error:
                if session.account and not asked.scratch:  # it may have paid, so it takes no other folder
                    raise BenchlibError(str(error)) from None
                records.save(records.old)
                raise
            finally:
                session.stop.set()
                records.close()
        if session.dry_run:
            progress.relay(estimates=list(session.dry_run.estimates()), stored=session.dry_run.stored)

    def _reuse(self) -> list[Sample]:
        """Play the samples on stored replies alone, first those that have a row. Returns the ones that wait."""
        stored, others = list[Sample](), list[Sample]()
        for sample in self.samples:
            (stored if self.records.answered(_key(sample)) else others).append(sample)
        waiting = self._pass(stored)
        waiting += self._pass(others) if others and self._may_be_cached() else others
        if self.model and (days := sorted(self.session.reused.values())):
            replies = counted(len(days), "stored reply", "stored replies")
            span = " to ".join(sorted({days[0], days[-1]}))
            progress.say(f"Reusing {replies}, from {span}. To ask again: fresh=True or --fresh.")
        return waiting

    def _may_be_cached(self) -> bool:
        """If not, the method is spared a first call that could only end at its first request."""
        if self.model is None or (reuse := self.session.backend(self.model).reuse) == "never":
            return True  # nothing is paid for
        return reuse == "cache" and any(cache.replies_of(self.model.name))

    def _pay_for(self, waiting: list[Sample]) -> list[Sample]:
        """Play these samples with the models. Returns those that the budget has left out."""
        session, path = self.session, self.records.path
        if not waiting:
            return []
        if not session.dry_run:
            others = [one for one in self.others if str(one) != str(self.model)]
            backends.check_ahead(others, self.bench.baselines)
        account = session.account = command.current().account(path, self.budget)
        folder.settle_up(path, account)
        while (waiting := self._pass(waiting)) and session.collect_batches():
            pass
        if waiting:
            reason = account.stopped or "Open batches hold the rest of the budget."
            progress.relay(stopped=reason)
            self.records.note(f"{reason} It leaves {counted(len(waiting), 'sample')} not measured.")
        return waiting

    def _pass(self, samples: Sequence[Sample]) -> list[Sample]:
        """Play each sample once, and return those that wait for a reply. The first error stops them all."""
        session, pending, waiting = self.session, enumerate(samples), dict(enumerate(samples))

        def work() -> None:
            for number, sample in pending:
                if session.stop.is_set():
                    break
                try:
                    self._sample(sample)
                    del waiting[number]
                except (Deferred, Stopped):
                    pass
                except BaseException as error:
                    session.fail(error)

        with _interrupt_put_off(session.stop):
            if self.concurrency == 1:  # in the caller's thread, where its `torch.no_grad()` holds
                work()
            else:  # the further threads grade while every request slot is busy
                self._on_threads(work, min(self.concurrency + machine.CORES, len(samples)))
        if session.errors:
            raise session.errors[0]
        return list(waiting.values())

    def _on_threads(self, work: Callable[[], None], count: int) -> None:
        """Daemon threads, since a pool's would hold up Ctrl-C until the slowest request had ended."""
        threads, has_told = [threading.Thread(target=work, daemon=True) for _ in range(count)], False
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():
                errors = self.session.errors[:1]
                thread.join(1)
                self.bar.update(0)
                if errors and thread.is_alive() and not has_told:  # the replies in flight may take minutes
                    progress.say(f"Stopping. {machine.without_keys(*errors)}")
                    has_told = True

    def _sample(self, sample: Sample) -> None:
        session, records = self.session, self.records
        try:
            for row in self._rounds(sample):
                if session.errors:  # the experiment may have caught the error and made up a reply
                    return
                if row["score"] is None and records.has_verdict(row):
                    break  # a grader that fails on a second try does not erase what it has measured
                records.add_row(row)
                self._watch(row)
        except Exception as error:
            if not session.dry_run or _key(sample)[:3] not in session.dry_run.guessed:
                raise
            progress.relay(uncounted=f"The method raised {type(error).__name__} on a stand-in reply.")
        if records.dollars:
            self.bar.set_postfix_str(prices.text(records.dollars), refresh=False)
        self.bar.update()

    def _rounds(self, sample: Sample) -> Iterator[Row]:
        """A row for each round. Once the experiment has ended or failed, its last result is carried on."""
        (task, setting, _), place = sample, dict(zip(frames.PLACE, _key(sample), strict=True))
        first = self.bench.images_first or task.category in self.bench.images_first_in
        ask = Ask(self.session, task, place, self.model, self.defaults, self.options, first)
        ask_judge = Ask(self.session, task, place, images_first=first, role="grade")
        answers, grade = _answers(self.experiment, ask, setting), None
        reply: Reply | None = None
        for place["round"] in range(self.manifest["rounds"]):
            ask.replies, ask_judge.replies = {}, {}
            previous, reply, carried = reply, None, False
            try:
                reply = _reply(answers.send(grade))
                grade = self.bench.grade(task, reply, ask_judge)
            except StopIteration:
                if reply:  # it is a fault of the grader
                    raise
                reply, carried = previous, True
            except NotMeasured as failure:
                grade = Grade(Status.NOT_MEASURED, detail=str(failure))
                answers.close()
            if grade is None:
                raise BenchlibError("The experiment yielded no reply.")
            stored = [reply] if reply and not carried else []  # which has the tokens of its whole round
            billed = ask.replies.values() if self.model else stored
            yield {
                **{name: self._kept(value) for name, value in grade.extra.items()},
                **place,
                "reply": reply and reply.raw,
                "extracted": grade.extracted,
                "status": str(grade.status),
                "score": grade.score,
                "detail": grade.detail,
                **{name: getattr(reply, name, None) for name in ("reasoning", "finish", "served")},
                **{name: _total(billed, name) for name in frames.TOKENS},
                "cut_short": any(answer.finish == "length" for answer in billed),
                "carried": carried,
                "calls": [*ask.replies, *ask_judge.replies],
            }

        if self.manifest["rounds"] == 1 and self.model and getattr(answers, "gi_yieldfrom", None):
            self.records.note("The experiment yields rounds, but `rounds` is 1: only the first is graded.")

    def _watch(self, row: Row) -> None:
        """Say at once if a paid run begins with nothing but one kind of trouble."""
        if self.session.account and row["round"] == 0 and row["reply"] is not None:
            self.statuses.append(status := row["status"])
            is_trouble = status not in (Status.CORRECT, Status.WRONG, Status.JUDGED)
            if is_trouble and self.statuses == [status] * FIRST and len(self.samples) > FIRST:
                advice = "Raise max_tokens" if row["cut_short"] else "Read the replies, and check the prompt"
                progress.say(f"The first {FIRST} samples all ended as '{status}'. {advice}.")

    def _kept(self, value: Any) -> Any:
        return self.records.add_image(value) if isinstance(value, bytes) else value

    def _warn(self) -> None:
        """Tell what makes the run's score mean less than it seems to."""
        note, rows = self.records.note, [row for row in self.records.rows.values() if not row["carried"]]
        for mixture in self.session.mixtures():
            note(mixture)
        if self.model is None or self.model.kind == "baseline":
            return
        cut = [row["finish"] for row in rows if row["cut_short"] and row["score"] == 0]
        last, earlier = cut.count("length"), len(cut) - cut.count("length")
        if last > len(rows) / 10 and not progress.in_kernel():  # reports count these too
            progress.say(f"{last} of {len(rows)} samples hit the token cap and failed. Raise max_tokens.")
        if earlier > len(rows) / 10:
            note(f"{earlier} of {len(rows)} samples failed after an earlier request hit the token cap.")
        replies = [
            (row["task_id"], row["setting"], row["reply"])
            for row in rows
            if row["reply"] and not row["round"]
        ]
        if len(replies) > len(set(replies)) == len({reply[:2] for reply in replies}):
            note("All samples of each task are identical: the model is not sampling, so pass@k is pass@1.")


def label(setting: Setting) -> str:
    """A setting as it stands in the column `setting`."""
    return ", ".join([f"{name}={plain(value)}" for name, value in setting.items()])


def plain(value: Any) -> Any:
    """A setting's value as JSON can hold it."""
    if isinstance(value, str | int | float | None):
        return value
    return Model.of(value).name if callable(value) else str(value)


def _key(sample: Sample) -> frames.Key:
    """That of the sample's first row."""
    task, setting, number = sample
    return task.id, label(setting), number, 0


def _answers(experiment: Callable[..., Any], ask: Ask, setting: Setting) -> Generator[Any, Any, None]:
    """The experiment as a generator that is sent each grade, whether it yields its replies, returns one, or both."""
    result = experiment(ask.task, ask, **setting)
    if not inspect.isgenerator(result):
        yield result
    elif (returned := (yield from result)) is not None:
        yield returned


def _reply(answer: object) -> Reply:
    if not isinstance(answer, str | Reply):
        raise BenchlibError(f"An experiment must return a reply or text, not {type(answer).__name__}.")
    return Reply(answer) if isinstance(answer, str) else answer


def _total(replies: Iterable[Reply], tokens: str) -> int | None:
    known = [count for reply in replies if isinstance(count := getattr(reply, tokens), int)]
    return sum(known) if known else None


@contextlib.contextmanager
def _interrupt_put_off(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C sets `stop`, and takes effect after the replies in flight or GRACE. A second one does at once."""
    ended, main, usual = threading.Event(), threading.get_ident(), signal.default_int_handler
    if main != threading.main_thread().ident or signal.getsignal(signal.SIGINT) is not usual:
        yield
        return

    def wait() -> None:
        stop.set()
        progress.relay(interrupted=True)
        progress.say(f"Interrupted. Waiting up to {GRACE} s for the replies in flight.")
        if not ended.wait(GRACE):
            signal.pthread_kill(main, signal.SIGINT)

    def put_off(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        threading.Thread(target=wait, daemon=True).start()

    signal.signal(signal.SIGINT, put_off)
    try:
        yield
    finally:
        ended.set()
        was_interrupted = signal.signal(signal.SIGINT, usual) is usual
    if was_interrupted:
        raise KeyboardInterrupt
