"""How many of BLINK's depth images have their markers found and redrawn, with contact sheets to check them by.

Usage: python benchmarks/marker_recovery.py DATA FOLDER, where DATA is "hub" or a local copy.
Each marker is shown as released, painted out, and redrawn in cyan.
"""

import itertools
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

import benchlib as bl
from benchlib.benchmarks.blink import markers
from benchlib.benchmarks.blink.markers import finding
from benchlib.benchmarks.blink.markers.drawing import Marker, Point, erase, point
from benchlib.files import images

SETTINGS = [("cyan", 5), ("red", 5), ("gray", 10), ("red", 15)]
COLOURFUL = 8  # the least chroma round the labels of a photo that has colour there
SIDE = 72  # of a close-up, in pixels
ACROSS, DOWN = 2, 14  # strips on a sheet


def main(data: str, folder: Path) -> None:
    bench = bl.load("blink", data, categories=["Relative_Depth"])
    strips, unsure, untouched = [], [], 0
    kept = []
    for task in bench:
        released = images.to_pil(task.images[0])
        found = finding.stamps(released)
        if not found:
            unsure.append(task.id)
            continue
        erased = erase(released, found)
        under, around = chroma(erased, found)
        if around >= COLOURFUL:
            kept.append(under / around)
        points = [point(marker.label, marker.x, marker.y) for marker in found]
        clean = replace(task, images=[images.to_bytes(erased)], hidden={"points": points})
        drawn = [images.to_pil(markers.draw(clean, color, radius)[0]) for color, radius in SETTINGS]
        if all(equal_away_from(points, image, released) for image in drawn):
            untouched += 1
        strips.append(close_ups(task.id, points, [released, erased, drawn[0]]))

    save_sheets(strips, folder)
    print(f"Found and redrawn: {len(strips)} of {len(bench)}. Unsure: {', '.join(unsure) or 'none'}.")
    print(f"Equal to the release beyond 32 px of a point, in all {len(SETTINGS)} settings: {untouched}.")
    print(f"The paint keeps {np.median(kept):.0%} of the chroma (the median of {len(kept)} photos).")


def chroma(image: Image.Image, found: list[Marker]) -> tuple[float, float]:
    """The mean chroma where the labels were, and 8 to 13 pixels from there."""
    _, blue, red = np.moveaxis(np.asarray(image.convert("YCbCr"), dtype=float) - 128, 2, 0)
    outside = np.ones(blue.shape, dtype=bool)
    for marker in found:
        marker.box.of(outside)[:] = False
    distance, colour = ndimage.distance_transform_edt(outside), np.hypot(blue, red)
    return colour[distance == 0].mean(), colour[(distance >= 8) & (distance <= 13)].mean()


def equal_away_from(points: list[Point], one: Image.Image, other: Image.Image) -> bool:
    """Whether two images differ only within 32 pixels of the points."""
    y, x = np.ogrid[: one.height, : one.width]
    away = np.all([np.maximum(abs(x - at["x"]), abs(y - at["y"])) > 32 for at in points], axis=0)
    return np.array_equal(np.asarray(one)[away], np.asarray(other)[away])


def close_ups(title: str, points: list[Point], versions: list[Image.Image]) -> Image.Image:
    """A strip that shows each point in each version of the image."""
    strip = Image.new("RGB", (len(points) * len(versions) * SIDE + 8, SIDE + 12), "white")
    ImageDraw.Draw(strip).text((0, 0), title, "black")
    for place, (at, image) in enumerate(itertools.product(points, versions)):
        left, top = at["x"] - SIDE // 2, at["y"] - SIDE // 2
        strip.paste(image.crop((left, top, left + SIDE - 1, top + SIDE)), (place * SIDE, 12))
    return strip


def save_sheets(strips: list[Image.Image], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    per_sheet = ACROSS * DOWN
    for number, start in enumerate(range(0, len(strips), per_sheet), 1):
        width, height = strips[0].size
        sheet = Image.new("RGB", (ACROSS * width, DOWN * height), "white")
        for place, strip in enumerate(strips[start : start + per_sheet]):
            row, column = divmod(place, ACROSS)
            sheet.paste(strip, (column * width, row * height))
        sheet.save(folder / f"sheet-{number}.png")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
