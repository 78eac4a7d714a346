"""Records the runs that the lessons read: `python record.py FOLDER`. Needs the `local` extra, and resumes.

The lessons' tests hold their prose to these runs, so run the tests after replacing one.
"""

import io
import sys
from dataclasses import replace
from pathlib import Path

import benchlib as bl
from benchlib import markers, scenes
from benchlib.benchmarks import blink

MODEL = "local:HuggingFaceTB/SmolVLM-256M-Instruct"
CHANGES = ["original", "gray marker", "choices reversed", "no picture"]
warm_ups = bl.load("humaneval-v", categories="Warm-up")


def v2c(task, ask):
    return ask(warm_ups.prompts["code"].format(**task.fields), *task.images)


def gt_t2c(task, ask):
    description = task.fields["ground_truth_diagram_description"]
    return ask(warm_ups.prompts["code_from_text"].format(description=description, **task.fields))


def record(experiment, out, samples=1):
    bl.run(experiment, warm_ups, MODEL, samples=samples, max_tokens=128, concurrency=18, out=out)


def marked(task, color="red"):
    """As JPEG, which keeps the run small enough to ship."""
    image = bl.images.to_pil(markers.draw(task, color)[0])
    image.save(buffer := io.BytesIO(), "JPEG", quality=85, subsampling=0, optimize=True)
    return buffer.getvalue()


def record_markers(out):
    kind = next(k for k in scenes.MARKED if (k.category, k.origin) == ("Relative_Depth", "scene"))
    clean = {task.id: task for task in map(kind.task, range(8))}

    def ablation(task, ask, change):
        prompt = task.fields["prompt"]
        if change == "choices reversed":  # each choice keeps its letter, so the key stays
            listed = blink.questions.listing(task.hidden["choices"])
            prompt = prompt.replace(listed, "\n".join(reversed(listed.split("\n"))))
        if change == "no picture":
            return ask(prompt)
        return ask(prompt, marked(clean[task.id], "gray" if change == "gray marker" else "red"))

    tasks = [replace(task, images=[marked(task)]) for task in clean.values()]
    bench = blink.build(tasks, {"data": "starter", "official": False})
    bl.run(ablation, bench, MODEL, vary={"change": CHANGES}, max_tokens=12, concurrency=2, out=out)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: python record.py FOLDER")
    top = Path(sys.argv[1])
    record(gt_t2c, top / "samples", samples=6)
    record_markers(top / "markers")
    for experiment in (v2c, gt_t2c):
        record(experiment, top / "256m" / experiment.__name__)
