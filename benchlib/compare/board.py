"""Sorts runs into boards, and tells which of them are alike enough to share a leaderboard."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import benchmarks, files, frames, stats

TITLES = {"humaneval-v": "HumanEval-V", "blink": "BLINK", "blinkcode": "BlinkCode"}
REFLECTANCE = "Relative_Reflectance"  # BLINK has two answer keys for it
Manifest = Mapping[str, Any]
Version = dict[str, Any]  # what makes a task the same task; None where a run did not store it


@dataclass(frozen=True, repr=False)
class Board:
    """The runs of one benchmark on one kind of data.

    `frame` holds their results with three more columns: `entry` names a run and setting, `group` is a letter
    that runs share if their tasks, answer key, prompts and rules are the same, and `item` is a task's id,
    made different where runs disagree on what the task or its answer is.
    """

    title: str
    frame: pd.DataFrame
    manifests: Mapping[str, Manifest]
    differences: Mapping[str, str]  # how each later group differs from group A
    notes: Sequence[str] = ()
    published: bool = False  # whether the authors' figures belong beside it

    def __repr__(self) -> str:
        return f"{self.title}: {self.frame.entry.nunique()} entries"

    @property
    def benchmark(self) -> str:
        return str(self.frame.benchmark.iloc[0])

    @property
    def final(self) -> pd.DataFrame:
        """Each run's last round."""
        return self.frame[self.frame["round"] == self.frame.groupby("run")["round"].transform("max")]

    @property
    def scores(self) -> pd.DataFrame:
        """The last round for `score` and `paired`, in which only `entry` keeps things apart."""
        columns = ["entry", "item", "cluster", "category", "average", "score"]
        return self.final[columns].rename(columns={"item": "task_id"})

    def runs(self) -> pd.DataFrame:
        """A row for each run."""
        rows = []
        for run, results in self.frame.groupby("run", sort=False):
            about = self.manifests[str(run)]
            rows.append(
                {"group": results.group.iloc[0]}
                | {name: about[name] for name in ("model", "experiment", "tasks", "samples", "rounds")}
                | {"not measured": int(results.score.isna().sum()), "finished": about["complete"]}
                | {"rules": listed(about["rules"]), "options": listed(about["options"] or {})}
                | {"answer key": about["answer_key"][:8], "data": about["source"].get("data"), "folder": run}
            )
        return pd.DataFrame(rows)

    def cautions(self) -> list[str]:
        """What a reader must know: how the groups differ, and what the runs say of themselves."""
        lines = [f"Group {group} differs from group A in {how}." for group, how in self.differences.items()]
        told: dict[str, list[str]] = {}
        for run, entry in self.frame.groupby("run", sort=False).entry.first().items():
            about = self.manifests[str(run)]
            unfinished = ["The run is unfinished: what it lacks is not measured."] * (not about["complete"])
            for note in dict.fromkeys([*about["notes"], *unfinished]):
                told.setdefault(note, []).append(entry)
        lines += benchmarks.remarks(self.final) if self.benchmark in benchmarks.NAMES else []
        everyone = self.frame.run.nunique()
        return lines + [
            note if len(who) == everyone else f"{'; '.join(who)}: {note}" for note, who in told.items()
        ]

    def views(self) -> Iterator["Board"]:
        """What can be ranked: each group alone, then all entries on the ground that they have in common."""
        for group, rows in self.frame.groupby("group", sort=False):
            yield replace(self, title=self.title + f", group {group}" * bool(self.differences), frame=rows)
        mixed = ["This ranking mixes groups; how they differ is listed under Runs."] * bool(self.differences)
        rest = self.frame
        if len({about["source"].get("reflectance_key") for about in self.manifests.values()} - {None}) > 1:
            rest = rest[rest.category != REFLECTANCE]
            note = f"These runs have different answer keys for {REFLECTANCE}, so it is left out here."
            if len(rest):
                yield replace(
                    self, title=f"{self.title}, without {REFLECTANCE}", frame=rest, notes=[note, *mixed]
                )
        measured = self.final[self.final.index.isin(rest.index)].dropna(subset="score")
        counts = measured.groupby("item").entry.nunique()
        common = counts.index[counts == measured.entry.nunique()]
        if len(common) and (len(common) < len(counts) or (mixed and rest is self.frame)):
            yield replace(
                self,
                title=f"{self.title}, on shared tasks",
                frame=self.frame[self.frame["item"].isin(common) & self.frame.entry.isin(measured.entry)],
                notes=[f"Only the {len(common):,} tasks that every entry has measured count here.", *mixed],
                published=False,
            )

    def at(self, k: int) -> pd.DataFrame:
        """`scores` with a row for each entry and task, whose score is its pass@k. NaN with too few samples."""
        scores = self.scores
        tasks = scores.groupby(["entry", "task_id"], sort=False).agg(
            **{name: (name, "first") for name in ("cluster", "category", "average")},
            n=("score", "count"),
            total=("score", "sum"),
            not_measured=("score", "size"),
        )
        tasks["not_measured"] -= tasks.n
        if k == 1:
            return tasks.assign(score=tasks.total / tasks.n.where(tasks.n > 0)).reset_index()
        graded = scores.entry[scores.score % 1 > 0]
        values = [
            stats.pass_at_k(n, int(c), k) if n >= k else None
            for n, c in zip(tasks.n, tasks.total, strict=True)
        ]
        tasks = tasks.assign(score=pd.Series(values, tasks.index, float)).reset_index()
        return tasks[tasks.entry.isin(tasks.entry[tasks.n >= k]) & ~tasks.entry.isin(graded)]


def listed(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={v}" for name, v in values.items() if v not in (None, "") and v is not False)


def boards(*folders: files.PathLike) -> list[Board]:
    """The runs below the folders: a board for each benchmark, with official, starter and own data apart."""
    found: dict[str, dict[str, Manifest]] = {}
    for run in frames.find(*folders or ["runs"]):
        about = frames.manifest(run)
        source, name = about["source"], TITLES.get(about["benchmark"], about["benchmark"])
        kind = "(starter tasks)" if source.get("data") == "starter" else "(own data)"
        kind = source.get("split") or "" if source.get("official") else kind
        found.setdefault(f"{name} {kind}".strip(), {})[str(run)] = about
    return [_board(title, manifests) for title, manifests in sorted(found.items())]


def _board(title: str, manifests: Mapping[str, Manifest]) -> Board:
    versions = {run: _versions(run, about) for run, about in manifests.items()}
    groups: dict[str, list[str]] = {}
    for run, about in manifests.items():
        same = [
            sorted(versions[run].items()),
            sorted((about["prompts"] or {}).items()),
            listed(about["rules"]),
        ]
        groups.setdefault(files.digest(same), []).append(run)
    ordered = sorted(groups.values(), key=lambda runs: (-len(runs), -len(versions[runs[0]])))
    seen: dict[str, list[Version]] = {}
    parts, differences = [], {}
    for place, runs in enumerate(ordered):
        letter = chr(ord("A") + place % 26) + str(place // 26 or "")
        items = {id: _item(id, version, seen) for id, version in versions[runs[0]].items()}
        for run in runs:
            rows = stats.scorable(frames.read(Path(run)))
            parts.append(rows.assign(group=letter, item=rows.task_id.map(items)))
        if place:
            first, this = ordered[0][0], runs[0]
            differences[letter] = _how(manifests[first], manifests[this], versions[first], versions[this])
    frame = pd.concat(parts, ignore_index=True)
    official = all(about["source"].get("official") for about in manifests.values())
    return Board(title, _named(frame, manifests), manifests, differences, published=official)


def _versions(run: str, about: Manifest) -> dict[str, Version]:
    found = {}
    for _, task in files.journal(Path(run, "tasks.jsonl")):
        whole = bool(task["images"])  # replies can be imported without their tasks
        key = about["source"].get("reflectance_key") if task["category"] == REFLECTANCE else None
        found[task["id"]] = {
            "reference": task["reference"],
            "key": key,
            "hidden": files.digest(sorted(task["hidden"].items())) if whole else None,
            "content": files.digest([sorted(task["fields"].items()), task["images"]]) if whole else None,
        }
    return found


def _clashes(one: Version, other: Version) -> set[str]:
    return {name for name in one if None not in (one[name], other[name]) and one[name] != other[name]}


def _item(id: str, version: Version, seen: dict[str, list[Version]]) -> str:
    known = seen.setdefault(id, [])
    place = next((place for place, other in enumerate(known) if not _clashes(version, other)), len(known))
    if place == len(known):
        known.append({})
    known[place] = version | {name: value for name, value in known[place].items() if value is not None}
    return f"{id} (version {place + 1})" if place else id


def _how(first: Manifest, this: Manifest, theirs: Mapping[str, Version], ours: Mapping[str, Version]) -> str:
    clashes = [_clashes(ours[id], theirs[id]) for id in ours if id in theirs]
    found = []
    if changed := sum("content" in clash for clash in clashes):
        found.append(f"data (the text or images of {changed:,} of the shared tasks)")
    if changed := sum(bool(clash - {"content"}) for clash in clashes):
        found.append(f"answer key (for {changed:,} of the shared tasks)")
    if ours.keys() != theirs.keys():
        found.append(
            f"task subset ({len(ours):,} tasks against {len(theirs):,}, with {len(clashes):,} ids in common)"
        )
    if (first["prompts"] or {}) != (this["prompts"] or {}):
        found.append(
            "prompts" + " (unknown for imported replies)" * (not (first["prompts"] and this["prompts"]))
        )
    if listed(first["rules"]) != listed(this["rules"]):
        found.append(f"grading rules ({listed(this['rules'])} against {listed(first['rules'])})")
    return " and ".join(found) or "data (one stores its tasks only in part)"


def _named(frame: pd.DataFrame, manifests: Mapping[str, Manifest]) -> pd.DataFrame:
    """Names each entry by its model, and by as much more as tells it from the others."""
    table = frame[["run", "setting", "model", "experiment", "group"]].drop_duplicates(["run", "setting"])
    parts = table[["model", "experiment", "setting"]].copy()
    for name in ("samples", "rounds"):
        counts = [manifests[run][name] for run in table.run]
        parts[name] = [f"{count} {name}" if count > 1 else "" for count in counts]
    parts["group"] = "group " + table.group
    parts = parts[[name for name in parts if name == "model" or parts[name].nunique() > 1]]
    names = pd.Series([" · ".join(filter(None, row)) for row in parts.to_numpy()], table.index)
    for suffix in (table.run.map(lambda run: re.split(r"[\\/]", run)[-1]), table.run):
        longer = names + " · " + suffix
        names = names.where(~names.duplicated(keep=False) | longer.duplicated(keep=False), longer)
    return frame.merge(table[["run", "setting"]].assign(entry=names), on=["run", "setting"])
