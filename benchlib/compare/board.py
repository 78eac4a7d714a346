"""Boards: the runs of one benchmark on one kind of data, and the parts of them that can be ranked."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from benchlib import benchmarks, files, frames, naming, stats
from benchlib.compare import grouping
from benchlib.compare.grouping import listed
from benchlib.frames import Manifest

MIXED = "This ranking mixes groups; how they differ is listed under Runs."


@dataclass(frozen=True, repr=False)
class Board:
    """The runs of one benchmark on one kind of data. `boards` makes them.

    `frame` holds their results with three more columns: `entry` names a run and setting, `group` is a letter
    that runs share if their tasks, answer key, prompts and rules are the same, and `item` is a task's id,
    made different where runs disagree on what the task or its answer is.

    Example:
        >>> from benchlib import compare, files
        >>> [board] = compare.boards(files.shipped("data", "runs", "256m"))
        >>> list(board.runs().experiment)
        ['gt_t2c', 'v2c']
        >>> [view.title for view in board.views()]
        ['HumanEval-V (starter tasks)']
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
        """The benchmark's name."""
        return str(self.frame.benchmark.iloc[0])

    @property
    def final(self) -> pd.DataFrame:
        """Each run's last round."""
        return self.frame[self._is_final]

    @functools.cached_property
    def _is_final(self) -> pd.Series:
        return self.frame["round"] == self.frame.groupby("run")["round"].transform("max")

    @property
    def scores(self) -> pd.DataFrame:
        """The last round for `score` and `paired`, in which only `entry` keeps things apart."""
        columns = ["entry", "item", "cluster", "category", "average", "score"]
        return self.frame.loc[self._is_final, columns].rename(columns={"item": "task_id"})

    def runs(self) -> pd.DataFrame:
        """A row for each run."""
        rows = []
        for run, results in self.frame.groupby("run", sort=False):
            manifest = self.manifests[str(run)]
            row = {
                "group": results.group.iloc[0],
                "model": manifest["model"],
                "experiment": manifest["experiment"],
                "tasks": manifest["tasks"],
                "samples": manifest["samples"],
                "rounds": manifest["rounds"],
                "not measured": int(results.score.isna().sum()),
                "finished": manifest["complete"],
                "rules": listed(manifest["rules"]),
                "options": listed(naming.applied(manifest)),
                "tags": listed(manifest.get("tags", {})),
                "system prompt": manifest.get("system", ""),
                "answer key": manifest["answer_key"][:8],
                "data": manifest["source"].get("data"),
                "folder": run,
            }
            rows.append(row)
        table = pd.DataFrame(rows)
        return table.drop(columns=[name for name in ("tags", "system prompt") if not any(table[name])])

    def differing_groups(self) -> list[str]:
        """A sentence for each later group, on how it differs from group A."""
        return [f"Group {group} differs from group A in {how}." for group, how in self.differences.items()]

    def cautions(self) -> list[str]:
        """What a reader must know: how the groups differ, and what the benchmark and the runs have to say."""
        lines = self.differing_groups()
        lines += benchmarks.about(self.benchmark).remarks(frames.without_texts(self.final))
        lines += grouping.seed_overlaps(self.frame.run.unique())
        for note, entries in self._entries_by_note().items():
            of_every_run = len(entries) == self.frame.run.nunique()
            lines.append(note if of_every_run else f"{'; '.join(entries)}: {note}")
        return lines + [f"{entry}: its score lacks {words}." for entry, words in self.lacks().items()]

    def lacks(self) -> dict[str, str]:
        """For each entry whose score leaves out tasks that were not measured, what it lacks."""
        return {row["entry"]: row["lacks"] for row in self.totals().to_dict("records") if row.get("lacks")}

    def totals(self) -> pd.DataFrame:
        """Each entry's score, as from `bl.score`."""
        return stats.score(self.scores, by="entry")

    def _entries_by_note(self) -> dict[str, list[str]]:
        """For each note of a run, the first entry of each run that has it."""
        found: dict[str, list[str]] = {}
        for run, entry in self.frame.groupby("run", sort=False).entry.first().items():
            manifest = self.manifests[str(run)]
            notes = list(manifest["notes"])
            if not any(note.startswith("The served model changed") for note in notes):
                notes += grouping.served_changes(str(run))
            if not manifest["complete"]:
                notes.append("The run is unfinished: what it lacks is not measured.")
            for note in dict.fromkeys(notes):
                found.setdefault(note, []).append(entry)
        return found

    def views(self) -> Iterator["Board"]:
        """What can be ranked: each group alone, then all entries on the tasks that they have in common."""
        if self.differences:
            for group, rows in self.frame.groupby("group", sort=False):
                yield replace(self, title=f"{self.title}, group {group}", frame=rows)
        else:
            yield self
        yield from self._common_views()

    def _common_views(self) -> Iterator["Board"]:
        mixed = [MIXED] if self.differences else []
        disputed = self._disputed_categories()
        is_undisputed = ~self.frame.category.isin(disputed)
        if disputed and is_undisputed.any():
            names = ", ".join(disputed)
            title = f"{self.title}, without {names}"
            notes = [f"These runs have different answer keys for {names}, so it is left out here.", *mixed]
            yield replace(self, title=title, frame=self.frame[is_undisputed], notes=notes)

        counts = self._is_final & is_undisputed & self.frame.score.notna()
        measured = self.frame.loc[counts, ["item", "entry"]]
        entries_by_item = measured.groupby("item").entry.nunique()
        shared = entries_by_item.index[entries_by_item == measured.entry.nunique()]
        some_are_not_shared = len(shared) < len(entries_by_item)
        groups_have_not_met = bool(self.differences) and not disputed
        if len(shared) and (some_are_not_shared or groups_have_not_met):
            rows = self.frame[self.frame["item"].isin(shared) & self.frame.entry.isin(measured.entry)]
            notes = [f"Only the {len(shared):,} tasks that every entry has measured count here.", *mixed]
            title = f"{self.title}, on shared tasks"
            yield replace(self, title=title, frame=rows, notes=notes, published=False)

    def _disputed_categories(self) -> list[str]:
        """The categories for which the runs have different versions of the answer key."""
        sources = [manifest["source"] for manifest in self.manifests.values()]
        return [
            category
            for category, field in benchmarks.about(self.benchmark).versioned_keys.items()
            if len({source.get(field) for source in sources} - {None}) > 1
        ]

    def at(self, k: int) -> pd.DataFrame:
        """`scores` with a row for each entry and task, whose score is its pass@k. NaN with too few samples.

        For k above 1, an entry is left out if it has no task with k samples, or a score between 0 and 1.
        """
        scores = self.scores
        tasks = scores.groupby(["entry", "task_id"], sort=False, as_index=False).agg(
            cluster=("cluster", "first"),
            category=("category", "first"),
            average=("average", "first"),
            n=("score", "count"),
            total=("score", "sum"),
            not_measured=("score", "size"),
        )
        tasks["not_measured"] -= tasks.n
        if k == 1:
            return tasks.assign(score=tasks.total / tasks.n.where(tasks.n > 0))
        if tasks.n.max() < k:
            return tasks.assign(score=math.nan).iloc[:0]
        tasks["score"] = [
            stats.pass_at_k(samples, int(correct), k) if samples >= k else math.nan
            for samples, correct in zip(tasks.n, tasks.total, strict=True)
        ]
        with_enough_samples = tasks.entry[tasks.n >= k].unique()
        with_partial_scores = scores.entry[scores.score % 1 > 0].unique()
        return tasks[tasks.entry.isin(with_enough_samples) & ~tasks.entry.isin(with_partial_scores)]


def boards(*folders: files.PathLike) -> list[Board]:
    """Read runs, and sort them into boards.

    Args:
        folders: Folders with runs at or below them; by default `runs`.

    Returns:
        A board for each benchmark, with official, starter and own data apart, and one for each set and split
        of `mcq`, in the order of their titles.

    Example:
        >>> from benchlib import compare, files
        >>> compare.boards(files.shipped("data", "runs", "256m"))
        [HumanEval-V (starter tasks): 2 entries]
    """
    by_title: dict[str, dict[str, Manifest]] = {}
    for run in frames.find(*folders or ["runs"]):
        manifest = frames.manifest(run)
        by_title.setdefault(_title(manifest), {})[str(run)] = manifest
    return [_board(title, manifests) for title, manifests in sorted(by_title.items())]


def _title(manifest: Manifest) -> str:
    """The title of the board that a run belongs on."""
    source = manifest["source"]
    if source.get("data") == "starter" and not source.get("official"):
        data = "(starter tasks)"
    elif source.get("official") or benchmarks.about(manifest["benchmark"]).any_set:
        data = source.get("split") or ""
    elif source.get("generated"):
        data = "(generated twin tasks)"
    else:
        data = "(own data)"
    return f"{benchmarks.title(manifest['benchmark'], source)} {data}".strip()


def _board(title: str, manifests: Mapping[str, Manifest]) -> Board:
    """The board of these runs."""
    groups = grouping.groups(manifests)
    parts = {}
    for group in groups:
        for run in group.runs:
            rows = stats.scorable(frames.read(Path(run)))
            parts[run] = rows.assign(group=group.letter, item=rows.task_id.map(group.items))
    frame = frames.together(list(parts.values()), [manifests[run] for run in parts])
    frame = frame.drop(columns="entry", errors="ignore")  # a tag or a label may have that name
    frame = frame.merge(_entries(frame, manifests), on=["run", "setting"])
    differences = {group.letter: group.difference for group in groups[1:]}
    official = all(manifest["source"].get("official") for manifest in manifests.values())
    shipped = frame.benchmark.iloc[0] in benchmarks.NAMES
    return Board(title, frame, manifests, differences, published=official and shipped)


def _entries(frame: pd.DataFrame, manifests: Mapping[str, Manifest]) -> pd.DataFrame:
    """The `entry` of each `run` and `setting`: its model, and as much more as tells it from the others."""
    table = frame[["run", "setting", "model", "experiment", "group"]].drop_duplicates(["run", "setting"])
    parts = table[["model", "experiment", "setting"]].assign(
        samples=[_if_several(manifests[run]["samples"], "samples") for run in table.run],
        rounds=[_if_several(manifests[run]["rounds"], "rounds") for run in table.run],
        group="group " + table.group,
    )
    telling = [name for name in parts if name == "model" or parts[name].nunique() > 1]
    if "coder" in frame and "setting" not in telling:  # a second model is always named
        telling.append("setting")
    names = pd.Series([" · ".join(filter(None, row)) for row in parts[telling].to_numpy()], table.run)
    table = table[["run", "setting"]].assign(entry="")
    for setting in table.setting.unique():
        has_it = (table.setting == setting).to_numpy()
        table.loc[has_it, "entry"] = naming.told_apart(names[has_it]).to_numpy()
    return table


def _if_several(count: int, nouns: str) -> str:
    """`3 samples`, and nothing for one."""
    return f"{count} {nouns}" if count > 1 else ""
