"""Finds the twin whose tests a failed reply passes."""

from collections.abc import Callable
from dataclasses import replace

from benchlib.core import Ask, Grade, Reply, Status, Task

Grader = Callable[[Task, Reply, Ask | None], Grade]
# Twins are tested on the same inputs, so code that crashes or hangs on one twin's tests passes no other's.
MAY_FIT_A_TWIN = (Status.WRONG, Status.TRUNCATED)


def grade(grader: Grader, task: Task, reply: Reply, ask: Ask | None) -> Grade:
    """The grader's verdict, with `misread_as` if the same grader passes the reply for another twin.

    The verdict's detail names no twin, since `refine` shows it to the model.
    """
    verdict = grader(task, reply, ask)
    if verdict.status not in MAY_FIT_A_TWIN:
        return verdict
    for twin_id, tests in task.hidden.get("twins", {}).items():
        twin = replace(task, id=twin_id, hidden={"tests": tests})
        if grader(twin, reply, ask).status == Status.CORRECT:
            return replace(verdict, extra={**verdict.extra, "misread_as": twin_id})
    return verdict
