"""How often the extractor agrees with the letters that BLINK's authors published, with no judge.

    python benchmarks/blink_extractor.py [FOLDER]

FOLDER holds a folder of replies for each model; by default they are downloaded. The published letters are
partly model-labelled (GPT-3.5), so some disagreements are errors of theirs.
"""

import sys
from pathlib import Path

import pandas as pd

from benchlib.benchmarks import blink
from benchlib.benchmarks.blink.replies import read
from benchlib.benchmarks.blink.upstream import STORED

# The rules were written while reading these models' replies, and no others.
DEVELOPMENT = {
    *("GPT4V", "OPUS", "QwenVLMax", "MiniGPT-4-v2", "flamingov2", "Yi_VL_34B", "instructblip_7b"),
    *("llava-internlm2-7b", "llava_v1.5_13b", "llava-v1.5-7b-xtuner"),
}


def compare(folder: Path) -> pd.DataFrame:
    """A row for each reply, with the published letter, ours, and the rule that gave ours."""
    rows = []
    for replies in read([folder], None, "kit"):
        bench, tasks = blink.build(replies.tasks, replies.source), {task.id: task for task in replies.tasks}
        for row in replies.rows:
            grade = bench.grade(tasks[row.task_id], row.reply)
            published = row.labels[STORED][:3]  # some go on after the letter
            rows.append((replies.model, published, grade.extracted, grade.extra["rule"]))
    return pd.DataFrame(rows, columns=["model", "published", "ours", "rule"])


def agreement(rows: pd.DataFrame) -> dict[str, float]:
    """The figures of the table in docs/choices.md."""
    lettered = rows[rows.published != "(Z)"]
    blank = rows[rows.published == "(Z)"]
    same = lettered.ours == lettered.published
    unanswered = lettered.ours.isna()
    return {
        "with a letter": len(lettered),
        "same %": 100 * same.mean(),
        "another %": 100 * (~same & ~unanswered).mean(),
        "no answer %": 100 * unanswered.mean(),
        "(Z)": len(blank),
        "left unanswered %": 100 * blank.ours.isna().mean(),
    }


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else blink.download_replies()
    rows = compare(folder)
    seen = rows.model.isin(DEVELOPMENT)
    parts = {"all": rows, "development": rows[seen], "held out": rows[~seen]}
    for groups in (parts.items(), rows.groupby("model"), rows.groupby("rule")):
        table = pd.DataFrame.from_dict({name: agreement(part) for name, part in groups}, orient="index")
        print(table.round(2).to_string(na_rep=""), end="\n\n")


if __name__ == "__main__":
    main()
