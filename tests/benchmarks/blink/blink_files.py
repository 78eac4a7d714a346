"""Made-up BLINK data and reply files, for the tests."""

import json
from pathlib import Path

import pandas as pd
from PIL import Image

import benchlib as bl
from benchlib.benchmarks.blink.categories import CATEGORIES
from benchlib.choices.questions import listing

RED = bl.images.to_bytes(Image.new("RGB", (8, 4), "red"))
BLUE = bl.images.to_bytes(Image.new("RGB", (6, 8), "blue"))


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
