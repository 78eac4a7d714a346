"""HumanEval-V: write a function from a diagram. Zhang et al., arXiv 2410.12381."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.benchmarks import About, Stages, datafiles, hub, selection
from benchlib.benchmarks import prompts as templates
from benchlib.benchmarks.humaneval_v import twins, upstream
from benchlib.benchmarks.humaneval_v.upstream import DESCRIPTION, REPOSITORY, SIGNATURE
from benchlib.core import Ask, BenchlibError, Benchmark, Grade, Reply, Status, Task
from benchlib.files import images, readers
from benchlib.files.readers import Record
from benchlib.grading import coding
from benchlib.grading.coding import scripts
from benchlib.grading.coding.syntax import DEFINITIONS, IMPORTS, parse

ABOUT = About(
    title="HumanEval-V",
    paper="Zhang et al., arXiv 2410.12381",
    remarks=twins.remarks,
    stages=Stages(
        titles={"v2c": "V2C", "v2c_cot": "V2C with CoT", "v2t2c": "V2T2C", "gt_t2c": "GT-T2C"},
        direct=("v2c", "v2c_cot"),
        described="v2t2c",
        reference="gt_t2c",
        published_with_coder="v2t2c_gpt4o",
        published_coder="GPT-4o",
    ),
)
REVISION = "8a3465c8cdcd25f65b3e13651e21cef9406e1799"
SIZE = 253
LAYOUTS = "one tasks.jsonl, a copy of the Hub's files or a save_to_disk folder"
OFFICIAL_ID = re.compile(r"q\d+(-\d+)?")
RULES = ("protocol", "timeout")
# Twins are tested on the same inputs, so code that crashes or hangs on one twin's tests passes no other's.
MAY_FIT_A_TWIN = (Status.WRONG, Status.TRUNCATED)


def load(
    data: files.PathLike = "starter",
    categories: selection.Names = None,
    ids: selection.Names = None,
    limit: int | None = None,
    protocol: str = "kit",
    prompts: files.PathLike = "kit",
    timeout: float = 2,
    count: int | None = None,
    seed: int | None = None,
) -> Benchmark:
    """Load HumanEval-V. This is what `bl.load("humaneval-v", ...)` calls.

    Args:
        data: "starter", "hub", "twins" (generated tasks), or the path of a copy of the data set or of your
            own tasks.
        categories: Only these types of task.
        ids: Only these tasks.
        limit: At most this many tasks, taken from the categories in turn. Twins are taken a family at a time.
        protocol: Grade by benchlib's rules ("kit") or by the authors' ("upstream").
        prompts: "kit", "upstream", or a file of templates.
        timeout: The seconds of CPU time that a sample's tests may take.
        count: For "twins": how many families to draw, up to 360. By default each family once.
        seed: For "twins": another seed gives other examples and tests. By default 0.

    Returns:
        The Benchmark.

    Example:
        >>> import benchlib as bl
        >>> bench = bl.load("humaneval-v", ids="w1", timeout=5)
        >>> bench.rules
        {'protocol': 'kit', 'timeout': 5.0}
    """
    texts = templates.kit("humaneval_v")
    if prompts != "kit":
        texts = templates.override(texts, upstream.read_prompts(prompts), prompts)
    if twins.is_meant(data):
        tasks, source = twins.generate(count, seed, categories, ids, limit)
    else:
        twins.refuse_options(data, count, seed)
        tasks, source = read_tasks(data, lambda tasks: selection.select(tasks, categories, ids, limit))
    source |= {"categories": categories, "limit": limit, "prompts": str(prompts)}
    return build(tasks, source, texts, protocol, timeout)


def published() -> pd.DataFrame:
    """The authors' leaderboard, with a row for each model, k and experiment."""
    table = pd.read_csv(files.shipped("data", "humaneval_v", "published.csv"))
    table = table.melt(["model", "k"], var_name="experiment", value_name="score").dropna()
    return table.assign(score=table.score / 100).reset_index(drop=True)


# The tasks


def read_tasks(data: files.PathLike, choose: datafiles.Choose = list) -> tuple[list[Task], dict[str, Any]]:
    """The chosen tasks, and where they came from."""
    path = datafiles.locate(data, "humaneval_v", lambda: hub.download(REPOSITORY, REVISION, ["*.parquet"]))
    hub_records = datafiles.hub_records(path, "test")
    if hub_records is None:
        path = datafiles.task_file(path, LAYOUTS)
    records = readers.read_records(path) if hub_records is None else hub_records
    folder = path if path.is_dir() else path.parent
    if not records:
        raise BenchlibError(f"{path}: holds no task.")
    ids = [str(record.get("qid", "id", "task_id") or "").strip() for record in records]
    has_official_ids = any(ids) and all(OFFICIAL_ID.fullmatch(qid) for qid in ids if qid)
    official = data == "hub" or (hub_records is not None and has_official_ids)
    read = datafiles.Rows(records, lambda row: _task(row, folder), official, "the qid {id!r} is used twice")
    tasks = list(choose(read.tasks))
    if hub_records is not None:
        tasks = read.finished(tasks, datafiles.with_sound_images)
    return tasks, read.source(data, REVISION)


def _task(record: Record, folder: Path) -> Task:
    qid = record.text("qid", "id", "task_id").strip()
    signature = record.text(SIGNATURE, "signature")
    tests = record.text("test_script", "tests")
    _check_code(record, signature, tests)
    diagrams = datafiles.image_values(record, "diagram", "diagrams", "image", "images")
    seed_task = qid.partition("-")[0] if OFFICIAL_ID.fullmatch(qid) else qid  # q1-2 is a variant of q1
    return Task(
        id=qid,
        category=record.text("task_type", "category", default="Uncategorized").strip(),
        fields={SIGNATURE: signature, DESCRIPTION: record.text(DESCRIPTION, "description", default="")},
        images=[images.from_record(record, value, folder) for value in diagrams or [record.get("file_name")]],
        reference=record.text("ground_truth_solution", "solution", default="") or None,
        cluster=record.text("cluster", default=seed_task),
        labels={"aspect": _aspects(record)},
        hidden={"tests": tests},
    )


def _aspects(record: Record) -> list[str]:
    """The capabilities that a task needs, from the Hub's mapping, a list or a single name."""
    aspects = record.get("capability_aspects") or []
    if isinstance(aspects, Mapping):
        return [str(name) for name, values in aspects.items() if values]
    return [str(name) for name in aspects] if isinstance(aspects, list) else [str(aspects)]


def _check_code(record: Record, signature: str, tests: str) -> None:
    """A faulty task would give every reply the same verdict, so it is refused before anything is paid for."""
    defines_solution = re.search(r"^def solution\b", signature, re.M)
    if not defines_solution or not parse(signature.rstrip() + "\n    pass"):
        raise record.error(
            f"{SIGNATURE} must be Python that ends with `def solution(...):` and its docstring"
        )
    tree = parse(tests)
    if tree is None:
        raise record.error("test_script is not valid Python")
    runs_nothing = all(isinstance(node, DEFINITIONS + IMPORTS) for node in tree.body)
    if runs_nothing or "solution" not in tests:
        raise record.error(
            "test_script must test `solution` when it is run: end it with a call such as test()"
        )


# The rules


def build(
    tasks: Sequence[Task],
    source: Mapping[str, Any],
    prompts: Mapping[str, str] = {},
    protocol: str = "kit",
    timeout: float = 2,
) -> Benchmark:
    """The Benchmark of these tasks. Grading stored replies needs no `prompts`."""
    datafiles.check_protocol(protocol)
    datafiles.check_timeout(timeout)
    if not source["official"]:
        for task in tasks:
            scripts.require_sound(task.id, task.hidden["tests"], "solution", task.fields[SIGNATURE])

    return Benchmark(
        "humaneval-v",
        tasks,
        functools.partial(grade, protocol=protocol, seconds=timeout),
        prompts,
        source=source,
        rules={"protocol": protocol, "timeout": float(timeout)},
        notes=_notes(len(tasks), source),
        defaults=sampling,
        images_first=True,
        baselines={"reference": functools.partial(_reference, prompts)},
        prepare=functools.partial(_check_sandboxes, protocol),
    )


def grade(task: Task, reply: Reply, ask: Ask | None, protocol: str, seconds: float) -> Grade:
    """The verdict, with `misread_as` if the reply passes the tests of another twin.

    The verdict's detail names no twin, since `refine` shows it to the model.
    """

    def on_tests(tests: str) -> Grade:
        if protocol == "upstream":
            return upstream.grade(replace(task, hidden={"tests": tests}), reply, seconds)
        return coding.grade(reply, "solution", tests, seconds, task.fields[SIGNATURE])

    verdict = on_tests(task.hidden["tests"])
    if verdict.status in MAY_FIT_A_TWIN:
        for twin_id, tests in task.hidden.get("twins", {}).items():
            if on_tests(tests).status == Status.CORRECT:
                return replace(verdict, extra={**verdict.extra, "misread_as": twin_id})
    return verdict


def sampling(samples: int) -> dict[str, Any]:
    """The paper's settings: greedy for one sample."""
    if samples == 1:
        return {"temperature": 0, "max_tokens": 2048}
    return {"temperature": 0.8, "top_p": 0.95, "top_k": 20, "max_tokens": 2048}


def _notes(count: int, source: Mapping[str, Any]) -> list[str]:
    notes = datafiles.notes(source)
    if source.get("generated"):
        notes.append(twins.NOTE.format(seed=source["seed"]))
    if source["official"] and count != SIZE:
        notes.append(f"This is {count} tasks, and published scores are over all {SIZE}.")
    return notes


def _reference(prompts: Mapping[str, str], task: Task, prompt: str, images: Sequence[bytes]) -> str:
    """`baseline:reference`: the stored description where one is asked for, and else the stored solution."""
    if task.reference is None:
        raise BenchlibError(f"baseline:reference needs a ground_truth_solution, and {task.id} has none.")
    wants_description = "describe" in prompts and prompt == prompts["describe"].format(**task.fields)
    if wants_description and task.fields[DESCRIPTION]:
        return task.fields[DESCRIPTION]
    return f"```python\n{task.reference}\n```"


def _check_sandboxes(protocol: str) -> dict[str, str]:
    if protocol == "upstream":
        coding.LINTER.check()
    return coding.RUNNER.check()
