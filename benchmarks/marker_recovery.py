"""How many of BLINK's depth images have their markers found and redrawn, with contact sheets to check them by.

Usage: python benchmarks/marker_recovery.py DATA FOLDER, where DATA is "hub" or a local copy.
Each marker is shown as released, painted out, and redrawn in cyan.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import benchlib as bl
from benchlib import images, markers
from benchlib.overlay import recovery

SETTINGS = [("cyan", 5), ("red", 5), ("gray", 10), ("red", 15)]
SIDE, ACROSS, DOWN = 72, 3, 14


def main(data: str, folder: Path) -> None:
    bench = bl.load("blink", data, categories=["Relative_Depth"])
    strips, unsure, untouched = [], [], 0
    for task in bench:
        released = images.to_pil(task.images[0])
        if not (found := recovery.find(released)):
            unsure.append(task.id)
            continue
        erased, points = recovery.erase(released, found), [marker.point for marker in found]
        clean = replace(task, images=[images.to_bytes(erased)], hidden={"points": points})
        drawn = [images.to_pil(markers.draw(clean, *setting)[0]) for setting in SETTINGS]
        y, x = np.ogrid[: released.height, : released.width]
        away = np.all([np.maximum(abs(x - p["x"]), abs(y - p["y"])) > 32 for p in points], axis=0)
        untouched += all((np.asarray(image) == np.asarray(released))[away].all() for image in drawn)

        strip = Image.new("RGB", (6 * SIDE + 8, SIDE + 12), "white")
        ImageDraw.Draw(strip).text((0, 0), task.id, "black")
        for place, (at, image) in enumerate((p, i) for p in points for i in (released, erased, drawn[0])):
            left, top = at["x"] - SIDE // 2, at["y"] - SIDE // 2
            strip.paste(image.crop((left, top, left + SIDE - 1, top + SIDE)), (place * SIDE, 12))
        strips.append(strip)

    folder.mkdir(parents=True, exist_ok=True)
    for start in range(0, len(strips), ACROSS * DOWN):
        wide, high = strips[0].size
        sheet = Image.new("RGB", (ACROSS * wide, DOWN * high), "white")
        for place, strip in enumerate(strips[start : start + ACROSS * DOWN]):
            sheet.paste(strip, (place % ACROSS * wide, place // ACROSS * high))
        sheet.save(folder / f"sheet-{start // (ACROSS * DOWN) + 1}.png")
    print(f"Found and redrawn: {len(strips)} of {len(bench)}. Unsure: {', '.join(unsure) or 'none'}.")
    print(f"Equal to the release beyond 32 px of a point, in all {len(SETTINGS)} settings: {untouched}.")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
