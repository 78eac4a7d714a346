"""A benchmark's questions as a page for people, and the files in which their answers come back."""

from pathlib import Path
from typing import Any

import pandas as pd
import pydantic

from benchlib import files
from benchlib.benchmarks.mcq.questions import listed_in
from benchlib.choices.questions import label
from benchlib.core import BenchlibError, Benchmark, Task
from benchlib.files import images, markup, readers

MAX_QUESTIONS, MAX_FILE = 200, 1_000_000  # of a page, and the bytes of an answer file
PICTURE_LIMITS = (1_000_000, 2048)  # bytes, and pixels of the longest side
COLUMNS = ["person", "task_id", "category", "cluster", "reply", "seconds", "score"]


class Answer(pydantic.BaseModel):
    reply: str = pydantic.Field(min_length=1)
    seconds: float = pydantic.Field(ge=0, allow_inf_nan=False)


class Sheet(pydantic.BaseModel):
    """An answer file, as the page saves it."""

    quiz: str
    name: str = pydantic.Field(pattern=r"\S", max_length=100)
    started: str
    answers: list[Answer | None]  # in the order of the page


def _text(task: Task) -> str:
    """What a model is asked, without the choices, if those are just what the buttons say."""
    prompt = task.fields.get("prompt", task.fields["question"])
    rest, listed = listed_in(prompt)
    return rest if listed == task.hidden.get("choices") else prompt


def _asked(bench: Benchmark) -> tuple[list[Task], str]:
    """The tasks in the order of the page, which tells nothing of their keys, and the quiz's id."""
    tasks = sorted(bench, key=lambda task: files.digest(["quiz", task.id]))
    shown = [[_text(task), task.hidden.get("choices"), *map(files.digest, task.images)] for task in tasks]
    return tasks, files.digest(shown)[:12]


def write(bench: Benchmark, path: files.PathLike, title: str) -> Path:
    """Write one page with the questions, their pictures and choices. It holds no key, and no task's id."""
    if len(bench) > MAX_QUESTIONS:
        raise BenchlibError(f"A quiz takes at most {MAX_QUESTIONS} questions. Set `limit`.")
    bench.require("question")
    (tasks, quiz), questions = _asked(bench), []
    for task in tasks:
        pictures = [images.prepare(image, PICTURE_LIMITS) for image in task.images]
        choices = {label(place): text for place, text in enumerate(task.hidden.get("choices", ()))}
        questions.append((_text(task), [markup.data_url(one.data, one.kind) for one in pictures], choices))
    script = markup.script("quiz/quiz.js")
    page = markup.render("quiz/quiz.html", title=title, quiz=quiz, questions=questions, script=script)
    files.write(Path(path), page.encode(errors="replace"))
    return Path(path)


def read(bench: Benchmark, folder: files.PathLike) -> tuple[pd.DataFrame, list[str]]:
    """A row for each answer in a folder's files, with its score, and a note on each file that is not whole or counted.

    A question that was skipped has no row. Of the files with one name, the fullest counts, and then the earliest.
    """
    top, (tasks, quiz), sheets, notes = Path(folder).expanduser(), _asked(bench), {}, []
    if not top.is_dir():
        raise BenchlibError(f"{top} is not a folder. Put the answer files into one.")
    for path in sorted(path for path in top.rglob("[!.]*") if path.is_file()):
        name = str(path.relative_to(top))
        try:
            sheet = Sheet.model_validate(readers.read_json(path) if files.size(path) <= MAX_FILE else None)
        except (BenchlibError, pydantic.ValidationError):
            notes.append(f"{name} is left out: it is not an answer file as the page saves it.")
            continue
        if (sheet.quiz, len(sheet.answers)) == (quiz, len(tasks)):
            sheets[name] = sheet
        else:
            notes.append(f"{name} is left out: it answers another quiz, made with other parameters.")
    rows, counted = list[Any](), dict[str, str]()
    for name, sheet in sorted(sheets.items(), key=lambda one: (one[1].answers.count(None), one[1].started)):
        if (first := counted.setdefault(readers.fold(sheet.name), name)) != name:
            notes.append(f"{name} is left out: it repeats {first}. If these are two people, edit one's name.")
            continue
        given = [(task, answer) for task, answer in zip(tasks, sheet.answers, strict=True) if answer]
        if len(given) < len(tasks):
            notes.append(f"{name} is partial: {len(given)} of {len(tasks)} are answered. Those count.")
        for task, answer in given:
            about = sheet.name.strip(), task.id, task.category, task.cluster or task.id
            rows.append((*about, answer.reply, answer.seconds, bench.grade(task, answer.reply).score))
    return pd.DataFrame(rows, columns=COLUMNS), notes
