"""Rewrite the HumanEval-V starter tasks: python data/humaneval_v/source/build.py"""

import json
import math
from pathlib import Path
from typing import Any

import aggregation
import computation
import expansion
import iteration
import rearrangement
import validation
import warmup
from draw import GREY, Canvas
from spec import Task

STARTER = Path(__file__).resolve().parent.parent / "starter"
TYPES = {
    "Aggregation": aggregation.TASKS,
    "Computation": computation.TASKS,
    "Expansion": expansion.TASKS,
    "Iteration": iteration.TASKS,
    "Rearrangement": rearrangement.TASKS,
    "Validation": validation.TASKS,
    "Warm-up": warmup.TASKS,
}


def check(task: Task) -> None:
    """Refuse a task whose reference is wrong or whose tests a trivial answer would pass."""
    results = [task.solve(case) for case in task.cases]
    firsts = [next(iter(task.inputs(case).values())) for case in task.cases]
    faults = {
        "needs 8 to 12 cases": not 8 <= len(results) <= 12,
        f"the reference gives {results}, against {task.known}": results[: len(task.known)] != task.known,
        "a constant passes": all(result == results[0] for result in results),
        "the first argument passes": results == firsts,
        "a case repeats an example": any(case in task.examples for case in task.cases),
    }
    for message, found in faults.items():
        if found:
            raise ValueError(f"{task.qid}: {message}")


def diagram(task: Task, width: int) -> Canvas:
    """One panel per example, with dashed lines between them."""
    w, h = task.panel
    columns = width // w
    canvas = Canvas(width, h * math.ceil(len(task.examples) / columns))
    for i, example in enumerate(task.examples):
        row, column = divmod(i, columns)
        canvas.origin = (column * w, row * h)
        if row:
            canvas.dashes((10, 0), (w - 10, 0), GREY)
        if column:
            canvas.dashes((0, 10), (0, h - 10), GREY)
        task.draw(canvas, task.solve(example), *task.inputs(example).values())
    return canvas


def record(task: Task, task_type: str) -> dict[str, Any]:
    return {
        "qid": task.qid,
        "diagram": f"images/{task.qid}.png",
        "task_type": task_type,
        "capability_aspects": task.aspects(),
        "function_signature": task.signature(),
        "ground_truth_solution": task.solution(),
        "ground_truth_diagram_description": task.description(),
        "test_script": task.test_script(),
    }


def main() -> None:
    records, diagrams = [], {}
    for task_type, tasks in TYPES.items():
        for task in tasks:
            check(task)
            records.append(record(task, task_type))
            diagrams[records[-1]["diagram"]] = diagram(task, 512 if task_type == "Warm-up" else 1024)
    (STARTER / "images").mkdir(parents=True, exist_ok=True)
    for stale in STARTER.glob("images/*.png"):
        stale.unlink()
    for name, canvas in diagrams.items():
        canvas.save(STARTER / name)
    lines = "".join(json.dumps(row) + "\n" for row in records)
    (STARTER / "tasks.jsonl").write_text(lines, encoding="utf-8", newline="\n")
    print(f"Wrote {len(records)} tasks to {STARTER}")


if __name__ == "__main__":
    main()
