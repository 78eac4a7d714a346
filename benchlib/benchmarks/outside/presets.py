"""Known layouts. Each turns a tool's records into those of a plain table, and says what else its files tell.

A column whose name starts with `their_` joins the results. `theirs` holds the `tool`, what its score is
`averaged_over`, which is the column `their_group`, and the score that it `reported` for each split.
"""

import contextlib
import re
from collections.abc import Iterable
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
TOOLS = (VLMEVALKIT, LMMS_EVAL)

# VLMEvalKit's MODEL_SET is followed by one of these in the names of its files of scores and of verdicts.
SCORES = "_acc.csv"
JUDGED = re.compile(
    r"(?i)(_(openai|(exact|extract)_matching|(chat)?gpt[^_]*|qwen[^_]*|deepseek[^_]*))?_results?$"
)
# A set's name is one word, and then words for its split, language or version, as in MMBench_DEV_EN_V11.
MODEL_AND_SET = re.compile(
    r"(?i)(.+?)_([^_]+(?:_(?:dev|val|test|all|mini|img|mi|plus|pro|cot|mcq|no|mask|circular"
    r"|en|cn|ko|ar|pt|ru|tr|v|v\d\d|10c|rot\d+))*)"
)
LOG_NAME = re.compile(r"(?:.*_)?samples_(.+?)(?:_\d{4}-\d\d-\d\dT.*)?")  # lmms-eval's
VERDICT = re.compile("exact_match|acc|judge|correct|score")  # in the name of one of its metrics
OF_THE_QUESTION = ("question", "hint", "question_type", "l2_category", "source", *"ABCDEFGHIJ")


def applied(records: list[Record], origin: Path) -> Table:
    """The table under the preset that fits its first row, if any does."""
    first = records[0]
    if is_lmms_eval(first):
        return lmms_eval(records, origin)
    if all(map(first.has, ("index", "question", "prediction"))) and not first.has("model"):
        return vlmevalkit(records, origin)
    return records, Replies(origin, origin.stem, [], origin.stem)


def letter(value: object) -> str | None:
    """`(B)` for `B` or `(B)`, and None for anything else."""
    index = index_of(value)
    return None if index is None else label(index)


def as_verdict(value: object) -> float | None:
    """0 or 1, however a table spells it. None for anything else."""
    with contextlib.suppress(ValueError):
        return {0.0: 0.0, 1.0: 1.0}.get(float(str(value)))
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
    is_cv_bench = {str(record.get("source")) for record in records} == {"ADE20K", "COCO"}
    averaged_over = "source" if is_cv_bench else "pair" if fold(title) == "mmvp" else None
    notes = []
    for number, record in enumerate(records):
        log = record.text("log", default="").strip()
        rotation = re.search(r"Failed in (?:Prefetching )?Rolling ([1-9]\d?)", log)
        read_as = re.search(r"Pre-fetched is ([A-Z])\b", log)
        record.values |= {
            "their_log": log or None,
            "their_failed_rotation": rotation and int(rotation[1]),
            "their_extracted": letter(read_as[1]) if read_as and not rotation else None,
            "their_group": {"pair": number // 2, "source": record.get("source"), None: None}[averaged_over],
        }
        if rotation:
            notes = [
                "VLMEvalKit counts a question only if all its rotations are right, but this file holds only the "
                f"first. To score them all, grade {stem}{origin.suffix}."
            ]
    reported = _reported(origin.with_name(f"{stem}{SCORES}"))
    theirs = {"tool": VLMEVALKIT, "averaged_over": averaged_over, "reported": reported}
    return records, Replies(origin, model, [], title, theirs=theirs, notes=notes)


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
    records = [_sample(line, cap) for line in lines]
    has_own_ids = len({record.text("index", default="") for record in records} - {""}) == len(records)
    averaged_over = "l2_category" if title == "mmstar" else None
    for record, line in zip(records, lines, strict=True):
        record.values["their_group"] = averaged_over and record.get(averaged_over)
        if not has_own_ids:
            record.values["index"] = line.text("doc_id")
    theirs = {"tool": LMMS_EVAL, "averaged_over": averaged_over}
    return records, Replies(origin, origin.absolute().parent.name, [], title, theirs=theirs)


def _sample(line: Record, cap: int | None) -> Record:
    """Each task keeps its metrics under names of its own, and only older versions log the question as `doc`."""
    metrics = _merged(part for name, part in line.values.items() if name != "doc")
    known = _merged([line.get("doc"), metrics.values])
    said = line.get("resps", "filtered_resps")  # the first is left out where the filters changed nothing
    match said:
        case [[_, *_], [_, *_], *_] | [[float(), *_]]:  # a pair for each choice
            raise line.error("the task was scored by likelihoods, so its log holds no reply to read")
    key = line.get("target")  # some tasks have a number or a text there
    key = next(filter(letter, [key, metrics.get("answer", "gt_content", "gt")]), key)
    key = key if letter(key) else known.get("answers") or key  # TextVQA's are not its target
    reading = _innermost(metrics.get("pred_parsed", "parsed_pred", "pred_answer", "pred"))
    stated = [metrics.get("is_correct", "correct", "score", "acc", "accuracy", "hit")]
    stated += [value for name, value in line.values.items() if VERDICT.search(name)]
    is_letter = isinstance(reading, str) and len(reading) <= 1
    if letter(key) and is_letter and known.get("question_type") != "open":
        stated.append(letter(reading) == letter(key))  # a task that states no verdict compares these later
    prompt = _innermost(line.get("input", "arguments"))
    tokens = _merged([_innermost(line.get("token_counts"))]).get("output_tokens")
    cells = {name: known.get(name) for name in OF_THE_QUESTION} | {
        "prompt": prompt if isinstance(prompt, str) else None,
        "options": known.get("options", "choices"),
        "answer": None if key == "None" else key,
        "category": known.get("category", "sub_task", "subdomain", "subject", "task", "l2_category"),
        "finish": "length" if tokens == str(cap) else None,
        "their_score": next((one for one in map(as_verdict, stated) if one is not None), None),
        "their_extracted": letter(reading),
    }
    reply = said[0] if isinstance(said, list) and len(said) == 1 else said
    index = known.get("id", "idx", "index", "question_id")
    return Record({"index": index, **given(cells), "reply": reply}, line.place)


def _merged(parts: Iterable[Any]) -> Record:
    """The fields of the objects among these. The first that gives one a value counts."""
    fields = [field for part in parts if isinstance(part, dict) for field in part.items()]
    return Record({name: value for name, value in reversed(fields) if value not in (None, "nan")}, "")


def _innermost(value: Any) -> Any:
    return _innermost(value[0]) if isinstance(value, list) and value else value
