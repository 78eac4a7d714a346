"""The rungs of `diagnose`, for basic coding. The facts are the text of the problem that a picture shows."""

import functools
import gzip
import importlib.resources
import json
from typing import Any

from benchlib import benchmarks, files
from benchlib.benchmarks import selection
from benchlib.benchmarks.blinkcode import CODING, TaskFile, fill
from benchlib.benchmarks.blinkcode.graders import entry
from benchlib.benchmarks.diagnosis import Fact, Ladder
from benchlib.core import BenchlibError, Task

# OpenAI's HumanEval (Chen et al., arXiv 2107.03374; MIT licence)
REVISION = "6d43fb980f9fee3c892a914eda09951f772ad10d"
URL = f"https://raw.githubusercontent.com/openai/human-eval/{REVISION}/data/HumanEval.jsonl.gz"
SHA256 = "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef"


def load(data: files.PathLike, categories: selection.Names = None, **options: Any) -> Ladder:
    file = TaskFile(data)
    kinds = [kind for kind in CODING if any(task.category == kind for task in file.tasks)]
    if not kinds:
        raise BenchlibError(f"{data}: holds no task of basic coding ({', '.join(CODING)}).")
    categories = selection.names(categories, kinds, "type of basic coding")
    bench = benchmarks.load("blinkcode", data, categories=categories, **options)

    def problem(task: Task) -> Fact:
        if text := file.records[task.id].text("problem", default=""):
            return text, "the data's field `problem`."
        if task.category != "HumanEval-V":
            return "", "the data has no field `problem` with their text."
        if text := _humaneval().get(_identity(entry(task), task.hidden["tests"]), ""):
            return text, "OpenAI's HumanEval. A model that knows it by heart is charged more to seeing."
        return "", "no problem of OpenAI's HumanEval has their name and tests."

    return Ladder(bench, lambda task: fill(bench.prompts, task, "answer"), problem, {"picture": "blinkcode"})


def _identity(function: str, tests: str) -> tuple[str, ...]:
    """A name alone is not enough, since some of HumanEval's are used twice."""
    return function, *tests.partition("def check")[2].split()


@functools.cache
def _humaneval() -> dict[tuple[str, ...], str]:
    """Its prompts, from the package `human-eval` if that is installed, and else from OpenAI's repository."""
    try:
        packed = (importlib.resources.files("human_eval") / "data" / "HumanEval.jsonl.gz").read_bytes()
    except (ImportError, OSError):
        packed = files.download(URL, SHA256, "HumanEval.jsonl.gz").read_bytes()
    problems = map(json.loads, gzip.decompress(packed).splitlines())
    return {_identity(one["entry_point"], one["test"]): one["prompt"].strip() for one in problems}
