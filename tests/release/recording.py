"""Stores the runs, cache and examples of a release: python tests/release/recording.py CHECKOUT NAME"""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

TESTS = Path(__file__).parents[1]
PROGRAMS = Path(__file__).with_name("programs.py")
# A model's address is part of a run's identity, so it must not hold a port that changes. This host does not
# exist: the requests go to the loopback server, as their proxy.
MODEL = "openai:scripted@http://model.invalid/v1"
SECOND = "openai:second@http://model.invalid/v1"
JUDGE = "openai:judge@http://model.invalid/v1#SCRIPTED_KEY"
PARAMETERS = {
    "v2c": {"ids": "w1,w2"},
    "v2t2c": {"ids": "w1,w2", "coder": SECOND},
    "gt_t2c": {"ids": "w1,w2", "temperature": "0.5", "options": '{"seed": 7}'},
    "refine": {"ids": "w1,w2", "rounds": "2"},
    "sampling": {"ids": "w1,w2", "samples": "2"},
    "blink": {"data": "inputs/blink", "judge": JUDGE, "no_image": "true", "rotate": "true"},
    "caption_baseline": {"data": "inputs/blink", "reader": SECOND},
    "marker_color": {"data": "inputs/markers"},
    "marker_size": {"data": "inputs/markers", "radii": "5,10"},
    "blinkcode": {"ids": "MBPP-V_s1,VP_s1", "rounds": "2", "judge": JUDGE},
    "mcq": {"limit": "2", "no_image": "true", "system": "Be brief."},
    "diagnose": {"ids": "w1,w2", "coder": SECOND},
    "robustness": {"data": "inputs/markers", "rivals": SECOND, "radii": "5", "shapes": "ring"},
}
SWEEP = f"""\
out: swept
parameters: {{notebook: v2c, ids: [w1], model: "{MODEL}"}}
grid: {{cot: [false, true]}}
budget: {{requests: 10}}
report: none
"""
# The first of these texts that a prompt holds decides the reply.
REPLIES = {
    "Report which choice": "(B)",
    "A program answered": "True\nFalse",
    "Your last answer runs": "false",
    "execute_command": "```python\ndef execute_command(image):\n    return 'eleven thirty'\n```",
    "boxes_needed": "```python\ndef boxes_needed(eggs, size):\n    return -(-eggs // size)\n```",
    "cannot see the diagram": "The picture shows a sum.",
    "Testing it gave": "```python\ndef solution(a, b):\n    return a * b\n```",
    "solution(a: int": "```python\ndef solution(a, b):\n    return a + b\n```",
    "solution(x: int": "<think>Add one.</think>```python\ndef solution(x):\n    return x + 1\n```",
    "Describe this image": "Some boxes on a floor.",
    "How many": "It is hard to say.",
    "": "(A)",
}


def scripted_reply(request):
    content = json.dumps(request["messages"])
    if "Think long" in content and request["max_tokens"] < 1000:
        from loopback import completion

        return completion(None, "length", reasoning_content="Let me see.")
    return next(reply for text, reply in REPLIES.items() if text in content)


def variables(server):
    """The environment in which every request to the made-up host reaches this loopback server."""
    proxy = f"http://127.0.0.1:{server.server_port}"
    return {
        "http_proxy": proxy,
        "HTTP_PROXY": proxy,
        "no_proxy": "",
        "NO_PROXY": "",
        "SCRIPTED_KEY": "made-up",
    }


def pillow_hash(inputs):
    """Tells apart builds of Pillow that letter or compress a picture differently. It uses no benchlib."""
    with Image.open(inputs / "markers" / "scene.png") as image:
        font = ImageFont.load_default(14)
        ImageDraw.Draw(image).text((20.5, 20), "A B", "white", font, "ms", stroke_width=0.25)
        buffer = io.BytesIO()
        image.save(buffer, "PNG")
    return hashlib.sha256(buffer.getvalue()).hexdigest()[:16]


def write_inputs(inputs):
    """Small copies of starter scenes, since the bytes of generated ones depend on NumPy and Pillow."""
    import benchlib as bl
    from benchlib.benchmarks.blink import markers

    (inputs / "blink").mkdir(parents=True)
    lines = []
    for task in bl.load("blink", categories=["Counting", "Spatial_Relation"], limit=2):
        bl.images.to_pil(task.images[0]).reduce(4).save(inputs / "blink" / f"{task.id}.jpg")
        record = {"idx": task.id, "sub_task": task.category, "question": task.fields["question"]}
        record |= {"choices": task.hidden["choices"], "answer": task.reference, "image_1": f"{task.id}.jpg"}
        lines.append(json.dumps(record) + "\n")
    (inputs / "blink" / "tasks.jsonl").write_text("".join(lines))

    (inputs / "markers").mkdir()
    task = markers.load(categories=["Relative_Depth"], limit=1, side=128)[0]
    (inputs / "markers" / "scene.png").write_bytes(task.images[0])
    record = {point["label"]: [point["x"], point["y"]] for point in task.hidden["points"]}
    record |= {"image": "scene.png", "answer": task.reference}
    (inputs / "markers" / "points.jsonl").write_text(json.dumps(record) + "\n")


def run_notebook(name, parameters, work, environment):
    """Run it as a user does, and return the name of the folder that it chose."""
    flags = [word for pair in parameters.items() for word in ("-p", *pair)]
    command = [sys.executable, "-m", "benchlib", "run", name, *flags]
    subprocess.run(command, cwd=work, env=environment, check=True)
    [folder] = work.glob(f"runs/{name}-*")
    return folder.name


def keep(work, target):
    """Copy what resuming reads. Of an executed notebook, that is only its metadata."""
    shutil.copytree(work / "inputs", target / "inputs")
    shutil.copytree(work / "cache/v1/replies", target / "cache/v1/replies")
    for kind in ("tickets", "batches"):
        shutil.copytree(work / "cache/v1" / kind, target / "cache/v1" / kind)
    outputs = shutil.ignore_patterns("report.html", "charts", "tables")
    shutil.copytree(work / "runs", target / "folders", ignore=outputs)
    for name in ("swept", "programs"):
        shutil.copytree(work / name, target / name, ignore=outputs)
    for path in target.rglob("notebook.ipynb"):
        notebook = json.loads(path.read_bytes()) | {"cells": []}
        notebook["metadata"].pop("widgets", None)
        path.write_text(json.dumps(notebook, indent=1) + "\n")


def keep_examples(checkout, target):
    """The Python examples of the user docs: for each page, a list of its blocks."""
    target.mkdir()
    for page in [checkout / "README.md", *checkout.glob("docs/*.md")]:
        blocks = re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text())
        if blocks:
            (target / f"{page.stem}.json").write_text(json.dumps(blocks, indent=1) + "\n")


def main(checkout, release):
    sys.path[:0] = [str(checkout), str(TESTS)]
    from batch_server import BatchServer
    from loopback import error

    target = TESTS / "stored" / release
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch, BatchServer(scripted_reply) as server:
        server.refusals["poll"] = error(400, "Not now.")  # so that a batch stays open
        work = Path(scratch)
        write_inputs(work / "inputs")
        environment = os.environ | variables(server)
        environment |= {"PYTHONPATH": str(checkout), "BENCHLIB_CACHE": str(work / "cache")}
        commands = {}
        for name, own in PARAMETERS.items():
            parameters = {"model": MODEL, **own}
            commands[name] = {"parameters": parameters}
            commands[name]["folder"] = run_notebook(name, parameters, work, environment)
        (work / "inputs" / "sweep.yaml").write_text(SWEEP)
        for command in (["-m", "benchlib", "sweep", "inputs/sweep.yaml"], [str(PROGRAMS)]):
            subprocess.run([sys.executable, *command], cwd=work, env=environment, check=True)
        keep(work, target)
    keep_examples(checkout, target / "examples")
    [uploaded] = server.files.values()
    about = {"pillow": pillow_hash(target / "inputs"), "commands": commands, "batch": uploaded.decode()}
    (target / "recorded.json").write_text(json.dumps(about, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2])
