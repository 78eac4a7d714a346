"""Plays a run's samples into its folder, on threads and in passes.

The first pass has only stored replies. So a changed method shows, and the run can say what it reuses, before
anything is paid for. A sample that waits for a batch is played again in the next pass.
"""

import collections
import contextlib
import inspect
import signal
import threading
import time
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
from benchlib.runs.frames import Manifest, Row, row_key

Setting = Mapping[str, Any]  # a value for each varied argument of the experiment
Sample = tuple[Task, Setting, int]  # the last is its number
Answers = Generator[Any, Grade | None, None]  # yields a reply, and is sent its grade
GRACE = 10  # seconds that the replies in flight get after an interrupt
FIRST = 5  # so many samples that begin a run in the same trouble are no accident


@dataclass(frozen=True)
class Plan:
    """What is to be played. Without a model, the experiment gives stored replies."""

    experiment: Callable[..., Any]
    bench: Benchmark
    samples: Sequence[Sample]
    manifest: Manifest
    concurrency: int
    batch: bool = False
    ask_judge: bool = True
    model: Model | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)  # the benchmark's options
    options: Mapping[str, Any] = field(default_factory=dict)  # the user's
    others: Sequence[Model] = ()  # the further models that it is known to ask
    budget: float | None = None


def label(setting: Setting) -> str:
    """A setting as it stands in the column `setting`."""
    return ", ".join([f"{name}={plain(value)}" for name, value in setting.items()])


def plain(value: Any) -> Any:
    """A setting's value as JSON can hold it."""
    if isinstance(value, str | int | float | None):
        return value
    return Model.of(value).name if callable(value) else str(value)


def play(plan: Plan, path: Path, bar: tqdm) -> None:
    """What has finished is on disk, however this ends."""
    asked = command.current()
    session = Session(Records(), plan.concurrency, plan.bench.baselines, plan.batch or asked.batch)
    session.dry_run = DryRun() if asked.scratch else None
    session.no_judge = "" if plan.ask_judge else "This needs a request, and ask_judge is off."
    may_change = plan.model is not None and session.backend(plan.model).may_change
    with folder.locked(path, "run", patience=30 if asked.sweep else 0):  # a killed worker's kernel lingers
        session.records = records = Folder(path, plan.manifest, plan.bench.tasks, may_change)
        try:
            Player(plan, session, records, bar).play()
        except DifferentRun as error:
            if session.account and not session.dry_run:  # it may have paid here, so it takes no other folder
                raise BenchlibError(str(error)) from None
            records.save(records.old or records.manifest)
            raise
        finally:
            records.close()


@dataclass
class Player:
    plan: Plan
    session: Session
    records: Folder
    bar: tqdm
    first: list[str] = field(default_factory=list)  # how the first samples that were paid for have ended

    def play(self) -> None:
        plan, session, records = self.plan, self.session, self.records
        stored = [sample for sample in plan.samples if records.answered(_place(sample))]
        others = [sample for sample in plan.samples if not records.answered(_place(sample))]
        waiting = self._pass(stored)
        waiting += self._pass(others) if others and self._may_be_cached() else others
        if session.reused and plan.model:
            days = dict.fromkeys([min(session.reused.values()), max(session.reused.values())])
            replies = counted(len(session.reused), "stored reply", "stored replies")
            progress.say(f"Reusing {replies}, from {' to '.join(days)}. To ask again: fresh=True or --fresh.")
        if waiting:
            waiting = self._pay_for(waiting)
        if session.dry_run:
            progress.relay(estimates=list(session.dry_run.estimates()), stored=session.dry_run.stored)
        for warning in [*self._warnings(), *session.mixtures()]:
            records.note(warning)
        if not waiting:
            records.finish(plan.bench.tasks)

    def _may_be_cached(self) -> bool:
        """If not, the method is spared a first call that could only end at its first request."""
        model = self.plan.model
        if model is None or (reuse := self.session.backend(model).reuse) == "never":  # nothing is paid for
            return True
        return reuse == "cache" and any(cache.replies_of(model.name))

    def _pay_for(self, waiting: list[Sample]) -> list[Sample]:
        """Play these samples with the models. Returns those that the budget has left out."""
        if not self.session.dry_run:
            others = [one for one in self.plan.others if str(one) != str(self.plan.model)]
            backends.check_ahead(others, self.plan.bench.baselines)
        account = self.session.account = command.current().account(self.records.path, self.plan.budget)
        folder.settle_up(self.records.path, account)
        waiting = self._pass(waiting)
        while waiting and self.session.collect_batches():
            waiting = self._pass(waiting)
        if waiting:
            reason = account.stopped or "Open batches hold the rest of the budget."
            progress.relay(stopped=reason)
            self.records.note(f"{reason} It leaves {counted(len(waiting), 'sample')} not measured.")
        return waiting

    def _pass(self, samples: Sequence[Sample]) -> list[Sample]:
        """Play each sample once, and return those that wait for a reply. The first error stops them all."""
        pending, waiting = enumerate(samples), list[int]()
        start, done = self.bar.n, list[int]()

        def work(is_alone: bool) -> None:
            for number, sample in pending:
                if self.session.stop.is_set():
                    break
                try:
                    self._sample(sample)
                    done.append(number)
                except Deferred:
                    waiting.append(number)
                if is_alone:
                    show()

        def show() -> None:
            self.bar.set_postfix_str(prices.text(self.records.dollars) if self.records.dollars else "", False)
            self.bar.update(start + len(done) - self.bar.n)

        if self.plan.concurrency == 1:  # in the caller's thread, where its `torch.no_grad()` holds
            with self._interrupt_put_off(), contextlib.suppress(Stopped):
                work(is_alone=True)
        else:  # the further threads grade while every request slot is busy
            count = min(self.plan.concurrency + machine.CORES, len(samples))
            self._on_threads(lambda: work(is_alone=False), count, show)
        if self.session.errors:
            raise self.session.errors[0]
        return [samples[number] for number in sorted(waiting)]

    def _on_threads(self, work: Callable[[], None], count: int, show: Callable[[], None]) -> None:
        """Daemon threads, since a pool's would hold up Ctrl-C until the slowest request had ended."""

        def guarded(ended: threading.Event) -> None:
            try:
                work()
            except Stopped:
                pass
            except BaseException as error:
                self.session.fail(error)
            finally:
                ended.set()

        ends: list[threading.Event] = []  # before Python 3.13, an interrupted `Thread.join` misleads
        has_told = False
        try:
            for _ in range(count):
                ends.append(threading.Event())
                threading.Thread(target=guarded, args=(ends[-1],), daemon=True).start()
            for ended in ends:
                while not ended.wait(0.2):
                    show()
                    if self.session.errors and not has_told and not ended.wait(1):  # it may take minutes
                        progress.say(f"Stopping. {machine.without_keys(self.session.errors[0])}")
                        has_told = True
            show()
        except BaseException:
            self._wind_down(ends)
            raise

    def _wind_down(self, ends: Sequence[threading.Event]) -> bool:
        """Start no further request. True if those in flight have ended in time."""
        self.session.stop.set()
        progress.relay(interrupted=True)
        progress.say(f"Interrupted. Waiting up to {GRACE} s for the replies in flight.")
        deadline = time.monotonic() + GRACE
        return all(ended.wait(max(0, deadline - time.monotonic())) for ended in ends)

    @contextlib.contextmanager
    def _interrupt_put_off(self) -> Iterator[None]:
        """In the main thread, Ctrl-C would break off the request in flight. A second one does."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        ended, main = threading.Event(), threading.get_ident()

        def wait() -> None:
            if not self._wind_down([ended]):
                signal.pthread_kill(main, signal.SIGINT)

        waiter = threading.Thread(target=wait, daemon=True)

        def put_off(*_: object) -> None:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            waiter.start()

        signal.signal(signal.SIGINT, put_off)
        try:
            yield
        finally:
            ended.set()
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if waiter.ident:
            raise KeyboardInterrupt

    def _sample(self, sample: Sample) -> None:
        dry_run = self.session.dry_run
        try:
            for row in self._rounds(sample):
                if self.session.errors:  # the experiment may have caught the error and made up a reply
                    return
                self.records.add_row(row)
                self._watch(row)
        except Exception as error:
            if not dry_run or row_key(_place(sample))[:3] not in dry_run.guessed:
                raise
            progress.relay(uncounted=f"The method raised {type(error).__name__} on a stand-in reply.")

    def _rounds(self, sample: Sample) -> Iterator[Row]:
        """A row for each round. Once the experiment has ended or failed, its last result is carried on."""
        plan, (task, setting, _), place = self.plan, sample, _place(sample)
        first = plan.bench.images_first or task.category in plan.bench.images_first_in
        ask = Ask(self.session, task, place, plan.model, plan.defaults, plan.options, first)
        ask_judge = Ask(self.session, task, place, images_first=first, role="grade")
        answers = _answers(plan.experiment, ask, setting)
        reply: Reply | None = None
        grade: Grade | None = None
        keeps_stored = False
        for place["round"] in range(plan.manifest["rounds"]):
            ask.replies, ask_judge.replies = {}, {}
            previous, reply, carried = reply, None, False
            try:
                reply = _next_reply(answers, grade)
                if reply is None:
                    reply, carried = previous, True
                else:
                    grade = plan.bench.grade(task, reply, ask_judge)
            except NotMeasured as failure:
                grade = Grade(Status.NOT_MEASURED, detail=str(failure))
                answers.close()
            if grade is None:
                raise BenchlibError("The experiment yielded no reply.")
            # A grader that fails on a second try does not erase what it measured of the same reply before.
            if grade.score is None and reply and self.records.has_verdict(place, reply.raw):
                keeps_stored = True
                answers.close()
            if not (keeps_stored and self.records.answered(place)):
                yield self._row(ask, ask_judge, reply, grade, carried)
        if plan.manifest["rounds"] == 1 and reply and getattr(answers, "gi_yieldfrom", None):
            self.records.note("The experiment yields rounds, but `rounds` is 1: only the first is graded.")

    def _row(self, ask: Ask, ask_judge: Ask, reply: Reply | None, grade: Grade, carried: bool) -> Row:
        stored = [reply] if reply and not carried else []  # a stored reply has the tokens of its whole round
        billed = list(ask.replies.values()) if ask.model else stored
        keep = self.records.add_image
        return {
            **{name: keep(one) if isinstance(one, bytes) else one for name, one in grade.extra.items()},
            **ask.place,
            "reply": reply.raw if reply else None,
            "extracted": grade.extracted,
            "status": str(grade.status),
            "score": grade.score,
            "detail": grade.detail,
            **{name: getattr(reply, name, None) for name in ("reasoning", "finish", "served")},
            **{name: _total(getattr(answer, name) for answer in billed) for name in frames.TOKENS},
            "cut_short": any(answer.finish == "length" for answer in billed),
            "carried": carried,
            "calls": [*ask.replies, *ask_judge.replies],
        }

    def _watch(self, row: Row) -> None:
        """Say at once if a run begins with nothing but one kind of trouble."""
        if self.session.account and self.plan.model and row["round"] == 0 and row["reply"] is not None:
            self.first.append(row["status"])
            is_trouble = row["status"] not in (Status.CORRECT, Status.WRONG, Status.JUDGED)
            if is_trouble and self.first == [row["status"]] * FIRST and len(self.plan.samples) > FIRST:
                advice = "Raise max_tokens" if row["cut_short"] else "Read the replies, and check the prompt"
                told = f"The first {FIRST} samples all ended as '{row['status']}'"
                progress.say(f"{told}. {advice}. Ctrl-C keeps what is done.")

    def _warnings(self) -> Iterator[str]:
        """What makes the run's score mean less than it seems to."""
        rows = [row for row in self.records.rows if not row["carried"]]
        cut = sum(row["finish"] == "length" and row["score"] == 0 for row in rows)  # reports count these too
        if cut > len(rows) / 10 and self.plan.model and not progress.in_kernel():
            progress.say(f"{cut} of {len(rows)} samples hit the token cap and failed. Raise max_tokens.")
        cut = sum(row["cut_short"] and row["finish"] != "length" and row["score"] == 0 for row in rows)
        if cut > len(rows) / 10:
            yield f"{cut} of {len(rows)} samples failed after an earlier request hit the token cap."
        replies = collections.defaultdict(list)
        for row in rows:
            if row["reply"] and row["round"] == 0 and self.plan.model and self.plan.model.kind != "baseline":
                replies[row["task_id"], row["setting"]].append(row["reply"])
        repeats = [texts for texts in replies.values() if len(texts) > 1]
        if repeats and all(len(set(texts)) == 1 for texts in repeats):
            yield "All samples of each task are identical: the model is not sampling, so pass@k equals pass@1."


def _place(sample: Sample) -> dict[str, Any]:
    task, setting, number = sample
    return {"task_id": task.id, "setting": label(setting), "sample": number, "round": 0}


def _answers(experiment: Callable[..., Any], ask: Ask, setting: Setting) -> Answers:
    """The experiment as a generator, whether it yields its replies, returns one, or does both."""
    result = experiment(ask.task, ask, **setting)
    if not inspect.isgenerator(result):
        yield result
    elif (returned := (yield from result)) is not None:
        yield returned


def _next_reply(answers: Answers, grade: Grade | None) -> Reply | None:
    """Tell the experiment its last grade, and take its next reply. None if it has ended."""
    try:
        answer = answers.send(grade)
    except StopIteration:
        return None
    if not isinstance(answer, str | Reply):
        raise BenchlibError(f"An experiment must return a reply or text, not {type(answer).__name__}.")
    return Reply(answer) if isinstance(answer, str) else answer


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if isinstance(count, int)]
    return sum(known) if known else None
