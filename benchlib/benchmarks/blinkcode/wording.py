"""The prompts: ours, the authors' or a user's, and how one is filled in for a task.

A template named STAGE_TYPE, such as `answer_SVG`, serves one type, and one named STAGE serves the others.
"""

import re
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
    **dict.fromkeys(["function name", "function_signature"], "function_name"),
    **dict.fromkeys(["query", "orignal query", "question"], "query"),
    **dict.fromkeys(["ocr result", "Ocr result"], "ocr_result"),
    "previous code": "previous",
    "error message": "error",
    "label": "reference",
    "answer_to_evaluate": "answer",
}


def read(source: files.PathLike) -> dict[str, str]:
    """The templates of "kit", "upstream", a file, or a folder with the authors' three files."""
    ours = prompts.kit("blinkcode")
    if source == "kit":
        return ours
    if source == "upstream":
        return ours | _authors([download(f"prompt/{name}", sha256) for name, sha256 in UPSTREAM.items()])
    if (folder := Path(source).expanduser()).is_dir():
        return ours | _authors([folder / name for name in UPSTREAM])
    return prompts.override(ours, prompts.read(source), source)


def _authors(paths: list[Path]) -> dict[str, str]:
    base, judge, refine = map(readers.read_mapping, paths)
    interface = str(refine.get("Class_ImagePatch", ""))

    def template(text: object, path: Path, kind: str) -> str:
        """The authors' texts hold other braces too, which must stay as they are."""
        if not isinstance(text, str):
            raise BenchlibError(f"{path}: the prompt for {kind} is missing, or is not text.")
        text = re.sub("[{}]", r"\g<0>\g<0>", text.replace("{Image Patch}", interface))
        for theirs, ours in PLACEHOLDERS.items():
            text = text.replace("{{" + theirs + "}}", "{" + ours + "}")
        return text

    texts = {}
    for kind in TYPES:
        texts[f"answer_{kind}"] = template(base.get(kind), paths[0], kind)
        if kind in judge:
            texts[f"judge_{kind}"] = template(judge[kind], paths[1], kind)
        if not isinstance(stages := refine.get(kind), dict):
            raise BenchlibError(f"{paths[2]}: the prompts for {kind} are missing.")
        texts |= {
            f"{STAGES[n]}_{kind}": template(t, paths[2], kind) for n, t in stages.items() if n in STAGES
        }
    return texts


def fill(templates: Mapping[str, str], task: Task, stage: str, **values: object) -> str:
    """The prompt of a stage for a task. `{task}` stands for the task's first prompt."""
    template = templates.get(f"{stage}_{task.category}") or templates[stage]
    first = templates[f"answer_{task.category}"].format(**task.fields)
    return template.format(task=first, **task.fields, **values)
