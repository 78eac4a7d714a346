"""lmms-eval's sample logs: MODEL/DATE_samples_TASK.jsonl, or the TASK.json of its first versions.

Each task keeps its verdicts under names of its own, so they are found by their shape.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib.benchmarks.outside.plain import Entry, Results, as_verdict, columns_of, letter, reply_of
from benchlib.core import BenchlibError, Reply
from benchlib.files import readers
from benchlib.files.readers import Record

TOOL = "lmms-eval"
FILE_NAME = re.compile(r"(?:.*_)?samples_(?P<task>.+?)(?:_\d{4}-\d\d-\d\dT.*)?")
NOT_METRICS = ("doc", "doc_id", "target", "arguments", "input", "resps", "filtered_resps", "token_counts")
# The names under which a bare 0 or 1 is a verdict.
PLAIN_METRICS = re.compile(r"exact_match|acc|judge|correct|score")
# The fields of a metric or of a question.
IDS = ("id", "idx", "index", "question_id")
VERDICT_FIELDS = ("is_correct", "correct", "score", "acc", "accuracy", "hit")
READINGS = ("pred_parsed", "parsed_pred", "pred_answer", "pred")
KEYS = ("answer", "gt_content", "gt")
CATEGORIES = ("category", "sub_task", "subdomain", "subject", "task", "l2_category")
OF_THE_QUESTION = ("question", "hint", "question_type", "l2_category", "source", *"ABCDEFGHIJ")
TOKENS = ("input_tokens", "output_tokens", "reasoning_tokens")
AVERAGED_OVER = {"mmstar": "l2_category"}  # for other tasks, the mean over questions is taken


def wrote(record: Record) -> bool:
    """Whether a line is one of this tool's samples."""
    return record.has("filtered_resps", "resps")


def read(records: Sequence[Record], origin: Path) -> Results:
    """The results in one log. The model is named after its folder."""
    named = FILE_NAME.fullmatch(origin.stem)
    title = named["task"] if named else origin.stem
    own_ids = [_field(record, *IDS) for record in records]
    ids = ["" if value is None else readers.as_text(value).strip() for value in own_ids]
    has_own_ids = all(ids) and len(set(ids)) == len(ids)  # in some tasks, several questions share one
    if not has_own_ids:
        ids = [record.text("doc_id") for record in records]
    cap = _token_cap(origin, title)
    entries = [_entry(record, task_id, cap) for record, task_id in zip(records, ids, strict=True)]
    model = origin.absolute().parent.name
    return Results(origin, TOOL, model, title, entries, averaged_over=AVERAGED_OVER.get(title))


def _token_cap(log: Path, task: str) -> int | None:
    """The task's `max_new_tokens`, from the DATE_results.json beside its log. A log does not say what was cut."""
    summary = log.with_name(f"{log.name.partition('_samples_')[0]}_results.json")
    if not summary.is_file():
        return None
    try:
        _, content = readers.read_json(summary)[0]
        return int(content["configs"][task]["generation_kwargs"]["max_new_tokens"])
    except (BenchlibError, LookupError, TypeError, ValueError):  # the log can be graded without it
        return None


def _metrics(record: Record) -> list[Record]:
    """The line's metrics that are objects."""
    values = columns_of(record, without=NOT_METRICS).values()
    return [Record(value, record.place) for value in values if isinstance(value, dict)]


def _doc(record: Record) -> Record:
    """The question's own row, which only older versions log."""
    doc = record.get("doc")
    return Record(doc if isinstance(doc, dict) else {}, record.place)


def _field(record: Record, *names: str) -> Any:
    """The first of these fields that the question's row or a metric has."""
    parts = [_doc(record), *_metrics(record)]
    values = (part.get(name) for name in names for part in parts)
    return next((value for value in values if value is not None and value != "nan"), None)


def _entry(record: Record, task_id: str, cap: int | None) -> Entry:
    question = {name: _field(record, name) for name in OF_THE_QUESTION}
    question |= {
        "index": task_id,
        "prompt": _prompt(record),
        "options": _doc(record).get("options", "choices"),
        "answer": _key(record),
        "category": _field(record, *CATEGORIES),
    }
    columns = {name: value for name, value in question.items() if value is not None}
    reading = letter(_reading(record))
    labels = {"their_extracted": reading} if reading else {}
    replies = _replies(record, cap)
    return Entry(task_id, Record(columns, record.place), replies, _verdict(record), labels)


def _prompt(record: Record) -> str | None:
    prompt = record.get("input", "arguments")
    while isinstance(prompt, list) and prompt:
        prompt = prompt[0]
    return prompt if isinstance(prompt, str) and prompt.strip() else None


def _key(record: Record) -> str | None:
    """The target. Some tasks give a number or a text there, and its letter in a metric."""
    keys = [record.get("target"), *(metric.get(*KEYS) for metric in _metrics(record))]
    key = next(filter(letter, keys), keys[0])
    return None if key is None or key == "None" else readers.as_text(key)


def _replies(record: Record, cap: int | None) -> list[Reply]:
    """`resps` holds the replies as they came. It is left out where the filters changed nothing."""
    if not wrote(record):
        raise record.error("neither 'resps' nor 'filtered_resps' is there")
    said = record.get("resps", "filtered_resps")
    if isinstance(said, list) and len(said) == 1 and isinstance(said[0], list):
        said = said[0]
    texts = said if isinstance(said, list) else [said]
    if not all(isinstance(text, str) or readers.is_null(text) for text in texts):
        raise record.error("the task was scored by likelihoods, so its log holds no reply to read")
    replies = [reply_of(text) for text in texts or [None]]
    counts = record.get("token_counts")
    if len(replies) == 1 and isinstance(counts, list) and counts and isinstance(counts[0], dict):
        tokens: dict[str, Any] = {name: counts[0].get(name) for name in TOKENS}
        is_cut = cap is not None and tokens["output_tokens"] == cap
        return [replace(replies[0], finish=replies[0].finish or ("length" if is_cut else None), **tokens)]
    return replies


def _reading(record: Record) -> Any:
    """What the tool took for the reply's answer."""
    for metric in _metrics(record):
        reading = metric.get(*READINGS)
        if reading is not None:
            return reading[0] if isinstance(reading, list) and reading else reading
    return None


def _verdict(record: Record) -> float | None:
    """A verdict that the line states. Some tasks state none, and compare their reading with the key later."""
    stated = [metric.get(*VERDICT_FIELDS) for metric in _metrics(record)]
    stated += [value for name, value in record.values.items() if PLAIN_METRICS.search(name)]
    for verdict in map(as_verdict, stated):
        if verdict is not None:
            return verdict
    reading, key = _reading(record), letter(_key(record))
    was_parsed = isinstance(reading, str) and len(reading) <= 1
    is_open = _field(record, "question_type") == "open"
    if key is None or is_open or not was_parsed:
        return None
    return float(letter(reading) == key)
