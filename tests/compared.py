"""Real run folders under `runs/`, with answers that a test dictates."""

import json
from pathlib import Path

from tiny import picture

import benchlib as bl
from benchlib.benchmarks import blink

HOSTILE = "=cmd() <script>alert(1)</script> \\input{absent} $\\bad{$"
DEPTH, REFLECTANCE = "Relative_Depth", "Relative_Reflectance"


def questions(count=20, category=DEPTH, answer=0, color="red"):
    image = [picture(color=color)]
    return [
        blink.question(
            f"val_{category}_{n + 1}", category, f"{category} {n}?", ["near", "far"], answer, image
        )
        for n in range(count)
    ]


def model(name, right, out=None, tasks=None, source=None, words=("(A)", "(B)"), rounds=1, **rules):
    """A BLINK run of a model that says A for the questions whose numbers, from 0, are in `right`.

    Each further round shifts those numbers by five.
    """
    source = {"data": "own", "official": False, **(source or {})}
    prompts = {"any": "text"} | rules.pop("prompts", {})
    bench = blink.build(tasks or questions(), source, prompts, **rules)

    def direct(task, ask):
        number = int(task.id.rpartition("_")[2]) - 1
        for turn in range(rounds):
            yield words[0] if number - 5 * turn in right else words[1]

    bl.run(direct, bench, "baseline:random", out=f"runs/{out or name}", rounds=rounds, name="blink")
    rename(out or name, name)


def rename(run, model, **more):
    path = Path("runs", run, "manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model": model, "notes": [], **more}))


def stage(bench, name, experiment, solved, coder=None, **options):
    """A HumanEval-V run of a model that solves the tasks whose places are in `solved`."""

    def method(task, ask, coder=None):
        return f"```python\n{task.reference}\n```" if bench.tasks.index(task) in solved else HOSTILE

    out = f"{name}-{experiment}-{bool(coder)}"
    vary = {"coder": [coder]} if coder else None
    bl.run(method, bench, "baseline:reference", name=experiment, vary=vary, out=f"runs/{out}", **options)
    rename(out, name)
