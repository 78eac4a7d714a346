"""Questions about marked points, with the markers kept apart from the images so that they can be varied."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from PIL import Image, ImageColor

from benchlib import files
from benchlib.benchmarks import blink, datafiles, hub, selection
from benchlib.benchmarks.blink import wording
from benchlib.benchmarks.blink.markers import drawing, finding, points, scenes
from benchlib.benchmarks.blink.markers.drawing import SHAPES, SIDES, Point, check, draw, point
from benchlib.benchmarks.blink.markers.erasing import erase
from benchlib.benchmarks.blink.markers.finding import find
from benchlib.benchmarks.blink.wording import PROBE
from benchlib.core import BenchlibError, Benchmark, ModelLike, Task, counted
from benchlib.files import images
from benchlib.files.readers import fold

__all__ = ["check", "draw", "find", "load", "redraw", "released", "styles", "wording"]
_COLOR = "|".join(ImageColor.colormap)
NAMES_A_COLOR = re.compile(
    rf"\b(({_COLOR}) (circle|ring|dot|marker|mark|point|square|cross)(e?s)?|(circled|marked) in ({_COLOR}))\b",
    re.IGNORECASE,
)
SCENES_PER_PHOTO = 3  # generated scenes for each question on the stereo photo
SHORT_NAMES = {**points.CATEGORIES, "probe": PROBE, fold(PROBE): PROBE}
DEPTH = "Relative_Depth"
APPROXIMATION = (
    "This is an approximation: BLINK's unmarked images were not released, so its markers are painted out "
    "and drawn anew. {} of {} images are left out, because their markers were not found for sure{}."
)
# Stored with a run, so that it is never paired with one whose photos were painted otherwise.
RECIPE = {"paint": 2}
Found = tuple[list[Task], Mapping[str, Any], list[str]]  # the tasks, their source, and notes on it
MAX_SCALE = 4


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
) -> Benchmark:
    """Load BLINK questions whose images are unmarked, ready for `markers.draw`.

    Args:
        data: "starter" for generated questions; "hub" or a copy of BLINK for its photos,
            with their markers painted out; or a points file of your own, or its folder.
        categories: Any of "depth", "reflectance" and "correspondence". By default, all that the data has,
            or depth for BLINK, which also has "Semantic_Correspondence" and "Functional_Correspondence".
            "probe" adds generated questions that ask only what is marked.
        limit: The most questions to take, from the categories in turn.
        count: How many scenes "starter" generates for each category. Depth and correspondence get
            a third as many stereo questions besides.
        seed: Which scenes it generates.
        side: Larger images are shrunk to this longest side, in pixels.
        shape: The shape that will be drawn. Any but "ring" takes the circles out of BLINK's own prompt.
        protocol: Whose rules read a reply, "kit" or "upstream".
        judge: A model that reads the replies that the rules cannot.
        encoding: That of a points file which is not UTF-8, such as "cp1252".

    Returns:
        A benchmark whose tasks have their points in `hidden["points"]`.

    Example:
        >>> from benchlib import markers
        >>> bench = markers.load(categories="depth", limit=2)
        >>> [task.reference for task in bench]
        ['(A)', '(B)']
        >>> [point["label"] for point in bench[0].hidden["points"]]
        ['A', 'B']
    """
    datafiles.check_whole("count", count, least=1)
    datafiles.check_whole("seed", seed, least=0)
    datafiles.check_whole("side", side, least=64)
    if isinstance(categories, str):
        categories = [name for name in categories.split(",") if name.strip()]
    categories = [SHORT_NAMES.get(fold(name), name) for name in categories] if categories else None
    real = [name for name in categories or [] if name != PROBE]
    probes = bool(categories) and real != categories
    points_file = None if data in ("starter", "hub") else points.locate(hub.local_path(data))
    if data == "starter" or (probes and not real):
        tasks, source, notes = _generated(categories, limit, count, seed)
    elif points_file:
        tasks, source, notes = _own(data, points.read(points_file, encoding), real, limit)
    else:
        tasks, source, notes = _from_photos(data, real, limit, fold(shape))
    if probes and source["data"] != "starter":
        generated, _, _ = _generated([PROBE], limit, count, seed)
        tasks, source = [*tasks, *generated], {**source, "count": count, "seed": seed}
    source = {**source, "categories": categories, "limit": limit, "side": side}
    bench = blink.build([_shrunk(task, side) for task in tasks], source, protocol=protocol, judge=judge)
    return replace(bench, notes=[*bench.notes, *notes])


def _generated(categories: selection.Names, limit: int | None, count: int, seed: int) -> Found:
    """`limit` takes from the categories in turn and in order, which keeps the answers balanced."""
    known = list(dict.fromkeys(kind.category for kind in scenes.MARKED))
    wanted = selection.names(categories or known, [*known, PROBE], "category")
    datafiles.check_limit(limit)
    kinds = [kind for kind in scenes.MARKED + scenes.PROBES if kind.category in wanted]
    chosen = _in_turn(kinds, count)[:limit]
    tasks = [kind.task(number, seed) for kind, number in chosen]
    notes = [scenes.CREDIT] if any(kind.origin == "photo" for kind, _ in chosen) else []
    return tasks, {"data": "starter", "official": False, "count": count, "seed": seed}, notes


def _in_turn(kinds: Sequence[scenes.Kind], count: int) -> list[tuple[scenes.Kind, int]]:
    """The kind and number of each question: one of each scene in every round, and photos after every third."""
    order = []
    for number in range(count):
        order += [(kind, number) for kind in kinds if kind.origin != "photo"]
        if (number + 1) % SCENES_PER_PHOTO == 0:
            order += [(kind, number // SCENES_PER_PHOTO) for kind in kinds if kind.origin == "photo"]
    return order


def _own(
    data: files.PathLike, tasks: Sequence[Task], categories: selection.Names, limit: int | None
) -> Found:
    """A user's questions, with notes on what could mislead."""
    tasks = selection.select(tasks, categories, limit=limit)
    notes = []
    pictures = len({task.cluster for task in tasks})
    if pictures < len(tasks):
        notes.append(
            f"These {len(tasks)} questions share {counted(pictures, 'image')}. Intervals and tests "
            "treat the questions on one image as a cluster, so more images narrow them most."
        )
    for task in tasks:
        named = NAMES_A_COLOR.search(task.fields["prompt"])
        if named:
            notes.append(f"A question says {named[0]!r}, which is untrue under any other colour.")
            break
    return tasks, {"data": str(data), "official": False}, notes


def _shrunk(task: Task, side: int) -> Task:
    """The task with no image larger than `side`. Markers are drawn afterwards, in the pixels that are sent."""
    pictures = list(task.images)
    marked = list(task.hidden["points"])
    for number, data in enumerate(task.images):
        image = images.to_pil(data)
        full_size = image.size
        if max(full_size) > side:
            image.thumbnail((side, side), Image.Resampling.LANCZOS)
            pictures[number] = images.to_bytes(image)
            marked = [_scaled(at, full_size, image.size) if at["image"] == number else at for at in marked]
    return replace(task, images=pictures, hidden={**task.hidden, "points": marked})


def _scaled(at: Point, old_size: tuple[int, int], new_size: tuple[int, int]) -> Point:
    """Where the middle of the point's pixel lies in the resized image."""
    x = (at["x"] + 0.5) * new_size[0] / old_size[0]
    y = (at["y"] + 0.5) * new_size[1] / old_size[1]
    return point(at["label"], x - 0.5, y - 0.5, at["image"])


# BLINK's own photos, with their markers found and painted out


def _from_photos(
    data: files.PathLike, categories: Sequence[str] | None, limit: int | None, shape: str
) -> Found:
    """BLINK's questions about points, except those whose markers were not found for sure."""
    names = selection.names(categories or [DEPTH], list(wording.LABELS), "category with labelled points")
    released = blink.load(data, names, limit=limit)
    tasks, unsure = [], []
    for task in released:
        found = finding.unmarked(task, [images.to_pil(image) for image in task.images])
        if found is None:
            unsure.append(task.id)
            continue
        marked, clean = found
        fields = {name: wording.for_any_marker(text, shape) for name, text in task.fields.items()}
        hidden = {**task.hidden, "points": marked}
        tasks.append(replace(task, fields=fields, images=list(map(images.to_bytes, clean)), hidden=hidden))
    if not tasks:
        kinds = " and ".join(names)
        raise BenchlibError(f"{data}: BLINK's markers were found in none of {len(released)} {kinds} images.")
    listed = f" ({', '.join(unsure)})" if unsure else ""
    note = APPROXIMATION.format(len(unsure), len(released), listed)
    # Not official: redrawn images must never stand beside published scores as the same benchmark.
    source = {**released.source, "official": False, "redrawn": True, "left_out": unsure}
    return tasks, {**source, "recipe": RECIPE}, [note]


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


# A base style for a marked image, and the styles that differ from it in one thing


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
    """Check the settings of a robustness study, and list its changes.

    Args:
        colors: As in `markers.draw`. The first is the base, here and in the next three.
        radii: In pixels.
        shapes: Any of "ring", "dot", "square" and "cross".
        labels: Where a label stands: any of "above", "below", "right" and "left".
        qualities: Of JPEG, from 1 to 100. The base is PNG.
        scales: Factors for the marked image's sides, up to 4. The base is 1.
        width: The line's width in pixels.
        detail: As in `markers.check`.

    Returns:
        Each style by the name of its change. The base is "none".

    Example:
        >>> from benchlib import markers
        >>> list(markers.styles(["red", "gray"], [5], qualities=[30]))
        ['none', 'color gray', 'quality 30']
    """
    check(colors, radii, width=width, detail=detail)
    if not shapes or not labels:
        raise BenchlibError("Give at least one shape and one place for the label: the first is the base.")
    shapes = selection.names(shapes, SHAPES, "shape")
    labels = selection.names(labels, SIDES, "place for the label")
    if not all(isinstance(quality, int) and 1 <= quality <= 100 for quality in qualities):
        raise BenchlibError(f"A JPEG quality is a whole number from 1 to 100, not {list(qualities)}.")
    if not all(isinstance(scale, int | float) and 0 < scale <= MAX_SCALE for scale in scales):
        raise BenchlibError(f"A scale is above 0 and at most {MAX_SCALE}, not {list(scales)}.")

    base = Style(colors[0], radii[0], shapes[0], labels[0])
    varied: dict[str, Sequence[Any]] = {
        "color": colors,
        "radius": radii,
        "shape": shapes,
        "label": labels,
        "quality": qualities,
        "scale": scales,
    }
    found = {"none": base}
    for name, values in varied.items():
        for value in values:
            if value != getattr(base, name):
                found[f"{name} {value}"] = replace(base, **{name: value})
    return found
