"""Memory and disk when each reply carries 120 kB of reasoning: a run with its report, then opening it.

python benchmarks/reasoning.py [SAMPLES ...]

The tasks and the answers are those of scale.py. The reasoning arrives in a field of its own, or inside the
text. It holds characters beyond Latin-1, as real reasoning does, which doubles its size in Python.
"""

import collections
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import scale
from loopback import Loopback, Response, completion

THOUGHT = "The arrow points from the first cell → the second, so the order matters. " * 1600
OPEN = """
import benchlib as bl
frame = bl.results("run")
assert bl.score(frame).score.item() == 1 and frame.reasoning.str.len().min() > 100_000
bl.show.cautions(frame)
bl.explore.Explorer(frame).step(1)
"""


def in_field(body: dict) -> Response:
    return completion(scale.answer(body), reasoning_content=f"{time.time_ns()} {THOUGHT}")


def in_text(body: dict) -> Response:
    return completion(f"<think>{time.time_ns()} {THOUGHT}</think>{scale.answer(body)}")


def peak(*words: str) -> float:
    """The most memory, in MB, that a command and all its children held at one time."""
    process = psutil.Popen([sys.executable, *words], stdout=subprocess.DEVNULL)
    most = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            most = max(most, sum(member.memory_info().rss for member in family))
        time.sleep(0.02)
    assert process.returncode == 0, words
    return most / 1e6


def measure(samples: int) -> str:
    scale.write_tasks()
    values = {"model": "openai:m", "data": "tasks.jsonl", "samples": str(samples), "out": "run"}
    running = peak(
        "-m", "benchlib", "run", "v2c", *(word for pair in values.items() for word in ("-p", *pair))
    )
    opening = peak("-c", OPEN)
    folder = sum(path.stat().st_size for path in Path("run").rglob("*")) / 1e6
    return f"run and report {running:,.0f} MB, open {opening:,.0f} MB, folder {folder:,.0f} MB"


if __name__ == "__main__":
    for samples in map(int, sys.argv[1:] or [6, 60]):
        for answer in (in_field, in_text):
            with (
                tempfile.TemporaryDirectory() as scratch,
                contextlib.chdir(scratch),
                Loopback(answer) as server,
            ):
                server.requests = server.headers = collections.deque(maxlen=0)
                os.environ |= {"OPENAI_BASE_URL": server.url, "BENCHLIB_CACHE": f"{scratch}/cache"}
                print(f"253 x {samples}, {answer.__name__}: {measure(samples)}", flush=True)
