"""Draws the BlinkCode starter tasks: `python data/blinkcode/source/build.py`. Needs all four renderers.

A figure task's picture is its own solution, drawn from a file in `figures/`.
"""

import io
import json
from pathlib import Path

from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from benchlib.files import images
from benchlib.grading import render

HERE = Path(__file__).parent
KINDS = {".html": "Webpage", ".py": "Matplotlib", ".svg": "SVG", ".tex": "TikZ"}
INK, BLUE, ORANGE = "#1a1a1a", "#0173b2", "#de8f05"


def font(size):
    return ImageFont.truetype(font_manager.findfont("DejaVu Sans Mono"), size)


def page(text, room=0):
    """Text on white, with room for a drawing below it. Returns the picture, a pen and the top of that room."""
    right, bottom = ImageDraw.Draw(Image.new("1", (1, 1))).textbbox((24, 20), text, font(22), spacing=9)[2:]
    picture = Image.new("RGB", (right + 24, bottom + 24 + room), "white")
    pen = ImageDraw.Draw(picture)
    pen.text((24, 20), text, INK, font(22), spacing=9)
    return picture, pen, bottom + 24


def checks(*cases):
    return "def check(candidate):\n" + "".join(f"    assert candidate({a}) == {b!r}\n" for a, b in cases)


def coding(kind, problem, name, solution, *cases, picture=None):
    """A task whose picture shows the text `problem`, unless it has a drawing, which that text then describes."""
    fields = {"function_name": name, "evaluation_function": checks(*cases), "solution": solution}
    return kind, picture or page(problem)[0], fields | {"problem": problem}


def answer(kind, problem, working, value, picture=None):
    solution = f"def get_answer():\n    return {working}"
    return coding(kind, problem, "get_answer", solution, ("", value), picture=picture)


def functions():
    start = '''def count_rises(levels: list[int]) -> int:
    """Count the readings that are higher than the one before.
    >>> count_rises([3, 5, 5, 2, 4])
    2
    """'''
    body = "\n    return sum(b > a for a, b in zip(levels, levels[1:]))"
    cases = [([], 0), ([7], 0), ([1, 2, 3, 4], 3), ([4, 4, 1], 0), ([-2, -1, -5, 0, 0, 9], 3)]
    yield coding("HumanEval-V", start, "count_rises", start + body, *cases)
    start = '''def badge(name: str) -> str:
    """Join the first letters of the words with hyphens, in capitals.
    Words of one or two letters are left out.
    >>> badge("museum of modern kites")
    'M-M-K'
    """'''
    body = '\n    return "-".join(word[0].upper() for word in name.split() if len(word) > 2)'
    cases = [("''", ""), ("'to be'", ""), ("'the old  mill'", "T-O-M"), ("'Bay of Owls'", "B-O")]
    yield coding("HumanEval-V", start, "badge", start + body, *cases)
    text = "Write a function that returns how many boxes are\nneeded for the eggs, if each box holds `size` eggs."
    solution = "def boxes_needed(eggs, size):\n    return -(-eggs // size)"
    cases = [("0, 6", 0), ("12, 6", 2), ("13, 6", 3), ("1, 10", 1)]
    yield coding("MBPP-V", text, "boxes_needed(eggs, size)", solution, *cases)
    text = "Write a function that returns the list of the words\nthat start and end with the same letter, in any case."
    solution = "def bookends(words):\n    return [w for w in words if w[0].lower() == w[-1].lower()]"
    cases = [([], []), (["Anna", "bell", "a"], ["Anna", "a"]), (["tent", "Tip", "DEED"], ["tent", "DEED"])]
    yield coding("MBPP-V", text, "bookends(words)", solution, *cases)


def problems():
    text = "A ferry makes 6 crossings a day with 14 cars each.\nA car pays 5 coins, and a day's fuel costs 130.\nHow many coins are left after 3 days?"  # noqa: E501
    yield answer("GSM8K-V", text, "3 * (6 * 14 * 5 - 130)", 870)
    text = "Ilse picks 84 plums. She dries a quarter of them,\neats 7, and shares the rest evenly among 8 jars.\nHow many plums go into each jar?"  # noqa: E501
    yield answer("GSM8K-V", text, "(84 - 84 // 4 - 7) // 8", 7)
    text = "Each square has sides of 2 cm.\nWhat is the blue area, in square cm?"
    picture, pen, top = page(text, 200)
    squares = ["##..#.", ".####.", "..#..#"]
    for y, row in enumerate(squares):
        for x, cell in enumerate(row):
            box = (80 + 56 * x, top + 56 * y, 136 + 56 * x, top + 56 * y + 56)
            pen.rectangle(box, BLUE if cell == "#" else "white", INK, 2)
    drawn = "\n".join(["The squares stand in three rows, in which # is blue and . is white:", *squares])
    yield answer("MATH-V", f"{text}\n{drawn}", "9 * 2 * 2", 36, picture)
    text = "Each brick is the sum of the two below it.\nWhich number is on top?\n(A) 14  (B) 17  (C) 19  (D) 21  (E) 24"
    picture, pen, top = page(text, 200)
    for y, row in enumerate([["?"], ["", ""], ["2", "5", "7"]]):
        for x, label in enumerate(row):
            left = 250 - 55 * y + 110 * x
            pen.rectangle((left, top + 56 * y, left + 110, top + 56 * y + 56), "#fbe7c0", INK, 2)
            pen.text((left + 55, top + 56 * y + 28), label, INK, font(28), "mm")
    drawn = (
        "The bricks form a pyramid: 2, 5 and 7 from left to right, two empty ones above them, and one on top."
    )
    working = '"ABCDE"[[14, 17, 19, 21, 24].index((2 + 5) + (5 + 7))]'
    yield answer("MATH-V", f"{text}\n{drawn}", working, "C", picture)


def programs():
    text = "HARBOUR KIOSK\n\nTea       2.50\nSoup      4.75\nPretzel   1.80\nLemonade  3.20"
    solution = """def execute_command(image):
    lines = ImagePatch(image).OCR().splitlines()
    price = {line.split()[0]: coerce_to_numeric(line) for line in lines[2:]}
    return round(2 * price["Soup"] + price["Pretzel"], 2)"""
    query = "What do two soups and a pretzel cost?"
    yield (
        "VP",
        page(text)[0],
        {"query": query, "ocr_result": text, "reference_answer": "11.30", "solution": solution},
    )
    picture = Image.new("RGB", (480, 320), "white")
    pen, days = ImageDraw.Draw(picture), ["Mon", "Tue", "Wed", "Thu"]
    pen.text((240, 26), "Kites sold", INK, font(24), "mm")
    for place, (day, height) in enumerate(zip(days, [120, 75, 205, 160], strict=True)):
        pen.rectangle((120 * place + 25, 270 - height, 120 * place + 95, 270), ORANGE)
        pen.text((120 * place + 60, 295), day, INK, font(22), "mm")
    solution = """def execute_command(image):
    chart = ImagePatch(image)
    days = chart.OCR().splitlines()[-1].split()
    bars = [chart.crop(120 * n, 50, 120 * n + 120, 270).cropped_image for n in range(4)]
    areas = [(bar[2] < 100).sum() for bar in bars]
    return days[areas.index(max(areas))]"""
    fields = {"query": "On which day were most kites sold?", "ocr_result": "Kites sold\n" + " ".join(days)}
    yield "VP", picture, fields | {"reference_answer": "Wed", "solution": solution}


def figures():
    for path in sorted((HERE / "figures").glob("*.*")):
        kind, code = KINDS[path.suffix], path.read_text().strip()
        drawn = render.draw(kind, code)
        if drawn.image is None or drawn.error:
            raise SystemExit(f"{path}: {drawn.error}")
        yield kind, images.to_pil(drawn.image), {"solution": code}


def main():
    out, records = HERE.parent / "starter", []
    (out / "images").mkdir(parents=True, exist_ok=True)
    for kind, picture, fields in [*functions(), *problems(), *figures(), *programs()]:
        name = f"s{1 + sum(record['type'] == kind for record in records)}"
        records.append({"id": name, "type": kind, "path": f"images/{kind}_{name}.png", **fields})
        picture.save(buffer := io.BytesIO(), "PNG", optimize=True)
        (out / records[-1]["path"]).write_bytes(buffer.getvalue())
    (out / "tasks.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


if __name__ == "__main__":
    main()
