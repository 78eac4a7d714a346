"""Small multiple-choice sets, in the layouts that `mcq` reads."""

import base64
import csv
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import benchlib as bl

RED, GREEN, BLUE = (bl.images.to_bytes(Image.new("RGB", (16, 16), name)) for name in ("red", "green", "blue"))


def encoded(image):
    return base64.b64encode(image).decode()


def table(name, rows):
    """The rows as a CSV or TSV file, with a column for every name that one of them has."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    header = list({column: None for row in rows for column in row})
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, header, delimiter="\t" if path.suffix == ".tsv" else ",")
        writer.writeheader()
        writer.writerows(rows)
    return path


def toolkit_row(index, **changes):
    """A row of VLMEvalKit's TSV."""
    row = {"index": index, "question": f"Question {index}?", "A": "cat", "B": "dog", "C": "eel"}
    return {**row, "answer": "B", "image": encoded(RED), **changes}


def mmmu_row(idx, question="What is <image 1>?", images=(RED,), **changes):
    row = {"id": idx, "question": question, "options": "['cat', 'dog']", "explanation": "", "answer": "B"}
    for number in range(1, 8):
        is_given = number <= len(images)
        row[f"image_{number}"] = {"bytes": images[number - 1], "path": "x.png"} if is_given else None
    return {**row, "topic_difficulty": "Easy", "question_type": "multiple-choice", **changes}


def parquet(name, rows):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


def parts_of(body):
    """A request's message, as its texts and its images' bytes in order."""
    content = body["messages"][-1]["content"]
    if isinstance(content, str):
        return [content]
    return [
        part["text"] if "text" in part else base64.b64decode(part["image_url"]["url"].partition(",")[2])
        for part in content
    ]
