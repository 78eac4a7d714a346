"""Tells which runs can be compared: those with the same tasks, answer key, prompts and grading rules.

It also reads what a run's requests show beyond its manifest, and which runs' requests are not independent.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from benchlib import benchmarks, files, frames, naming
from benchlib.core import BenchlibError, counted
from benchlib.frames import Manifest

Version = dict[str, Any]  # what makes a task the same task; a part is None where a run did not store it


@dataclass(frozen=True)
class Group:
    """Runs that are alike."""

    letter: str
    runs: list[str]
    items: dict[str, str]  # for each task's id, a name that is the same only where the task is
    difference: str  # how it differs from group A, in words; empty for group A


def listed(values: Mapping[str, Any]) -> str:
    """`a=1, b=2`, without the values that are not set or are off."""
    given = {name: value for name, value in values.items() if value not in (None, "") and value is not False}
    return ", ".join(f"{name}={value}" for name, value in given.items())


def groups(manifests: Mapping[str, Manifest]) -> list[Group]:
    """The runs in groups. Group A has the most runs or, among equals, the most tasks."""
    versions = {run: _versions(run, manifest) for run, manifest in manifests.items()}
    alike: dict[str, list[str]] = {}
    for run, manifest in manifests.items():
        prompts = manifest["prompts"] or {}
        identity = [sorted(versions[run].items()), sorted(prompts.items()), listed(manifest["rules"])]
        alike.setdefault(files.digest(identity), []).append(run)
    ordered = sorted(alike.values(), key=lambda runs: (-len(runs), -len(versions[runs[0]])))

    first = ordered[0][0]
    seen: dict[str, list[Version]] = {}
    found = []
    for place, runs in enumerate(ordered):
        this = runs[0]
        items = {id: _item(id, version, seen.setdefault(id, [])) for id, version in versions[this].items()}
        difference = ""
        if this != first:
            ways = _task_differences(versions[first], versions[this])
            ways += method_differences(manifests[first], manifests[this])
            difference = " and ".join(ways) or "data (one stores its tasks only in part)"
        found.append(Group(_letter(place), runs, items, difference))
    return found


def same_data(data_by_run: Mapping[str, str]) -> dict[str, str]:
    """For each run's `data`, the first one whose runs have tasks in common with its own, and no clash."""
    versions: dict[str, list[dict[str, Version]]] = {}
    for run, data in data_by_run.items():
        versions.setdefault(data, []).append(_versions(run, frames.manifest(run)))
    kinds: dict[str, list[dict[str, Version]]] = {}
    first_of = {}
    for data, ours in versions.items():
        first_of[data] = next((first for first, theirs in kinds.items() if _agree(ours, theirs)), data)
        kinds.setdefault(first_of[data], []).extend(ours)
    return first_of


def _agree(ours: list[dict[str, Version]], theirs: list[dict[str, Version]]) -> bool:
    """Whether two sets of runs share tasks, and every task that they share is the same in both."""
    shared = [(one[id], other[id]) for one in ours for other in theirs for id in one.keys() & other.keys()]
    return bool(shared) and not any(_clashes(one, other) for one, other in shared)


def _letter(place: int) -> str:
    """A to Z, then A1 to Z1, and so on."""
    lap, offset = divmod(place, 26)
    letter = chr(ord("A") + offset)
    return f"{letter}{lap}" if lap else letter


def _versions(run: str, manifest: Manifest) -> dict[str, Version]:
    """The version of each of a run's tasks, by id."""
    versioned_keys = benchmarks.about(manifest["benchmark"]).versioned_keys
    shipped = manifest["benchmark"] in benchmarks.NAMES
    versions = {}
    for task in frames.stored_tasks(run):
        version: Version = {"reference": task["reference"], "key": None, "hidden": None, "content": None}
        if task["category"] in versioned_keys:
            version["key"] = manifest["source"].get(versioned_keys[task["category"]])
        # Replies to a shipped benchmark can be imported without their tasks, which then lack their images.
        if task["images"] or manifest["endpoint"] or not shipped:
            version["hidden"] = files.digest(sorted(task["hidden"].items()))
            version["content"] = files.digest([sorted(task["fields"].items()), task["images"]])
        versions[task["id"]] = version
    return versions


def _clashes(one: Version, other: Version) -> set[str]:
    """The parts that both versions know, and that differ."""
    known = [part for part in one if one[part] is not None and other[part] is not None]
    return {part for part in known if one[part] != other[part]}


def _item(id: str, version: Version, seen: list[Version]) -> str:
    """The name of this version of a task. `seen` holds the task's versions so far, and learns this one."""
    agreeing = (place for place, earlier in enumerate(seen) if not _clashes(version, earlier))
    place = next(agreeing, len(seen))
    if place == len(seen):
        seen.append(version)
    seen[place] = version | {part: value for part, value in seen[place].items() if value is not None}
    return f"{id} (version {place + 1})" if place else id


def _task_differences(theirs: Mapping[str, Version], ours: Mapping[str, Version]) -> list[str]:
    """The ways in which our tasks differ from theirs, in words."""
    clashes = [_clashes(ours[id], theirs[id]) for id in ours if id in theirs]
    other_content = [parts for parts in clashes if "content" in parts]
    other_answer = [parts for parts in clashes if parts - {"content"}]
    ways = []
    if other_content:
        ways.append(f"data (the text or images of {len(other_content):,} of the shared tasks)")
    if other_answer:
        ways.append(f"answer key (for {len(other_answer):,} of the shared tasks)")
    if ours.keys() != theirs.keys():
        sizes = f"{counted(len(ours), 'task')} against {len(theirs):,}"
        ways.append(f"task subset ({sizes}, with {len(clashes):,} ids in common)")
    return ways


def _templates(manifest: Manifest) -> dict[str, str]:
    """The hashes of a run's prompts, without its system prompt."""
    prompts = dict(manifest["prompts"] or {})
    if "system" in manifest:
        prompts.pop("system", None)
    return prompts


def method_differences(theirs: Manifest, ours: Manifest) -> list[str]:
    """The ways in which our prompts and rules differ from theirs, in words."""
    ways = []
    if theirs.get("system") != ours.get("system"):
        ways.append("the system prompt")
    if _templates(theirs) != _templates(ours):
        both_known = all(one["prompts"] or one["endpoint"] for one in (theirs, ours))
        ways.append("prompts" if both_known else "prompts (unknown for imported replies)")
    if listed(theirs["rules"]) != listed(ours["rules"]):
        ways.append(f"grading rules ({listed(ours['rules'])} against {listed(theirs['rules'])})")
    return ways


@dataclass
class Requests:
    """Facts from one run's requests."""

    served: dict[str, set[str]] = field(default_factory=dict)  # for each model, who answered as it
    grown_from: dict[str, set[int]] = field(default_factory=dict)  # for each model, its caps that grew
    systems: set[str] = field(default_factory=set)  # the system prompts, but for a judge's


def read_requests(run: str) -> Requests:
    asked = Requests()
    for call in frames.stored_calls(run):
        served = call.get("reply", {}).get("served")
        if served:
            asked.served.setdefault(call["model"], set()).add(served)
        if call.get("grown_from"):
            asked.grown_from.setdefault(call["model"], set()).add(call["grown_from"])
        for turn in call.get("history", ()):
            if turn["role"] == "system" and call["role"] == "answer":
                asked.systems.add(turn["content"][0]["text"])
    return asked


def served_changes(run: str) -> list[str]:
    """A caution for each model that was more than one. A run of the first release has no note on that."""
    return [
        f"The served model changed within this run: {' and '.join(sorted(names))} answered as {model}, "
        "and the score mixes them."
        for model, names in read_requests(run).served.items()
        if len(names) > 1
    ]


def check_recipes(*sides: pd.DataFrame) -> None:
    """Refuse to pair runs whose tasks have the same ids, and were made in different ways."""
    runs = sorted({str(run) for side in sides if "run" in side for run in side.run.unique()})
    if len(runs) < 2:
        return
    sources = {run: frames.manifest(run)["source"] for run in runs if frames.is_run(run)}
    for one, other in itertools.permutations(sources, 2):
        changes = _recipe_changes(sources[one], sources[other])
        if changes:
            raise BenchlibError(
                f"{one} and {other} cannot be paired: only the first has tasks made with {changes}. "
                "Run it again, so that both have the same tasks."
            )


def seed_overlaps(runs: Iterable[str]) -> list[str]:
    """A caution for each model whose runs have different seeds, and yet sent some of the same."""
    firsts: dict[str, dict[int, set[int]]] = {}  # by model, and then by the seed that was sent
    for run in runs:
        for model, first, sent in _seeds(run):
            firsts.setdefault(model, {}).setdefault(sent, set()).add(first)
    cautions = []
    for model, by_sent in firsts.items():
        sharing = sorted({first for own in by_sent.values() if len(own) > 1 for first in own})
        if sharing:
            cautions.append(
                f"The runs of {model} with {' and '.join(f'seed={first}' for first in sharing)} share request "
                "seeds. They are not independent, and look more alike than they are. Run them again with --fresh."
            )
    return cautions


def _seeds(run: str) -> Iterator[tuple[str, int, int]]:
    """For each seeded request: its model, the user's seed, and the one that was sent."""
    manifest = frames.manifest(run)
    options = naming.applied(manifest)
    firsts = {name: (options | setting).get("seed") for name, setting in manifest["settings"].items()}
    if all(first is None for first in firsts.values()):
        return
    for call in frames.stored_calls(run):
        first, sent = firsts.get(call["setting"]), call.get("options", {}).get("seed")
        if first is not None and sent is not None and call["role"] == "answer":
            yield call["model"], first, sent


def _recipe_changes(stored: Mapping[str, Any], other: Mapping[str, Any]) -> str:
    """How a source's redrawn images were made, where another's were made differently. Without a recipe, it is 1."""
    if not stored.get("redrawn"):
        return ""
    ours, theirs = stored.get("recipe", {}), other.get("recipe", {})
    return ", ".join(f"{name}={ours.get(name, 1)}" for name in theirs if ours.get(name, 1) != theirs[name])
