"""Plays one sample: calls the experiment, grades its reply in each round, and gives a row for each."""

import inspect
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import Any, cast

from benchlib.asking import Ask
from benchlib.core import BenchlibError, Grade, NotMeasured, Reply, Status
from benchlib.records import Row

Experiment = Callable[..., Any]
Answers = Generator[Any, Grade | None, None]  # yields a reply, and is sent its grade


def play(experiment: Experiment, ask: Ask, setting: Mapping[str, Any], rounds: int) -> Iterator[Row]:
    """A row for each round.

    Once the experiment has ended, its last reply and grade are carried into the rounds that remain.
    After a failure, what is carried is that the sample was not measured.
    """
    session, task = ask.session, ask.task
    ask_judge = Ask(session, task, ask.place, role="grade")
    answers = _answers(experiment, ask, setting)
    reply: Reply | None = None
    grade: Grade | None = None
    keep_stored = False
    for number in range(rounds):
        ask.place["round"] = number
        ask.calls, ask_judge.calls = [], []
        previous, reply, carried = reply, None, False
        try:
            reply = _next_reply(answers, grade)
            if reply is None:
                reply, carried = previous, True
            else:
                grade = session.bench.grade(task, reply, ask_judge)
        except NotMeasured as failure:
            grade = Grade(Status.NOT_MEASURED, detail=str(failure))
            answers.close()
        if grade is None:
            raise BenchlibError("The experiment yielded no reply.")
        # A grader that fails on a second try does not erase what it measured of the same reply before.
        if grade.score is None and reply and session.store.has_verdict(ask.place, reply):
            keep_stored = True
            answers.close()
        if not (keep_stored and session.store.row(ask.place)):
            yield _row(ask, ask_judge, reply, grade, carried)
    waits_for_a_grade = getattr(answers, "gi_yieldfrom", None) is not None
    if rounds == 1 and reply and waits_for_a_grade:
        session.store.note("The experiment yields rounds, but `rounds` is 1: only its first reply is graded.")


def _answers(experiment: Experiment, ask: Ask, setting: Mapping[str, Any]) -> Answers:
    """The experiment as a generator, whether it yields its replies, returns one, or does both."""
    result = experiment(ask.task, ask, **setting)
    if not inspect.isgenerator(result):
        yield result
        return
    returned = yield from result
    if returned is not None:
        yield returned


def _next_reply(answers: Answers, grade: Grade | None) -> Reply | None:
    """Tell the experiment its last grade, and take its next reply. None if it has ended."""
    try:
        answer = answers.send(grade)
    except StopIteration:
        return None
    if isinstance(answer, Reply):
        return answer
    if isinstance(answer, str):
        return Reply(answer)
    raise BenchlibError(f"An experiment must return a reply or text, not {type(answer).__name__}.")


def _row(ask: Ask, ask_judge: Ask, reply: Reply | None, grade: Grade, carried: bool) -> Row:
    if ask.model:
        billed = [answer for _, answer in ask.calls]
    elif reply and not carried:  # a stored reply carries the tokens of its whole round
        billed = [reply]
    else:
        billed = []
    row: Row = {
        **ask.place,
        "reply": reply.raw if reply else None,
        "extracted": grade.extracted,
        "status": str(grade.status),
        "score": grade.score,
        "detail": grade.detail,
        "reasoning": reply.reasoning if reply else None,
        "finish": reply.finish if reply else None,
        "served": reply.served if reply else None,
        "input_tokens": _total(answer.input_tokens for answer in billed),
        "output_tokens": _total(answer.output_tokens for answer in billed),
        "reasoning_tokens": _total(answer.reasoning_tokens for answer in billed),
        "cut_short": any(answer.finish == "length" for answer in billed),
        "carried": carried,
        "calls": [key for key, _ in ask.calls + ask_judge.calls],
    }
    extra = {
        name: ask.session.store.add_image(value) if isinstance(value, bytes) else value
        for name, value in grade.extra.items()
    }
    return cast(Row, {**extra, **row})


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if isinstance(count, int)]
    return sum(known) if known else None
