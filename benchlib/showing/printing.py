"""Scores for the terminal, as text or JSON, and the report of a grading."""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import click
import pandas as pd

from benchlib import benchmarks
from benchlib.benchmarks import outside
from benchlib.runs import frames
from benchlib.runs.frames import Manifest
from benchlib.scoring import stats
from benchlib.showing import costs, pages, sentences, show, summary
from benchlib.showing.summary import headline

Manifests = Mapping[str, Manifest]  # by the value of the column `run`
FINDING = "finding.txt"
MAX_LINES = 4  # that each name one partial score
CONTROL_CODES = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # all but the newline


def echo(text: str, err: bool = False) -> None:
    """Print text that may come from a file, without letting it steer the terminal."""
    click.echo(CONTROL_CODES.sub(" ", text), err=err)


def scores(frame: pd.DataFrame, manifests: Manifests, told: Collection[str] = ()) -> None:
    """Print the scores, how they came about, and what a reader must know of them."""
    light = frames.without_texts(frame)
    table = headline(light)
    shown = show.scores(table).drop(columns="benchmark")
    unanswered = _unanswered(summary.as_counted(light), table)
    if any(unanswered):
        shown.insert(shown.columns.get_loc("not measured"), "unanswered", unanswered)
    echo(shown.drop(columns="lacks", errors="ignore").to_string(index=False, na_rep="n/a"))
    if any(unanswered):
        echo(
            "Unanswered replies count as wrong: they held no answer that could be read, refused, or were cut off."
        )
    if not any("not comparable with a full" in line for line in told):
        for line in _partial_scores(table):
            echo(line)

    runs_by_line: dict[str, list[str]] = {}
    for run, rows in light.groupby("run", sort=False):
        manifest = manifests[str(run)]
        notes = [note for note in manifest["notes"] if note not in told]
        if manifest.get("missing_tasks"):  # a note counts those, so the benchmark's own on its size can go
            notes = [note for note in notes if not note.startswith("This is ")]
        for line in [show.facts(rows, manifest), *notes]:
            runs_by_line.setdefault(line, []).append(Path(str(run)).name)
    for line, names in runs_by_line.items():
        holds_for_all = len(names) == len(manifests)
        echo(line if holds_for_all else f"{', '.join(names)}: {line}")

    compared = _with_manifests(frame, manifests)
    for line in [*benchmarks.remarks(light), *outside.remarks(compared), *outside.lines(compared)]:
        echo(line)


def _unanswered(frame: pd.DataFrame, table: pd.DataFrame) -> list[int]:
    """For each score of the table, how many of its replies count as wrong for giving no answer."""
    keys = list(table.columns[: table.columns.get_loc("k")])
    rows = stats.scorable(frame[frame.columns.intersection([*keys, "status", "score", "one_sided"])])
    is_unanswered = rows.status.isin(sentences.UNANSWERED) & rows.score.notna()
    counts = rows.assign(count=is_unanswered).groupby(keys, dropna=False, as_index=False)["count"].sum()
    return table.merge(counts, on=keys, how="left")["count"].tolist()


def _with_manifests(frame: pd.DataFrame, manifests: Manifests) -> pd.DataFrame:
    """The results as `bl.grade` gives them. Elsewhere they go without, since pandas copies attrs at each step."""
    copy = frame.copy(deep=False)
    copy.attrs["manifests"] = manifests
    return copy


def _partial_scores(table: pd.DataFrame) -> list[str]:
    partial = [row for row in table.to_dict("records") if row.get("lacks")]
    lacks_category = any("categories" in row["lacks"] for row in partial)  # the table does not name those
    if len(partial) > MAX_LINES and not lacks_category:
        return [f"The {len(partial)} scores that lack tasks are not comparable with a full one."]
    lines = [
        f"The score of {row['model']} in {row['experiment']} lacks {row['lacks']}, so it is not comparable "
        "with a full one."
        for row in partial
    ]
    return list(dict.fromkeys(lines))


def job(folder: Path, told: Collection[str] = (), finding_last: bool = False) -> None:
    """Print a job's finding, scores, cost and report, without the notes that are `told` already."""
    found = frames.find(folder, required=False)
    frame = frames.results(*found) if found else None
    finding = _finding(folder, frame)
    if finding and not finding_last:
        echo(f"{finding}\n")
    if frame is not None:
        scores(frame, {str(run): frames.manifest(run) for run in found}, [*told, finding])
        echo(costs.sentence(found))
    if (folder / pages.FILE).exists():
        echo(f"Report: {folder / pages.FILE}")
    if finding and finding_last:
        echo(f"\n{finding}")


def _finding(folder: Path, frame: pd.DataFrame | None) -> str:
    """What the notebook has written as its finding, or else what the scores say."""
    if (folder / FINDING).is_file():
        return (folder / FINDING).read_text(encoding="utf-8").strip()
    return "" if frame is None else sentences.of_scores(summary.as_counted(frame))


def gaps(folder: Path) -> str:
    """What the runs in a folder have not measured, as the end of a sentence."""
    found = frames.find(folder, required=False)
    frame = frames.without_texts(frames.results(*found)) if found else pd.DataFrame({"score": []})
    if frame.score.notna().all():
        return ""
    lacks = dict.fromkeys(filter(None, stats.score(frame).get("lacks", ())))
    missing = f" ({frame.score.isna().sum():,} of {len(frame):,} results not measured)"
    return missing + "".join(f"; its score lacks {one}" for one in lacks)


def as_json(frame: pd.DataFrame, manifests: Manifests) -> None:
    """Print a list with an object for each run, setting and round. Scores are from 0 to 1, or null."""
    groups = frame.groupby(["run", "setting", "round"], sort=False)
    summaries = [_summary(rows, manifests[run]) for (run, _, _), rows in groups]
    click.echo(json.dumps(summaries, indent=2))


def _summary(rows: pd.DataFrame, manifest: Manifest) -> dict[str, Any]:
    """The JSON object for the rows of one run, setting and round."""
    first = rows.iloc[0]
    for_each_k = _json_values(headline(rows), orient="records")
    categories = stats.score(summary.as_counted(rows), by="category").set_index("category").score
    fields = {
        **for_each_k[0],
        "lacks": for_each_k[0].get("lacks") or None,
        "run": first["run"],
        "setting": first["setting"],
        "round": int(first["round"]),
        "protocol": first["protocol"],
        "pass_at_k": {row["k"]: {name: row[name] for name in ("score", "low", "high")} for row in for_each_k},
        "categories": _json_values(categories, orient="index"),
        "tags": manifest.get("tags", {}),
        "statuses": rows.status.value_counts().to_dict(),
    }
    for name in ("missing_tasks", "unknown_tasks", "answer_key", "notes"):
        fields[name] = manifest.get(name)
    compared = _with_manifests(rows, {first["run"]: manifest})
    fields["remarks"] = [*benchmarks.remarks(rows), *outside.remarks(compared)]
    if "title" in manifest["source"]:
        fields["title"] = manifest["source"]["title"]
    if outside.has_verdicts(rows):
        steps = outside.walk(compared).drop(columns=["run", "model"])
        fields["their_score"] = outside.their_score(compared)
        fields["walk"] = _json_values(steps, orient="records")
    if manifest["average"] == "categories" and rows.score.notna().any():
        fields["micro"] = stats.score(rows, average="tasks").score.item()
    if "parsed" in rows:
        fields["parse_success_rate"] = round(100 * rows.parsed.astype(float).mean(), 1)
    return fields


def _json_values(table: pd.DataFrame | pd.Series, orient: str) -> Any:
    """A table as Python's own lists, dicts and numbers, with None for NaN."""
    return json.loads(table.to_json(orient=orient, double_precision=15))


def report(frame: pd.DataFrame, folder: Path) -> Path:
    """Write the tables and the report of a grading, and return the report."""
    manifests = [frames.manifest(run) for run in frame.run.unique()]
    titles = dict.fromkeys(benchmarks.title(about["benchmark"], about["source"]) for about in manifests)
    return summary.write(frame, folder, f"{', '.join(titles)}: graded replies")
