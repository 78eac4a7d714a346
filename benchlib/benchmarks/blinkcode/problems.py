"""The text of the problems that the basic coding tasks show as pictures."""

import gzip
import importlib.resources
import importlib.util
import json
from collections.abc import Sequence

from benchlib import files
from benchlib.benchmarks.blinkcode import CODING, TaskFile
from benchlib.benchmarks.blinkcode.graders import entry
from benchlib.core import Task

# OpenAI's HumanEval (Chen et al., arXiv 2107.03374; MIT licence)
REVISION = "6d43fb980f9fee3c892a914eda09951f772ad10d"
URL = f"https://raw.githubusercontent.com/openai/human-eval/{REVISION}/data/HumanEval.jsonl.gz"
SHA256 = "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef"


def given(data: files.PathLike) -> dict[str, str]:
    """By task id, the field `problem` of those coding tasks in the data's file that have one."""
    file = TaskFile(data)
    problems = {
        task.id: file.records[task.id].text("problem", default="")
        for task in file.tasks
        if task.category in CODING
    }
    return {task_id: problem for task_id, problem in problems.items() if problem}


def from_humaneval(tasks: Sequence[Task]) -> dict[str, str]:
    """By task id, the prompt of the HumanEval problem that has a task's function name and its very tests."""
    prompts = {}
    for line in gzip.decompress(_humaneval()).splitlines():
        problem = json.loads(line)
        prompts[_identity(problem["entry_point"], problem["test"])] = problem["prompt"].strip()
    identities = {task.id: _identity(entry(task), task.hidden["tests"]) for task in tasks}
    return {task_id: prompts[identity] for task_id, identity in identities.items() if identity in prompts}


def _identity(function: str, tests: str) -> tuple[str, ...]:
    """A name alone is not enough, since some of HumanEval's are used twice."""
    return function, *tests.partition("def check")[2].split()


def _humaneval() -> bytes:
    """The file in the package `human-eval`, if that is installed, and else the one in OpenAI's repository."""
    if importlib.util.find_spec("human_eval"):
        packaged = importlib.resources.files("human_eval") / "data" / "HumanEval.jsonl.gz"
        if packaged.is_file():
            return packaged.read_bytes()
    return files.download(URL, SHA256, "HumanEval.jsonl.gz").read_bytes()
