"""Made-up copies of BLINK whose photos have markers, for the tests."""

import io
from pathlib import Path

import pandas as pd
from PIL import Image, ImageDraw

from benchlib.benchmarks.blink.markers import finding

CIRCLES = "Which of the red circles matches? The points are red-circled.\n"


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
