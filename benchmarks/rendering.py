"""How many real BlinkCode replies render, and how well the image similarity finds a rendering's own original.

    python benchmarks/rendering.py FOLDER [GALLERY]

FOLDER holds BlinkCode's `data/` and `output/`. GALLERY is a folder for sheets of originals beside their
renderings. Times are those of drawing only with an empty BENCHLIB_CACHE.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageOps

from benchlib import images, render
from benchlib.benchmarks.blinkcode.extract import figure_code
from benchlib.core import NotMeasured, Status
from benchlib.render import likeness


def draw(folder: Path) -> pd.DataFrame:
    """A row for each different piece of figure code that a model gave for a task."""
    rows = {}
    for path in sorted(
        folder.glob("output/*/*/output_?.jsonl"), key=lambda path: path.parent.name != "first_round"
    ):
        for reply in map(json.loads, path.read_text().splitlines()):
            kind = reply["type"]
            if kind not in render.KINDS or not (code := figure_code(kind, reply["MLLM_answer"] or "")):
                continue
            start = time.perf_counter()
            try:
                drawn = render.draw(kind, code)
            except NotMeasured as error:
                drawn = render.Rendering(None, Status.NOT_MEASURED, str(error))
            source = f"Claude, {path.parent.name}" if "claude" in reply["model"] else "other models"
            row = {
                "source": source,
                "kind": kind,
                "id": reply["id"],
                "original": folder / "data" / reply["path"],
            }
            rows.setdefault(
                (source, kind, reply["id"], code),
                row | vars(drawn) | {"seconds": time.perf_counter() - start},
            )
    return pd.DataFrame(rows.values())


def rank(drawn: pd.DataFrame) -> pd.DataFrame:
    """Compare each rendering with every original of its type. A tie counts against the similarity."""
    originals = {
        path: likeness.features(path.read_bytes())
        for folder in {path.parent for path in drawn.original}
        for path in sorted(folder.iterdir())
    }
    noise = np.random.default_rng(0).integers(0, 256, (480, 640, 3), dtype=np.uint8)
    word = Image.new("RGB", (640, 480), "white")
    ImageDraw.Draw(word).text((8, 8), "Hello", "black", font_size=16)
    controls = {"blank": Image.new("RGB", (640, 480), "white"), "word": word, "noise": Image.fromarray(noise)}
    controls = {name: likeness.features(images.to_bytes(picture)) for name, picture in controls.items()}
    rows = []
    for row in drawn.itertuples():
        mine = likeness.features(row.image)
        scores = {
            p: likeness.compare(f, mine) for p, f in originals.items() if p.parent == row.original.parent
        }
        own, others = scores.pop(row.original), np.array(list(scores.values()))
        beaten = own > others
        rows.append(
            {"above another": beaten.mean(), "above all": beaten.all(), "own": own, "other": others.mean()}
            | {name: likeness.compare(originals[row.original], control) for name, control in controls.items()}
        )
    return pd.DataFrame(rows, index=drawn.index).astype(float)


def gallery(drawn: pd.DataFrame, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for first in range(0, len(drawn), 32):
        sheet = Image.new("RGB", (2000, 1600), "lightgrey")
        for place, row in enumerate(drawn[first : first + 32].itertuples()):
            x, y = place % 4 * 500, place // 4 * 200
            ImageDraw.Draw(sheet).text((x, y), f"{row.kind}_{row.id}: {row.own:.2f}", "black", font_size=14)
            for shift, data in ((0, row.original.read_bytes()), (245, row.image)):
                sheet.paste(ImageOps.contain(images.to_pil(data), (240, 180)), (x + shift, y + 17))
        sheet.save(out / f"sheet-{first // 32}.png")


def main(folder: str, out: str = "") -> None:
    replies = draw(Path(folder))
    counts = replies.groupby(["source", "kind"]).agg(
        replies=("id", "size"), rendered=("image", "count"), median_seconds=("seconds", "median")
    )
    print(counts.round(2).to_string(), end="\n\n")
    for row in replies[replies.error != ""].itertuples():
        print(f"{row.source}, {row.kind}_{row.id}: {'drawn' if row.image else row.status}: {row.error}\n")
    drawn = replies[replies.image.notna()]
    ranks = rank(drawn)
    claude = drawn.source.str.startswith("Claude")
    groups = {kind: ranks[drawn.kind == kind] for kind in render.KINDS}
    groups |= {"Claude": ranks[claude], "other models": ranks[~claude], "all": ranks}
    table = pd.DataFrame({name: {"renderings": len(rows), **rows.mean()} for name, rows in groups.items()})
    print(table.T.round(3).to_string())
    if out:
        gallery(drawn.join(ranks).sort_values(["kind", "own"]), Path(out))


if __name__ == "__main__":
    main(*sys.argv[1:])
