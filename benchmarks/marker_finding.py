"""How often `markers.find` gives all five labels, with contact sheets to check them by.

Usage: python benchmarks/marker_finding.py PHOTOS DATA FOLDER. PHOTOS is a folder of HardBLINK's images with
markers A to E. DATA is "hub" or a copy of BLINK, whose Spatial_Relation and Jigsaw images have no markers.
"""

import sys
from pathlib import Path

from PIL import Image, ImageDraw

import benchlib as bl
from benchlib.benchmarks.blink import markers
from benchlib.files import images

SIDE, ZOOM = 60, 2  # of a close-up


def strip(path: Path, found: dict[str, tuple[int, int]]) -> Image.Image:
    """A close-up of each marker that was found, with its point in cyan and its label below."""
    photo, side = images.to_pil(path.read_bytes()), SIDE * ZOOM
    row = Image.new("RGB", (5 * side + 10, side + 14), "white")
    for place, (label, (x, y)) in enumerate(found.items()):
        photo.putpixel((x, y), (0, 255, 255))
        close_up = photo.crop((x - SIDE // 2, y - SIDE // 2, x + SIDE // 2, y + SIDE // 2))
        row.paste(close_up.resize((side - 2, side)), (place * side, 0))
        ImageDraw.Draw(row).text((place * side, side), f"{path.stem}: {label}", "black")
    return row


def main(photos: Path, data: str, folder: Path) -> None:
    found = {path: markers.find(path.read_bytes()) for path in sorted(photos.glob("*.png"))}
    strips = [strip(path, places) for path, places in found.items()]
    width, height = strips[0].size
    folder.mkdir(parents=True, exist_ok=True)
    for start in range(0, len(strips), 16):
        sheet = Image.new("RGB", (2 * width, 8 * height), "white")
        for place, row in enumerate(strips[start : start + 16]):
            sheet.paste(row, (place % 2 * width, place // 2 * height))
        sheet.save(folder / f"found-{start // 16 + 1}.png")
    lacking = [path.name for path, places in found.items() if list(places) != list("ABCDE")]
    print(f"All five in {len(found) - len(lacking)} of {len(found)}. Not in: {', '.join(lacking) or 'none'}.")

    bench = bl.load("blink", data, categories=["Spatial_Relation", "Jigsaw"])
    false = [task.id for task in bench if markers.find(task.images[0])]
    print(f"Markers in {len(false)} of {len(bench)} unmarked photos.", *false)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
