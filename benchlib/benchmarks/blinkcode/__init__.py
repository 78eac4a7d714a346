"""BlinkCode: code from pictures, with feedback rounds. Luo, Huang et al., GitHub YJQuantumLeap/BlinkCode."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.asking.progress import say
from benchlib.benchmarks import About, datafiles, prompts, selection
from benchlib.benchmarks.blinkcode import graders
from benchlib.benchmarks.blinkcode.extract import says_keep
from benchlib.benchmarks.blinkcode.graders import CODING, FIGURES, require_renderer
from benchlib.core import BenchlibError, Benchmark, Grade, Model, ModelLike, Reply, Task, unknown
from benchlib.files import readers, tables
from benchlib.files.images import in_cell
from benchlib.files.readers import Record
from benchlib.grading import coding, programs, render

__all__ = ["require_renderer", "says_keep"]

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
PLACEHOLDERS = {  # ours, and the authors' spellings of each
    "function_name": "function name|function_signature",
    "query": "query|orignal query|question",
    "ocr_result": "ocr result|Ocr result",
    "previous": "previous code",
    "error": "error message",
    "reference": "label",
    "answer": "answer_to_evaluate",
}
RULES = ("protocol", "judge", "vision", "detector", "depth", "max_tool_calls", "timeout")
DETECTOR = "facebook/detr-resnet-50"
DEPTH = "depth-anything/Depth-Anything-V2-Small-hf"
JUDGE_OPTIONS = {"temperature": 0, "max_tokens": 4096}
# The authors' script, not their prompt file, ends the figure judge's prompt with a line to this effect.
REMINDER = "\nKeep to the scoring format: put only three numbers on the first line, with spaces between them."
AVERAGE = "The overall score is the mean of the measured types. The authors do not say how they average."
LANGUAGES = {"Webpage": "html", "SVG": "svg", "TikZ": "latex"}  # the other types are answered in Python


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
    images: files.PathLike | None = None,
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
        images: A folder that holds your tasks' pictures, if they lie outside the folder of their table.

    Returns:
        The Benchmark.

    Example:
        >>> import benchlib as bl
        >>> [task.id for task in bl.load("blinkcode", categories="MATH-V")]
        ['MATH-V_s1', 'MATH-V_s2']
    """
    texts = read_prompts(prompts)
    task_file = TaskFile(data, images)
    tasks = task_file.with_pictures(selection.select(task_file.tasks, categories, ids, limit))
    source = task_file.source() | {"categories": categories, "limit": limit, "prompts": str(prompts)}
    return build(tasks, source, texts, protocol, judge, vision, detector, depth, max_tool_calls, timeout)


def published() -> pd.DataFrame:
    """The scores that the authors published."""
    table = pd.read_csv(files.shipped("data", "blinkcode", "published.csv"))
    return table.assign(score=table.score / 100)


def _comparable(rows: pd.DataFrame, manifest: Mapping[str, Any], k: int) -> pd.DataFrame | None:
    """For all tasks, after three rounds. A star marks a model that was better before refinement."""
    other_prompts = manifest["endpoint"] and manifest["source"].get("prompts") != "upstream"
    if k > 1 or rows.task_id.nunique() != SIZE or manifest["rounds"] != 3 or other_prompts:
        return None
    table = published()
    return table.assign(model=table.model.mask(table.worse_after_refinement, table.model + "*"))


ABOUT = About(title="BlinkCode", paper="GitHub YJQuantumLeap/BlinkCode", comparable=_comparable)


# The tasks


class TaskFile:
    """The file of tasks that `data` means. Its `tasks` have no pictures yet, since those are 1,000 downloads."""

    def __init__(self, data: files.PathLike, images: files.PathLike | None = None) -> None:
        place = datafiles.locate(data, "blinkcode", lambda: download("data/dataset.jsonl"))
        path = datafiles.task_file(place, LAYOUTS, FILE_NAMES)
        records = list(tables.rows(path, wanted=["id", "type", "path"]))
        if not records:
            raise BenchlibError(f"{path}: holds no task.")
        has_official_paths = all(OFFICIAL_PATH.fullmatch(name) for name in map(_path, records) if name)
        official = data == "hub" or (path.name == "dataset.jsonl" and has_official_paths)
        self.data, self.folder, self.images = data, path.parent, images
        self.rows = datafiles.Rows(records, lambda record: _task(record, official), official)
        self.tasks = self.rows.tasks
        by_place = {record.place: record for record in records}
        self.records = {name: by_place[where] for name, where in self.rows.places.items()}

    def source(self) -> dict[str, Any]:
        """Where the tasks came from, as a run stores it."""
        return self.rows.source(self.data, REVISION)

    def with_pictures(self, tasks: Sequence[Task]) -> list[Task]:
        """These tasks with their pictures, which are downloaded where that is needed."""
        wanted = filter(OFFICIAL_PATH.fullmatch, {task.hidden["path"] for task in tasks})
        new = [f"data/{name}" for name in wanted if not (self.folder / name).exists()]
        if new and self.data == "hub":  # a failed download is no fault of its row, so it stops the loading
            say(f"Downloading {len(new)} BlinkCode pictures.")
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(download, new))
        return self.rows.finished(tasks, self._with_picture)

    def _with_picture(self, task: Task) -> Task:
        record = self.records[task.id]
        picture = in_cell(record.get("path", "image"), self.folder, self.images)
        return datafiles.with_sound_images(replace(task, images=[picture]))


def download(name: str, sha256: str | None = None) -> Path:
    """A file of the authors' repository at the pinned commit."""
    return files.download(f"{URL}/{name}", sha256, f"blinkcode/{REVISION[:12]}/{name}")


def identify(record: Record) -> tuple[str, str]:
    """A record's task id, such as SVG_12, and its type."""
    given = record.text("type", "category")
    for kind in TYPES:
        if readers.fold(kind) == readers.fold(given):
            return f"{kind}_{record.text('id').strip().removesuffix('.0')}", kind  # pandas may write 12.0
    raise record.error(str(unknown("type", given, TYPES)).rstrip("."))


def _path(record: Record) -> str:
    """Empty for a picture that is in the table itself."""
    value = record.get("path", "image")
    return value.strip().replace("\\", "/") if isinstance(value, str) and "." in value else ""


def _task(record: Record, official: bool) -> Task:
    name, kind = identify(record)
    if len(datafiles.image_values(record, "path", "image")) != 1:
        raise record.error("a BlinkCode task has one picture, given as 'path'")
    solution = record.text("solution", default="") or None
    number = name.removeprefix(f"{kind}_")  # the authors' files hold it as a number
    hidden = {"id": int(number) if re.fullmatch(r"0|[1-9][0-9]*", number) else number, "path": _path(record)}
    if kind == "VP":
        fields = {"query": record.text("query"), "ocr_result": record.text("ocr_result", default="")}
        answer = record.text("reference_answer")
        return Task(name, kind, fields, reference=answer, hidden={**hidden, "solution": solution})
    if kind in FIGURES:
        return Task(name, kind, {}, reference=solution, hidden=hidden)
    fields = {"function_name": record.text("function_name").strip()}
    hidden["tests"] = record.text("evaluation_function")
    task = Task(name, kind, fields, reference=solution, hidden=hidden)
    if not official and (problem := graders.problem(task)):
        raise record.error(problem)
    return task


# The prompts. One named STAGE_TYPE, such as `answer_SVG`, serves one type, and one named STAGE the others.


def read_prompts(source: files.PathLike) -> dict[str, str]:
    """The templates of "kit", "upstream", a file, or a folder with the authors' three files."""
    ours, path = prompts.kit("blinkcode"), Path(source).expanduser()
    if source == "kit":
        return ours
    if source == "upstream":
        for name, sha256 in PROMPT_FILES.items():
            path = download(f"prompt/{name}", sha256).parent
    if not path.is_dir():
        return prompts.override(ours, prompts.read(path), source)
    try:
        return ours | _authors(*(readers.read_mapping(path / name) for name in PROMPT_FILES))
    except (KeyError, AttributeError) as error:
        raise BenchlibError(f"{path}: a prompt is missing, or is not text ({error}).") from error


def _authors(answer: dict, judge: dict, refine: dict) -> dict[str, str]:
    """The authors' three files as our templates."""
    texts = {f"judge_{kind}": judge[kind] for kind in TYPES if kind in judge}
    for kind in TYPES:
        texts[f"answer_{kind}"] = answer[kind]
        texts |= {f"{STAGES[stage]}_{kind}": text for stage, text in refine[kind].items() if stage in STAGES}
    for name, text in texts.items():
        text = text.replace("{Image Patch}", str(refine.get("Class_ImagePatch", "")))
        text = text.replace("{", "{{").replace("}", "}}")  # only their placeholders are to be filled in
        for ours, theirs in PLACEHOLDERS.items():
            text = re.sub(r"\{\{(" + theirs + r")\}\}", "{" + ours + "}", text)
        texts[name] = text
    return texts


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


def feedback(grade: Grade) -> tuple[str | None, str, bytes | None]:
    """All that the next round may be shown of a grade: the code, its error and its rendering.

    The error is empty if the code ran, so nothing tells whether the answer was right.
    """
    return grade.extracted, grade.extra.get("feedback", ""), grade.extra.get("rendering")


# The rules


def build(
    tasks: Sequence[Task],
    source: Mapping[str, Any],
    prompts: Mapping[str, str] = {},
    protocol: str = "kit",
    judge: ModelLike | None = None,
    vision: ModelLike | None = None,
    detector: str = DETECTOR,
    depth: str = DEPTH,
    max_tool_calls: int = 100,
    timeout: float = 10,
) -> Benchmark:
    """The Benchmark of these tasks. Grading stored replies needs no `prompts`."""
    datafiles.check_protocol(protocol)
    datafiles.check_timeout(timeout)
    limit = datafiles.check_whole("max_tool_calls", max_tool_calls, least=0)
    kinds = {task.category for task in tasks}
    marker = Model.of(judge) if judge else None
    # The notebook passes the model under test, and a baseline cannot answer a program's questions.
    eyes = Model.of(vision) if vision and "VP" in kinds and not str(vision).startswith("baseline:") else None
    rules = {"protocol": protocol, "timeout": float(timeout), "judge": marker and marker.address}
    if "VP" in kinds:
        rules.update(vision=eyes and eyes.address, detector=detector, depth=depth, max_tool_calls=limit)
    # Stored replies are judged in the wording of their run.
    templates = read_prompts(source.get("prompts", "kit")) if judge and not prompts else prompts

    def grade(task: Task, reply: Reply, ask: Any) -> Grade:
        def ask_judge(attempt: int, *drawings: bytes, **placeholders: object) -> Reply:
            prompt = fill(templates, task, "judge", **placeholders)
            if drawings and f"judge_{task.category}" in templates:  # which only the authors' files have
                prompt += REMINDER
            if attempt > 1:  # the same request again would be answered from the cache
                prompt += "\n\n" + fill(templates, task, "judge_again", attempt=attempt)
            return ask(prompt, *task.images, *drawings, model=marker, defaults=JUDGE_OPTIONS)

        words = task.fields.get("ocr_result", "")
        tools = programs.Tools(task.images[0], words, ask, eyes or marker, detector, depth, limit)
        return graders.grade(task, reply, protocol, timeout, tools, ask_judge if marker and ask else None)

    def prepare() -> dict[str, str]:
        for kind in kinds.intersection(FIGURES):
            if cause := render.missing(kind):
                say(f"{kind} tasks are not measured: {cause}")
        if "VP" in kinds:
            programs.SANDBOX.check()
        return coding.RUNNER.check()

    return Benchmark(
        "blinkcode",
        tasks,
        grade,
        prompts,
        average="categories",
        source=source,
        rules=rules,
        notes=_notes(len(tasks), kinds, source, judge),
        defaults=sampling,
        baselines={"reference": lambda task, prompt, images: _reference(prompts, task, prompt)},
        prepare=prepare,
        judges=list(filter(None, [marker, eyes if prompts else None])),  # stored replies may need no eyes
    )


def sampling(samples: int) -> dict[str, Any]:
    """The authors' settings. They drew one greedy sample; several need a temperature."""
    return {"temperature": 0 if samples == 1 else 0.8, "max_tokens": 4096, "detail": "high"}


def _notes(count: int, kinds: set[str], source: Mapping[str, Any], judge: object) -> list[str]:
    notes = datafiles.notes(source)
    if source["official"] and count != SIZE:
        notes += [f"This is {count} tasks, and published scores are over all 1,000 of nine types."]
    if len(kinds) > 1:
        notes += [AVERAGE]
    if not judge and kinds.intersection(FIGURES):
        notes += ["There is no judge, so the figure types have no score: see `rendered` and `similarity`."]
    if not judge and "VP" in kinds:
        notes += ["There is no judge, so a visual program's answer must match the reference's words."]
    return notes


def _reference(prompts: Mapping[str, str], task: Task, prompt: str) -> str:
    """`baseline:reference`: the stored solution, which it keeps in every later round."""
    solution = task.hidden.get("solution", task.reference)
    if solution is None:
        raise BenchlibError(f"baseline:reference needs a stored solution, and {task.id} has none.")
    if not prompt.endswith(fill(prompts, task, "answer")):
        return "false"
    return f"```{LANGUAGES.get(task.category, 'python')}\n{solution}\n```"
