"""A methods paragraph for a paper, made only of what the runs recorded."""

import ast
import contextlib
import functools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from benchlib import benchmarks, files
from benchlib.asking.options import MAX_CAP
from benchlib.benchmarks import prompts
from benchlib.compare import grouping
from benchlib.compare.board import Board
from benchlib.compare.differences import DRAWS, is_macro
from benchlib.compare.grouping import listed
from benchlib.core import counted
from benchlib.runs.frames import Manifest
from benchlib.scoring import labels

RULES = {"kit": "benchlib's rules", "upstream": "the benchmark authors' rules"}
MOST_QUOTED = 3  # of the system prompts that methods set
PROMPTS = {"kit": "benchlib's own", "upstream": "the benchmark authors'"}


def methods(board: Board) -> str:
    """Describe how a board's scores came about, for a paper.

    Args:
        board: A board from `boards`.

    Returns:
        One paragraph of plain text: the models, data, sampling, prompts, grading and statistics.

    Example:
        >>> from benchlib import compare, files
        >>> [board] = compare.boards(files.shipped("data", "runs", "256m"))
        >>> print(compare.methods(board))
        We evaluated 1 model (local:...) on benchlib's own tasks in the format of HumanEval-V with ...
    """
    sentences = [_opening(board)]
    for group in board.frame.group.unique():
        sentences += _group(board, group)
    if board.differences:
        sentences.append("Groups are ranked apart, and are compared only on tasks that are the same in both.")
    sentences += _scoring(board.frame)
    sentences += [f"The score of {entry} lacks {words}." for entry, words in board.lacks().items()]
    return " ".join([*sentences, *_statistics(board.frame)])


def _joined(words: Iterable[object], last: str = "and") -> str:
    """`a, b and c`, with each word once."""
    *others, final = [str(word) for word in dict.fromkeys(words)]
    return f"{', '.join(others)} {last} {final}" if others else final


def _opening(board: Board) -> str:
    """Who was evaluated, on what and with what."""
    answered = board.frame.reply.notna().groupby(board.frame.model).any()
    names, silent = sorted(answered.index[answered]), sorted(answered.index[~answered])
    baselines = [name for name in names if name.startswith("baseline:")]
    models = [name for name in names if name not in baselines]
    who = []
    if models:
        who.append(f"{counted(len(models), 'model')} ({_joined(models)})")
    if baselines:
        who.append(f"{counted(len(baselines), 'baseline')} ({_joined(baselines)})")
    versions = _joined(manifest["versions"]["benchlib"] for manifest in board.manifests.values())
    where = f"on {_data(board)} with benchlib {versions}"
    if not names:
        return f"We started runs of {_joined(silent)} {where}, but no reply was recorded."
    sentences = [f"We evaluated {_joined(who)} {where}.", *_coders(board.frame)]
    if silent:
        sentences.append(f"We also started runs of {_joined(silent)}, for which no reply was recorded.")
    return " ".join(sentences)


def _data(board: Board) -> str:
    """The tasks. Only a benchmark's official ones are cited as that benchmark."""
    about = benchmarks.about(board.benchmark)
    sources = [manifest["source"] for manifest in board.manifests.values()]
    if not about.paper:
        return board.title
    if all(source.get("official") for source in sources):
        return f"{board.title} ({about.paper})"
    if any(source.get("redrawn") for source in sources):
        return f"questions in the format of {about.title}, whose pictures we redrew,"
    if all(source.get("data") == "starter" or source.get("generated") for source in sources):
        return f"benchlib's own tasks in the format of {about.title}"
    return f"our own data in the format of {about.title}"


def _coders(frame: pd.DataFrame) -> list[str]:
    """Who wrote the code, where that is a second model."""
    if "coder" not in frame:
        return []
    runs = frame.loc[frame.coder.notna() & frame.reply.notna(), ["experiment", "coder", "model"]]
    return [
        f"In {experiment}, {coder} wrote the code from the descriptions of {_joined(rows.model)}."
        for (experiment, coder), rows in runs.drop_duplicates().groupby(["experiment", "coder"])
    ]


def _group(board: Board, group: str) -> list[str]:
    """How the runs of one group were asked and graded."""
    frame = board.frame[board.frame.group == group]
    manifests = [board.manifests[run] for run in frame.run.unique()]
    first = manifests[0]
    sentences = [f"{_subject(board, group)} has {_tasks(frame, manifests)}."]
    incomparable = "whose scores are not comparable with published ones"
    if first["source"].get("data") == "starter":
        sentences.append(f"These are benchlib's starter tasks, {incomparable}.")
    if first["source"].get("generated"):
        sentences.append(f"These are generated twin tasks, {incomparable}.")
    open_questions = first["source"].get("not_multiple_choice")
    if open_questions:
        sentences.append(f"We left out {counted(open_questions, 'question')} for not being multiple choice.")
    sentences += _experiments(manifests)
    sentences += _methods_and_prompts(manifests)
    requests = [grouping.read_requests(run) for run in frame.run.unique()]
    sentences += _system_prompts(first, requests)
    sentences += _grown_caps(requests, first["rules"])
    sentences.append(_grading(first["rules"]))
    if "rule" in frame and (frame.rule == "stored").any():
        sentences.append("Where a file of replies holds an extracted choice, that choice was scored.")
    isolation = [manifest.get("isolation") for manifest in manifests if manifest.get("isolation")]
    if isolation:
        sentences.append(f"Code ran with the isolation level {_joined(isolation, 'or')}.")
    return sentences


def _methods_and_prompts(manifests: Sequence[Manifest]) -> list[str]:
    """Whose the prompts were. A method that benchlib does not ship may have asked anything."""
    that_asked = [manifest for manifest in manifests if manifest["endpoint"]]
    custom = [manifest for manifest in that_asked if is_custom(manifest)]
    shipped = [manifest for manifest in that_asked if manifest["prompts"] and manifest not in custom]
    sentences = []
    if custom:
        runs = "Every run"
        if len(custom) < len(manifests):
            names = [f"{manifest['model']} in {manifest['experiment']}" for manifest in custom]
            runs = f"{len(custom)} of the {len(manifests)} runs ({_joined(names)})"
        versions = len({labels.method_version(manifest) for manifest in custom})
        method = "a method" if versions == 1 else f"one of {versions} methods"
        sentence = f"{runs} used {method} that we wrote or edited, which determines the prompts"
        if all(manifest.get("method_source") for manifest in custom):
            sentence += " and whose source is stored with the run"
        sentences.append(f"{sentence}.")
    if shipped:
        start = "Otherwise the" if custom else "The"
        sentences.append(f"{start} prompt templates were {_whose_prompts(shipped[0])}.")
    return sentences


def _whose_prompts(manifest: Manifest) -> str:
    edited = edited_templates(manifest)
    whose = PROMPTS.get(manifest["source"].get("prompts", ""))
    if edited:
        return f"edited ({_joined(edited)})"
    return f"{whose or 'custom'}{benchmarks.about(manifest['benchmark']).prompt_note}"


def _subject(board: Board, group: str) -> str:
    """A group, as the subject of a sentence."""
    if not board.differences:
        return "Every run"
    if group in board.differences:
        return f"Group {group}, which differs from group A in {board.differences[group]},"
    return f"Group {group}"


def _tasks(frame: pd.DataFrame, manifests: Sequence[Manifest]) -> str:
    """How many tasks a group has, and what identifies them."""
    identity = f"answer-key hash {manifests[0]['answer_key'][:8]}"
    revisions = [manifest["source"].get("revision") for manifest in manifests]
    if any(revisions):
        identity = f"revision {_joined(filter(None, revisions))}, {identity}"
    categories = counted(frame.category.nunique(), "category", "categories")
    return f"{counted(manifests[0]['tasks'], 'task')} in {categories} ({identity})"


def _experiments(manifests: Sequence[Manifest]) -> list[str]:
    """A sentence for each way of sampling, with the experiments that used it."""
    by_sampling: dict[str, list[str]] = {}
    for manifest in manifests:
        settings = "; ".join(filter(None, manifest["settings"]))
        name = f"{manifest['experiment']} ({settings})" if settings else manifest["experiment"]
        by_sampling.setdefault(_sampling(manifest), []).append(name)
    sentences = []
    for sampling, names in by_sampling.items():
        noun = "experiments" if len(set(names)) > 1 else "experiment"
        sentences.append(f"The {noun} {_joined(names)} used {sampling}.")
    return sentences


def _sampling(manifest: Manifest) -> str:
    """A run's samples, rounds and options."""
    words = f"{counted(manifest['samples'], 'sample')} a task"
    if manifest["rounds"] > 1:
        words += f" in {manifest['rounds']} rounds"
    if labels.applied(manifest):
        words += f" ({listed(labels.applied(manifest))})"
    if manifest.get("unapplied"):
        words += f", for which setting {_joined(manifest['unapplied'])} had no effect"
    if manifest.get("graded_from") and not manifest["endpoint"]:
        return f"stored replies ({words}), whose prompts and sampling options are not recorded"
    return words


def _system_prompts(manifest: Manifest, requests: Sequence[grouping.Requests]) -> list[str]:
    """The group's system prompt, and those that a method set for itself."""
    sentences = []
    if "system" in manifest:
        sentences.append(f"The system prompt was {_quoted(manifest['system'])}.")
    others = sorted({prompt for one in requests for prompt in one.systems} - {manifest.get("system", "")})
    if len(others) > MOST_QUOTED:
        sentences.append(f"The experiments set {len(others):,} system prompts of their own.")
    elif others:
        sentences.append(f"Some requests had the system prompt {_joined(map(_quoted, others), 'or')}.")
    return sentences


def _quoted(text: str) -> str:
    return f"“{' '.join(text.split())}”"


def _grown_caps(requests: Sequence[grouping.Requests], rules: Mapping[str, Any]) -> list[str]:
    """For which models a default token cap grew."""
    models = sorted({model for one in requests for model in one.grown_from})
    if not models:
        return []
    first_caps = sorted({cap for one in requests for own in one.grown_from.values() for cap in own})
    sentence = (
        f"Where it cut off reasoning, the default cap of {_joined((f'{cap:,}' for cap in first_caps), 'or')} "
        f"tokens grew to {MAX_CAP:,}, or the server's limit, for {_joined(models)}"
    )
    if rules.get("protocol") == "upstream":
        sentence += ", which departs from the authors' setting"
    return [f"{sentence}."]


def _grading(rules: Mapping[str, Any]) -> str:
    """By which rules replies were graded, and by which judge."""
    sentence = f"Replies were graded by {RULES.get(rules.get('protocol', ''), 'custom rules')}"
    details = listed({name: value for name, value in rules.items() if name not in ("protocol", "judge")})
    if details:
        sentence += f" ({details})"
    if rules.get("judge"):
        sentence += f", with {rules['judge']} as the judge"
    return f"{sentence}."


def _scoring(frame: pd.DataFrame) -> list[str]:
    """What a score is the mean of."""
    units = "categories of the mean over their tasks" if is_macro(frame) else "tasks"
    when = ", after the last round" if frame["round"].max() > 0 else ""
    sentences = [f"A score is the mean over {units}{when}."]
    if "copy_of" in frame:
        sentences.append("Each rotation of a question's choices counts as a task.")
    if frame["sample"].max() > 0:
        sentences.append(
            "A task's samples are averaged, and pass@k is the unbiased estimate (Chen et al., arXiv 2107.03374)."
        )
    missing = int(frame.score.isna().sum())
    if missing:
        sentences.append(
            f"Of {len(frame):,} results, {missing:,} could not be measured; these are left out, not counted as wrong."
        )
    return sentences


def _statistics(frame: pd.DataFrame) -> list[str]:
    """The intervals and, if there is something to compare, the tests."""
    clustered = frame.cluster.nunique() < frame.task_id.nunique()
    unit = "the variants of one seed task as a cluster" if clustered else "the task as the unit"
    if "copy_of" in frame:
        unit = "the rotations of one question as a cluster"
    sentences = [f"Intervals are 95% Wilson intervals at the effective sample size, with {unit}."]
    if frame.entry.nunique() > 1 or frame["round"].max() > 0:
        sentences.append(
            "Differences are paired on the tasks that both sides measured, with Bonett-Price intervals. They are "
            "tested two-sided, by the exact McNemar test for independent pass/fail tasks and otherwise by a wild "
            f"cluster bootstrap (up to {DRAWS:,} seeded draws), with Holm's correction within each table "
            "(for a leaderboard, over all its pairs)."
        )
    return sentences


def is_custom(manifest: Manifest) -> bool:
    """Whether the method is known, and is in no shipped notebook."""
    version = labels.method_version(manifest)
    return version is not None and version not in _shipped()


def edited_templates(manifest: Manifest) -> list[str]:
    """The templates that differ from benchlib's, although the run was loaded with those."""
    if manifest["source"].get("prompts") != "kit" or manifest["benchmark"] not in benchmarks.NAMES:
        return []
    ours = prompts.kit(manifest["benchmark"].replace("-", "_"))
    used = manifest["prompts"]
    return [name for name, text in ours.items() if name in used and used[name] != files.digest(text.encode())]


@functools.cache
def _shipped() -> set[str]:
    """The hash of every function of the shipped notebooks."""
    notebooks = [json.loads(path.read_bytes()) for path in files.shipped("notebooks").rglob("*.ipynb")]
    cells = [cell for notebook in notebooks for cell in notebook["cells"] if cell["cell_type"] == "code"]
    sources = ["".join(cell["source"]) for cell in cells]
    return {labels.source_hash(function) for source in sources for function in _functions(source)}


def _functions(source: str) -> Iterator[str]:
    lines = source.splitlines()
    with contextlib.suppress(SyntaxError):  # a cell may hold IPython's own commands
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.FunctionDef):
                yield "".join(f"{line}\n" for line in lines[node.lineno - 1 : node.end_lineno])
