"""BlinkCode: code from pictures, with feedback rounds. Luo, Huang et al., GitHub YJQuantumLeap/BlinkCode."""

from typing import NamedTuple

import pandas as pd

from benchlib import files
from benchlib.benchmarks import rows, selection
from benchlib.benchmarks.about import About
from benchlib.benchmarks.blinkcode import wording
from benchlib.benchmarks.blinkcode.building import DEPTH, DETECTOR, RULES, build
from benchlib.benchmarks.blinkcode.exchange import EXPORTS, read_replies
from benchlib.benchmarks.blinkcode.extract import says_keep
from benchlib.benchmarks.blinkcode.figures import require_renderer
from benchlib.benchmarks.blinkcode.tasks import read_tasks
from benchlib.benchmarks.blinkcode.wording import fill
from benchlib.core import Benchmark, Grade, ModelLike

__all__ = [
    "ABOUT",
    "DEPTH",
    "DETECTOR",
    "EXPORTS",
    "RULES",
    "Feedback",
    "build",
    "feedback",
    "fill",
    "load",
    "published",
    "read_replies",
    "require_renderer",
    "says_keep",
]

ABOUT = About(title="BlinkCode", paper="GitHub YJQuantumLeap/BlinkCode")


class Feedback(NamedTuple):
    """All that a model may learn of its last answer."""

    code: str | None
    error: str  # empty if the code ran, whether or not it was right
    rendering: bytes | None


def feedback(grade: Grade) -> Feedback:
    """What the next round may be shown of a grade. It never tells whether the answer was right.

    Args:
        grade: The grade of the last answer, which an experiment with rounds gets from its `yield`.

    Returns:
        The answer's `code`, the `error` that it raised, and its `rendering` if it drew a figure.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blinkcode
        >>> bench = bl.load("blinkcode", ids="GSM8K-V_s1")
        >>> grade = bench.grade(bench[0], "def get_answer(): return 1 / 0")
        >>> blinkcode.feedback(grade).error
        'ZeroDivisionError...'
    """
    return Feedback(grade.extracted, grade.extra.get("feedback", ""), grade.extra.get("rendering"))


def load(
    data: files.PathLike = "starter",
    categories: selection.Names = None,
    ids: selection.Names = None,
    limit: int | None = None,
    protocol: str = "kit",
    prompts: files.PathLike = "kit",
    judge: ModelLike | None = None,
    vision: ModelLike | None = None,
    detector: str = DETECTOR,
    depth: str = DEPTH,
    max_tool_calls: int = 100,
    timeout: float = 10,
) -> Benchmark:
    """Load BlinkCode. This is what `bl.load("blinkcode", ...)` calls.

    Args:
        data: "starter", "hub", or the path of a copy of the authors' repository or of your own tasks.
        categories: Only these of the nine types.
        ids: Only these tasks.
        limit: At most this many tasks, taken from the types in turn.
        protocol: Grade by benchlib's rules ("kit") or by the authors' ("upstream").
        prompts: "kit", "upstream", a file of templates, or a folder with the authors' three files.
        judge: The model that marks figures and compares a visual program's answer with the reference.
        vision: The model that answers a visual program's questions. By default it is the judge.
        detector: The model behind a visual program's `find` and `exists`.
        depth: The model behind its `compute_depth`.
        max_tool_calls: How many different tool calls one program may make.
        timeout: The seconds of CPU time for one run of a reply's function or program.

    Returns:
        The Benchmark.

    Example:
        >>> import benchlib as bl
        >>> [task.id for task in bl.load("blinkcode", categories="MATH-V")]
        ['MATH-V_s1', 'MATH-V_s2']
    """
    texts = wording.read(prompts)
    tasks, source = read_tasks(data, lambda tasks: selection.select(tasks, categories, ids, limit))
    source |= {"categories": categories, "limit": limit, "prompts": str(prompts)}
    bench = build(tasks, source, texts, protocol, judge, vision, detector, depth, max_tool_calls, timeout)
    return rows.noted(bench)


def published() -> pd.DataFrame:
    """The scores that the authors published."""
    table = pd.read_csv(files.shipped("data", "blinkcode", "published.csv"))
    return table.assign(score=table.score / 100)
