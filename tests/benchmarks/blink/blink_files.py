"""Made-up BLINK data and reply files, for the tests."""

import io
import json
from pathlib import Path

import pandas as pd
from PIL import Image, ImageDraw

import benchlib as bl
from benchlib.benchmarks.blink.categories import CATEGORIES
from benchlib.benchmarks.blink.markers import finding
from benchlib.choices.questions import listing

RED = bl.images.to_bytes(Image.new("RGB", (8, 4), "red"))
BLUE = bl.images.to_bytes(Image.new("RGB", (6, 8), "blue"))
CIRCLES = "Which of the red circles matches? The points are red-circled.\n"


def hub_copy(folder, sizes, split="val", answers=("(A)", "(B)")):
    """Made-up rows in the Hub's layout. Jigsaw has two images here."""
    for name, size in sizes.items():
        choices = ["2", "3", "0", "1"] if name == "Counting" else CATEGORIES[name][1]
        rows = [
            {
                "idx": f"{split}_{name}_{number}",
                "question": f"{name} {number}?",
                "sub_task": "A part of the task",
                "image_1": {"bytes": RED, "path": None},
                "image_2": {"bytes": BLUE, "path": None} if name == "Jigsaw" else None,
                "choices": choices,
                "answer": answers[number % len(answers)] if split == "val" else "hidden",
                "prompt": f"{name} {number}? {{x}}\n{listing(choices)}\n",
            }
            for number in range(1, size + 1)
        ]
        Path(folder, name).mkdir(parents=True, exist_ok=True)
        pd.DataFrame(rows).to_parquet(Path(folder, name, f"{split}-00000-of-00001.parquet"))
    return Path(folder)


def write(path, value, encoding="utf-8"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(value if isinstance(value, str) else json.dumps(value), encoding)
    return Path(path)


def row(idx, reply, prediction="(A)", answer="(B)"):
    return {"idx": idx, "answer": answer, "full_prediction": reply, "prediction": prediction}


def ask_plainly(task, ask):
    return ask(task.fields["prompt"], *task.images)


def stamped(y=90):
    """A green wall with BLINK's depth markers, as JPEG."""
    image = Image.new("RGB", (300, 200), (40, 160, 70))
    for label, x in {"A": 80, "B": 200}.items():
        ImageDraw.Draw(image).ellipse((x - 6, y - 6, x + 6, y + 6), outline="red", width=3)
        image.paste(Image.fromarray(finding.LETTERS[label]), (x - 6, y - 31))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def write_photos(category, questions):
    rows = [
        {
            "idx": f"val_{category}_{number}",
            "prompt": CIRCLES + "\n".join(f"({a}) {text}" for a, text in zip("ABCD", choices, strict=False)),
            "choices": choices,
            "answer": answer,
            **{f"image_{place}": {"bytes": data} for place, data in enumerate(pictures, 1)},
        }
        for number, (choices, answer, pictures) in enumerate(questions, 1)
    ]
    Path("copy", category).mkdir(parents=True)
    pd.DataFrame(rows).to_parquet(f"copy/{category}/val-0.parquet")


def depth_copy():
    write_photos("Relative_Depth", [(["A is closer", "B is closer"], "(A)", [stamped(y)]) for y in (90, 120)])
