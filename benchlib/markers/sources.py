"""Loads questions whose markers can be drawn anew: generated, recovered from BLINK, or a user's own."""

import re
from collections.abc import Sequence
from dataclasses import replace

from PIL import Image, ImageColor

from benchlib import files, images, scenes
from benchlib.benchmarks import blink, hub, selection
from benchlib.core import BenchlibError, Benchmark, ModelLike, Task, counted
from benchlib.markers import photos, points
from benchlib.markers.photos import Found
from benchlib.overlay.drawing import Point, point
from benchlib.overlay.wording import PROBE
from benchlib.readers import fold

_COLOR = "|".join(ImageColor.colormap)
NAMES_A_COLOR = re.compile(
    rf"\b(({_COLOR}) (circle|ring|dot|marker|mark|point|square|cross)(e?s)?|(circled|marked) in ({_COLOR}))\b",
    re.IGNORECASE,
)
SCENES_PER_PHOTO = 3  # generated scenes for each question on the stereo photo
SHORT_NAMES = {**points.CATEGORIES, "probe": PROBE, fold(PROBE): PROBE}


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
    _check_whole("count", count, least=1)
    _check_whole("seed", seed, least=0)
    _check_whole("side", side, least=64)
    categories = _full_names(categories)
    real = [name for name in categories or [] if name != PROBE]
    probes = bool(categories) and real != categories
    points_file = None if data in ("starter", "hub") else points.locate(hub.local_path(data))
    if data == "starter" or (probes and not real):
        tasks, source, notes = _generated(categories, limit, count, seed)
    elif points_file:
        tasks, source, notes = _own(data, points.read(points_file, encoding), real, limit)
    else:
        tasks, source, notes = photos.load(data, real, limit, fold(shape))
    if probes and source["data"] != "starter":
        generated, _, _ = _generated([PROBE], limit, count, seed)
        tasks, source = [*tasks, *generated], {**source, "count": count, "seed": seed}
    source = {**source, "categories": categories, "limit": limit, "side": side}
    bench = blink.build([_shrunk(task, side) for task in tasks], source, protocol=protocol, judge=judge)
    return replace(bench, notes=[*bench.notes, *notes])


def _check_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise BenchlibError(f"{name} must be a whole number from {least} up, not {value!r}.")


def _full_names(categories: selection.Names) -> list[str] | None:
    """BLINK's names for the categories, such as Relative_Depth for "depth"; None if none is given."""
    if isinstance(categories, str):
        categories = [name for name in categories.split(",") if name.strip()]
    if not categories:
        return None
    return [SHORT_NAMES.get(fold(name), name) for name in categories]


def _generated(categories: selection.Names, limit: int | None, count: int, seed: int) -> Found:
    """`limit` takes from the categories in turn and in order, which keeps the answers balanced."""
    known = list(dict.fromkeys(kind.category for kind in scenes.MARKED))
    wanted = selection.names(categories or known, [*known, PROBE], "category")
    if limit is not None:
        _check_whole("limit", limit, least=1)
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
