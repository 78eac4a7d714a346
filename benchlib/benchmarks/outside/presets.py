"""Known layouts. Each turns a tool's records into those of a plain table, and says what else its files tell.

A column whose name starts with `their_` joins the results.
"""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib.choices.questions import index_of, label
from benchlib.core import BenchlibError, given
from benchlib.files import readers
from benchlib.files.readers import Record, fold
from benchlib.runs.replies import Replies

Table = tuple[list[Record], Replies]  # the records, and their Replies without rows
VLMEVALKIT, LMMS_EVAL = "VLMEvalKit", "lmms-eval"
TOKENS = "benchlib_tokens"  # the column for a reply's counts of tokens

# VLMEvalKit's MODEL_SET is followed by one of these in the names of its files of scores and of verdicts.
SCORES = "_acc.csv"
JUDGED = re.compile(
    r"(?i)(_(openai|(exact|extract)_matching|(chat)?gpt[^_]*|qwen[^_]*|deepseek[^_]*))?_result$"
)
# A set's name is one word, and then words for its split, language or version, as in MMBench_DEV_EN_V11.
MODEL_AND_SET = re.compile(
    r"(?i)(.+?)_([^_]+(?:_(?:dev|val|test|all|mini|img|mi|plus|pro|cot|mcq|no|mask|circular"
    r"|en|cn|ko|ar|pt|ru|tr|v|v\d\d|10c|rot\d+))*)"
)
LOG_NAME = re.compile(r"(?:.*_)?samples_(.+?)(?:_\d{4}-\d\d-\d\dT.*)?")  # lmms-eval's
OF_THE_QUESTION = ("question", "hint", "question_type", "l2_category", "source", *"ABCDEFGHIJ")


def applied(records: list[Record], origin: Path) -> Table:
    """The table under the preset that fits its first row, if any does."""
    first = records[0]
    if is_lmms_eval(first):
        return lmms_eval(records, origin)
    if all(map(first.has, ("index", "question", "prediction"))) and not first.has("model"):
        return vlmevalkit(records, origin)
    return records, Replies(origin, origin.stem, [], origin.stem)


def theirs(tool: str, averaged_over: str | None = None, reported: Any = ()) -> dict[str, Any]:
    """What a manifest keeps of a tool: the column that it averages over, and its own score of each split."""
    return {"tool": tool, "averaged_over": averaged_over, "reported": dict(reported)}


def letter(value: object) -> str | None:
    """`(B)` for `B` or `(B)`, and None for anything else."""
    index = None if readers.is_null(value) else index_of(value)
    return None if index is None else label(index)


def as_verdict(value: object) -> float | None:
    """0 or 1, however a table spells it. None for anything else."""
    with contextlib.suppress(ValueError):
        return float(str(value)) if float(str(value)) in (0, 1) else None
    return {"true": 1.0, "false": 0.0}.get(fold(value))


def vlmevalkit(records: list[Record], origin: Path) -> Table:
    """MODEL_SET.xlsx has the replies, and MODEL_SET_JUDGE_result.xlsx has verdicts too."""
    stem = JUDGED.sub("", origin.stem)
    named = MODEL_AND_SET.fullmatch(stem)
    model, title = named.groups() if named else (stem, stem)
    for folder in reversed(origin.absolute().parents[:3]):  # both may have underscores, so a folder decides
        if stem.startswith(f"{folder.name}_"):
            model, title = folder.name, stem.removeprefix(f"{folder.name}_")
    # It takes the mean over questions, but for CV-Bench-2D's two sources and MMVP's pairs.
    is_cv_bench = {record.text("source", default="") for record in records} == {"ADE20K", "COCO"}
    averaged_over = "source" if is_cv_bench else "pair" if fold(title) == "mmvp" else None
    for number, record in enumerate(records):
        log = record.text("log", default="").strip()
        rotation = re.search(r"Failed in (?:Prefetching )?Rolling ([1-9]\d?)", log)
        read_as = re.search(r"Pre-fetched is ([A-Z])\b", log)
        record.values |= {
            "their_log": log or None,
            "their_failed_rotation": rotation and int(rotation[1]),
            "their_extracted": letter(read_as[1]) if read_as and not rotation else None,
            "their_group": record.get("source") if is_cv_bench else None,
            "their_pair": number // 2 if averaged_over == "pair" else None,
        }
    notes = []
    if any(record.get("their_failed_rotation") for record in records):
        notes.append(
            f"{VLMEVALKIT} counts a question only if all its rotations are right, but this file holds only the "
            f"first. To score them all, grade {stem}{origin.suffix}."
        )
    if guessed := sum("randomly generate one" in record.text("log", default="") for record in records):
        notes.append(f"{guessed:,} of {VLMEVALKIT}'s verdicts rest on a letter that it drew at random.")
    about = theirs(VLMEVALKIT, averaged_over, _reported(origin.with_name(f"{stem}{SCORES}")))
    return records, Replies(origin, model, [], title, theirs=about, notes=notes)


def _reported(path: Path) -> dict[str, float]:
    """The `Overall` of each split. It is only shown, so a faulty file stops nothing."""
    with contextlib.suppress(OSError, ValueError, KeyError):
        table = pd.read_csv(path, usecols=lambda name: name in ("split", "Overall"), dtype=str)
        scores = {row.get("split", "none"): float(row["Overall"]) for row in table.to_dict("records")}
        return {split: score for split, score in scores.items() if 0 <= score <= 1}
    return {}


def is_lmms_eval(record: Record) -> bool:
    return record.has("resps", "filtered_resps")


def lmms_eval(lines: list[Record], origin: Path) -> Table:
    """MODEL/DATE_samples_TASK.jsonl, or the TASK.json of its first versions."""
    named = LOG_NAME.fullmatch(origin.stem)
    title, cap = named[1] if named else origin.stem, None
    with contextlib.suppress(BenchlibError, LookupError, TypeError):  # a log does not say what was cut
        summary = readers.read_json(origin.with_name(f"{origin.name.partition('_samples_')[0]}_results.json"))
        cap = summary["configs"][title]["generation_kwargs"]["max_new_tokens"]
    rows = [_sample(line, cap) for line in lines]
    has_own_ids = len({str(row["index"]) for row in rows if row["index"] is not None}) == len(rows)
    averaged_over = "l2_category" if title == "mmstar" else None
    records = []
    for row, line in zip(rows, lines, strict=True):
        row["index"] = readers.as_text(row["index"]) if has_own_ids else line.text("doc_id")
        records.append(Record(given(row | {"their_group": row.get(averaged_over or "")}), line.place))
    return records, Replies(
        origin, origin.absolute().parent.name, [], title, theirs=theirs(LMMS_EVAL, averaged_over)
    )


def _sample(line: Record, cap: int | None) -> dict[str, Any]:
    """Each task keeps its metrics under names of its own, and only older versions log the question as `doc`."""
    parts = {name: Record(part, line.place) for name, part in line.values.items() if isinstance(part, dict)}
    doc = parts.pop("doc", Record({}, line.place))
    metrics = list(parts.values())
    said = line.get("resps", "filtered_resps")  # the first is left out where the filters changed nothing
    said = said[0] if isinstance(said, list) and len(said) == 1 else said
    texts = said if isinstance(said, list) else [said]
    if not all(isinstance(text, str) or readers.is_null(text) for text in texts):
        raise line.error("the task was scored by likelihoods, so its log holds no reply to read")

    keys = [line.get("target"), *(metric.get("answer", "gt_content", "gt") for metric in metrics)]
    key = next(filter(letter, keys), keys[0])  # some tasks have a number or a text as their target
    reading = _innermost(_field(metrics, "pred_parsed", "parsed_pred", "pred_answer", "pred"))
    stated = [metric.get("is_correct", "correct", "score", "acc", "accuracy", "hit") for metric in metrics]
    stated += [
        value for name, value in line.values.items() if re.search("exact_match|acc|judge|correct|score", name)
    ]
    question = {name: _field([doc, *metrics], name) for name in OF_THE_QUESTION}
    if letter(key) and isinstance(reading, str) and len(reading) <= 1 and question["question_type"] != "open":
        stated.append(letter(reading) == letter(key))  # a task that states no verdict compares these later
    prompt, counts = _innermost(line.get("input", "arguments")), _innermost(line.get("token_counts"))
    counts = counts if isinstance(counts, dict) and len(texts) == 1 else {}
    return question | {
        "index": _field([doc, *metrics], "id", "idx", "index", "question_id"),
        "prompt": prompt if isinstance(prompt, str) else None,
        "options": doc.get("options", "choices"),
        "answer": None if key in (None, "None") else readers.as_text(key),
        "category": _field(
            [doc, *metrics], "category", "sub_task", "subdomain", "subject", "task", "l2_category"
        ),
        "reply": texts or [None],
        "finish": "length" if cap and counts.get("output_tokens") == cap else None,
        TOKENS: {name: counts.get(name) for name in ("input_tokens", "output_tokens", "reasoning_tokens")},
        "their_score": next((one for one in map(as_verdict, stated) if one is not None), None),
        "their_extracted": letter(reading),
    }


def _field(parts: Sequence[Record], *names: str) -> Any:
    values = (part.get(name) for name in names for part in parts)
    return next((value for value in values if value not in (None, "nan")), None)


def _innermost(value: Any) -> Any:
    return _innermost(value[0]) if isinstance(value, list) and value else value
