"""A small set of questions with hostile text in every place, for the tests of reports."""

import functools

from PIL import Image

import benchlib as bl
from benchlib.benchmarks import blink

HOSTILE = "</script></pre><script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'> \"50%\" #{{ 1 }}"
SECOND = "<h2>second</h2></option>"
KEYS = {"q1": 0, "q2": 1, "q3": 0, HOSTILE: 1}
COLORS = {"q1": "red", "q2": "blue", "q3": "red", HOSTILE: "green"}  # q1 and q3 share their picture


@functools.cache
def tasks():
    return [
        blink.question(
            task_id,
            "<i>odd</i>" if task_id == HOSTILE else "plain",
            f"Is picture {task_id} {COLORS[task_id]}?",
            ["indeed", "hardly"],
            key,
            [bl.images.to_bytes(Image.new("RGB", (700, 200), COLORS[task_id]))],
        )
        for task_id, key in KEYS.items()
    ]


def ask_both(name, letters, out, rotate=False, **settings):
    """A run that is sent each question with its picture, and answers with these letters."""
    bench = blink.build(tasks(), {"data": "own", "official": False}, rotate=rotate)
    ids = {task.fields["prompt"]: task.id for task in bench}

    def model(prompt, images):
        remark = (
            f"{HOSTILE} {'long' * 80}" if ids[prompt] == HOSTILE else f"I am {name[:5]} on {ids[prompt]}."
        )
        return f"{remark}\nThe answer is ({letters[ids[prompt]]})."

    def look(task, ask):
        return ask(task.fields["prompt"], *task.images)

    return bl.run(look, bench, bl.Model(name, function=model), name="look", out=out, **settings)


def by_color():
    """A run with two settings. With blue, two of its four replies hold no answer."""

    def marked(task, ask, color):
        return "Hmm." if color == "blue" and task.id in ("q1", "q2") else "(A)"

    bench = blink.build(tasks(), {"data": "own", "official": False})
    model = bl.Model("m", function=lambda prompt, images: "")
    return bl.run(marked, bench, model, vary={"color": ["red", "blue"]}, out="colors")
