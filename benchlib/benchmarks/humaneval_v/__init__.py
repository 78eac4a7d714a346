"""HumanEval-V: write a function from a diagram. Zhang et al., arXiv 2410.12381."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.benchmarks import About, datafiles, hub, selection
from benchlib.benchmarks import prompts as templates
from benchlib.benchmarks.humaneval_v import twins, upstream
from benchlib.benchmarks.humaneval_v.upstream import DESCRIPTION, SIGNATURE
from benchlib.core import BenchlibError, Benchmark, Grade, Reply, Status, Task
from benchlib.files import tables
from benchlib.files.images import in_cell
from benchlib.files.readers import Record
from benchlib.grading import coding
from benchlib.grading.coding import scripts
from benchlib.grading.coding.syntax import parse

REPOSITORY = "HumanEval-V/HumanEval-V-Benchmark"  # on the Hub and on GitHub
REVISION = "8a3465c8cdcd25f65b3e13651e21cef9406e1799"
SIZE = 253
LAYOUTS = "one tasks.jsonl, a copy of the Hub's files or a save_to_disk folder"
FIELDS = ("qid", SIGNATURE, "test_script")
OFFICIAL_ID = re.compile(r"q\d+(-\d+)?")
RULES = ("protocol", "timeout")
PROMPTS_COMMIT = "c8c4e53cb40f4627d8f8fc3fbf6e1646567879c9"
PROMPTS_URL = f"https://raw.githubusercontent.com/{REPOSITORY}/{PROMPTS_COMMIT}/prompts.py"
PROMPTS_SHA256 = "89cd0a125bd811d3b47225da1e63cfbf98a68cdad25e0054461dcbd79d50c669"
OUR_NAMES = {  # for the authors' prompts and their placeholders
    "PROMPT_V2C": "code",
    "PROMPT_V2C_WITH_COT": "code_with_reasoning",
    "PROMPT_V2T": "describe",
    "PROMPT_T2C": "code_from_text",
    "PROMPT_ITER_V2C": "revise_code",
    "PROMPT_ITER_V2T": "revise_description",
    "{problem_specification}": "{description}",
    "{previous_prediction}": "{previous}",
    "{execution_feedback}": "{feedback}",
}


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
    images: files.PathLike | None = None,
) -> Benchmark:
    """Load HumanEval-V. This is what `bl.load("humaneval-v", ...)` calls.

    Args:
        data: "starter", "hub", "twins" (generated tasks), or the path of a copy or of your own tasks.
        categories: Only these types of task.
        ids: Only these tasks.
        limit: At most this many tasks, taken from the categories in turn. Twins are taken a family at a time.
        protocol: Grade by benchlib's rules ("kit") or by the authors' ("upstream").
        prompts: "kit", "upstream", or a file of templates.
        timeout: The seconds of CPU time that a sample's tests may take.
        count: For "twins": how many families to draw, up to 360. By default each family once.
        seed: For "twins": another seed gives other examples and tests. By default 0.
        images: A folder that holds your tasks' pictures, if they lie outside the folder of their table.

    Returns:
        The Benchmark.

    Example:
        >>> import benchlib as bl
        >>> bench = bl.load("humaneval-v", ids="w1", timeout=5)
        >>> bench.rules
        {'protocol': 'kit', 'timeout': 5.0}
    """
    texts = read_prompts(prompts)
    if twins.is_meant(data):
        tasks, source = twins.generate(count, seed, limit, categories=categories, ids=ids)
    elif (count, seed) != (None, None):
        raise BenchlibError(f"count and seed are for generated twins, not the tasks in '{data}'. Set limit.")
    else:
        choose = functools.partial(selection.select, categories=categories, ids=ids, limit=limit)
        tasks, source = read_tasks(data, choose, images)
    source |= {"categories": categories, "limit": limit, "prompts": str(prompts)}
    return build(tasks, source, texts, protocol, timeout)


def published() -> pd.DataFrame:
    """The authors' leaderboard, with a row for each model, k and experiment."""
    table = pd.read_csv(files.shipped("data", "humaneval_v", "published.csv"))
    table = table.melt(["model", "k"], var_name="experiment", value_name="score").dropna()
    return table.assign(score=table.score / 100).reset_index(drop=True)


def _comparable(rows: pd.DataFrame, manifest: Mapping[str, Any], k: int) -> pd.DataFrame | None:
    other_prompts = manifest["endpoint"] and manifest["source"].get("prompts") != "upstream"
    if other_prompts or rows.task_id.nunique() != SIZE:
        return None
    table = published().query("k == @k")
    if "coder" in rows and rows.coder.notna().any():
        table = table[table.experiment == "v2t2c_gpt4o"]
        return table.assign(model=table.model + " + GPT-4o as coder")
    return table[table.experiment == manifest["experiment"]]


ABOUT = About(title="HumanEval-V", paper="Zhang et al., arXiv 2410.12381", comparable=_comparable)


def read_tasks(
    data: files.PathLike, choose: datafiles.Choose = list, images: files.PathLike | None = None
) -> tuple[list[Task], dict[str, Any]]:
    """The chosen tasks, and where they came from."""
    path = datafiles.locate(data, "humaneval_v", lambda: hub.download(REPOSITORY, REVISION, ["*.parquet"]))
    folder = path if path.is_dir() else path.parent
    copy = datafiles.hub_records(path, "test")
    ids = [record.text("qid") for record in copy if record.get("qid")]
    official = data == "hub" or (bool(ids) and all(map(OFFICIAL_ID.fullmatch, ids)))
    records = copy or tables.rows(datafiles.task_file(path, LAYOUTS), wanted=FIELDS)
    rows = datafiles.Rows(records, lambda record: _task(record, folder, images, official), official)
    if not rows.tasks:
        raise BenchlibError(f"{path}: holds no task.")
    return rows.finished(choose(rows.tasks), datafiles.with_sound_images), rows.source(data, REVISION)


def _task(record: Record, folder: Path, images: files.PathLike | None, official: bool) -> Task:
    qid = record.text("qid", "id", "task_id").strip()
    signature, tests = record.text(SIGNATURE, "signature"), record.text("test_script", "tests")
    diagrams = datafiles.image_values(record, "diagram", "diagrams", "image", "images")
    pictures = [in_cell(value, folder, images) for value in diagrams or [record.get("file_name")]]
    # A faulty task would give every reply the same verdict, so it is found before anything is paid for.
    if not re.search(r"^def solution\b", signature, re.M) or not parse(signature.rstrip() + "\n    pass"):
        raise record.error(f"{SIGNATURE} must be Python that ends with `def solution(...):` and a docstring")
    if not official and (problem := scripts.problem(tests, "solution", signature)):
        raise record.error(problem)
    aspects = record.get("capability_aspects") or []  # the Hub's mapping, a list or a single name
    if isinstance(aspects, Mapping):
        aspects = [name for name, values in aspects.items() if values]
    seed_task = qid.partition("-")[0] if OFFICIAL_ID.fullmatch(qid) else qid  # q1-2 is a variant of q1
    return Task(
        id=qid,
        category=record.text("task_type", "category", default="Uncategorized").strip(),
        fields={SIGNATURE: signature, DESCRIPTION: record.text(DESCRIPTION, "description", default="")},
        images=pictures,
        reference=record.text("ground_truth_solution", "solution", default="") or None,
        cluster=record.text("cluster", default=seed_task),
        labels={"aspect": [str(name) for name in aspects] if isinstance(aspects, list) else [str(aspects)]},
        hidden={"tests": tests},
    )


def read_prompts(source: files.PathLike) -> dict[str, str]:
    """The templates of "kit", "upstream" or a file, which may use the authors' names."""
    ours, theirs = templates.kit("humaneval_v"), {}
    if source == "kit":
        return ours
    if source == "upstream":
        source = files.download(PROMPTS_URL, PROMPTS_SHA256, "humaneval_v/prompts.py")
    for name, text in templates.read(source).items():
        if isinstance(text, str):  # anything else is refused by `override`
            text = "".join(OUR_NAMES.get(part, part) for part in re.split(r"(\{\w+\})", text))
        theirs[OUR_NAMES.get(name, name)] = text
    return templates.override(ours, theirs, source)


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
    notes = datafiles.notes(source)
    if source.get("generated"):
        notes.append(twins.NOTE.format(source["seed"]))
    if source["official"] and len(tasks) != SIZE:
        notes.append(f"This is {len(tasks)} tasks, and published scores are over all {SIZE}.")

    def prepare() -> dict[str, str]:
        if protocol == "upstream":
            coding.LINTER.check()
        return coding.RUNNER.check()

    return Benchmark(
        "humaneval-v",
        tasks,
        lambda task, reply, ask: grade(task, reply, protocol, timeout),
        prompts,
        source=source,
        rules={"protocol": protocol, "timeout": float(timeout)},
        notes=notes,
        defaults=sampling,
        images_first=True,
        baselines={"reference": lambda task, prompt, images: _reference(prompts, task, prompt)},
        prepare=prepare,
    )


def grade(task: Task, reply: Reply, protocol: str, seconds: float) -> Grade:
    """The verdict, with `misread_as` if the reply passes another twin's tests. A model may be shown `detail`."""

    def on(tests: str) -> Grade:
        if protocol == "upstream":
            return upstream.grade(task, reply, tests, seconds)
        return coding.grade(reply, "solution", tests, seconds, task.fields[SIGNATURE])

    verdict = on(task.hidden["tests"])
    if verdict.status in (Status.WRONG, Status.TRUNCATED):  # twins share their inputs, so a crash fits none
        for twin, tests in task.hidden.get("twins", {}).items():
            if on(tests).score:
                return replace(verdict, extra={**verdict.extra, "misread_as": twin})
    return verdict


def sampling(samples: int) -> dict[str, Any]:
    """The paper's settings: greedy for one sample."""
    if samples == 1:
        return {"temperature": 0, "max_tokens": 2048}
    return {"temperature": 0.8, "top_p": 0.95, "top_k": 20, "max_tokens": 2048}


def _reference(prompts: Mapping[str, str], task: Task, prompt: str) -> str:
    """`baseline:reference`: the stored description where one is asked for, and else the stored solution."""
    if task.reference is None:
        raise BenchlibError(f"baseline:reference needs a ground_truth_solution, and {task.id} has none.")
    if prompt == prompts["describe"].format(**task.fields) and task.fields[DESCRIPTION]:
        return task.fields[DESCRIPTION]
    return f"```python\n{task.reference}\n```"
