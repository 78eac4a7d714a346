"""Each baseline's accuracy, and a chart of them.

Usage: python benchmarks/specialists.py DATA [CHART.png], where DATA is "hub" or a local copy with any of the tasks.
Correspondence is measured on generated questions, since BLINK does not give its markers' positions.
Where the copy lacks DINOv2's tasks, it gets a sanity check instead: which of two crops is from the same photo?
"""

import itertools
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

import benchlib as bl
from benchlib.benchmarks import blink
from benchlib.benchmarks.blink import markers, specialists
from benchlib.benchmarks.blink.categories import PIECES
from benchlib.benchmarks.blink.markers import scenes
from benchlib.benchmarks.blink.specialists import BASELINES
from benchlib.choices.questions import question
from benchlib.core import Ask
from benchlib.files import images

CORRESPONDENCE = "Visual_Correspondence"
ORIGINS = {"scene": "generated scenes", "photo": "the stereo photo"}
COUNT, SEED = 200, 2  # the matcher was chosen on seed 1


def direct(task: bl.Task, ask: Ask) -> bl.Reply:
    return ask(task.fields["prompt"], *task.images)


def measure(name: str, bench: bl.Benchmark, where: str) -> pd.DataFrame:
    """Print a baseline's score, and return it as a row for the chart."""
    with tempfile.TemporaryDirectory() as folder:
        frame = bl.run(direct, bench, f"baseline:{name}", out=Path(folder, "run"))
    table = bl.score(frame, by="category")
    row = table.iloc[0]
    print(
        f"{name}, {row.category}, {where}: {frame.score.sum():.0f} of {row.tasks}, "
        f"{row.score:.1%} ({row.low:.1%} to {row.high:.1%}), {row.not_measured} not measured"
    )
    return table.assign(baseline=f"{name}: {row.category}, {where}")


def halves(data: bytes) -> tuple[bytes, bytes]:
    """The left and the right half of a photo."""
    photo = images.to_pil(data)
    half = photo.width // 2
    left = photo.crop((0, 0, half, photo.height))
    right = photo.crop((half, 0, 2 * half, photo.height))
    return images.to_bytes(left), images.to_bytes(right)


def same_photo(data: str, count: int = 40) -> bl.Benchmark:
    """The left half of a photo, with its own right half and that of the next photo."""
    depth_tasks = bl.load("blink", data, categories="Relative_Depth").tasks[: count + 1]
    photos = [halves(task.images[0]) for task in depth_tasks]
    tasks = []
    for number, ((left, own), (_, other)) in enumerate(itertools.pairwise(photos)):
        answer = number % 2
        pictures = [left, own, other] if answer == 0 else [left, other, own]
        tasks.append(question(str(number), "Visual_Similarity", "Which?", PIECES, answer, pictures))
    return blink.build(tasks, {"data": "halves", "official": False})


def on_blink(data: str) -> Iterator[pd.DataFrame]:
    """The score of each baseline that can run here, in each of its tasks that the data has."""
    for name, baseline in BASELINES.items():
        if not specialists.available(name):
            print(f"{name}: not measured. {baseline.weights} cannot be loaded.")
            continue
        for category in baseline.categories:
            try:
                yield measure(name, bl.load("blink", data, categories=category), "BLINK")
            except bl.BenchlibError as error:
                print(f"{name}, {category}: not measured. {error}")
                if category == "Visual_Similarity":
                    measure(name, same_photo(data), "halves of one photo (not BLINK)")


def on_generated() -> Iterator[pd.DataFrame]:
    """The scores of the correspondence specialist and its shortcut, with BLINK's markers drawn in."""
    for kind in scenes.MARKED:
        if kind.category == CORRESPONDENCE:
            tasks = [kind.task(number, SEED) for number in range(COUNT)]
            marked = [replace(task, images=markers.draw(task)) for task in tasks]
            bench = blink.build(marked, {"data": kind.origin, "official": False})
            for name in ("patches", "unmoved"):
                yield measure(name, bench, ORIGINS[kind.origin])


def main(data: str, picture: str | None = None) -> None:
    table = pd.concat([*on_blink(data), *on_generated()], ignore_index=True)
    if picture:
        bl.plot.intervals(sns.barplot(table, x="score", y="baseline"), table)
        plt.savefig(picture, bbox_inches="tight")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
