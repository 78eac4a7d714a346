"""BLINK's own photos, with their markers found and painted out, so that others can be drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from benchlib import files, images
from benchlib.benchmarks import blink, selection
from benchlib.core import BenchlibError, Benchmark, Task
from benchlib.overlay import drawing, finding, wording
from benchlib.overlay.erasing import erase

DEPTH = "Relative_Depth"
APPROXIMATION = (
    "This is an approximation: BLINK's unmarked images were not released, so its markers are painted out "
    "and drawn anew. {} of {} images are left out, because their markers were not found for sure{}."
)
RECIPE = {
    "paint": 2
}  # stored with a run, so that it is never paired with one whose photos were painted otherwise
Found = tuple[list[Task], Mapping[str, Any], list[str]]  # the tasks, their source, and notes on it


def load(data: files.PathLike, categories: Sequence[str] | None, limit: int | None, shape: str) -> Found:
    """BLINK's questions about points, except those whose markers were not found for sure."""
    names = selection.names(categories or [DEPTH], list(wording.LABELS), "category with labelled points")
    released = blink.load(data, names, limit=limit)
    tasks, unsure = [], []
    for task in released:
        clean = _unmarked(task)
        if clean is None:
            unsure.append(task.id)
        else:
            fields = {name: wording.for_any_marker(text, shape) for name, text in clean.fields.items()}
            tasks.append(replace(clean, fields=fields))
    if not tasks:
        kinds = " and ".join(names)
        raise BenchlibError(f"{data}: BLINK's markers were found in none of {len(released)} {kinds} images.")
    listed = f" ({', '.join(unsure)})" if unsure else ""
    note = APPROXIMATION.format(len(unsure), len(released), listed)
    # Not official: redrawn images must never stand beside published scores as the same benchmark.
    source = {**released.source, "official": False, "redrawn": True, "left_out": unsure}
    return tasks, {**source, "recipe": RECIPE}, [note]


def _unmarked(task: Task) -> Task | None:
    """The task with its markers painted out and kept as points; None unless they are found for sure."""
    pictures = [images.to_pil(data) for data in task.images]
    found = finding.of_question(task, pictures)
    if found is None:
        return None
    clean = [erase(picture, markers) for picture, markers in zip(pictures, found, strict=True)]
    hidden = {**task.hidden, "points": [marker.point for markers in found for marker in markers]}
    return replace(task, images=[images.to_bytes(picture) for picture in clean], hidden=hidden)


def released(bench: Benchmark) -> Benchmark:
    """Load the questions of a marker study as BLINK released them, for the control that goes with `redraw`.

    Args:
        bench: From `markers.load`, on BLINK's own photos.

    Returns:
        The same questions under the same rules, with BLINK's markers still in the images.

    Example:
        >>> from benchlib import markers
        >>> markers.released(markers.load(limit=1))
        Traceback (most recent call last):
        benchlib...BenchlibError: The control needs BLINK's own photos, and starter has no markers to paint out.
    """
    data = bench.source["data"]
    if not bench.source.get("redrawn"):
        raise BenchlibError(f"The control needs BLINK's own photos, and {data} has no markers to paint out.")
    tasks = [task for task in bench if task.category != wording.PROBE]
    original = blink.load(data, sorted({task.category for task in tasks}), ids=[task.id for task in tasks])
    return replace(bench, tasks=original.tasks)


def redraw(task: Task) -> list[bytes]:
    """Paint out the markers in a task's images, and draw them again in red and at the size that they had.

    Args:
        task: A question with labelled points, whose markers are in its images.

    Returns:
        The images, as PNG.

    Example:
        >>> import benchlib as bl
        >>> from benchlib import markers
        >>> task = bl.load("blink", categories="Relative_Depth")[0]
        >>> [redrawn] = markers.redraw(task)
        >>> markers.find(redrawn) == markers.find(task.images[0])
        True
    """
    pictures = [images.to_pil(data) for data in task.images]
    found = finding.of_question(task, pictures)
    if found is None:
        raise BenchlibError(f"{task.id}: its markers were not found for sure.")
    redrawn = []
    for picture, markers in zip(pictures, found, strict=True):
        points = [{**marker.point, "image": 0} for marker in markers]
        clean = replace(task, images=[images.to_bytes(erase(picture, markers))], hidden={"points": points})
        redrawn += drawing.draw(clean, radius=round(sum(marker.radius for marker in markers) / len(markers)))
    return redrawn
