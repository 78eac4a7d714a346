"""Records the runs that the lessons read: `python record.py FOLDER`. Needs the `local` extra, and resumes.

The lessons' tests hold their prose to these runs, so run the tests after replacing one.
"""

import sys
from pathlib import Path

import benchlib as bl
from benchlib.benchmarks.blink import markers

SMALL = "local:HuggingFaceTB/SmolVLM-256M-Instruct"
LARGER = "local:HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
WHOLE = {"image_splitting": False}  # not the models' own setting: faster on a CPU, and they see less
PROBE_CHANGES = ["original", "small gray ring", "choices reversed", "no picture"]
warm_ups = bl.load("humaneval-v", categories="Warm-up")


def v2c(task, ask):
    return ask(warm_ups.prompts["code"].format(**task.fields), *task.images)


def v2t2c(task, ask):
    description = ask(warm_ups.prompts["describe"].format(**task.fields), *task.images).text
    return ask(warm_ups.prompts["code_from_text"].format(description=description, **task.fields))


def gt_t2c(task, ask):
    description = task.fields["ground_truth_diagram_description"]
    return ask(warm_ups.prompts["code_from_text"].format(description=description, **task.fields))


def record(experiment, out, samples=1, model=SMALL):
    bl.run(experiment, warm_ups, model, samples=samples, max_tokens=128, concurrency=18, out=out, **WHOLE)


def probe(task, ask, change):
    prompt = task.fields["prompt"]
    if change == "choices reversed":  # each choice keeps its letter, so the key stays
        lines = prompt.split("\n")
        lines[2:6] = reversed(lines[2:6])
        prompt = "\n".join(lines)
    if change == "no picture":
        return ask(prompt)
    color, radius = ("gray", 5) if change == "small gray ring" else ("red", 70)
    return ask(prompt, *markers.draw(task, color, radius))


def record_probe(model, out):
    bench = markers.load(categories="probe", count=12, seed=3)
    bl.run(probe, bench, model, vary={"change": PROBE_CHANGES}, max_tokens=8, concurrency=3, out=out, **WHOLE)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: python record.py FOLDER")
    top = Path(sys.argv[1])
    record(gt_t2c, top / "samples", samples=6)
    for experiment in (v2c, gt_t2c):
        record(experiment, top / "256m" / experiment.__name__)
    for experiment in (v2c, v2t2c, gt_t2c):
        record(experiment, top / "500m" / experiment.__name__, model=LARGER)
    record_probe(LARGER, top / "probe" / "500m")
    record_probe(SMALL, top / "probe" / "256m")
