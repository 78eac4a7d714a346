"""Grading speed against human-eval, evalplus and unprotected exec, on HumanEval's 164 canonical solutions.

pip install human-eval evalplus && python benchmarks/grading.py
"""

import copy
import functools
import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil
from human_eval.data import read_problems

from benchlib import files
from benchlib.core import Reply
from benchlib.files.machine import CORES
from benchlib.grading import coding

PROBLEMS = read_problems()
TURNS = 3  # the graders take turns, so that a slow spell of the machine falls on all
BARE_FORK = """
import gc, json, os, sys, typing
programs = json.load(sys.stdin)
gc.freeze()
for program in programs:
    if not os.fork():
        exec(program, {})
        os._exit(0)
    print(os.wait()[1])
"""
Sample = tuple[dict[str, Any], str]


def samples(copies: int, turn: int = 0) -> list[Sample]:
    """A comment makes each copy distinct, so that no cache helps."""
    return [
        (problem, f"{problem['canonical_solution']}\n    # sample {turn}.{number}\n")
        for problem in PROBLEMS.values()
        for number in range(copies)
    ]


def tests(problem: dict[str, Any]) -> str:
    return f"{problem['test']}\ncheck({problem['entry_point']})\n"


def with_benchlib(sample: Sample) -> bool:
    problem, body = sample
    reply = Reply(f"```python\n{problem['prompt']}{body}```")
    return coding.grade(reply, problem["entry_point"], tests(problem), 3).score == 1


def with_human_eval(sample: Sample) -> bool:
    from human_eval.execution import check_correctness

    return check_correctness(*sample, 3.0)["passed"]


def with_evalplus(sample: Sample) -> bool:
    from evalplus.eval import untrusted_check

    problem, body = sample
    inputs, outputs = problem["cases"]
    code, entry = problem["prompt"] + body, problem["entry_point"]
    limits = [0.1] * len(inputs)
    status, _ = untrusted_check("humaneval", code, inputs, entry, outputs, 1e-6, limits, True)
    return status == "pass"


def program(sample: Sample) -> str:
    problem, body = sample
    return problem["prompt"] + body + tests(problem)


def with_exec(sample: Sample) -> bool:
    exec(program(sample), {})
    return True


def with_bare_forks(work: list[Sample]) -> int:
    """The least that a process for each sample can cost: no isolation, limits, extraction or cache."""

    def share(first: int) -> int:
        programs = json.dumps([program(sample) for sample in work[first::CORES]])
        statuses = subprocess.check_output([sys.executable, "-c", BARE_FORK], input=programs, text=True)
        return statuses.split().count("0")

    with ThreadPoolExecutor(CORES) as pool:
        return sum(pool.map(share, range(CORES)))


def pooled(
    grade: Callable[[Sample], bool], kind: Callable[[int], Executor], size: int = CORES
) -> Callable[[list[Sample]], int]:
    """A function that grades samples in a new pool, and counts those that pass."""

    def passes(work: list[Sample]) -> int:
        with kind(size) as pool:
            return sum(pool.map(grade, work))

    return passes


def record_cases(problem: dict[str, Any]) -> None:
    """evalplus takes inputs and outputs, not a script: give it the ones that the script uses."""
    names: dict[str, Any] = {}
    exec(problem["prompt"] + problem["canonical_solution"] + problem["test"], names)
    inputs, outputs = [], []

    def recorder(*arguments: Any) -> Any:
        inputs.append(copy.deepcopy(list(arguments)))
        outputs.append(names[problem["entry_point"]](*arguments))
        return outputs[-1]

    names["check"](recorder)
    problem["cases"] = inputs, outputs


def graders() -> None:
    """Time each grader on the same samples."""
    for problem in PROBLEMS.values():
        record_cases(problem)
    processes = functools.partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context("fork"))
    # Each with the kind of pool that its own command uses.
    pools = {
        "benchlib": pooled(with_benchlib, ThreadPoolExecutor, 2 * CORES),  # CORES forks at a time
        "unprotected exec": pooled(with_exec, processes),
        "exec in a bare fork": with_bare_forks,
        "human-eval": pooled(with_human_eval, ThreadPoolExecutor),
        "evalplus": pooled(with_evalplus, processes),
    }
    times, passes = dict.fromkeys(pools, 0.0), dict.fromkeys(pools, 0)
    own = 0.0
    for turn in range(TURNS):
        work = samples(10, turn)
        for name, grade in pools.items():
            start, cpu = time.perf_counter(), time.process_time()
            passes[name] += grade(work)
            times[name] += time.perf_counter() - start
            if name == "benchlib":
                own += time.process_time() - cpu
    for name, seconds in times.items():
        print(f"{name}: {seconds / TURNS:.1f} s, {passes[name] / TURNS:g} of {len(work)} pass, ", end="")
        print(f"{seconds / times['benchlib']:.2f}x benchlib's time")
    print_cpu_shares(own, times["unprotected exec"] * CORES, count=TURNS * len(work))


def print_cpu_shares(own: float, unprotected: float, count: int) -> None:
    """Where benchlib's CPU time went for `count` samples. `own` is that of this process."""
    workers = [psutil.Process(worker.process.pid).cpu_times() for worker in coding.RUNNER.idle]
    shares = {
        "extraction and cache": own,
        "worker": sum(worker.user + worker.system for worker in workers),
        "fork, in Python": sum(worker.children_user for worker in workers),
        "fork, in the kernel": sum(worker.children_system for worker in workers),
        "(unprotected exec)": unprotected,
    }
    for name, seconds in shares.items():
        print(f"  {name}: {1000 * seconds / count:.1f} ms of CPU a sample")


def renamed(problem: dict[str, Any], code: str) -> str:
    """The code with the problem's function called `solution`, as in HumanEval-V."""
    return re.sub(rf"(?<![.\w]){problem['entry_point']}\b", "solution", code)


def write_inputs(folder: Path, work: list[Sample]) -> None:
    """The problems as HumanEval-V tasks, and the samples in the format of each command. `waiting.py` times those."""
    shutil.copy(files.shipped("data", "humaneval_v", "starter", "images", "s1.png"), folder)
    tasks = [
        {
            "qid": problem["task_id"],
            "diagram": "s1.png",
            "function_signature": renamed(problem, problem["prompt"]),
            "test_script": f"{renamed(problem, problem['test'])}\ncheck(solution)",
        }
        for problem in PROBLEMS.values()
    ]
    ours, theirs = [], []
    for problem, body in work:
        code = renamed(problem, problem["prompt"] + body)
        ours.append({"qid": problem["task_id"], "predictions": [f"```python\n{code}```"]})
        theirs.append({"task_id": problem["task_id"], "completion": body})
    contents = {"tasks.jsonl": tasks, "ours.jsonl": ours, "theirs.jsonl": theirs}
    for name, records in contents.items():
        (folder / name).write_bytes(b"".join(map(files.encode, records)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BENCHLIB_CACHE"] = f"{scratch}/cache"
        print(f"{CORES} workers, isolation: {coding.RUNNER.check()['isolation']}")
        graders()
