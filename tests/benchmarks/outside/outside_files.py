"""Small result files in the layouts of VLMEvalKit and lmms-eval."""

import json
from pathlib import Path

import pandas as pd

from benchlib.benchmarks import outside

FAILURE = "Failed to obtain answer via API."


def row(index, prediction, answer="B", **more):
    """A row of a VLMEvalKit result file."""
    question = {"question": f"Which animal is number {index}?", "A": "a cat", "B": "a dog", "C": "a hen"}
    return {
        "index": index,
        **question,
        "answer": answer,
        "category": "pets",
        "prediction": prediction,
        **more,
    }


def save(name, rows):
    """Write the rows as pandas does, in the format that the name's suffix stands for."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pd.DataFrame(rows)
    if path.suffix == ".xlsx":
        table.to_excel(path, index=False)
    elif path.suffix == ".json":
        path.write_text(json.dumps(rows))
    elif path.suffix == ".jsonl":
        path.write_text("".join(f"{json.dumps(line)}\n" for line in rows))
    else:
        table.to_csv(path, sep="\t" if path.suffix == ".tsv" else ",", index=False)
    return path


def moved(frame):
    """The questions of each step of the walk that has any."""
    return {step.cause: step.task_ids for step in outside.walk(frame).itertuples() if step.task_ids}


def notes(frame):
    return " ".join(note for manifest in frame.attrs["manifests"].values() for note in manifest["notes"])
