"""Figure reconstruction: Webpage, Matplotlib, SVG and TikZ.

`render` is imported where it is used, so that tasks of the other types do not load the renderers.
"""

from typing import Any

from benchlib.benchmarks.blinkcode.extract import figure_code
from benchlib.benchmarks.blinkcode.judging import Judge, figure_score
from benchlib.benchmarks.blinkcode.tasks import FIGURES
from benchlib.coding import syntax
from benchlib.core import Grade, NotMeasured, Reply, Status, Task

# These renderers are programs, which can be present and still not work.
TRIALS = {
    "Webpage": "<p>A</p>",
    "TikZ": r"\documentclass[tikz]{standalone}\begin{document}\tikz\draw (0,0) -- (1,1);\end{document}",
}


def missing_renderer(kind: str) -> str | None:
    """What to tell the user if figures of this type cannot be drawn on this machine."""
    if kind not in FIGURES:
        return None
    from benchlib import render

    command = render.missing(kind)
    if not command:
        return None
    return f"{kind} tasks are not measured, since their renderer is missing: {command}"


def require_renderer(task: Task) -> None:
    """Check that a task's answer could be drawn. Call it before asking, so that no request is wasted.

    Args:
        task: Any BlinkCode task. One that is not a figure needs no renderer.

    Raises:
        NotMeasured: If the renderer is missing, or fails on a trial figure.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blinkcode
        >>> blinkcode.require_renderer(bl.load("blinkcode", ids="GSM8K-V_s1")[0])
    """
    message = missing_renderer(task.category)
    if message:
        raise NotMeasured(message)
    if task.category in TRIALS:
        from benchlib import render

        render.draw(task.category, TRIALS[task.category])


def grade(task: Task, reply: Reply, protocol: str, judge: Judge | None) -> Grade:
    """Draw the reply's figure, and have the judge mark it."""
    from benchlib import render

    require_renderer(task)
    code = figure_code(task.category, reply.raw if protocol == "upstream" else reply.text, protocol)
    # With no judge only failures get a score, and their mean is no score of the type.
    extra: dict[str, Any] = {"rendered": False, "similarity": None, "rendering": None, "one_sided": not judge}
    if protocol == "kit" and syntax.is_draft(reply):
        return Grade(Status.TRUNCATED, detail=syntax.ONLY_A_DRAFT, extra=extra)
    if code is None:
        return Grade(reply.failure, detail="The reply holds no complete code.", extra=extra)
    drawn = render.draw(task.category, code)
    extra["feedback"] = drawn.error
    if drawn.image is None:
        cut_short = reply.finish == "length" and reply.text.count("```") % 2 == 1
        status = Status.TRUNCATED if cut_short else (drawn.status or Status.RUNTIME_ERROR)
        return Grade(status, code, drawn.error, extra=extra)
    extra |= {
        "rendered": True,
        "rendering": drawn.image,
        "similarity": render.similarity(task.images[0], drawn.image),
    }
    if judge is None:
        return Grade(Status.NOT_MEASURED, code, "It drew, and there is no judge to score it.", extra=extra)
    try:
        marks, words = judge.figure(task, drawn.image)
    except NotMeasured as failure:  # the picture stands, so the rounds go on
        return Grade(Status.NOT_MEASURED, code, str(failure), extra=extra)
    extra["marks"] = " ".join(map(str, marks))
    return Grade(Status.JUDGED, code, words, figure_score(marks) / 4, extra)
