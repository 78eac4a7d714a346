"""How many real BlinkCode replies render, and how well the image similarity finds a rendering's own original.

    python benchmarks/rendering.py FOLDER [GALLERY]

FOLDER holds BlinkCode's `data/` and `output/`. GALLERY is a folder for sheets of originals beside their
renderings. Times are those of drawing only with an empty BENCHLIB_CACHE.
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageOps

from benchlib.benchmarks.blinkcode.extract import figure_code
from benchlib.core import NotMeasured, Status
from benchlib.files import images
from benchlib.grading import likeness, render


def figure_replies(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each reply to a figure task, with who gave it. First rounds come first."""
    paths = folder.glob("output/*/*/output_?.jsonl")
    for path in sorted(paths, key=lambda path: path.parent.name != "first_round"):
        for reply in map(json.loads, path.read_text().splitlines()):
            if reply["type"] in render.KINDS:
                source = f"Claude, {path.parent.name}" if "claude" in reply["model"] else "other models"
                yield source, reply


def timed_rendering(kind: str, code: str) -> dict[str, Any]:
    """The fields of the code's rendering, and the seconds that it took."""
    start = time.perf_counter()
    try:
        drawn = render.draw(kind, code)
    except NotMeasured as error:
        drawn = render.Rendering(None, Status.NOT_MEASURED, str(error))
    return {**vars(drawn), "seconds": time.perf_counter() - start}


def draw(folder: Path) -> pd.DataFrame:
    """A row for each different piece of figure code that a model gave for a task."""
    rows = {}
    for source, reply in figure_replies(folder):
        kind = reply["type"]
        code = figure_code(kind, reply["MLLM_answer"] or "")
        key = (source, kind, reply["id"], code)
        if code and key not in rows:
            task = {"kind": kind, "id": reply["id"], "original": folder / "data" / reply["path"]}
            rows[key] = {"source": source, **task, **timed_rendering(kind, code)}
    return pd.DataFrame(rows.values())


def control_features() -> dict[str, likeness.Features]:
    """Three pictures that should resemble no original."""
    blank = Image.new("RGB", (640, 480), "white")
    word = blank.copy()
    ImageDraw.Draw(word).text((8, 8), "Hello", "black", font_size=16)
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (480, 640, 3), dtype=np.uint8))
    pictures = {"blank": blank, "word": word, "noise": noise}
    return {name: likeness.features(images.to_bytes(picture)) for name, picture in pictures.items()}


def rank(drawn: pd.DataFrame) -> pd.DataFrame:
    """Compare each rendering with every original of its type. A tie counts against the similarity."""
    originals = {
        path: likeness.features(path.read_bytes())
        for folder in {path.parent for path in drawn.original}
        for path in sorted(folder.iterdir())
    }
    controls = control_features()
    rows = []
    for row in drawn.itertuples():
        mine = likeness.features(row.image)
        same_type = [path for path in originals if path.parent == row.original.parent]
        scores = {path: likeness.compare(originals[path], mine) for path in same_type}
        own = scores.pop(row.original)
        others = np.array(list(scores.values()))
        beaten = own > others
        rows.append(
            {"above another": beaten.mean(), "above all": beaten.all(), "own": own, "other": others.mean()}
            | {name: likeness.compare(originals[row.original], control) for name, control in controls.items()}
        )
    return pd.DataFrame(rows, index=drawn.index).astype(float)


def gallery(drawn: pd.DataFrame, out: Path) -> None:
    """Save sheets of 32 originals, each beside its rendering."""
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
