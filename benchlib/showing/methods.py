"""A methods paragraph for a paper, made only of what the runs recorded."""

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from benchlib import benchmarks
from benchlib.core import counted
from benchlib.runs import frames
from benchlib.runs.frames import Manifest
from benchlib.scoring import labels
from benchlib.scoring.boards import Board

WHOSE = {"kit": "benchlib's own", "upstream": "the benchmark authors'"}
STATISTICS = (
    "Intervals of scores are 95% Wilson intervals at the effective sample size, with a task's samples and variants "
    "as one cluster. Differences are paired on the tasks that both sides measured, with Bonett-Price intervals and "
    "Bonferroni's correction. Ties are by the exact McNemar test or a wild cluster bootstrap, with Holm's correction."
)


def methods(board: Board) -> str:
    """One paragraph on how a board's scores came about: models, data, sampling, prompts, grading and statistics."""
    frame, scores, manifests = board.frame, board.scores.score, board.manifests.values()
    models = sorted(frame.model[frame.reply.notna()].unique())
    versions = _joined(about["versions"]["benchlib"] for about in manifests)
    who = f"{counted(len(models), 'model')} ({_joined(models)})" if models else "no model that replied"
    sentences = [f"We evaluated {who} on {_data(board)} with benchlib {versions}.", *_set_up(board)]
    units = "categories of the mean over their tasks" if frame.average.iloc[0] == "categories" else "tasks"
    sentences.append(f"A score is the mean over {units}, after the last round.")
    if any(frame["sample"]):
        sentences.append("For pass@k we use the unbiased estimate (Chen et al., arXiv 2107.03374).")
    if missing := scores.isna().sum():
        sentences.append(f"Of {len(scores):,} results, {missing:,} were not measured, and are left out.")
    return " ".join([*sentences, *disputes(board), STATISTICS])


def _set_up(board: Board) -> Iterator[str]:
    """Each fact is said once, with the entries of which it is true."""
    entries_by_fact = collections.defaultdict(list)
    for entry, run in board.entries.run.items():
        for fact in _facts(run, board.manifests[run]):
            entries_by_fact[fact].append(entry)
    facts_by_subject = collections.defaultdict(list)
    for fact, entries in entries_by_fact.items():
        facts_by_subject["every run" if len(entries) == len(board.entries) else _joined(entries)].append(fact)
    for subject, facts in facts_by_subject.items():
        yield f"For {subject}, {'; '.join(facts)}."


def disputes(board: Board) -> list[str]:
    """A note for each contest whose runs disagree on some of its tasks."""
    versions = board.frame.groupby(["contest", "task_id"])["item"].nunique()
    return [
        f"In {contest} on {board.title}, the runs differ in the content or answer key of {counted(count, 'task')}, "
        "which the scores leave out."
        for contest, count in (versions > 1).groupby("contest").sum().items()
        if count
    ]


def _data(board: Board) -> str:
    """Only a benchmark's official tasks are cited as that benchmark."""
    paper = benchmarks.about(board.frame.benchmark.iloc[0]).paper
    is_official = all(about["source"].get("official") for about in board.manifests.values())
    return f"{board.title} ({paper})" if paper and is_official else board.title


def _facts(run: str, about: Manifest) -> Iterator[str]:
    """How a run was asked and graded, as clauses."""
    source, rules = about["source"], about["rules"]
    revision = f"revision {source['revision']}, " if source.get("revision") else ""
    yield f"we used {counted(about['tasks'], 'task')} ({revision}answer-key hash {about['answer_key'][:8]})"
    if source.get("prompts") == "upstream":
        yield "we loaded the benchmark authors' prompt templates"
    if source.get("redrawn"):
        yield "we redrew the pictures"
    rounds = f" in {about['rounds']} rounds" if about["rounds"] > 1 else ""
    yield f"we took {counted(about['samples'], 'sample')} a task{rounds}{_listed(labels.applied(about))}"
    if about.get("unapplied"):
        yield f"setting {_joined(about['unapplied'])} had no effect"
    if about["endpoint"]:  # a method is free to ignore its templates, so nobody is credited with the prompts
        yield "the prompts are those stored with the run"
    else:
        yield "we graded stored replies, whose prompts and sampling options are not recorded"
    if about.get("system"):
        yield f"the system prompt was “{' '.join(about['system'].split())}”"
    if caps := {call["grown_from"] for call in frames.stored_calls(run) if call.get("grown_from")}:
        yield f"the default cap of {_joined(sorted(caps))} tokens was raised where it cut off reasoning"
    details = _listed({name: value for name, value in rules.items() if name != "protocol" and value})
    yield f"replies were graded by {WHOSE.get(rules.get('protocol', ''), 'custom')} rules{details}"


def _listed(values: Mapping[str, Any]) -> str:
    return f" ({', '.join(f'{name}={value}' for name, value in values.items())})" if values else ""


def _joined(words: Iterable[object]) -> str:
    """`a, b and c`, with each word once."""
    *others, final = map(str, dict.fromkeys(words))
    return f"{', '.join(others)} and {final}" if others else final
