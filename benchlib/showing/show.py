"""Results as they are shown in notebooks and reports. Whatever a model or a user wrote is escaped.

A card shows one result: its verdict, its task's pictures, question and key, and every request that led to it.
"""

import string
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from benchlib import marks
from benchlib.files.markup import SHORTEST_CODE, Html, part, render, shorten
from benchlib.runs import frames
from benchlib.runs.frames import Call, StoredTask
from benchlib.scoring import labels, stats
from benchlib.showing import sentences
from benchlib.showing.tables import scores, table

LONGEST_REPLY = 100_000  # characters; only a reply that has run away is longer


def finding(frame: pd.DataFrame | str, k: int = 1, chance: float | None = None) -> Html:
    """The result in a sentence or two. It says where a score lacks tasks, or where there is none.

    Args:
        frame: The results of one run or several, or a sentence of your own to show in the same way.
        k: Which pass@k to give.
        chance: What guessing scores, from 0 to 1. A single score is then compared with it.

    Returns:
        HTML, which a notebook displays.

    Example:
        >>> import pandas as pd
        >>> import benchlib as bl
        >>> frame = pd.DataFrame({"model": "tiny", "task_id": ["a", "b"], "score": [1, 0]})
        >>> bl.show.finding(frame).markup
        '<p ...>tiny scores 50.0% (95% interval 9.5 to 90.5) on 2 tasks.</p>'
    """
    words = frame if isinstance(frame, str) else sentences.of_scores(frame, k, chance)
    return Html(part("finding", words))


def cautions(frame: pd.DataFrame, more: Iterable[str] = ()) -> Html:
    """What a reader must know before quoting the scores. Past the first few, they fold away.

    Args:
        frame: The results. Samples that were not measured, the runs' own notes, and a high share of
            replies without an answer each get a line.
        more: Further lines, such as a benchmark's remarks.

    Returns:
        HTML, which a notebook displays. It is empty if there is nothing to say.

    Example:
        >>> import pandas as pd
        >>> import benchlib as bl
        >>> frame = pd.DataFrame({"task_id": ["a", "b"], "score": [1, None]})
        >>> "Not measured, and not counted as wrong: 1 of 2 samples." in bl.show.cautions(frame).markup
        True
    """
    return Html(part("cautions", list(dict.fromkeys([*sentences.notes(frame), *more]))))


def summary(frame: pd.DataFrame, k: int | Sequence[int] = 1, with_notes: bool = True) -> Html:
    """The scores, how they came about, and what a reader must know before quoting them.

    Args:
        frame: The results of one run or several.
        k: Which pass@k to show.
        with_notes: False leaves out the runs' notes, where `cautions` has shown them.

    Returns:
        HTML, which a notebook displays.

    Example:
        >>> import benchlib as bl
        >>> frame = bl.run(lambda task, ask: ask(task.id), bl.load("humaneval-v", limit=2), "baseline:reference")
        >>> "is a baseline, not a model" in bl.show.summary(frame).markup
        True
    """
    shown = table(scores(stats.score(frame, k=k)))
    lines, told = [], []
    for run, rows in frames.without_texts(frame).groupby("run", sort=False):
        manifest = frames.manifest(str(run))
        lines.append(facts(rows, manifest))
        told += manifest["notes"]
    return Html(render("summary.html", table=shown, facts=lines, notes=told if with_notes else []))


def facts(frame: pd.DataFrame, manifest: Mapping[str, Any]) -> str:
    """How one run's scores came about, in one line of text."""
    found = {
        "set": manifest["source"].get("title"),
        "split": manifest["source"].get("title") and manifest["source"].get("split"),
        "data": manifest["source"].get("data"),
        "protocol": manifest["rules"].get("protocol"),
        "options": ", ".join(f"{name}={value}" for name, value in labels.applied(manifest).items()),
        "system prompt": textwrap.shorten(manifest.get("system", ""), 200, placeholder=" ..."),
        "isolation": manifest.get("isolation"),
        "served by": ", ".join(frame.served.dropna().unique()),
    }
    if frame.output_tokens.notna().any():
        found["tokens"] = f"{frame.input_tokens.sum():,} in, {frame.output_tokens.sum():,} out"
    if "reasoning_tokens" in frame and frame.reasoning_tokens.sum() > 0:
        found["tokens"] = f"{found.get('tokens')}, of which {frame.reasoning_tokens.sum():,} reasoning"
    if "parsed" in frame and frame.parsed.notna().any():
        found["parse_success_rate"] = f"{100 * frame.parsed.astype(float).mean():.1f}%"
    return " · ".join(f"{name}: {value}" for name, value in found.items() if value)


def notes(lines: Iterable[str]) -> Html:
    """Lines of text that a reader should not miss.

    Args:
        lines: The notes. One that is repeated is shown once.

    Returns:
        HTML, which a notebook displays.

    Example:
        >>> import benchlib as bl
        >>> bl.show.notes(["n < 30"]).markup
        '<p ...>n &lt; 30</p>'
    """
    return Html(part("notes", lines))


def samples(frame: pd.DataFrame) -> Html:
    """Each result beside its images: the verdict, the answer, and every request that led to it.

    Args:
        frame: Some rows of the results. Their run folders must still exist.

    Returns:
        HTML, which a notebook displays.

    Example:
        >>> import benchlib as bl
        >>> frame = bl.run(lambda task, ask: ask(task.id), bl.load("humaneval-v", limit=2), "baseline:reference")
        >>> bl.show.samples(frame.head(1)).markup.count("<b>correct</b>")
        1
    """
    return Html("".join(card(row, set()) for row in frame.to_dict("records")))


def failures(frame: pd.DataFrame, count: int = 4) -> Html:
    """Some failed samples, of different tasks and of as many statuses as there are.

    Args:
        frame: The results.
        count: The most samples to show.

    Returns:
        HTML, which a notebook displays.

    Example:
        >>> import benchlib as bl
        >>> frame = bl.run(lambda task, ask: ask(task.id), bl.load("humaneval-v", limit=2), "baseline:reference")
        >>> bl.show.failures(frame).markup
        '<p>No measured sample failed.</p>'
    """
    frame = frame.reset_index(drop=True)
    failed = frame.loc[frame.score < 1, ["task_id", "status"]].drop_duplicates("task_id")
    if failed.empty:
        return Html(part("paragraph", "No measured sample failed."))
    turn = failed.groupby("status").cumcount()  # 0 for the first of each status, 1 for the second, ...
    chosen = turn.sort_values(kind="stable").index[:count]
    return Html("".join(card(frame.loc[label].to_dict(), set()) for label in chosen))


class Question(NamedTuple):
    """What a task asks, for a reader. A text that the run did not store is empty."""

    text: str
    with_choices: str
    key: str
    further: dict[str, str]  # the task's other fields

    @property
    def key_as_detail(self) -> str:
        """The `detail` of a wrong choice, which adds nothing beside the key."""
        return f"The answer is {self.key}."


def question(task: StoredTask) -> Question:
    """The question is the field `prompt`, else `question`, else the first one."""
    fields = {name: str(text) for name, text in task["fields"].items() if text}
    text = fields.get("prompt") or fields.get("question") or next(iter(fields.values()), "")
    choices = task["hidden"].get("choices")
    choices = [str(choice) for choice in choices] if isinstance(choices, list) else []
    lines = [text.strip()]
    if not all(choice in text for choice in choices):
        lettered = zip(string.ascii_uppercase, choices, strict=False)
        lines += [f"({letter}) {choice}" for letter, choice in lettered]
    key = "" if task["reference"] is None else str(task["reference"])
    further = {name: other for name, other in fields.items() if other not in text}
    return Question(text, "\n".join(lines).strip(), key, further)


def said(reply: str, reasoning: str) -> str:
    """A reply without the reasoning that was found in it, unless that is all of it."""
    if reasoning:
        reply = marks.split(reply)[0].strip() or reply
    return reply if len(reply) <= LONGEST_REPLY else shorten(reply)


def card(row: Mapping[str, Any], shown: set[str]) -> str:
    """One row of the results, as markup.

    `shown` names the images and questions that stand nearby. They are not repeated, and its own are added there.
    """
    task = frames.stored_task(row["run"], row["task_id"])
    stored = [frames.stored_call(row["run"], key) for key in row["calls"]]
    calls = [call for call in stored if call]
    captions = _captions(row, calls, task["images"] if task else [])
    pictures = [(frames.image(row["run"], name), captions[name]) for name in captions if name not in shown]
    asked = question(task) if task else Question("", "", "", {})
    is_new = asked.with_choices not in shown
    shown.update([*captions, asked.with_choices])
    answer, reasoning = text_of(row.get("extracted")), text_of(row.get("reasoning"))
    is_code = len(answer) >= SHORTEST_CODE
    return render(
        "card.html",
        row=row,
        place=_place(row),
        reply=said(text_of(row.get("reply")), reasoning),
        reasoning=reasoning,
        pictures=pictures,
        code=answer if is_code else None,
        choice=None if is_code else answer,
        calls=calls,
        question=asked,
        is_new=is_new,
    )


def text_of(value: object) -> str:
    """A cell of the results as text. A missing one is empty."""
    return value if isinstance(value, str) else ""


def _captions(row: Mapping[str, Any], calls: Sequence[Call], of_task: Sequence[str]) -> dict[str, str]:
    """The images to show, each with its caption: those that were sent, or else the task's own."""
    parts: list[dict[str, Any]] = []
    for call in calls:
        if call["role"] == "answer":
            parts += [part for turn in call.get("history", ()) for part in turn["content"]]
            parts += call["content"]
    captions = {part["image"]: "as sent" for part in parts if "image" in part}
    if not captions:
        for number, name in enumerate(of_task, 1):
            captions[name] = "not sent" if calls else f"image {number}"
    if isinstance(row.get("rendering"), str):
        captions[row["rendering"]] = "its rendering"
    return captions


def _place(row: Mapping[str, Any]) -> str:
    words = [row["task_id"], row["category"], row["setting"], f"sample {row['sample']}"]
    if row["round"] > 0:
        words.append(f"round {row['round']}")
    if 0 < row["score"] < 1:
        words.append(f"score {row['score']:g}")
    words.append(row.get("model", ""))
    return " · ".join(str(word) for word in words if word != "")
