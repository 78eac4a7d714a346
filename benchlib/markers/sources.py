"""Loads questions whose markers can be drawn anew: generated, recovered from BLINK, or a user's own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from PIL import Image, ImageColor

from benchlib import files, images
from benchlib.benchmarks import blink, hub, selection
from benchlib.core import BenchlibError, Benchmark, Task
from benchlib.markers import points
from benchlib.models import ModelLike
from benchlib.overlay import drawing, recovery
from benchlib.readers import fold

DEPTH = "Relative_Depth"
APPROXIMATION = (
    "This is an approximation: BLINK's unmarked images were not released, so its markers are painted out "
    "and drawn anew. {} of {} images are left out, because their markers were not found for sure{}."
)
_COLOR = "|".join(ImageColor.colormap)
NAMES_A_COLOR = re.compile(
    rf"\b(({_COLOR}) (circle|ring|dot|marker|mark|point|square|cross)(e?s)?|(circled|marked) in ({_COLOR}))\b",
    re.IGNORECASE,
)
Found = tuple[list[Task], Mapping[str, Any], list[str]]  # the tasks, their source, and notes on it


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
) -> Benchmark:
    """BLINK questions with unmarked images, shrunk to at most `side` pixels, ready for `draw`.

    `data` is "starter" (`count` scenes of each category from `seed`, and a third as many stereo questions),
    "hub" or a copy of BLINK (its Relative_Depth), or a points file or its folder. A `shape` other than a ring
    takes the circles out of BLINK's own prompt.
    """
    for name, value, least in [("count", count, 1), ("seed", seed, 0), ("side", side, 64)]:
        if not isinstance(value, int) or value < least:
            raise BenchlibError(f"{name} must be a whole number from {least} up, not {value!r}.")
    if isinstance(categories, str):
        categories = [name for name in categories.split(",") if name.strip()]
    categories = [points.CATEGORIES.get(fold(name), name) for name in categories or ()] or None
    if data == "starter":
        tasks, source, notes = _generated(categories, limit, count, seed)
    elif data != "hub" and (path := points.locate(hub.local_path(data))):
        tasks = selection.select(points.read(path), categories, limit=limit)
        source, notes = {"data": str(data), "official": False}, []
        if (photos := len({task.cluster for task in tasks})) < len(tasks):
            notes.append(
                f"These {len(tasks)} questions share {photos} image{'s' * (photos > 1)}. Intervals and tests "
                "treat the questions on one image as a cluster, so more images narrow them most."
            )
        if named := [found[0] for task in tasks if (found := NAMES_A_COLOR.search(task.fields["prompt"]))]:
            notes.append(f"A question says {named[0]!r}, which is untrue under any other colour.")
    else:
        tasks, source, notes = _recovered(data, categories, limit, fold(shape))
    source = {**source, "categories": categories, "limit": limit, "side": side}
    bench = blink.build([_shrunk(task, side) for task in tasks], source, protocol=protocol, judge=judge)
    return replace(bench, notes=[*bench.notes, *notes])


def _generated(categories: selection.Names, limit: int | None, count: int, seed: int) -> Found:
    """`limit` takes from the categories in turn and in order, which keeps the answers balanced."""
    from benchlib import scenes

    wanted = selection.names(categories, list(dict.fromkeys(k.category for k in scenes.MARKED)), "category")
    if limit is not None and (not isinstance(limit, int) or limit < 1):
        raise BenchlibError(f"limit must be a whole number from 1 up, not {limit!r}.")
    plan = [
        (number if kind.origin == "scene" else 3 * number + 2.5, kind, number)
        for kind in scenes.MARKED
        if kind.category in wanted
        for number in range(count if kind.origin == "scene" else count // 3)
    ]
    chosen = sorted(plan, key=lambda step: step[0])[:limit]
    tasks = [kind.task(number, seed) for _, kind, number in chosen]
    notes = [scenes.CREDIT] if any(kind.origin == "photo" for _, kind, _ in chosen) else []
    return tasks, {"data": "starter", "official": False, "count": count, "seed": seed}, notes


def _recovered(
    data: files.PathLike, categories: Sequence[str] | None, limit: int | None, shape: str
) -> Found:
    if set(categories or ()) - {DEPTH}:
        raise BenchlibError(f"Of BLINK's own images, only those of {DEPTH} can have their markers redrawn.")
    released = blink.load(data, [DEPTH], limit=limit)
    tasks, unsure = [], []
    for task in released:
        image = images.to_pil(task.images[0])
        if not (found := recovery.find(image)):
            unsure.append(task.id)
            continue
        fields = task.fields
        if shape != "ring":
            fields = {
                k: v.replace("circled", "marked").replace("circle", "marker") for k, v in fields.items()
            }
        clean = images.to_bytes(recovery.erase(image, found))
        hidden = {**task.hidden, "points": [marker.point for marker in found]}
        tasks.append(replace(task, fields=fields, images=[clean], hidden=hidden))
    if not tasks:
        raise BenchlibError(f"{data}: BLINK's markers were found in none of {len(released)} {DEPTH} images.")
    note = APPROXIMATION.format(len(unsure), len(released), f" ({', '.join(unsure)})" * bool(unsure))
    # Not official: redrawn images must never stand beside published scores as the same benchmark.
    return tasks, {**released.source, "official": False, "redrawn": True, "left_out": unsure}, [note]


def _shrunk(task: Task, side: int) -> Task:
    """Resize first and draw second, so that a radius is in the pixels that are sent."""
    pictures, moved = list(task.images), list(task.hidden["points"])
    for number, data in enumerate(task.images):
        image = images.to_pil(data)
        width, height = image.size
        if max(width, height) > side:
            image.thumbnail((side, side), Image.Resampling.LANCZOS)
            pictures[number] = images.to_bytes(image)
            for place, at in enumerate(moved):
                if at["image"] == number:
                    x, y = (at["x"] + 0.5) * image.width / width, (at["y"] + 0.5) * image.height / height
                    moved[place] = drawing.point(at["label"], x - 0.5, y - 0.5, number)
    return replace(task, images=pictures, hidden={**task.hidden, "points": moved})
