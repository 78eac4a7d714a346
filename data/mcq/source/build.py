"""Draws the starter questions of `mcq`: python data/mcq/source/build.py"""

import csv
import random
from pathlib import Path

from PIL import Image, ImageDraw

STARTER = Path(__file__).parents[1] / "starter"
COLOURS = {"red": "#d62728", "blue": "#1f4fd8", "green": "#1e9e3a", "yellow": "#f2d500"}
SIDES = {"circle": 90, "triangle": 3, "square": 4}
HEADER = ["id", "category", "question", "image", "A", "B", "C", "D", "answer", "facts", "shape"]
EACH = 6  # questions of a category


def picture(shape: str, colour: str, count: int = 1) -> str:
    """Draws so many shapes in a row, and returns the file's path from the table."""
    image = Image.new("RGB", (256, 256), "white")
    step = 256 / count
    for place in range(count):
        circle = (step * (place + 0.5), 128, 0.38 * step)
        ImageDraw.Draw(image).regular_polygon(circle, SIDES[shape], fill=COLOURS[colour])
    name = f"images/{count}-{colour}-{shape}.png"
    image.save(STARTER / name, optimize=True)
    return name


def row(category: str, number: int, choices: list[str], right: str, **cells: str) -> dict[str, str]:
    return {
        "id": f"{category}{number + 1}",
        "category": category,
        **dict(zip("ABCD", choices, strict=False)),
        "answer": "ABCD"[choices.index(right)],
        **cells,
    }


def questions(number: int, chance: random.Random) -> list[dict[str, str]]:
    """One question of each category."""
    shape, colour = list(SIDES)[number % 3], list(COLOURS)[number % 4]
    count = chance.randint(1, 4)
    shapes = chance.sample(list(SIDES), 3)
    return [
        row(
            "colour",
            number,
            chance.sample(list(COLOURS), 4),
            colour,
            question=f"What colour is the {shape}?",
            image=picture(shape, colour),
            facts=f"The picture shows a {colour} {shape}.",
            shape=shape,
        ),
        row(
            "count",
            number,
            chance.sample("1234", 4),
            str(count),
            question=f"How many {shape}s are in <image 1>?",
            image=picture(shape, colour, count),
            facts=f"The picture shows, from left to right: {', '.join([f'a {shape}'] * count)}.",
            shape=shape,
        ),
        row(
            "match",
            number,
            [picture(other, colour) for other in shapes],
            picture(shape, colour),
            question=f"Which picture shows a {shape}?",
            facts=" ".join(f"Image {place} shows a {other}." for place, other in enumerate(shapes, 1)),
            shape=shape,
        ),
    ]


if __name__ == "__main__":
    (STARTER / "images").mkdir(parents=True, exist_ok=True)
    chance = random.Random(1)
    rows = [question for number in range(EACH) for question in questions(number, chance)]
    with (STARTER / "questions.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, HEADER, lineterminator="\n")
        writer.writeheader()
        writer.writerows(sorted(rows, key=lambda row: row["id"]))
