"""Runs an experiment over tasks, samples and settings, on threads, into a run folder."""

import inspect
import itertools
import threading
import time
import uuid
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchlib import files, frames, models, progress, sandbox, store
from benchlib.asking import Ask, Session
from benchlib.core import BenchlibError, Benchmark, Grade, Model, NotMeasured, Reply, Status, Task
from benchlib.fingerprint import fingerprint
from benchlib.models import ModelLike, Stopped

if TYPE_CHECKING:
    import pandas as pd

Experiment = Callable[..., Any]
Cell = tuple[Task, Mapping[str, Any], int]  # a task, the values of the varied arguments, and a sample


def run(
    experiment: Experiment,
    bench: Benchmark,
    model: ModelLike,
    *,
    samples: int = 1,
    rounds: int = 1,
    vary: Mapping[str, Sequence[Any]] | None = None,
    concurrency: int = 8,
    out: files.PathLike | None = None,
    name: str | None = None,
    **options: Any,
) -> "pd.DataFrame":
    """Call `experiment(task, ask)` for every task and sample, grade what it returns, and return the results.

    An experiment with `rounds` yields one reply a round and is sent its grade; if it ends early, its last
    answer carries forward. `vary={"color": [...]}` calls it once for each value of its argument `color`.
    `options` (temperature, max_tokens, ...) go to the model; None leaves one at the benchmark's default.
    Running the same thing again resumes it.
    """
    for what, count in {"samples": samples, "rounds": rounds, "concurrency": concurrency}.items():
        if not isinstance(count, int) or count < 1:
            raise BenchlibError(f"{what} must be a whole number from 1 up, not {count!r}.")
    chosen = models.as_model(model)
    options = {k: v for k, v in options.items() if v is not None}
    users = {**options, **chosen.options}  # a Model's own options do not pass to a second model
    models.check_options(users)
    session = Session(bench, concurrency)
    backend = session.backend(chosen)
    defaults = bench.defaults(samples)
    settings = _settings(vary or {})
    name = name or str(getattr(experiment, "__name__", "experiment"))
    manifest = describe(bench, name, chosen.name, samples, rounds, settings)
    manifest |= {
        "endpoint": backend.endpoint,
        "options": {**defaults, **users},
        "user_options": sorted(users),
    }
    manifest["method"] = fingerprint(experiment)
    if backend.reuse == "run":
        manifest["method"]["model"] = fingerprint(chosen.function)
    if backend.reuse == "never":
        manifest["notes"].append(f"{chosen} is a baseline, not a model.")
        if weights := getattr(bench.baselines[models.parse(chosen)[1]], "weights", None):
            manifest["method"]["model"] = weights
    if out is None:
        identity = files.digest([manifest[key] for key in (*store.IDENTITY, "samples")])
        tag = uuid.uuid4().hex if backend.reuse == "run" else identity
        out = Path("runs", f"{files.slug(name)}-{files.slug(chosen.name)}-{tag[:8]}")
    cells = list(itertools.product(bench.tasks, settings, range(samples)))
    folder = Path(out).expanduser()
    execute(experiment, session, cells, manifest, folder, chosen, defaults, options)
    frame = frames.read(folder)
    if frame.score.isna().all() and frame.reply.isna().all():
        raise BenchlibError(f"No request succeeded. The first failure: {frame.detail.iloc[0]}")
    return frame


def describe(
    bench: Benchmark,
    experiment: str,
    model: str,
    samples: int,
    rounds: int,
    settings: Sequence[Mapping[str, Any]],
) -> dict[str, Any]:
    """The part of the manifest that asked and imported replies have in common."""
    return {
        "benchmark": bench.name,
        "experiment": experiment,
        "model": model,
        "method": None,
        "endpoint": None,
        "options": {},
        "samples": samples,
        "rounds": rounds,
        "settings": {label(setting): {k: _plain(v) for k, v in setting.items()} for setting in settings},
        "average": bench.average,
        "source": bench.source,
        "tasks": len(bench),
        "tasks_hash": files.digest([store.task_record(task) for task in bench]),
        "answer_key": files.digest(sorted([task.id, task.reference, task.hidden] for task in bench)),
        "prompts": {name: files.digest(text.encode()) for name, text in bench.prompts.items()},
        "rules": bench.rules,
        "notes": list(bench.notes),
    }


def execute(
    experiment: Experiment,
    session: Session,
    cells: Sequence[Cell],
    manifest: dict[str, Any],
    folder: Path,
    model: Model | None = None,
    defaults: Mapping[str, Any] = {},
    options: Mapping[str, Any] = {},
) -> None:
    """Play every cell into the folder. What has finished is on disk, however this ends."""
    bench = session.bench
    manifest = {**manifest, **bench.prepare()}
    with session.overseer.run(folder, asks=bool(model)), store.locked(folder):
        session.store = store.Store(folder, manifest, bench.tasks)

        def play(cell: Cell) -> None:
            task, setting, sample = cell
            place = {"task_id": task.id, "setting": label(setting), "sample": sample, "round": 0}
            ask = Ask(session, task, place, model, defaults, options)
            with session.overseer.sample(place):
                for row in _rows(_replies(experiment, task, ask, setting), ask, manifest["rounds"]):
                    if session.errors:  # the experiment may have caught it and made up a reply
                        return
                    session.store.add_row(row)

        title = f"{manifest['experiment']} · {manifest['model'].rpartition('/')[2][:32]}"
        # The extra threads grade while the others keep every request slot busy.
        try:
            _on_threads(play, cells, session.concurrency + sandbox.WORKERS, session, title)
            _warn(session.store, sampled=bool(model) and manifest["endpoint"] != models.Rule.endpoint)
            session.store.finish(bench.tasks)
        finally:
            session.store.close()


def _replies(
    experiment: Experiment, task: Task, ask: Ask, setting: Mapping[str, Any]
) -> Generator[Any, Any, None]:
    result = experiment(task, ask, **setting)
    if not inspect.isgenerator(result):
        yield result
    elif (last := (yield from result)) is not None:
        yield last


def _rows(replies: Generator[Any, Any, None], ask: Ask, rounds: int) -> Iterable[store.Row]:
    """One row for each round. After a failure, the rounds that would have followed are not measured."""
    session, task = ask.session, ask.task
    judge = Ask(session, task, ask.place, role="grade")
    reply: Reply | None = None
    grade: Grade | None = None
    for number in range(rounds):
        ask.place["round"], ask.calls, judge.calls = number, [], []
        previous, reply, carried = reply, None, False
        try:
            if reply := _next_reply(replies, grade):
                grade = session.bench.grade(task, reply, judge)
            else:
                reply, carried = previous, True
        except NotMeasured as failure:
            grade = Grade(Status.NOT_MEASURED, detail=str(failure))
            replies.close()
        if grade is None:
            raise BenchlibError("The experiment yielded no reply.")
        used = [reply for _, reply in ask.calls] if ask.model else [reply] if reply and not carried else []
        yield {
            **{k: session.store.add_image(v) if isinstance(v, bytes) else v for k, v in grade.extra.items()},
            **ask.place,
            "reply": reply and reply.raw,
            "extracted": grade.extracted,
            "status": str(grade.status),
            "score": grade.score,
            "detail": grade.detail,
            "reasoning": reply and reply.reasoning,
            "finish": reply and reply.finish,
            "served": reply and reply.served,
            "input_tokens": _total(call.input_tokens for call in used),
            "output_tokens": _total(call.output_tokens for call in used),
            "cut_short": any(call.finish == "length" for call in used),
            "carried": carried,
            "calls": [key for key, _ in ask.calls + judge.calls],
        }
    if rounds == 1 and reply and getattr(replies, "gi_yieldfrom", None):
        session.store.note("The experiment yields rounds, but `rounds` is 1: only its first reply is graded.")


def _next_reply(replies: Generator[Any, Any, None], grade: Grade | None) -> Reply | None:
    try:
        answer = replies.send(grade)
    except StopIteration:
        return None
    if not isinstance(answer, str | Reply):
        raise BenchlibError(f"An experiment must return a reply or text, not {type(answer).__name__}.")
    return answer if isinstance(answer, Reply) else Reply(answer)


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if isinstance(count, int)]
    return sum(known) if known else None


def _on_threads(
    work: Callable[[Cell], None], cells: Sequence[Cell], count: int, session: Session, title: str
) -> None:
    """Daemon threads, since a pool's would hold up Ctrl-C until the slowest request had ended."""
    pending, done = iter(cells), []

    def loop(ended: threading.Event) -> None:
        try:
            while not session.stop.is_set() and (cell := next(pending, None)):
                work(cell)
                done.append(cell)
        except Stopped:
            pass
        except BaseException as error:
            session.fail(error)
        finally:
            ended.set()

    # Events, since an interrupted `Thread.join` marks a running thread as ended before Python 3.13.
    ends: list[threading.Event] = []
    with progress.bar(len(cells), title) as bar:
        try:
            for _ in range(min(count, len(cells))):
                ends.append(threading.Event())
                threading.Thread(target=loop, args=(ends[-1],), daemon=True).start()
            for ended in ends:
                while not ended.wait(0.2):
                    bar.update(len(done) - bar.n)
            bar.update(len(done) - bar.n)
        except BaseException:
            session.stop.set()
            progress.say("Interrupted. Waiting up to 10 s for the replies in flight; run again to resume.")
            deadline = time.monotonic() + 10
            for ended in ends:
                ended.wait(max(0, deadline - time.monotonic()))
            raise
    if session.errors:
        raise session.errors[0]


def _warn(run: store.Store, sampled: bool) -> None:
    rows = [row for row in run.rows.values() if not row["carried"]]
    if (cut := sum(row["cut_short"] for row in rows)) > len(rows) / 10:
        run.note(f"{cut} of {len(rows)} samples hit the token cap, which lowers the score. Raise max_tokens.")
    if failed := [row["detail"] for row in rows if row["reply"] is None]:
        run.note(
            f"{len(failed)} of {len(rows)} samples got no reply; running again retries only those. {failed[0]}"
        )
    replies = [
        (row["task_id"], row["setting"], row["reply"]) for row in rows if row["reply"] and not row["round"]
    ]
    if sampled and len(replies) > len(set(replies)) == len({reply[:2] for reply in replies}):
        run.note(
            "All samples of each task are identical: the model is not sampling, so pass@k equals pass@1."
        )


def _settings(vary: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    for name, values in vary.items():
        if name in frames.COLUMNS:
            raise BenchlibError(f"Cannot vary {name!r}: the results already have that column.")
        if isinstance(values, str) or not values or len({str(_plain(v)) for v in values}) < len(values):
            raise BenchlibError(f"{name} needs a list of different values, not {values!r}.")
    return [dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values())]


def label(setting: Mapping[str, Any]) -> str:
    """A setting as it stands in the column `setting`."""
    return ", ".join(f"{name}={_plain(value)}" for name, value in setting.items())


def _plain(value: Any) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    return models.as_model(value).name if callable(value) else str(value)
