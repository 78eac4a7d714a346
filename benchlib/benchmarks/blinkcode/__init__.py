"""BlinkCode: code from pictures, with feedback rounds. Luo, Huang et al., GitHub YJQuantumLeap/BlinkCode."""

import functools
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from benchlib import files
from benchlib.benchmarks import About, datafiles, prompts, selection
from benchlib.benchmarks.blinkcode import graders
from benchlib.benchmarks.blinkcode.extract import says_keep
from benchlib.benchmarks.blinkcode.graders import CODING, FIGURES, Judge, entry, require_renderer
from benchlib.core import Ask, BenchlibError, Benchmark, Grade, Model, ModelLike, Reply, Task, unknown
from benchlib.files import images, readers
from benchlib.files.readers import Record
from benchlib.grading import coding
from benchlib.grading.coding.syntax import parse
from benchlib.progress import say

__all__ = ["require_renderer", "says_keep"]

ABOUT = About(title="BlinkCode", paper="GitHub YJQuantumLeap/BlinkCode")
REVISION = "fe940f0ef3f4ddcd7f673c144f84b685494df8f3"
URL = f"https://raw.githubusercontent.com/YJQuantumLeap/BlinkCode/{REVISION}"
SIZE = 1000
TYPES = (*CODING, *FIGURES, "VP")
OFFICIAL_PATH = re.compile(r"[\w-]+/images/\d+\.\w+")
FILE_NAMES = ("dataset.jsonl", "data/dataset.jsonl", "tasks.jsonl", "dataset.json", "tasks.json")
LAYOUTS = "dataset.jsonl, data/dataset.jsonl or tasks.jsonl in this folder"
PROMPT_FILES = {
    "base_prompt.json": "91f36c8df6554fdec3e6a6cc8fd18b3357f1f4113a4e2f8194e77428bb6c7631",
    "evaluate_prompt.json": "d43a83c34648088d1979cb7dd1baaeab88903d9597e3872cd64bb3922978aba8",
    "refine_prompt.json": "7a85b6efaf79f9f5762039f7dff8c5bc7bb9d34d39bd3809e6d01f7d52edd429",
}
STAGES = {
    "code_no_error_single_image": "review",
    "code_no_error_two_image": "compare",
    "code_error_single_image": "repair",
}
PLACEHOLDERS = {
    "function name": "function_name",
    "function_signature": "function_name",
    "query": "query",
    "orignal query": "query",
    "question": "query",
    "ocr result": "ocr_result",
    "Ocr result": "ocr_result",
    "previous code": "previous",
    "error message": "error",
    "label": "reference",
    "answer_to_evaluate": "answer",
}
# The authors' script, not their prompt file, ends the figure judge's prompt with a line to this effect.
FORMAT_REMINDER = (
    "\nKeep to the scoring format: put only three numbers on the first line, with spaces between them."
)
RULES = ("protocol", "judge", "vision", "detector", "depth", "max_tool_calls", "timeout")
DETECTOR = "facebook/detr-resnet-50"
DEPTH = "depth-anything/Depth-Anything-V2-Small-hf"
LANGUAGES = {"Webpage": "html", "SVG": "svg", "TikZ": "latex"}  # the other types are answered in Python


class Feedback(NamedTuple):
    """All that a model may learn of its last answer."""

    code: str | None
    error: str  # empty if the code ran, whether or not it was right
    rendering: bytes | None


def feedback(grade: Grade) -> Feedback:
    """What the next round may be shown of a grade. It never tells whether the answer was right.

    Args:
        grade: The grade of the last answer, which an experiment with rounds gets from its `yield`.

    Returns:
        The answer's `code`, the `error` that it raised, and its `rendering` if it drew a figure.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blinkcode
        >>> bench = bl.load("blinkcode", ids="GSM8K-V_s1")
        >>> grade = bench.grade(bench[0], "def get_answer(): return 1 / 0")
        >>> blinkcode.feedback(grade).error
        'ZeroDivisionError...'
    """
    return Feedback(grade.extracted, grade.extra.get("feedback", ""), grade.extra.get("rendering"))


def load(
    data: files.PathLike = "starter",
    categories: selection.Names = None,
    ids: selection.Names = None,
    limit: int | None = None,
    protocol: str = "kit",
    prompts: files.PathLike = "kit",
    judge: ModelLike | None = None,
    vision: ModelLike | None = None,
    detector: str = DETECTOR,
    depth: str = DEPTH,
    max_tool_calls: int = 100,
    timeout: float = 10,
) -> Benchmark:
    """Load BlinkCode. This is what `bl.load("blinkcode", ...)` calls.

    Args:
        data: "starter", "hub", or the path of a copy of the authors' repository or of your own tasks.
        categories: Only these of the nine types.
        ids: Only these tasks.
        limit: At most this many tasks, taken from the types in turn.
        protocol: Grade by benchlib's rules ("kit") or by the authors' ("upstream").
        prompts: "kit", "upstream", a file of templates, or a folder with the authors' three files.
        judge: The model that marks figures and compares a visual program's answer with the reference.
        vision: The model that answers a visual program's questions. By default it is the judge.
        detector: The model behind a visual program's `find` and `exists`.
        depth: The model behind its `compute_depth`.
        max_tool_calls: How many different tool calls one program may make.
        timeout: The seconds of CPU time for one run of a reply's function or program.

    Returns:
        The Benchmark.

    Example:
        >>> import benchlib as bl
        >>> [task.id for task in bl.load("blinkcode", categories="MATH-V")]
        ['MATH-V_s1', 'MATH-V_s2']
    """
    texts = read_prompts(prompts)
    task_file = TaskFile(data)
    tasks = task_file.with_pictures(selection.select(task_file.tasks, categories, ids, limit))
    source = task_file.source() | {"categories": categories, "limit": limit, "prompts": str(prompts)}
    tools = {"vision": vision, "detector": detector, "depth": depth, "max_tool_calls": max_tool_calls}
    return build(tasks, source, texts, protocol=protocol, judge=judge, timeout=timeout, **tools)


def published() -> pd.DataFrame:
    """The scores that the authors published."""
    table = pd.read_csv(files.shipped("data", "blinkcode", "published.csv"))
    return table.assign(score=table.score / 100)


# The tasks


class TaskFile:
    """The file of tasks that `data` means. Its `tasks` have no pictures yet."""

    def __init__(self, data: files.PathLike) -> None:
        self.data = data
        place = datafiles.locate(data, "blinkcode", lambda: download("data/dataset.jsonl"))
        self.path = datafiles.task_file(place, LAYOUTS, FILE_NAMES)
        records = readers.read_records(self.path)
        if not records:
            raise BenchlibError(f"{self.path}: holds no task.")
        paths = [str(record.get("path", "image") or "").strip().replace("\\", "/") for record in records]
        has_official_paths = any(paths) and all(OFFICIAL_PATH.fullmatch(path) for path in paths if path)
        official = data == "hub" or (self.path.name == "dataset.jsonl" and has_official_paths)
        self.rows = datafiles.Rows(records, _task, official, "the task {id} is there twice")
        self.tasks = self.rows.tasks

    def source(self) -> dict[str, Any]:
        """Where the tasks came from, as a run stores it."""
        return self.rows.source(self.data, REVISION)

    def with_pictures(self, tasks: Sequence[Task]) -> list[Task]:
        """These tasks with their pictures, which are downloaded where that is needed."""
        if self.data == "hub":  # a failed download is no fault of its row, so it stops the loading
            wanted = filter(OFFICIAL_PATH.fullmatch, dict.fromkeys(task.hidden["path"] for task in tasks))
            new = [f"data/{name}" for name in wanted if not (self.path.parent / name).exists()]
            if new:
                say(f"Downloading {len(new)} BlinkCode pictures.")
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(download, new))
        return self.rows.finished(tasks, self._with_picture)

    def _with_picture(self, task: Task) -> Task:
        name = task.hidden["path"]
        if self.data == "hub" and not OFFICIAL_PATH.fullmatch(name):
            raise BenchlibError(f"{name!r} is not the path of one of the benchmark's pictures.")
        return replace(task, images=[images.read(self.path.parent / name)])


def download(name: str, sha256: str | None = None) -> Path:
    """A file of the authors' repository at the pinned commit."""
    return files.download(f"{URL}/{name}", sha256, f"blinkcode/{REVISION[:12]}/{name}")


def identify(record: Record) -> tuple[str, str]:
    """A record's task id, such as SVG_12, and its type."""
    given = record.text("type", "category")
    for kind in TYPES:
        if readers.fold(kind) == readers.fold(given):
            number = record.text("id").strip()
            if isinstance(record.get("id"), float):  # as pandas writes a column that has a gap
                number = number.removesuffix(".0")
            return f"{kind}_{number}", kind
    raise record.error(str(unknown("type", given, TYPES)).rstrip("."))


def _task(record: Record) -> Task:
    name, kind = identify(record)
    first = record.get("path", "image")
    further = [record.get(field) for _, field in datafiles.numbered_fields(record, "path", "image")]
    if first is not None and any(value != first for value in further):
        raise record.error("a BlinkCode task has one picture, given as 'path'. Join several into one")
    solution = record.text("solution", default="") or None
    hidden = {"id": record.get("id"), "path": record.text("path", "image").strip().replace("\\", "/")}
    if kind == "VP":
        fields = {"query": record.text("query"), "ocr_result": record.text("ocr_result", default="")}
        answer = record.text("reference_answer")
        return Task(name, kind, fields, reference=answer, hidden={**hidden, "solution": solution})
    if kind in FIGURES:
        return Task(name, kind, {}, reference=solution, hidden=hidden)
    tests = record.text("evaluation_function")
    fields = {"function_name": record.text("function_name").strip()}
    task = Task(name, kind, fields, reference=solution, hidden={**hidden, "tests": tests})
    # A faulty task would give every reply the same verdict, so it is refused before anything is paid for.
    if not entry(task).isidentifier():
        raise record.error("function_name must be a name, with or without its arguments")
    if not parse(tests) or not re.search(r"^def check\(\s*\w", tests, re.M):
        raise record.error("evaluation_function must be valid Python that defines check(candidate)")
    return task


# The prompts. One named STAGE_TYPE, such as `answer_SVG`, serves one type, and one named STAGE the others.


def read_prompts(source: files.PathLike) -> dict[str, str]:
    """The templates of "kit", "upstream", a file, or a folder with the authors' three files."""
    ours = prompts.kit("blinkcode")
    if source == "kit":
        return ours
    if source == "upstream":
        return ours | _authors([download(f"prompt/{name}", sha256) for name, sha256 in PROMPT_FILES.items()])
    folder = Path(source).expanduser()
    if folder.is_dir():
        return ours | _authors([folder / name for name in PROMPT_FILES])
    return prompts.override(ours, prompts.read(source), source)


def _authors(paths: list[Path]) -> dict[str, str]:
    """The authors' three files as our templates."""
    answer_file, judge_file, refine_file = paths
    answer, judge, refine = map(readers.read_mapping, paths)
    interface = str(refine.get("Class_ImagePatch", ""))
    templates = {}
    for kind in TYPES:
        templates[f"answer_{kind}"] = _template(answer.get(kind), interface, answer_file, kind)
        if kind in judge:
            templates[f"judge_{kind}"] = _template(judge[kind], interface, judge_file, kind)
        stages = refine.get(kind)
        if not isinstance(stages, dict):
            raise BenchlibError(f"{refine_file}: the prompts for {kind} are missing.")
        for stage, text in stages.items():
            if stage in STAGES:
                templates[f"{STAGES[stage]}_{kind}"] = _template(text, interface, refine_file, kind)
    return templates


def _template(text: object, interface: str, path: Path, kind: str) -> str:
    """One of the authors' texts with our placeholders. Its other braces are doubled, so that they stay."""
    if not isinstance(text, str):
        raise BenchlibError(f"{path}: the prompt for {kind} is missing, or is not text.")
    text = text.replace("{Image Patch}", interface).replace("{", "{{").replace("}", "}}")
    for theirs, ours in PLACEHOLDERS.items():
        text = text.replace("{{" + theirs + "}}", "{" + ours + "}")
    return text


def fill(templates: Mapping[str, str], task: Task, stage: str, **values: object) -> str:
    """The prompt of a stage for a task.

    Args:
        templates: The benchmark's `prompts`. In a template, `{task}` stands for the task's first prompt.
        task: The task, whose fields fill the placeholders of their names.
        stage: "answer" for the first prompt, or a later stage such as "review", "compare" or "repair".
        **values: The other placeholders, such as `previous` and `error`.

    Returns:
        The text to send.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blinkcode
        >>> bench = bl.load("blinkcode", ids="MBPP-V_s1")
        >>> "boxes_needed(eggs, size)" in blinkcode.fill(bench.prompts, bench[0], "answer")
        True
    """
    template = templates.get(f"{stage}_{task.category}") or templates[stage]
    first = templates[f"answer_{task.category}"].format(**task.fields)
    return template.format(task=first, **task.fields, **values)


# The rules


def build(
    tasks: Sequence[Task], source: Mapping[str, Any], prompts: Mapping[str, str] = {}, **rules: Any
) -> Benchmark:
    """The Benchmark of these tasks, under the rules that Grader takes. Grading stored replies needs no `prompts`."""
    kinds = [kind for kind in TYPES if any(task.category == kind for task in tasks)]
    grader = Grader(kinds, prompts, source.get("prompts", "kit"), **rules)
    if not source["official"]:
        for task in tasks:
            if task.category in CODING:
                graders.require_sound(task)
    return Benchmark(
        "blinkcode",
        tasks,
        grader.grade,
        prompts,
        average="categories",
        source=source,
        rules=grader.rules(),
        notes=_notes(len(tasks), source, grader),
        defaults=sampling,
        baselines={"reference": functools.partial(_reference, prompts)},
        prepare=grader.prepare,
        judges=grader.models(),
    )


@dataclass
class Grader:
    """The rules of one Benchmark. It hands each task to the grader of its family."""

    kinds: Sequence[str]  # the types of task that the Benchmark has
    prompts: Mapping[str, str]  # empty when stored replies are graded
    prompt_source: str
    protocol: str = "kit"
    judge: Model | None = None  # this and `vision` may be given as any ModelLike
    vision: Model | None = None
    detector: str = DETECTOR
    depth: str = DEPTH
    max_tool_calls: int = 100
    timeout: float = 10

    def __post_init__(self) -> None:
        datafiles.check_protocol(self.protocol)
        datafiles.check_timeout(self.timeout)
        self.max_tool_calls = datafiles.check_whole("max_tool_calls", self.max_tool_calls, least=0)
        self.judge = Model.of(self.judge) if self.judge else None
        # The notebook passes the model under test, and a baseline cannot answer a program's questions.
        is_baseline = str(self.vision).startswith("baseline:")
        self.vision = Model.of(self.vision) if self.vision and not is_baseline else None

    def grade(self, task: Task, reply: Reply, ask: Ask | None) -> Grade:
        if task.category in CODING:
            return graders.grade_function(task, reply, self.protocol, self.timeout)
        judge = None
        if self.judge and ask:
            source = self.prompt_source
            is_the_authors = source == "upstream" or (source != "kit" and Path(source).expanduser().is_dir())
            reminder = FORMAT_REMINDER if is_the_authors else ""
            judge = Judge(self.judge, functools.partial(fill, self.judge_prompts), ask, reminder)
        if task.category in FIGURES:
            return graders.grade_figure(task, reply, self.protocol, judge)
        from benchlib.grading.programs import Tools

        tools = Tools(
            image=task.images[0],
            text=task.fields["ocr_result"],
            ask=ask,
            vision=self.vision or self.judge,
            detector=self.detector,
            depth=self.depth,
            limit=self.max_tool_calls,
        )
        return graders.grade_program(task, reply, self.protocol, self.timeout, tools, judge)

    @functools.cached_property
    def judge_prompts(self) -> Mapping[str, str]:
        """Stored replies are judged in the wording of their run, which is read only if there is a judge."""
        return self.prompts or read_prompts(self.prompt_source)

    @functools.cached_property
    def missing_renderers(self) -> list[str]:
        """A message for each type of figure that this machine cannot draw."""
        return [message for kind in self.kinds if (message := graders.missing_renderer(kind))]

    def models(self) -> list[Model]:
        """The models to check before the first request."""
        models = [self.judge] if self.judge else []
        if self.vision and "VP" in self.kinds and self.prompts:  # stored replies may never need it
            models.append(self.vision)
        return models

    def prepare(self) -> dict[str, str]:
        """Say what cannot be drawn, and raise if the judge's prompts or a sandbox cannot be had."""
        for message in self.missing_renderers:
            say(message)
        if self.judge:
            _ = self.judge_prompts
        if "VP" in self.kinds:
            from benchlib.grading import programs

            programs.SANDBOX.check()
        return coding.RUNNER.check()

    def rules(self) -> dict[str, Any]:
        """The rules as a run stores them. The tools matter only to visual programs."""
        judge, vision = (model.address if model else None for model in (self.judge, self.vision))
        rules = {"protocol": self.protocol, "timeout": float(self.timeout), "judge": judge}
        if "VP" in self.kinds:
            rules |= {"vision": vision, "detector": self.detector, "depth": self.depth}
            rules["max_tool_calls"] = self.max_tool_calls
        return rules


def sampling(samples: int) -> dict[str, Any]:
    """The authors' settings. They drew one greedy sample; several need a temperature."""
    return {"temperature": 0 if samples == 1 else 0.8, "max_tokens": 4096, "detail": "high"}


def _notes(count: int, source: Mapping[str, Any], grader: Grader) -> list[str]:
    kinds = grader.kinds
    notes = datafiles.notes(source)
    if source["official"] and count != SIZE:
        notes.append(
            f"This is {count} tasks of {len(kinds)} types, and published scores are over all {SIZE:,} of nine."
        )
    if len(kinds) > 1:
        notes.append(
            "The overall score is the mean of the measured types. The authors do not say how they average."
        )
    if grader.judge is None and any(kind in FIGURES for kind in kinds):
        notes.append("There is no judge, so the figure types have no score: see `rendered` and `similarity`.")
    if grader.judge is None and "VP" in kinds:
        notes.append("There is no judge, so a visual program's answer must match the reference's words.")
    return notes + grader.missing_renderers


def _reference(prompts: Mapping[str, str], task: Task, prompt: str, images: Sequence[bytes]) -> str:
    """`baseline:reference`: the stored solution, which it keeps in every later round."""
    solution = task.hidden.get("solution", task.reference)
    if solution is None:
        raise BenchlibError(f"baseline:reference needs a stored solution, and {task.id} has none.")
    if not prompt.endswith(fill(prompts, task, "answer")):
        return "false"
    return f"```{LANGUAGES.get(task.category, 'python')}\n{solution}\n```"
