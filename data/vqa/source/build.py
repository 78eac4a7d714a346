"""Draws the starter questions of `vqa`: python data/vqa/source/build.py"""

import csv
import random
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

STARTER = Path(__file__).parents[1] / "starter"
FRUITS = ["apples", "pears", "plums", "figs", "limes", "dates"]
CHARTS = 6


def chart(sold: dict[str, int], name: str) -> None:
    image = Image.new("RGB", (384, 288), "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(20)
    pen.text((192, 18), "Boxes sold", "black", font, "mm")
    for place, (fruit, boxes) in enumerate(sold.items()):
        middle, top = 57 + 90 * place, 250 - 2 * boxes
        pen.rectangle((middle - 30, top, middle + 30, 250), "#0173b2")
        pen.text((middle, top - 14), str(boxes), "black", font, "mm")
        pen.text((middle, 268), fruit, "black", font, "mm")
    image.save(STARTER / name, optimize=True)


def questions(number: int, chance: random.Random) -> list[list[object]]:
    """One question of each category, all about one chart."""
    sold = dict(zip(chance.sample(FRUITS, 4), chance.sample(range(12, 92, 7), 4), strict=True))
    name, (first, second) = f"images/{number}.png", chance.sample(list(sold), 2)
    chart(sold, name)
    facts = "Boxes sold: " + ", ".join(f"{fruit} {boxes}" for fruit, boxes in sold.items()) + "."
    asked = {
        "read": (f"How many boxes of {first} were sold?", sold[first]),
        "compare": ("Of which fruit were the most boxes sold?", max(sold, key=sold.__getitem__)),
        "add": (f"How many boxes of {first} and {second} were sold in all?", sold[first] + sold[second]),
    }
    return [[f"{kind}{number}", kind, text, name, key, facts] for kind, (text, key) in asked.items()]


def main() -> None:
    chance = random.Random(0)
    with (STARTER / "questions.csv").open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["id", "category", "question", "image", "answer", "facts"])
        for number in range(1, CHARTS + 1):
            table.writerows(questions(number, chance))


if __name__ == "__main__":
    main()
