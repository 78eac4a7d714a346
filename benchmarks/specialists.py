"""Each specialist's accuracy on the real BLINK questions that it does.

Usage: python benchmarks/specialists.py DATA, where DATA is "hub" or a local copy with any of the tasks.
Where the copy lacks DINOv2's tasks, it gets a sanity check instead: which of two crops is from the same photo?
"""

import itertools
import sys
import tempfile
from pathlib import Path

import benchlib as bl
from benchlib import images
from benchlib.benchmarks import blink
from benchlib.specialists import BASELINES, PIECES


def direct(task, ask):
    return ask(task.fields["prompt"], *task.images)


def measure(name: str, bench: bl.Benchmark) -> str:
    with tempfile.TemporaryDirectory() as folder:
        frame = bl.run(direct, bench, f"baseline:{name}", out=Path(folder, "run"))
    row = bl.score(frame).iloc[0]
    return (
        f"{frame.score.sum():.0f} of {row.tasks}, {row.score:.1%} ({row.low:.1%} to {row.high:.1%}), "
        f"{row.not_measured} not measured"
    )


def same_photo(data: str, count: int = 40) -> bl.Benchmark:
    """The left half of a photo, with its own right half and that of the next photo."""
    photos = [images.to_pil(t.images[0]) for t in bl.load("blink", data, categories="Relative_Depth")]
    halves = [
        [images.to_bytes(p.crop((x, 0, x + p.width // 2, p.height))) for x in (0, p.width // 2)]
        for p in photos[: count + 1]
    ]
    tasks = []
    for number, ((left, own), (_, other)) in enumerate(itertools.pairwise(halves)):
        pictures = [left, other, own] if number % 2 else [left, own, other]
        tasks.append(blink.question(str(number), "Visual_Similarity", "Which?", PIECES, number % 2, pictures))
    return blink.build(tasks, {"data": "halves", "official": False})


def main(data: str) -> None:
    for name, specialist in BASELINES.items():
        for category in specialist.categories:
            try:
                print(f"{name}, {category}: {measure(name, bl.load('blink', data, categories=category))}")
            except bl.BenchlibError as error:
                print(f"{name}, {category}: not measured. {error}")
                if category == "Visual_Similarity":
                    print(f"{name}, halves of one photo (not BLINK): {measure(name, same_photo(data))}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
