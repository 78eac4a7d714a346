"""Tells stored runs and their tasks apart. A run is named by what differs, so that nobody has to compare hashes."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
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


def facts(runs: Sequence[str]) -> pd.DataFrame:
    """All that may tell these runs apart, as text: a row for each run, with the most telling columns first.

    `prompt` is the first request for one task that all have. It also shows an edit of a text that a method reads.
    """
    shared = set.intersection(*({task["id"] for task in frames.stored_tasks(run)} for run in runs))
    abouts = [frames.manifest(run) for run in runs]
    parts = [
        [about.get("tags", {}) for about in abouts],
        [{name: value for name, value in applied(about).items() if name != "stream"} for about in abouts],
        [about["rules"] for about in abouts],
        [{name: about.get(name) for name in ("samples", "rounds", "system")} for about in abouts],
        [_switches(about) for about in abouts],
        [{"prompt": _first_prompt(run, min(shared, default=None))} for run in runs],
        [{"method": about.get("method_source") or (about["method"] or {}).get("source")} for about in abouts],
        [{"endpoint": about["endpoint"]} for about in abouts],
    ]
    table = pd.concat([pd.DataFrame(part, index=list(runs), dtype=object) for part in parts], axis="columns")
    return table.loc[:, ~table.columns.duplicated()].fillna("").astype(str)


def _readable(runs: Sequence[str]) -> pd.DataFrame:
    """The `facts`, without the method if a run has stored only its hash."""
    has_sources = all(frames.manifest(run).get("method_source") for run in runs)
    return facts(runs).drop(columns=[] if has_sources else "method")


def _switches(about: Manifest) -> dict[str, Any]:
    """The numbers and flags that the method reads, such as `join`."""
    values = (about["method"] or {}).get("values", {})
    return {name: value for name, value in values.items() if isinstance(value, int | float)}


def _first_prompt(run: str, task_id: str | None) -> str:
    calls = [
        call for call in frames.stored_calls(run) if call["task_id"] == task_id and call["role"] == "answer"
    ]
    first: frames.Call = min(
        calls, key=lambda call: (call["setting"], call["sample"], call["round"]), default={"content": []}
    )
    return "\n".join(part.get("text", "<image>") for part in first["content"])


def told_apart(names: pd.Series) -> pd.Series:
    """The names, whose index is the runs' folders, each made long enough to be unique.

    Tags that differ are always named. Of a text such as the prompt, the edit since the oldest run is named.
    """
    abouts = {run: frames.manifest(run) for run in names.index}
    tags = pd.DataFrame([about.get("tags", {}) for about in abouts.values()], index=names.index, dtype=object)
    for tag, values in tags.fillna("").astype(str).items():
        if values.nunique() > 1:
            names = extended(names, _words(str(tag), values))
    longer = names.copy()
    for runs in names.index.groupby(names).values():
        if len(runs) > 1:
            oldest_first = sorted(runs, key=lambda run: abouts[run].get("created", ""))
            longer.update(_distinct(names[oldest_first], abouts))
    return longer


def _distinct(names: pd.Series, abouts: Mapping[str, Manifest]) -> pd.Series:
    known = _readable(list(names.index)).assign(
        tasks=[str(abouts[run]["tasks"]) for run in names.index],
        folder=[Path(run).name for run in names.index],
        path=list(names.index),
    )
    for name, values in known.items():
        helps = values.groupby(names).transform("nunique") > 1
        names = extended(names, _words(str(name), values).where(helps, ""))
    return names


def _words(name: str, values: pd.Series) -> pd.Series:
    if name in TEXTS:
        return values.map(
            lambda text: "" if text == values.iloc[0] else f"{name} {_edit(values.iloc[0], text)}"
        )
    return values.map(lambda value: value and f"{name}={value if name == 'path' else _shortened(value)}")


def _edit(before: str, after: str) -> str:
    """The words that were added, or else those that were taken out."""
    old, new = before.split(), after.split()
    edits = [edit for edit in difflib.SequenceMatcher(None, old, new).get_opcodes() if edit[0] != "equal"]
    added = " ".join(word for _, _, _, start, end in edits for word in new[start:end])
    removed = " ".join(word for _, start, end, _, _ in edits for word in old[start:end])
    return f"+“{_shortened(added)}”" if added else f"−“{_shortened(removed)}”"


def _shortened(text: str) -> str:
    text, half = " ".join(text.split()), MAX_VALUE // 2
    return text if len(text) <= MAX_VALUE else f"{text[:half]}…{text[-half:]}"


def extended(names: pd.Series, words: pd.Series) -> pd.Series:
    """Each name with its words, if it has any."""
    return names.mask(words != "", names + " · " + words)


def diff(before: str, after: str) -> str:
    """How the second run's options, prompt and method differ from the first one's, as the lines of a diff."""
    lines = []
    for name, (old, new) in _readable([before, after]).items():
        changes = list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=1))[2:]
        if changes:
            lines += [f"{name}:", *(line for line in changes if not line.startswith("@@"))]
    return "\n".join(lines)


def contests(manifests: Mapping[str, Manifest], items: pd.DataFrame) -> pd.Series:
    """Each run's experiment, with the rules and the set of tasks in which the runs of that experiment differ."""
    names = pd.Series({run: about["experiment"] for run, about in manifests.items()})
    rules = pd.DataFrame([about["rules"] for about in manifests.values()], index=names.index, dtype=object)
    for rule, values in rules.where(rules.notna() & rules.astype(bool), "off").astype(str).items():
        differs = values.groupby(names).transform("nunique") > 1
        names = extended(names, _words(str(rule), values).where(differs, ""))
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
    versions["item"] = versions.task_id.where(
        number == 1, versions.task_id + " (version " + number.astype(str) + ")"
    )
    return tasks.merge(versions)[["run", "task_id", "item"]]


def _versions(run: str) -> Iterable[dict[str, Any]]:
    about = frames.manifest(run)
    for task in frames.stored_tasks(run):
        # Replies can be imported without their tasks, whose content is then unknown.
        is_whole = task["images"] or about["endpoint"]
        content = [sorted(task["fields"].items()), task["images"], sorted(task["hidden"].items())]
        digest = files.digest(content) if is_whole else None
        yield {"run": run, "task_id": task["id"], "key": str(task["reference"]), "content": digest}


def same_data(rows: pd.DataFrame) -> dict[str, str]:
    """For each value of `data`, the first whose runs share tasks with its own, and agree on all of those."""
    sources = rows[["run", "data"]].dropna().drop_duplicates("run")
    sources = sources[sources.run.map(frames.is_run)]
    if sources["data"].nunique() < 2:
        return {}
    tasks = items(sources.run).merge(sources).drop(columns="run").drop_duplicates()
    both = tasks.merge(tasks, on="task_id", suffixes=("", "_other"))
    agree = (both["item"] == both.item_other).groupby([both["data"], both.data_other]).all()
    return agree[agree].reset_index(name="agree").groupby("data").data_other.min().to_dict()


def check_recipes(runs: Iterable[str]) -> None:
    """Refuse to pair runs whose tasks have the same ids, and whose photos were redrawn in different ways."""
    sources = {run: frames.manifest(run)["source"] for run in map(str, runs) if frames.is_run(run)}
    by_recipe = {str(source.get("recipe")): run for run, source in sources.items() if source.get("redrawn")}
    if len(by_recipe) > 1:
        raise BenchlibError(
            f"{' and '.join(by_recipe.values())} cannot be paired: their markers were painted out in different "
            "ways. Run the older one again, so that both have the same tasks."
        )
