"""A methods paragraph for a paper, made only of what the runs recorded."""

import collections
import functools
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from benchlib import benchmarks, files
from benchlib.benchmarks import prompts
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
    frame, manifests = board.frame, board.manifests.values()
    models = sorted(frame.model[frame.reply.notna()].unique())
    versions = _joined(about["versions"]["benchlib"] for about in manifests)
    who = f"{counted(len(models), 'model')} ({_joined(models)})" if models else "no model that replied"
    sentences = [f"We evaluated {who} on {_data(board)} with benchlib {versions}."]
    sentences += _set_up(board)
    units = "categories of the mean over their tasks" if frame.average.iloc[0] == "categories" else "tasks"
    sentences.append(f"A score is the mean over {units}, after the last round.")
    if frame["sample"].max() > 0:
        sentences.append("For pass@k we use the unbiased estimate (Chen et al., arXiv 2107.03374).")
    if missing := board.scores.score.isna().sum():
        sentences.append(
            f"Of {len(board.scores):,} results, {missing:,} were not measured, and are left out."
        )
    return " ".join([*sentences, *disputes(board), STATISTICS])


def _set_up(board: Board) -> Iterator[str]:
    """Each fact is said once, with the entries of which it is true."""
    entries_by_fact: dict[str, list[str]] = collections.defaultdict(list)
    facts_by_entries = collections.defaultdict(list)
    for run, own in board.entries.groupby("run", sort=False):
        for fact in _facts(str(run), board.manifests[str(run)], own.index[0]):
            entries_by_fact[fact] += list(own.index)
    for fact, entries in entries_by_fact.items():
        facts_by_entries[tuple(entries)].append(fact)
    contests = board.entries.contest
    for names, facts in facts_by_entries.items():
        theirs = contests[list(names)]
        subject = _joined(theirs if contests.isin(theirs).sum() == len(names) else names)
        yield f"For {'every run' if len(names) == len(contests) else subject}, {'; '.join(facts)}."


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


def _facts(run: str, about: Manifest, entry: str) -> Iterator[str]:
    """How a run was asked and graded, as clauses."""
    source, rules = about["source"], about["rules"]
    revision = f"revision {source['revision']}, " if source.get("revision") else ""
    yield f"we used {counted(about['tasks'], 'task')} ({revision}answer-key hash {about['answer_key'][:8]})"
    if source.get("redrawn"):
        yield "we redrew the pictures"
    rounds = f" in {about['rounds']} rounds" if about["rounds"] > 1 else ""
    yield f"we took {counted(about['samples'], 'sample')} a task{rounds}{_listed(labels.applied(about))}"
    if about.get("unapplied"):
        yield f"setting {_joined(about['unapplied'])} had no effect"
    yield _prompts(about, entry)
    if about.get("system"):
        yield f"the system prompt was “{' '.join(about['system'].split())}”"
    if caps := {call["grown_from"] for call in frames.stored_calls(run) if call.get("grown_from")}:
        yield f"the default cap of {_joined(sorted(caps))} tokens was raised where it cut off reasoning"
    details = _listed({name: value for name, value in rules.items() if name != "protocol" and value})
    yield f"replies were graded by {WHOSE.get(rules.get('protocol', ''), 'custom')} rules{details}"


def _prompts(about: Manifest, entry: str) -> str:
    """Prompts count as benchlib's or the authors' only if a shipped method asked with unedited templates."""
    if not about["endpoint"]:
        return "we graded stored replies, whose prompts and sampling options are not recorded"
    if not about.get("method_source"):
        return "the prompts are stored with the run, but the method's source is not"
    whose = about["source"].get("prompts", "kit")
    is_shipped = about["method_source"].strip() in _shipped_code() and " · prompt " not in entry
    if not is_shipped or whose not in WHOSE or (whose == "kit" and _has_edited_templates(about)):
        return "we wrote or edited the method or its prompts, which are stored with the run"
    return f"the prompt templates were {WHOSE[whose]}, around each task's own text"


def _has_edited_templates(about: Manifest) -> bool:
    ours = prompts.kit(about["benchmark"].replace("-", "_")) if about["benchmark"] in benchmarks.NAMES else {}
    hashes = {name: files.digest(text.encode()) for name, text in ours.items()}
    return any(used != hashes.get(name, used) for name, used in about["prompts"].items())


@functools.cache
def _shipped_code() -> str:
    notebooks = [json.loads(path.read_bytes()) for path in files.shipped("notebooks").rglob("*.ipynb")]
    return "\n".join("".join(cell["source"]) for notebook in notebooks for cell in notebook["cells"])


def _listed(values: Mapping[str, Any]) -> str:
    return f" ({', '.join(f'{name}={value}' for name, value in values.items())})" if values else ""


def _joined(words: Iterable[object]) -> str:
    """`a, b and c`, with each word once."""
    *others, final = map(str, dict.fromkeys(words))
    return f"{', '.join(others)} and {final}" if others else final
