"""What the results say by themselves: their scores and facts, and the report of those that have no notebook."""

import collections
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchlib import benchmarks, files
from benchlib.benchmarks import outside
from benchlib.benchmarks.mcq import rotations
from benchlib.core import first_few
from benchlib.runs import command, frames
from benchlib.scoring import labels, stats
from benchlib.showing import costs, pages, saver, sentences, show


def as_counted(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows that a headline counts. A question with rotated copies has one, which needs all of them right."""
    frame = frames.without_texts(frame)
    return rotations.all_right(frame) if "copy_of" in frame else frame


def headline(frame: pd.DataFrame) -> pd.DataFrame:
    """The mean score and, for each run that has three samples and no partial credit, pass@3."""
    frame = as_counted(frame)
    by = [*stats.keys(frame), *(["setting"] if frame.setting.any() else [])]  # a coder shares the credit
    partial_credit = frame.run[frame.score % 1 > 0]
    suited = frame[frame.run.isin(frame.run[frame["sample"] >= 2]) & ~frame.run.isin(partial_credit)]
    tables = [stats.score(rows, by=by, k=k) for k, rows in {1: frame, 3: suited}.items() if len(rows)]
    return pd.concat(tables, ignore_index=True).fillna({"lacks": ""})


def notes(frame: pd.DataFrame) -> list[str]:
    """All that a reader must know of the scores: from the rows, the runs, their benchmarks and other tools."""
    remarks = [*benchmarks.remarks(frames.without_texts(frame)), *outside.remarks(frame)]
    return list(dict.fromkeys([*sentences.notes(as_counted(frame)), *remarks]))


def facts(frame: pd.DataFrame, paid: Sequence[Path] = ()) -> list[str]:
    """How the scores came about, in a line for all runs that are alike, and then the cost of those `paid`."""
    models = collections.defaultdict(list)
    for run, rows in frame.filter(["run", "parsed"]).groupby("run"):
        about = sentences.manifest(frame, run)
        found = {"data": files.portable(about["source"].get("data") or "") or None, **labels.applied(about)}
        found |= {"protocol": about["rules"].get("protocol"), "isolation": about.get("isolation")}
        if "parsed" in rows and rows.parsed.count():
            found["parse_success_rate"] = f"{rows.parsed.astype(float).mean():.1%}"
        line = " · ".join(f"{name}: {value}" for name, value in found.items() if value is not None)
        models[line].append(f"{about['model']} in {about['experiment']}")
    lines = [line if len(models) == 1 else f"{first_few(own)}: {line}" for line, own in models.items()]
    return [*lines, costs.sentence(paid)] if paid else lines


def first_screen(frame: pd.DataFrame, known_notes: Sequence[str] = ()) -> str:
    """The finding, the cautions and a chart. That is HTML, which is quick and follows the reader's theme."""
    final = stats.last_round(as_counted(frame))
    table = stats.score(final)
    bars = table.assign(label=sentences.names(table)).sort_values(["benchmark", "score"], ascending=False)
    cautions = known_notes or notes(frame)
    return pages.part("overview", sentences.of_scores(final), cautions, bars.to_dict("records"))


def write(frame: pd.DataFrame, folder: files.PathLike, title: str, known_notes: Sequence[str] = ()) -> Path:
    """Write the tables and the report of some results into the folder that stores them. Returns the report."""
    folder = command.current().follow(Path(folder, pages.FILE).expanduser()).parent
    frame = frame.copy(deep=False)
    frame.attrs = {}  # pandas would copy the manifests at each step
    save, runs = saver.saver(folder), list(map(Path, frame.run.unique()))
    by_category = show.scores(stats.score(as_counted(frame), by="category"))
    parts = [
        pages.part("title", title),
        first_screen(frame, known_notes),
        pages.part("scores", save("scores", show.scores(headline(frame))), facts(frame, runs)),
        outside.section(frame).markup,
        pages.part("categories", save("by_category", by_category), len(by_category)),
    ]
    listed = frame if len(frames.find(folder)) == len(runs) else frames.results(folder)  # earlier runs, too
    return pages.write(folder, title, "\n".join(parts), listed)
