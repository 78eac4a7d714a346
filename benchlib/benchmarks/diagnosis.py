"""What the notebook `diagnose` needs of each benchmark, and its examples. docs/diagnose.md is the manual.

A prompt that another notebook has is taken from it, so the two share replies.
"""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from benchlib import benchmarks, files
from benchlib.benchmarks import blinkcode, selection
from benchlib.benchmarks.blink import specialists
from benchlib.benchmarks.blinkcode import CODING, TaskFile
from benchlib.benchmarks.blinkcode import problems as blinkcode_problems
from benchlib.benchmarks.humaneval_v import DESCRIPTION
from benchlib.compare import causes
from benchlib.core import BenchlibError, Benchmark, NotMeasured, Reply, Task, counted, first_few
from benchlib.files import markup, readers
from benchlib.runs import frames

MAX_REPLY = 500  # characters of a reply. The report has each whole, among its samples.


@dataclass(frozen=True)
class Ladder:
    """The tasks, the prompts and the facts for the rungs. `diagnosis.load` makes one.

    Attributes:
        bench: The tasks and their grader.
        direct: Gives the prompt that goes with a task's picture.
        templates: The other prompts: `no_picture`, `describe`, `from_words` and `from_facts`.
        facts: The facts as text, by task id, for the tasks that have them.
        notes: What the facts are, and which tasks lack them.
        experiments: The name of a rung's run, where it is that of another notebook's experiment.
        specialists: The baselines whose measurements are the facts.
    """

    bench: Benchmark
    direct: Callable[[Task], str]
    templates: Mapping[str, str]
    facts: Mapping[str, str]
    notes: Sequence[str]
    experiments: Mapping[str, str]
    specialists: Sequence[str] = ()

    def prompt(self, name: str, task: Task, description: str = "") -> str:
        """One of the templates, filled in. The `description` is the text that stands in for the picture."""
        return self.templates[name].format(task=self.direct(task), description=description, **task.fields)

    def with_facts(self) -> Benchmark:
        """The benchmark with only the tasks that have facts."""
        return replace(self.bench, tasks=[task for task in self.bench if task.id in self.facts])


@dataclass
class Facts:
    """The `texts` by task id, `notes` for the reader, and the `specialists` that measured them."""

    texts: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    specialists: list[str] = field(default_factory=list)

    def note_missing(self, tasks: Sequence[Task], reason: str) -> None:
        """Say why, if any of these tasks has no text."""
        lacking = [task for task in tasks if task.id not in self.texts]
        if lacking:
            categories = first_few(list(dict.fromkeys(task.category for task in lacking)), 14)
            which = f"{counted(len(lacking), 'task')} ({categories})"
            self.notes.append(f"The facts as text are missing for {which}: {reason}")


def load(benchmark: str, data: files.PathLike = "starter", **options: Any) -> Ladder:
    """Load a benchmark's tasks, and find the facts behind their pictures. No model is asked.

    Args:
        benchmark: "humaneval-v", "blink", "blinkcode" or "mcq". Of BlinkCode, only basic coding is taken.
        data: As for `bl.load`.
        **options: For `bl.load`. One that is None keeps its default.

    Returns:
        The Ladder.

    Example:
        >>> from benchlib import diagnosis
        >>> ladder = diagnosis.load("blinkcode", ids="MBPP-V_s1")
        >>> print(ladder.facts["MBPP-V_s1"])
        Write a function that returns how many boxes are ...
    """
    [name] = selection.names([benchmark], list(LADDERS), "benchmark")
    given = {option: value for option, value in options.items() if value is not None}
    if name == "blinkcode":
        given["categories"] = _basic_coding(data, given.get("categories"))
    return LADDERS[name](benchmarks.load(name, data, **given))


def _basic_coding(data: files.PathLike, categories: selection.Names) -> list[str]:
    """The types that were asked for, or else those types of basic coding that the data has."""
    present = {task.category for task in TaskFile(data).tasks}
    kinds = [kind for kind in CODING if kind in present]
    if not kinds:
        raise BenchlibError(f"{data}: holds no task of basic coding ({', '.join(CODING)}).")
    return selection.names(categories, kinds, "type of basic coding")


def _ladder(bench: Benchmark, found: Facts, prompt: str, experiments: dict[str, str], **more: str) -> Ladder:
    """The ladder on which the benchmark's own `prompt` goes with the picture. `more` are further templates."""
    templates = readers.read_mapping(files.shipped("data", "diagnose", "prompts.toml"))[bench.name] | more
    templates.setdefault("from_facts", templates["from_words"])

    def direct(task: Task) -> str:
        return bench.prompts[prompt].format(**task.fields)

    return Ladder(bench, direct, templates, found.texts, found.notes, experiments, found.specialists)


def _humaneval_v(bench: Benchmark) -> Ladder:
    shared = {"describe": bench.prompts["describe"], "from_words": bench.prompts["code_from_text"]}
    experiments = {"picture": "v2c", "own_words": "v2t2c", "facts": "gt_t2c"}
    return _ladder(bench, _descriptions(bench), "code", experiments, **shared)


def _check_has_answers(bench: Benchmark) -> None:
    if all(task.reference is None for task in bench):
        raise BenchlibError("These questions' answers are hidden, so no rung could be scored.")


def _mcq(bench: Benchmark) -> Ladder:
    _check_has_answers(bench)
    pictured = replace(bench, tasks=[task for task in bench if task.images])
    if not pictured.tasks:
        raise BenchlibError("None of these questions has an image, so there is no seeing to diagnose.")
    found = _facts_in_column(pictured)
    if len(pictured) < len(bench):
        found.notes.append(f"Left out: {counted(len(bench) - len(pictured), 'question')} without an image.")
    return _ladder(pictured, found, "question", {"in_place": "mcq", "no_picture": "mcq_no_image"})


def _blink(bench: Benchmark) -> Ladder:
    _check_has_answers(bench)
    found = _facts_of_scenes(bench) if bench.source["data"] == "starter" else _measurements(bench)
    return _ladder(bench, found, "question", {"picture": "blink", "no_picture": "blink_no_image"})


def _blinkcode(bench: Benchmark) -> Ladder:
    ladder = _ladder(bench, _problems(bench), "answer", {"picture": "blinkcode"})
    return replace(ladder, direct=lambda task: blinkcode.fill(bench.prompts, task, "answer"))


LADDERS = {"humaneval-v": _humaneval_v, "blink": _blink, "blinkcode": _blinkcode, "mcq": _mcq}


def _descriptions(bench: Benchmark) -> Facts:
    """HumanEval-V's reference descriptions."""
    found = Facts({task.id: task.fields[DESCRIPTION] for task in bench if task.fields[DESCRIPTION].strip()})
    if found.texts:
        found.notes.append(
            "The facts are the reference descriptions. They state the rule, so working it out from the "
            "diagram counts as seeing."
        )
    found.note_missing(bench.tasks, f"the data has no {DESCRIPTION} for them.")
    return found


def _facts_in_column(bench: Benchmark) -> Facts:
    """What a multiple-choice set's own column `facts` says."""
    found = Facts({task.id: task.fields["facts"] for task in bench if "facts" in task.fields})
    if found.texts:
        found.notes.append(
            "The facts are the set's own. Where they leave out something that the question needs, that counts as "
            "lost to reasoning; where they give the answer away, the reasoning counts as seeing."
        )
    remedy = 'name the column that describes their images, as columns={"facts": "COLUMN"}.'
    found.note_missing(bench.tasks, remedy)
    return found


def _facts_of_scenes(bench: Benchmark) -> Facts:
    """What is known exactly of generated questions."""
    from benchlib.benchmarks.blink.markers import scenes  # heavy, and only these questions need it

    found = Facts({task.id: scenes.facts_of(task.id) for task in bench})
    if any(task.category == scenes.PROBE for task in bench):
        found.notes.append(
            f"The facts of {scenes.PROBE} say what is marked, so all that is left is to find its letter."
        )
    return found


def _measurements(bench: Benchmark) -> Facts:
    """Specialists' measurements of real photos. These can be wrong, so a note gives each one's own accuracy."""
    found = Facts()
    by_specialist: dict[str | None, list[Task]] = {}
    for task in bench:
        by_specialist.setdefault(specialists.for_task(task), []).append(task)
    for name, tasks in by_specialist.items():
        if name is None:
            found.note_missing(tasks, "no specialist measures them.")
        elif not specialists.available(name):
            weights = specialists.BASELINES[name].weights
            found.note_missing(tasks, f"baseline:{name} needs the model {weights}, which cannot be loaded.")
        else:
            _measure(name, tasks, found)
    return found


def _measure(name: str, tasks: Sequence[Task], found: Facts) -> None:
    right = []
    for task in tasks:
        with contextlib.suppress(NotMeasured):
            answer = specialists.BASELINES[name](task, task.fields["prompt"], task.images)
            found.texts[task.id] = specialists.measurements(task)
            if task.reference is not None:
                right.append(answer.text == task.reference)
    if right:
        found.specialists.append(name)
        categories = ", ".join(dict.fromkeys(task.category for task in tasks))
        found.notes.append(
            f"The facts of {categories} are the measurements of baseline:{name}, which itself gets {sum(right)} "
            f"of these {len(right)} right ({sum(right) / len(right):.0%}). Where it errs, a model that follows "
            "it is charged with a loss to reasoning."
        )
    found.note_missing(tasks, f"baseline:{name} cannot measure them.")


def _problems(bench: Benchmark) -> Facts:
    """The problems that BlinkCode's pictures show: from the data's own file, or else from OpenAI's HumanEval."""
    given = blinkcode_problems.given(bench.source["data"])
    found = Facts({task.id: given[task.id] for task in bench if task.id in given})
    pictured = [task for task in bench if task.category == "HumanEval-V" and task.id not in given]
    if pictured:
        try:
            matched = blinkcode_problems.from_humaneval(pictured)
        except BenchlibError as error:
            found.note_missing(pictured, str(error))
        else:
            found.texts |= matched
            found.note_missing(pictured, "no problem of OpenAI's HumanEval has their name and tests.")
            if matched:
                found.notes.append(
                    f"The facts of {counted(len(matched), 'task')} are the text of OpenAI's HumanEval. A model "
                    "may have learnt that text by heart, which would raise its loss to seeing."
                )
    others = [task for task in bench if task.category != "HumanEval-V"]
    found.note_missing(others, "the data has no field `problem` with their text.")
    return found


def examples(frame: pd.DataFrame, ladder: Ladder, count: int = 2) -> markup.Html:
    """Show some tasks of each kind of failure, with the reply on each rung.

    Args:
        frame: One model's results on the ladder, with a column `rung` that names each run.
        ladder: The ladder that was run.
        count: The most tasks of each kind.

    Returns:
        HTML, which a notebook displays.

    Example:
        >>> import benchlib as bl
        >>> from benchlib import diagnosis
        >>> ladder = diagnosis.load("blinkcode", limit=1)
        >>> frame = bl.run(lambda task, ask: "?", ladder.bench, "baseline:reference", name="picture")
        >>> "Fails from the picture" in diagnosis.examples(frame.assign(rung="the picture"), ladder).markup
        True
    """
    cards = []
    for heading, tasks in _by_kind(frame).items():
        in_turn = tasks.assign(turn=tasks.groupby("category").cumcount()).sort_values("turn", kind="stable")
        for chosen in in_turn.head(count).to_dict("records"):
            task = ladder.bench[chosen["task_id"]]
            rows = frame[frame.task_id == task.id]
            card = {
                "heading": heading,
                "task": task,
                "question": ladder.direct(task),
                "key": task.reference if "choices" in task.hidden else None,
                "verdict": chosen["verdict"],
                "rungs": [_rung(str(name), own, ladder) for name, own in rows.groupby("rung", sort=False)],
            }
            cards.append(card)
    return markup.Html(markup.render("diagnosis/examples.html", cards=cards))


def _by_kind(frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The tasks of each kind of failure, the clearest first."""
    if not causes.can_split(frame):
        shown = frame[frame.experiment.isin(causes.PICTURE)]
        tasks = shown.groupby(["task_id", "category"], sort=False).score.mean().reset_index()
        return {"Fails from the picture": tasks[tasks.score < 1].sort_values("score").assign(verdict=None)}
    tasks = causes.blame(frame)
    tasks["gain"] = tasks.facts - tasks.picture
    tasks["best"] = tasks[["picture", "facts"]].max(axis="columns")
    gained = tasks[tasks.gain > 0].sort_values("gain", ascending=False, kind="stable")
    return {
        "Does better with the facts": gained,
        "Fails with the facts too": tasks[tasks.best < 0.5].sort_values("best", kind="stable"),
        "Does better with the picture": tasks[tasks.gain < 0].sort_values("gain", kind="stable").head(1),
    }


def _rung(name: str, rows: pd.DataFrame, ladder: Ladder) -> dict[str, Any]:
    """One rung's score on a task, and a typical sample: what stood in for the picture, and the reply."""
    distance = (rows.score - rows.score.mean()).abs().fillna(1)
    row = rows.iloc[int(distance.argmin())]
    calls = [frames.stored_call(row.run, key) for key in row.calls]
    said = [call["reply"]["text"] for call in calls if call and call["role"] == "answer" and "reply" in call]
    given = ladder.facts[row.task_id] if row.experiment in causes.FACTS else "\n\n".join(said[:-1])
    reply = Reply(row.reply).text if isinstance(row.reply, str) else row.detail
    return {
        "name": name,
        "status": row.status,
        "passes": f"{rows.score.sum():g} of {rows.score.count()} pass" if len(rows) > 1 else "",
        "given": _cut(given),
        "reply": _cut(reply),
    }


def _cut(text: str) -> str:
    text = text.strip()
    return text if len(text) <= MAX_REPLY else f"{text[:MAX_REPLY]} [...]"
