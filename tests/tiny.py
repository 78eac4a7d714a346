"""A benchmark that is graded by matching text, and a program that runs it."""

import io
import os
import re
import sys

from loopback import prompt_of
from PIL import Image

from benchlib import Benchmark, Grade, Status, Task, run


def picture(form="PNG", mode="RGB", color="red", size=(16, 8), **options):
    buffer = io.BytesIO()
    Image.new(mode, size, color).save(buffer, form, **options)
    return buffer.getvalue()


def match(task, reply, ask):
    if not (text := reply.text.strip()):
        return Grade(reply.failure)
    return Grade(Status.CORRECT if text == task.reference else Status.WRONG, text)


def tiny(count=3, images=(), defaults=None, grader=match, **more):
    tasks = [Task(f"t{n}", "ab"[n % 2], {"question": f"Say {n}"}, images, str(n)) for n in range(count)]
    return Benchmark("tiny", tasks, grader, defaults=lambda samples: defaults or {}, **more)


def direct(task, ask):
    return ask(task.fields["question"], *task.images)


def right(body):
    """The server's correct answer."""
    return re.search(r"\d+", prompt_of(body))[0]


def go(model="openai:m", count=1, bench=None, **options):
    return run(direct, bench or tiny(count), model, **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def go_in(environment, **options):
    os.environ.clear()
    os.environ.update(environment)
    go(**options)


if __name__ == "__main__":
    go(count=int(sys.argv[1]), out=sys.argv[2], concurrency=4)
