"""Scores for the terminal, as text or JSON, and the report of a grading."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
import pandas as pd

from benchlib import benchmarks, frames, show, stats, tables
from benchlib.notebook import report as page

Manifests = Mapping[str, Mapping[str, Any]]


def headline(frame: pd.DataFrame) -> pd.DataFrame:
    """The mean score and, where a run has the samples for it, pass@3."""
    enough = frame.groupby("run")["sample"].transform("max").ge(2) & frame.groupby("run").score.transform(
        lambda s: not (s.dropna() % 1).any()
    ).astype(bool)
    by = stats.keys(frame)
    parts = [stats.score(rows, by=by, k=k) for rows, k in ((frame, 1), (frame[enough], 3)) if len(rows)]
    return pd.concat(parts, ignore_index=True)


def _echo(text: str) -> None:
    click.echo(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text))  # names from files hold no terminal codes


def scores(frame: pd.DataFrame, manifests: Manifests) -> None:
    _echo(show.scores(headline(frame)).drop(columns="benchmark").to_string(index=False, na_rep="n/a"))
    told: dict[str, list[str]] = {}
    for run, rows in frame.groupby("run", sort=False):
        manifest = manifests[str(run)]
        for line in [show.facts(rows, manifest), *manifest["notes"]]:
            told.setdefault(line, []).append(Path(str(run)).name)
    for line, names in told.items():
        _echo(line if len(names) == len(manifests) else f"{', '.join(names)}: {line}")
    for line in benchmarks.remarks(frame):
        _echo(line)


def runs(folder: Path) -> None:
    if found := frames.find(folder, required=False):  # a notebook may only read results
        scores(frames.results(*found), {str(run): frames.manifest(run) for run in found})


def as_json(frame: pd.DataFrame, manifests: Manifests) -> None:
    """A list with an object for each run, setting and round. Scores are from 0 to 1, and null if not measured."""
    records = []
    for (run, setting, number), rows in frame.groupby(["run", "setting", "round"], sort=False):
        manifest, table = manifests[run], headline(rows)
        record = json.loads(table.to_json(orient="records", double_precision=15))
        categories = stats.score(rows, by="category").set_index("category").score
        extra = {
            name: manifest.get(name) for name in ("missing_tasks", "unknown_tasks", "answer_key", "notes")
        }
        extra["remarks"] = benchmarks.remarks(rows)
        if manifest["average"] == "categories" and rows.score.notna().any():
            extra["micro"] = stats.score(rows, average="tasks").score.item()
        if "parsed" in rows:
            extra["parse_success_rate"] = round(100 * rows.parsed.astype(float).mean(), 1)
        records.append(
            record[0]
            | {"run": run, "setting": setting, "round": int(number), "protocol": rows.protocol.iloc[0]}
            | {
                "pass_at_k": {
                    row["k"]: {name: row[name] for name in ("score", "low", "high")} for row in record
                }
            }
            | {"categories": json.loads(categories.to_json(double_precision=15))}
            | {"statuses": rows.status.value_counts().to_dict(), **extra}
        )
    click.echo(json.dumps(records, indent=2))


def report(frame: pd.DataFrame, folder: Path) -> Path:
    save = tables.saver(folder)
    save("scores", show.scores(table := headline(frame)))
    by_category = save("by_category", show.scores(stats.score(frame, by="category")))
    title = f"{frame.benchmark.iloc[0]}: graded replies"
    parts = [f"<h1>{show.text(title)}</h1>", show.summary(frame, sorted(set(table.k))).markup]
    parts.append(show.notes(benchmarks.remarks(frame)).markup)
    parts += ["<h2>By category</h2>", by_category.to_html(index=False, border=0, na_rep="n/a")]
    return page.write(folder, title, [*parts, "<h2>Some failures</h2>", show.failures(frame).markup])
