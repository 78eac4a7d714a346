"""How often the extractor agrees with the letters in MANBench's result files, in English and in Chinese.

    python benchmarks/manbench_extractor.py FOLDER

FOLDER holds files named MODEL_LANGUAGE_results.json, from the repository MicDZ/MANBench. They lack the choices'
texts, so only letters are read. Their letters are partly model-labelled, so some disagreements are errors of theirs.
"""

import hashlib
import json
import sys
from pathlib import Path

import pandas as pd

from benchlib import Reply
from benchlib.choices import verdicts

LABELS = ["(A)", "(B)", "(C)", "(D)", "(E)"]


def is_held_out(question: int) -> bool:
    """A third of the questions, for all models and both languages. The rules were written on the others."""
    return int(hashlib.sha256(str(question).encode()).hexdigest(), 16) % 3 == 0


def replies(folder: Path) -> pd.DataFrame:
    """A row for each reply to which its file gives a letter."""
    rows = []
    for path in sorted(folder.glob("*_results.json")):
        model, language, _ = path.stem.rsplit("_", 2)
        for record in json.loads(path.read_bytes()):
            part = "held out" if is_held_out(record["idx"]) else "development"
            rows.append((model, language, part, record["idx"], record["full_output"], record["prediction"]))
    frame = pd.DataFrame(rows, columns=["model", "language", "part", "question", "reply", "theirs"])
    return frame[frame.theirs.isin(LABELS)]


def compare(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with our letter, and the rule that gave it."""
    choices = [verdicts.read(Reply(text), [""] * len(LABELS)) for text in rows.reply]
    ours = [None if choice.place is None else LABELS[choice.place] for choice in choices]
    return rows.assign(ours=ours, rule=[choice.rule for choice in choices])


def agreement(rows: pd.DataFrame) -> dict[str, float]:
    """The figures of the table in docs/choices.md."""
    same = rows.ours == rows.theirs
    unanswered = rows.ours.isna()
    return {
        "replies": len(rows),
        "same %": 100 * same.mean(),
        "another %": 100 * (~same & ~unanswered).mean(),
        "no answer %": 100 * unanswered.mean(),
    }


def main() -> None:
    rows = compare(replies(Path(sys.argv[1])))
    for columns in (["language", "part"], ["language", "model"], ["language", "rule"]):
        figures = {name: agreement(part) for name, part in rows.groupby(columns)}
        print(pd.DataFrame.from_dict(figures, orient="index").round(2).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
