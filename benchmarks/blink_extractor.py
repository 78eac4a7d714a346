"""How often the extractor agrees with the letters that BLINK's authors published, with no judge.

    python benchmarks/blink_extractor.py [FOLDER]

FOLDER holds a folder of replies for each model; by default they are downloaded. The published letters are
partly model-labelled (GPT-3.5), so some disagreements are errors of theirs.
"""

import sys
from pathlib import Path

import pandas as pd

from benchlib.benchmarks import blink
from benchlib.benchmarks.blink.grader import STORED

# The rules were written while reading these models' replies, and no others.
DEVELOPMENT = {
    *("GPT4V", "OPUS", "QwenVLMax", "MiniGPT-4-v2", "flamingov2", "Yi_VL_34B", "instructblip_7b"),
    *("llava-internlm2-7b", "llava_v1.5_13b", "llava-v1.5-7b-xtuner"),
}


def compare(folder: Path) -> pd.DataFrame:
    rows = []
    for replies in blink.read_replies([folder], None):
        for task, _, _, (reply,) in replies.cells:
            grade = replies.bench.grade(task, reply)
            rows.append((replies.model, task.labels[STORED][:3], grade.extracted, grade.extra["rule"]))
    return pd.DataFrame(rows, columns=["model", "published", "ours", "rule"])


def agreement(rows: pd.DataFrame) -> dict[str, float]:
    lettered, blank = rows[rows.published != "(Z)"], rows[rows.published == "(Z)"]
    same, none = lettered.ours == lettered.published, lettered.ours.isna()
    return {
        "with a letter": len(lettered),
        "same %": 100 * same.mean(),
        "another %": 100 * (~same & ~none).mean(),
        "no answer %": 100 * none.mean(),
        "(Z)": len(blank),
        "left unanswered %": 100 * blank.ours.isna().mean(),
    }


if __name__ == "__main__":
    rows = compare(Path(sys.argv[1]) if sys.argv[1:] else blink.download_replies())
    seen = rows.model.isin(DEVELOPMENT)
    parts = {"all": rows, "development": rows[seen], "held out": rows[~seen]}
    for groups in (parts.items(), rows.groupby("model"), rows.groupby("rule")):
        table = pd.DataFrame.from_dict({name: agreement(part) for name, part in groups}, orient="index")
        print(table.round(2).to_string(na_rep=""), end="\n\n")
