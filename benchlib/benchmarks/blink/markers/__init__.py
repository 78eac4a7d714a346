"""Questions about marked points, with the markers kept apart from the images so that they can be varied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from benchlib import files
from benchlib.benchmarks import blink, datafiles, hub, selection
from benchlib.benchmarks.blink import wording
from benchlib.benchmarks.blink.markers import drawing, finding, points, scenes
from benchlib.benchmarks.blink.markers.drawing import draw, point
from benchlib.benchmarks.blink.markers.finding import find
from benchlib.benchmarks.blink.wording import PROBE
from benchlib.core import BenchlibError, Benchmark, ModelLike, NotMeasured, Task, unknown
from benchlib.files.images import to_bytes, to_pil
from benchlib.files.readers import fold

__all__ = ["draw", "find", "load", "published", "redraw", "released", "styles", "wording"]
DETAILS = ["low", "high", "auto"]  # how finely a server looks at an image
Found = tuple[list[Task], dict[str, Any], list[str]]  # the tasks, their source, and notes on it


def load(
    data: files.PathLike = "starter",
    categories: selection.Names = None,
    limit: int | None = None,
    count: int = 24,
    seed: int = 0,
    side: int = 512,
    shape: str = "ring",
    protocol: str = "kit",
    judge: ModelLike | None = None,
    encoding: str | None = None,
    images: files.PathLike | None = None,
) -> Benchmark:
    """Load BLINK questions whose images are unmarked, ready for `markers.draw`.

    Args:
        data: "starter" for generated questions; "hub" or a copy of BLINK for its photos,
            with their markers painted out; or a points file of your own, or its folder.
        categories: Any of "depth", "reflectance" and "correspondence". By default, all that the data has,
            or depth for BLINK, which also has "Semantic_Correspondence" and "Functional_Correspondence".
            "probe" adds generated questions that ask only what is marked.
        limit: The most questions to take, from the categories in turn.
        count: How many scenes "starter" generates for each category, beside a third as many stereo photos.
        seed: Which scenes it generates.
        side: Larger images are shrunk to this longest side, in pixels.
        shape: The shape that will be drawn. Any but "ring" takes the circles out of BLINK's own prompt.
        protocol: Whose rules read a reply, "kit" or "upstream".
        judge: A model that reads the replies that the rules cannot.
        encoding: That of a points file which is not UTF-8, such as "cp1252".
        images: A further folder in which the pictures that a file names may lie.

    Returns:
        A benchmark whose tasks have their points in `hidden["points"]`.

    Example:
        >>> from benchlib import markers
        >>> [point["label"] for point in markers.load(limit=1)[0].hidden["points"]]
        ['A', 'B']
    """
    for name, value, least in [("count", count, 1), ("seed", seed, 0), ("side", side, 64)]:
        datafiles.check_whole(name, value, least)
    datafiles.check_limit(limit)
    given = categories.split(",") if isinstance(categories, str) else categories or []
    names = [wording.SHORT_NAMES.get(fold(name), name) for name in given if name.strip()]
    real = [name for name in names if name != PROBE]
    if data == "starter" or (names and not real):
        tasks, source, notes = _generated(names, limit, count, seed)
    else:
        if data != "hub" and (path := points.locate(hub.local_path(data))):
            rows = points.read(path, encoding, images)
            tasks, notes = selection.select(rows.tasks, real, limit=limit), []
            source = {"data": str(data), "official": False}
            if rows.faults:
                source["faulty_rows"] = rows.faults
        else:
            labelled = selection.names(real or "Relative_Depth", list(wording.LABELS), "category with points")
            tasks, source, notes = _painted_out(blink.load(data, labelled, limit=limit, images=images), shape)
        if PROBE in names:
            tasks += _generated([PROBE], limit, count, seed)[0]
            source |= {"count": count, "seed": seed}
    source |= {"categories": names or None, "limit": limit, "side": side}
    bench = blink.build([_shrunk(task, side) for task in tasks], source, protocol=protocol, judge=judge)
    return replace(bench, notes=[*bench.notes, *notes])


def _generated(categories: list[str], limit: int | None, count: int, seed: int) -> Found:
    """Each round has one scene of each kind, and every third the photos. So any `limit` has balanced answers."""
    known = [*wording.BY_CATEGORY, PROBE]
    wanted = selection.names(categories or known[:-1], known, "category")
    kinds = [kind for kind in scenes.MARKED + scenes.PROBES if kind.category in wanted]
    order = []
    for number in range(count):
        order += [(kind, number) for kind in kinds if kind.origin != "photo"]
        order += [(kind, number // 3) for kind in kinds if kind.origin == "photo" and number % 3 == 2]
    tasks = [kind.task(number, seed) for kind, number in order[:limit]]
    notes = [scenes.CREDIT] if any("_photo_" in task.id for task in tasks) else []
    return tasks, {"data": "starter", "official": False, "count": count, "seed": seed}, notes


def _painted_out(bench: Benchmark, shape: str) -> Found:
    """BLINK's questions about points, except those whose markers were not found for sure."""
    tasks, unsure = [], []
    for task in bench:
        try:
            marked, clean = finding.unmarked(task, list(map(to_pil, task.images)))
        except NotMeasured:
            unsure.append(task.id)
            continue
        fields = {name: wording.for_any_marker(text, fold(shape)) for name, text in task.fields.items()}
        hidden = {**task.hidden, "points": marked}
        tasks.append(replace(task, fields=fields, images=list(map(to_bytes, clean)), hidden=hidden))
    if not tasks:
        raise BenchlibError(f"{bench}. BLINK's markers were found in none of them.")
    note = (
        "This is an approximation: BLINK's unmarked images were not released, so its markers are painted out "
        f"and drawn anew. {len(unsure)} of {len(bench)} images are left out, as their markers were not found."
    )
    # Redrawn images never stand beside published scores, nor are they paired with those of another recipe.
    source = {"official": False, "redrawn": True, "left_out": unsure, "recipe": {"paint": 2}}
    return tasks, {**bench.source, **source}, [note]


def _shrunk(task: Task, side: int) -> Task:
    """The task with no image larger than `side`. Markers are drawn afterwards, in the pixels that are sent."""
    pictures, marked = [], []
    for number, data in enumerate(task.images):
        image = to_pil(data)
        size = image.size
        image.thumbnail((side, side), Image.Resampling.LANCZOS)
        pictures.append(to_bytes(image) if max(size) > side else data)
        for at in task.hidden["points"]:
            if at["image"] == number:
                x, y = np.add((at["x"], at["y"]), 0.5) * image.size / size - 0.5  # its middle is scaled
                marked.append(point(at["label"], x, y, number))
    return replace(task, images=pictures, hidden={**task.hidden, "points": marked})


def released(bench: Benchmark, images: files.PathLike | None = None) -> Benchmark:
    """The questions of `markers.load` as BLINK released them, for the control that goes with `redraw`."""
    data = bench.source["data"]
    if not bench.source.get("redrawn"):
        raise BenchlibError(f"The control needs BLINK's own photos, and {data} has no markers to paint out.")
    category_of = {task.id: task.category for task in bench if task.category != PROBE}
    original = blink.load(data, list(category_of.values()), list(category_of), images=images)
    return replace(bench, tasks=original.tasks)


def redraw(task: Task) -> list[bytes]:
    """A released task's images, with their markers painted out and drawn again in red, at the size that they had."""
    pictures = list(map(to_pil, task.images))
    redrawn = []
    for picture, markers in zip(pictures, finding.of_question(task, pictures), strict=True):
        marked = [point(marker.label, marker.x, marker.y) for marker in markers]
        clean = replace(task, images=[to_bytes(drawing.erase(picture, markers))], hidden={"points": marked})
        redrawn += draw(clean, radius=round(np.mean([marker.radius for marker in markers])))
    return redrawn


def published(varied: str) -> pd.DataFrame:
    """The `score` that BLINK's authors report for each category under each "color" or "radius"."""
    table = pd.read_csv(files.shipped("data", "markers", "published.csv"))
    table = table[table.varied == varied].rename(columns={"value": varied})
    return table.assign(score=table.accuracy / 100)[["category", varied, "score"]]


@dataclass(frozen=True)
class Style:
    """How a question's images are marked and sent."""

    color: str
    radius: float
    shape: str
    label: str
    quality: int | None = None  # of JPEG; None is PNG
    scale: float = 1


def styles(
    colors: Sequence[str],
    radii: Sequence[float],
    shapes: Sequence[str] = ("ring",),
    labels: Sequence[str] = ("above",),
    qualities: Sequence[int] = (),
    scales: Sequence[float] = (),
    width: float = 3,
    detail: str = "low",
) -> dict[str, Style]:
    """Check a study's settings, and name its changes. "none" is the base, with the first of the first four lists."""
    if detail not in DETAILS:
        raise unknown("detail", detail, DETAILS)
    if not (colors and radii and shapes and labels):
        raise BenchlibError("Give at least one colour, radius, shape and place for the label.")
    if len(set(map(drawing.rgb, colors))) < len(colors):
        raise BenchlibError(f"Give different colours, not {colors}.")
    shapes = selection.names(shapes, drawing.SHAPES, "shape")
    labels = selection.names(labels, drawing.SIDES, "place for the label")
    base = Style(colors[0], radii[0], shapes[0], labels[0])
    varied: list[Sequence] = [colors, radii, shapes, labels, qualities, scales]
    found = {"none": base}
    for (name, usual), values in zip(vars(base).items(), varied, strict=True):
        for value in values:
            drawing.check_ranges({name: value, "line width": width})
            if value != usual:
                found[f"{name} {value}"] = replace(base, **{name: value})
    return found
