"""Small programs that each do one kind of BLINK question, as `baseline:edges`, `baseline:depth` and so on.

A specialist measures what the question asks about. A shortcut measures something easier that often goes with it.
Both see the images as they were sent. A question of another kind is not measured.
"""

from benchlib.core import BenchlibError, NotMeasured, Task, unknown
from benchlib.overlay import wording
from benchlib.specialists import reports
from benchlib.specialists.checkpoints import MODELS, network
from benchlib.specialists.specialist import Specialist

__all__ = [
    "BASELINES",
    "MODELS",
    "PIECES",
    "SHORTCUTS",
    "SPECIALISTS",
    "Specialist",
    "available",
    "for_task",
    "measurements",
]

PIECES = ("the second image", "the third image")
_, CLOSER = wording.DEPTH
_, DARKER = wording.REFLECTANCE
_, MATCHES = wording.CORRESPONDENCE

SPECIALISTS = {
    "edges": Specialist("seam_fit", ["Jigsaw"], 3, PIECES, reports.SEAMS),
    "dinov2": Specialist("likeness", ["Visual_Similarity", "Art_Style"], 3, PIECES, reports.LIKENESS),
    "depth": Specialist("nearness", ["Relative_Depth"], 1, CLOSER, reports.NEARNESS),
    "patches": Specialist("patch_fit", wording.MATCHING, 2, MATCHES, reports.PATCHES),
}
SHORTCUTS = {
    "lower": Specialist("lowness", ["Relative_Depth"], 1, CLOSER),
    "darker": Specialist("darkness", ["Relative_Reflectance"], 1, DARKER),
    "unmoved": Specialist("stillness", wording.MATCHING, 2, MATCHES),
}
BASELINES = {**SPECIALISTS, **SHORTCUTS}


def for_task(task: Task) -> str | None:
    """Name the specialist that measures a task's category.

    Args:
        task: A question of BLINK, or one in its manner.

    Returns:
        The name that follows `baseline:`, or None if the category has no specialist.

    Example:
        >>> import benchlib as bl
        >>> from benchlib import specialists
        >>> specialists.for_task(bl.Task("q1", "Jigsaw", {}))
        'edges'
    """
    for name, specialist in SPECIALISTS.items():
        if task.category in specialist.categories:
            return name
    return None


def available(name: str) -> bool:
    """Find out whether a specialist can run here, by loading its pretrained model if it has one.

    Args:
        name: A specialist, as `for_task` names it.

    Returns:
        False if its weights cannot be had, or torch and transformers are not installed.

    Example:
        >>> from benchlib import specialists
        >>> specialists.available("edges")
        True
    """
    if name not in BASELINES:
        raise unknown("specialist", name, BASELINES)
    method = BASELINES[name].function
    if method in MODELS:
        try:
            network(method)
        except BenchlibError:
            return False
    return True


def measurements(task: Task) -> str:
    """Put into words what the category's specialist measures on a task's images, without its answer.

    Args:
        task: A question for which `for_task` names a specialist that is `available`.

    Returns:
        What was measured, a number for each marker or image, and which way the numbers run.
        Raises NotMeasured if there is no specialist, or if it cannot measure these images.

    Example:
        >>> import benchlib as bl
        >>> from benchlib import specialists
        >>> print(specialists.measurements(bl.load("blink", categories="Jigsaw")[0]))
        A program put each piece into the hole of image 1, and measured the mean difference in colour ...
        Difference with image 2: ...
        Difference with image 3: ...
        A smaller difference means that the picture continues more smoothly across the seam.
    """
    specialist = SPECIALISTS.get(for_task(task) or "")
    if specialist is None or specialist.report is None:
        raise NotMeasured(f"No specialist measures {task.category}.")
    values, _ = specialist.measure(task, task.images)
    return specialist.report.text(values)
