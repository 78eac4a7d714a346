"""The prompts: ours, the authors' or a user's, and how one is filled in for a task.

A template named STAGE_TYPE, such as `answer_SVG`, serves one type, and one named STAGE serves the others.
"""

from collections.abc import Mapping
from pathlib import Path

from benchlib import files, readers
from benchlib.benchmarks import prompts
from benchlib.benchmarks.blinkcode.tasks import TYPES, download
from benchlib.core import BenchlibError, Task

UPSTREAM = {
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


def is_the_authors(source: files.PathLike) -> bool:
    """Whether this source of prompts means the authors' three files."""
    return source == "upstream" or (source != "kit" and Path(source).expanduser().is_dir())


def read(source: files.PathLike) -> dict[str, str]:
    """The templates of "kit", "upstream", a file, or a folder with the authors' three files."""
    ours = prompts.kit("blinkcode")
    if source == "kit":
        return ours
    if source == "upstream":
        return ours | _authors([download(f"prompt/{name}", sha256) for name, sha256 in UPSTREAM.items()])
    folder = Path(source).expanduser()
    if folder.is_dir():
        return ours | _authors([folder / name for name in UPSTREAM])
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
