"""A repeated run, growth to the paper's 253 x 200 samples, and the explorer on 100,000 rows.

python benchmarks/scale.py [repeat] [growth] [explorer]

The 253 tasks are copies of the starter tasks. A loopback server gives each request a distinct, correct reply
of about 2 kB, so every sample is really executed.
"""

import contextlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import nbformat
import pandas as pd

import benchlib as bl
from benchlib import files

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from loopback import Loopback, prompt_of

STARTER = files.shipped("data", "humaneval_v", "starter")
ROWS = [json.loads(line) for line in (STARTER / "tasks.jsonl").read_text().splitlines()]
NUMBERS = itertools.count()


def write_tasks() -> None:
    tasks = [
        row
        | {
            "qid": f"t{n}",
            "function_signature": f"# task {n}\n{row['function_signature']}",
        }
        for n, row in zip(range(253), itertools.cycle(ROWS))
    ]
    shutil.copytree(STARTER / "images", "images", dirs_exist_ok=True)
    Path("tasks.jsonl").write_bytes(b"".join(map(files.encode, tasks)))


def answer(body: dict) -> str:
    row = ROWS[int(prompt_of(body).partition("# task ")[2].split()[0]) % len(ROWS)]
    return (
        f"{'Some analysis. ' * 100}\n```python\n{row['ground_truth_solution']}\nSAMPLE = {next(NUMBERS)}\n```"
    )


def measure(*words: str) -> tuple[float, float]:
    """A command's wall time, and the peak memory in MB of its largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def v2c(samples: int, out: str) -> tuple[float, float]:
    os.environ["BENCHLIB_CACHE"] = os.path.abspath(f"cache-{out}")
    values = {"model": "openai:m", "data": "tasks.jsonl", "samples": str(samples), "out": out}
    return measure("benchlib", "run", "v2c", *(word for pair in values.items() for word in ("-p", *pair)))


def repeat(server: Loopback) -> None:
    def executed() -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in Path("cache-repeat").glob("*/outcomes/*/*")}

    cell = nbformat.v4.new_code_cell("import pandas, seaborn")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), "empty.ipynb")
    v2c(6, "repeat")
    before, server.requests[:] = executed(), []
    pairs = [
        (
            measure("papermill", "empty.ipynb", "done.ipynb", "-k", "python3", "-l", "python")[0],
            v2c(6, "repeat")[0],
        )
        for _ in range(3)
    ]
    empty, again = map(min, zip(*pairs, strict=True))
    print(
        f"Repeated 253 x 6: {len(server.requests)} requests, {len(executed().items() - before.items())} executions, ",
        end="",
    )
    print(f"{again:.1f} s, {again / empty:.2f}x an empty notebook ({empty:.1f} s)")


def growth(server: Loopback) -> None:
    server.requests = server.headers = type("Forgetful", (), {"append": lambda self, item: None})()
    (small, _), (large, peak) = v2c(20, "small"), v2c(200, "large")
    print(
        f"5,060 samples: {small:.0f} s. 50,600: {large:.0f} s, {large / small:.1f}x, peak {peak:.0f} MB, ",
        end="",
    )
    print(f"{len(list(Path('large/images').iterdir()))} image files for {len(ROWS)} distinct diagrams")


def explorer(server: Loopback) -> None:
    """Nothing is executed here: the grader passes the replies that end in an even digit."""
    numbers = itertools.count()

    def grade(task: bl.Task, reply: bl.Reply, ask: bl.Ask) -> bl.Grade:
        return bl.Grade(bl.Status.WRONG if int(reply.text[-1]) % 2 else bl.Status.CORRECT)

    def model(prompt: str, images: list[bytes]) -> str:
        return f"{'Some analysis. ' * 135} SAMPLE = {next(numbers)}"

    def experiment(task: bl.Task, ask: bl.Ask) -> bl.Reply:
        return ask(task.fields["function_signature"], *task.images)

    bench = bl.Benchmark("parity", list(bl.load("humaneval-v", "tasks.jsonl")), grade)
    os.environ["BENCHLIB_CACHE"] = os.path.abspath("cache-explorer")
    frame = bl.run(experiment, bench, model, samples=200, concurrency=1, out="explored")
    os.symlink("explored", "twin")
    frame = pd.concat([frame, frame.assign(model="twin", run="twin")])

    with timed(f"Explorer, {len(frame):,} rows: opens"):
        shown = bl.explore.Explorer(frame)
    with timed("steps"):
        shown.step(1)
    with timed("jumps to an id on another page"):
        shown.open("t200")
    with timed("filters"):
        shown.verdict_a.value = "partly right"
    with timed(f"searches {frame.reply.str.len().sum() / 1e6:.0f} MB"):
        shown.text.value = "sample = 50599"
    assert len(shown.tasks) == 1


@contextlib.contextmanager
def timed(what: str) -> Iterator[None]:
    start, processor = time.perf_counter(), time.process_time()
    yield
    print(f"{what} in {time.perf_counter() - start:.2f} s ({time.process_time() - processor:.2f} s of CPU)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Loopback(answer) as running:
        os.chdir(scratch)
        os.environ |= {
            "OPENAI_BASE_URL": running.url,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }
        write_tasks()
        for part in (repeat, growth, explorer):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(running)
