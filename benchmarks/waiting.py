"""How long four everyday commands keep you waiting, each against a yardstick that runs in turn with it.

python benchmarks/waiting.py BLINK_REPLIES [grade] [compare] [again] [code] [--turns 3]

BLINK_REPLIES is the authors' `eval/saved_outputs`. Every turn has an empty folder and an empty cache, so a command's
first figure is a cold one. What it takes when it is repeated is given apart. The release comes from git's history.
"""

import argparse
import compileall
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import grading
import nbformat

import benchlib
from benchlib.files.machine import CORES
from benchlib.grading import sandbox

RELEASE = "e5f098d"
BARE_LOOP = """
import sys, time
from pathlib import Path
from benchlib.benchmarks import blink

models = list(blink.read_replies(sorted(Path(sys.argv[1]).iterdir()), None))
texts = [(model.bench, task, rounds[0].raw) for model in models for task, _, _, rounds in model.cells]
start, cpu = time.perf_counter(), time.process_time()
for bench, task, text in texts:
    bench.grade(task, text)
print(time.perf_counter() - start, time.process_time() - cpu)
"""
HUMAN_EVAL = (
    "from human_eval.evaluation import evaluate_functional_correctness as e; e('theirs.jsonl', [1], %d)"
)


class Seconds(NamedTuple):
    wall: float
    cpu: float  # of the command and of the processes that it waited for


Turn = dict[str, Seconds]  # the yardstick comes first


def timed(*words: str) -> Seconds:
    """Run Python with these arguments."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(done.stderr)
    return Seconds(wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def command(*words: str) -> Seconds:
    return timed("-m", "benchlib", *words)


def bare_loop(replies: Path) -> Seconds:
    """The release's `bench.grade` on every text. Starting Python and reading the files are left out."""
    checkout = Path(__file__).resolve().parents[1]
    Path("release").mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE, "benchlib", "data"], cwd=checkout)
    subprocess.run(["tar", "-x"], input=archive, cwd="release", check=True)
    printed = subprocess.check_output([sys.executable, "-c", BARE_LOOP, replies], cwd="release")
    return Seconds(*map(float, printed.split()))


def grade(replies: Path) -> Turn:
    words = ("grade", "blink", str(replies), "--out", "graded")
    return {"the release's loop": bare_loop(replies), "grade": command(*words), "repeated": command(*words)}


def compare(replies: Path) -> Turn:
    command("grade", "blink", str(replies), "--out", "graded")
    words = ("run", "compare", "-p", "runs", "graded", "--out", "compared")
    return {"the release's loop": bare_loop(replies), "compare": command(*words), "repeated": command(*words)}


def again(replies: Path) -> Turn:
    """`v2c` on the starter tasks, which the reference solutions answer."""
    words = ("run", "v2c", "-p", "model", "baseline:reference", "--out", "small")
    command(*words)
    cell = nbformat.v4.new_code_cell("import pandas, seaborn")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), "imports.ipynb")
    imports = timed("-m", "papermill", "imports.ipynb", "done.ipynb", "-k", "python3", "-l", "python")
    return {"a notebook of imports": imports, "a finished run again": command(*words)}


def code(replies: Path) -> Turn:
    """Five distinct copies of each of HumanEval's 164 solutions. Both commands use every core."""
    grading.write_inputs(Path(), grading.samples(5))
    words = ("grade", "humaneval-v", "ours.jsonl", "--data", "tasks.jsonl")
    turn = {"human-eval": timed("-c", HUMAN_EVAL % CORES), "grade": command(*words)}
    turn["repeated"] = command(*words)
    shutil.rmtree("cache")
    turn["with a report"] = command(*words, "--out", "graded")
    if not (benchlib.results("graded").score == 1).all():
        sys.exit("Not every solution passed.")
    return turn


def in_empty_folder(part: Callable[[Path], Turn], replies: Path) -> Turn:
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["BENCHLIB_CACHE"] = f"{scratch}/cache"
        return part(replies)


def report(turns: list[Turn]) -> None:
    """Medians over the turns. A ratio is taken within each turn, so that a slow spell falls on both sides."""
    yardstick = next(iter(turns[0]))
    for name in turns[0]:
        wall = statistics.median(turn[name].wall for turn in turns)
        cpu = statistics.median(turn[name].cpu for turn in turns)
        line = f"  {name:22} {wall:5.1f} s, CPU {cpu:5.1f} s"
        if name != yardstick:
            ratios = [turn[name].wall / turn[yardstick].wall for turn in turns]
            line += f", {in_words(ratios)}"
        print(line, flush=True)


def in_words(ratios: list[float]) -> str:
    how = "as long"
    if statistics.median(ratios) < 1:
        how, ratios = "as fast", [1 / ratio for ratio in ratios]
    return f"{statistics.median(ratios):.2f}x {how} ({min(ratios):.2f} to {max(ratios):.2f})"


def main() -> None:
    parts = {part.__name__: part for part in (grade, compare, again, code)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=lambda text: Path(text).resolve())
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--turns", type=int, default=3)
    given = parser.parse_args()

    compileall.compile_dir(Path(benchlib.__file__).parent, quiet=1)  # as pip does when it installs
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"  # for papermill's kernel
    print(f"{CORES} cores, isolation: {sandbox.isolation()}, {given.turns} turns")
    for name in given.parts:
        print(name, flush=True)
        report([in_empty_folder(parts[name], given.replies) for _ in range(given.turns)])


if __name__ == "__main__":
    main()
