"""Runs that only Python can make. A release records them, and each later one must resume them."""

import contextlib

import benchlib as bl

MODEL = "openai:scripted@http://model.invalid/v1"


def match(task, reply, ask):
    return bl.Grade(bl.Status.CORRECT if reply.text == task.reference else bl.Status.WRONG)


TASKS = [bl.Task(f"t{n}", "ab"[n], {"question": f"Pick {n}"}, reference="(A)") for n in range(2)]
BENCH = bl.Benchmark("own", TASKS, match, defaults=lambda samples: {"max_tokens": 100})


def direct(task, ask):
    return ask(task.fields["question"])


def doubted(task, ask):
    first = ask(task.fields["question"], examples=[("Pick 9", "(B)")])
    return ask("Are you sure?", after=first)


def thinking(task, ask):
    return ask(f"Think long. {task.fields['question']}")


def batched(task, ask):
    return ask(f"No hurry. {task.fields['question']}")


def programs(function):
    """The arguments of `bl.run`, by name. `function` stands for a user's own model."""
    return {
        "seeded": {"experiment": direct, "model": MODEL, "samples": 3, "seed": 5, "temperature": 1},
        "tagged": {"experiment": direct, "model": MODEL, "tags": {"step": 1000}},
        "conversation": {"experiment": doubted, "model": MODEL, "system": "Be brief."},
        "grown": {"experiment": thinking, "model": MODEL, "concurrency": 1},
        "streamed": {"experiment": direct, "model": MODEL, "stream": True, "temperature": 0},
        "named": {"experiment": direct, "model": bl.Model("mine", function=function)},
    }


if __name__ == "__main__":
    for name, arguments in programs(lambda prompt, images: "(A)").items():
        bl.run(bench=BENCH, out=f"programs/{name}", **arguments)
    with contextlib.suppress(bl.BenchlibError):  # the server refuses to tell of the batch, which stays open
        bl.run(batched, BENCH, MODEL, batch=True, out="programs/batched")
