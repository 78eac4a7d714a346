"""Tells stored runs and their tasks apart. A run is named by what differs, so that nobody has to compare hashes."""

import difflib
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.core import BenchlibError
from benchlib.runs import frames
from benchlib.runs.frames import Manifest

MAX_VALUE = 40  # characters
TEXTS = ["system", "prompt", "method"]


def applied(about: Mapping[str, Any]) -> dict[str, Any]:
    """A run's options, without those that had no effect, such as a temperature that the server ignores."""
    options = about["options"] or {}
    return {name: value for name, value in options.items() if name not in about.get("unapplied", ())}


def conditions(about: Manifest) -> dict[str, Any]:
    """How a run was asked and graded, whatever its method. Streaming changes no reply."""
    asking = {"samples": about["samples"], "system": about.get("system"), "stream": None}
    return applied(about) | about["rules"] | asking | about.get("tags", {})


def facts(runs: Sequence[str]) -> pd.DataFrame:
    """All that may tell these runs apart, as text: a row for each run, with the most telling columns first.

    `prompt` is the first request for one task that all have. It also shows an edit of a text that a method reads.
    """
    shared = set.intersection(*({task["id"] for task in frames.stored_tasks(run)} for run in runs))
    return _as_text({run: _facts(run, min(shared, default=None)) for run in runs})


def _facts(run: str, task_id: str | None) -> dict[str, Any]:
    about = frames.manifest(run)
    method = about["method"] or {}
    switches = {name: one for name, one in method.get("values", {}).items() if isinstance(one, int | float)}
    rest = {
        "rounds": about["rounds"],
        **switches,
        "prompt": _first_prompt(run, task_id),
        "method": about.get("method_source") or method.get("source"),
        "endpoint": about["endpoint"],
    }
    return conditions(about) | rest | about.get("tags", {})  # a tag may have one of these names


def _as_text(by_run: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(by_run.values(), index=list(by_run), dtype=object).fillna("").astype(str)


def _readable(runs: Sequence[str]) -> pd.DataFrame:
    """The `facts`, without the method if a run has stored only its hash."""
    has_sources = all(frames.manifest(run).get("method_source") for run in runs)
    return facts(runs).drop(columns=[] if has_sources else "method")


def _first_prompt(run: str, task_id: str | None) -> str:
    calls = (call for call in frames.stored_calls(run) if call["task_id"] == task_id)
    answers = [call for call in calls if call["role"] == "answer"]
    answers.sort(key=operator.itemgetter("setting", "sample", "round"))
    return "\n".join(part.get("text", "<image>") for call in answers[:1] for part in call["content"])


def told_apart(names: pd.Series) -> pd.Series:
    """The names, whose index is the runs' folders, each made long enough to be unique.

    Tags that differ are always named. Of a text such as the prompt, the edit since the oldest run is named.
    """
    runs = sorted(names.index, key=lambda run: frames.manifest(run).get("created", ""))
    for tag, values in _as_text({run: frames.manifest(run).get("tags", {}) for run in names.index}).items():
        names = names + _words(values, str(tag))
    for _, alike in names[runs].groupby(names):
        if len(alike) > 1:
            known = _readable(list(alike.index)).assign(
                tasks=[str(frames.manifest(run)["tasks"]) for run in alike.index],
                folder=alike.index.map(os.path.basename),
                path=alike.index,
            )
            names = _extended(names, known)
    return names


def _extended(names: pd.Series, table: pd.DataFrame) -> pd.Series:
    """The names, with those of the table's facts that tell equal ones apart."""
    for fact, values in table.items():
        words = values.groupby(names).transform(_words, fact)
        names = names + words.reindex(names.index, fill_value="")
    return names


def _words(values: pd.Series, fact: str) -> pd.Series:
    """What each of a fact's values adds to a name: nothing, if all are the same."""
    if values.nunique() == 1:
        return pd.Series("", values.index)
    if fact in TEXTS:
        return values.map(lambda text: _edit(fact, values.iloc[0], text))
    return values.map(lambda value: value and f" · {fact}={value if fact == 'path' else _shortened(value)}")


def _edit(fact: str, before: str, after: str) -> str:
    """The words that were added, or else those that were taken out."""
    changes = _changes(before.split(), after.split())
    for mark, sign in {"+": "+", "-": "−"}.items():
        if words := " ".join(word[1:] for word in changes if word[0] == mark):
            return f" · {fact} {sign}“{_shortened(words)}”"
    return ""


def _changes(old: list[str], new: list[str]) -> list[str]:
    """The lines of a diff, without its headers."""
    lines = list(difflib.unified_diff(old, new, n=1))
    return [line for line in lines[2:] if not line.startswith("@@")]


def _shortened(text: str) -> str:
    text, half = " ".join(text.split()), MAX_VALUE // 2
    return text if len(text) <= MAX_VALUE else f"{text[:half]}…{text[-half:]}"


def diff(before: str, after: str) -> str:
    """How the second run's options, prompt and method differ from the first one's, as the lines of a diff."""
    lines = []
    for fact, (old, new) in _readable([before, after]).items():
        if changes := _changes(old.splitlines(), new.splitlines()):
            lines += [f"{fact}:", *changes]
    return "\n".join(lines)


def contests(manifests: Mapping[str, Manifest], items: pd.DataFrame) -> pd.Series:
    """Each run's experiment, with the rules and the set of tasks in which the runs of that experiment differ."""
    names = pd.Series({run: about["experiment"] for run, about in manifests.items()})
    rules = pd.DataFrame([about["rules"] for about in manifests.values()], index=names.index, dtype=object)
    names = _extended(names, rules.where(rules.notna() & rules.astype(bool), "off").astype(str))
    asked = items.groupby("run")["item"].agg(set)
    for runs in names.index.groupby(names).values():
        sets: list[set[str]] = []  # a run joins the first that holds most of its tasks
        for run in sorted(runs, key=lambda run: -len(asked[run])):
            fits = [2 * len(asked[run] & tasks) > len(asked[run]) for tasks in sets]
            if not any(fits):
                sets.append(asked[run])
            if number := [*fits, True].index(True):
                names[run] += f" · task set {number + 1}"
    return names


def items(runs: Iterable[str]) -> pd.DataFrame:
    """For each `run` and `task_id`, an `item` that is the same only where the question and its key are."""
    tasks = pd.DataFrame([task for run in runs for task in _versions(run)])
    known = tasks.groupby(["task_id", "key"]).content.transform("first")
    tasks["content"] = tasks.content.fillna(known).fillna("")
    versions = tasks.drop(columns="run").drop_duplicates()
    number = versions.groupby("task_id").cumcount() + 1
    versions["item"] = versions.task_id + number.map(" (version {})".format).where(number > 1, "")
    return tasks.merge(versions)[["run", "task_id", "item"]]


def _versions(run: str) -> Iterable[dict[str, Any]]:
    about = frames.manifest(run)
    for task in frames.stored_tasks(run):
        # Replies can be imported without their tasks, whose content is then unknown.
        digest = None
        if task["images"] or about["endpoint"]:
            digest = files.digest([task["fields"], task["images"], task["hidden"]])
        yield {"run": run, "task_id": task["id"], "key": str(task["reference"]), "content": digest}


def same_data(rows: pd.DataFrame) -> dict[str, str]:
    """For each value of `data`, the first whose runs share tasks with its own, and agree on all of those."""
    sources = rows[["run", "data"]].dropna().drop_duplicates()
    sources = sources[sources.run.map(frames.is_run)]
    if sources["data"].nunique() < 2:
        return {}
    tasks = items(sources.run).merge(sources).drop(columns="run").drop_duplicates()
    both = tasks.merge(tasks, on="task_id")
    agree = both.assign(same=both.item_x == both.item_y).groupby(["data_x", "data_y"]).same.all()
    return agree.reset_index().query("same").groupby("data_x").data_y.min().to_dict()


def check_recipes(*parts: pd.DataFrame) -> None:
    """Refuse to pair runs whose tasks have the same ids, and whose photos were redrawn in different ways."""
    runs = [str(run) for rows in parts if "run" in rows for run in rows.run.unique()]
    sources = {run: frames.manifest(run)["source"] for run in runs if frames.is_run(run)}
    by_recipe = {str(source.get("recipe")): run for run, source in sources.items() if source.get("redrawn")}
    if len(by_recipe) > 1:
        raise BenchlibError(
            f"{' and '.join(by_recipe.values())} cannot be paired: their markers were painted out in different "
            "ways. Run the older one again, so that both have the same tasks."
        )
