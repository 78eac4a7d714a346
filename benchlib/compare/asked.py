"""What a run's requests show, beyond its manifest, and which runs' requests are not independent."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from benchlib.core import BenchlibError
from benchlib.runs import frames


@dataclass
class Asked:
    """Facts from one run's requests."""

    served: dict[str, set[str]] = field(default_factory=dict)  # for each model, who answered as it
    grown_from: dict[str, set[int]] = field(default_factory=dict)  # for each model, its caps that grew
    systems: set[str] = field(default_factory=set)  # the system prompts, but for a judge's


def read(run: str) -> Asked:
    asked = Asked()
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
        for model, names in read(run).served.items()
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


class _Seeded(NamedTuple):
    model: str
    seeds: range  # of its requests: a sample's seed is the run's plus the sample's number


def seed_overlaps(runs: Iterable[str]) -> list[str]:
    """A caution for each model whose runs have different seeds, and yet send some of the same."""
    seeded = dict.fromkeys(one for run in runs for one in _seeded(run))
    overlapping: dict[str, set[int]] = {}
    for one, other in itertools.permutations(seeded, 2):
        if one.model == other.model and other.seeds.start in one.seeds[1:]:
            overlapping.setdefault(one.model, set()).update([one.seeds.start, other.seeds.start])
    cautions = []
    for model, firsts in overlapping.items():
        samples = max(len(one.seeds) for one in seeded if one.model == model)
        named = " and ".join(f"seed={first}" for first in sorted(firsts))
        cautions.append(
            f"The runs of {model} with {named} share request seeds, since sample n is sent the seed plus n. "
            f"They are not independent, and look more alike than they are. Use seeds at least {samples} apart."
        )
    return cautions


def _seeded(run: str) -> Iterator[_Seeded]:
    """One for each setting of the run that has a seed."""
    manifest = frames.manifest(run)
    for setting in manifest["settings"].values():
        seed = setting.get("seed", (manifest["options"] or {}).get("seed"))
        if isinstance(seed, int | float):
            yield _Seeded(manifest["model"], range(int(seed), int(seed) + manifest["samples"]))


def _recipe_changes(stored: Mapping[str, Any], other: Mapping[str, Any]) -> str:
    """How a source's redrawn images were made, where another's were made differently. Without a recipe, it is 1."""
    if not stored.get("redrawn"):
        return ""
    ours, theirs = stored.get("recipe", {}), other.get("recipe", {})
    return ", ".join(f"{name}={ours.get(name, 1)}" for name in theirs if ours.get(name, 1) != theirs[name])
