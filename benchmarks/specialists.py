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
from benchlib.choices.questions import question
from benchlib.core import Ask
from benchlib.specialists import BASELINES, PIECES


def direct(task: bl.Task, ask: Ask) -> bl.Reply:
    return ask(task.fields["prompt"], *task.images)


def measure(name: str, bench: bl.Benchmark) -> str:
    with tempfile.TemporaryDirectory() as folder:
        frame = bl.run(direct, bench, f"baseline:{name}", out=Path(folder, "run"))
    row = bl.score(frame).iloc[0]
    return (
        f"{frame.score.sum():.0f} of {row.tasks}, {row.score:.1%} ({row.low:.1%} to {row.high:.1%}), "
        f"{row.not_measured} not measured"
    )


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
