"""Results on the terminal, as text or as JSON."""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import click
import pandas as pd

from benchlib import benchmarks
from benchlib.benchmarks import outside
from benchlib.runs import frames
from benchlib.scoring import stats
from benchlib.showing import report, sentences, show

FINDING = "finding.txt"
CONTROL_CODES = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # all but the newline


def echo(text: str, err: bool = False) -> None:
    """Print text that may come from a file, without letting it steer the terminal."""
    click.echo(CONTROL_CODES.sub(" ", text), err=err)


def scores(
    frame: pd.DataFrame, finding: str = "", told: Collection[str] = (), paid: Sequence[Path] = ()
) -> list[str]:
    """Print the finding, the scores, each note that is not `told` already, and the cost of the runs `paid`.

    Returns all the notes, which a report then need not work out again.
    """
    rows = report.as_counted(frame)
    rows.attrs = {}  # pandas would copy the manifests at each step
    echo(f"{finding or sentences.of_scores(rows)}\n")
    table = report.headline(rows)
    keys = list(table.columns[: table.columns.get_loc("k")])
    unanswered = rows.status.isin(sentences.UNANSWERED) & stats.scorable(rows).score.notna()
    counts = rows.assign(unanswered=unanswered).groupby(keys, dropna=False).unanswered.sum()
    table = table.join(counts, on=keys)
    columns = [*keys[1:], "k", "score", "low", "high", "tasks", "samples"]  # without the benchmark
    columns += [name for name in ("unanswered", "not_measured") if table[name].any()]
    echo(f"{show.scores(table[columns]).to_string(index=False, na_rep='n/a')}\n")
    found = report.notes(frame)
    notes = [note for note in found if not note.endswith(tuple(told)) and note not in finding]
    if any(about.get("missing_tasks") for about in frame.attrs.get("manifests", {}).values()):
        notes = [note for note in notes if "This is " not in note]  # another note counts the same tasks
    echo("\n".join([*notes, *report.facts(frame, paid), *outside.lines(frame)]))
    return found


def job(folder: Path, told: Collection[str] = ()) -> None:
    """Print what a job has found, in its notebook's words if that has saved a finding, and where its report is."""
    finding = (folder / FINDING).read_text("utf-8").strip() if (folder / FINDING).is_file() else ""
    if runs := frames.find(folder, required=False):
        scores(frames.results(*runs), finding, told, runs)
    elif finding:
        echo(f"{finding}\n")
    if (folder / report.FILE).exists():
        echo(f"Report: {folder / report.FILE}")


def gaps(folder: Path) -> str:
    """What the runs in a folder have not measured, as the end of a sentence."""
    lacking = frames.results(folder).score.isna() if frames.find(folder, required=False) else pd.Series()
    return f" ({lacking.sum():,} of {len(lacking):,} results not measured)" if lacking.any() else ""


def as_json(frame: pd.DataFrame) -> None:
    """Print what `bl.grade` gave: an object for each run, setting and round. Scores are from 0 to 1, or null."""
    manifests = frame.attrs.pop("manifests")  # pandas would copy them all at each step
    groups = frame.groupby(["run", "setting", "round"], sort=False)
    click.echo(json.dumps([_fields(rows, manifests[run]) for (run, _, _), rows in groups], indent=2))


def _fields(rows: pd.DataFrame, manifest: frames.Manifest) -> dict[str, Any]:
    for_each_k = _plain(report.headline(rows))
    categories = _plain(stats.score(report.as_counted(rows), by="category"))
    rows.attrs["manifests"] = {rows.run.iloc[0]: manifest}
    fields = {
        **for_each_k[0],
        **_plain(rows[["run", "setting", "round", "protocol"]].head(1))[0],
        "title": manifest["source"].get("title"),
        "pass_at_k": {row["k"]: {name: row[name] for name in ("score", "low", "high")} for row in for_each_k},
        "categories": {row["category"]: row["score"] for row in categories},
        "tags": manifest.get("tags", {}),
        "statuses": rows.status.value_counts().to_dict(),
        **{name: manifest.get(name) for name in ("missing_tasks", "unknown_tasks", "answer_key")},
        "notes": sentences.notes(rows),
        "remarks": [*benchmarks.remarks(rows), *outside.remarks(rows)],
    }
    if outside.has_verdicts(rows):
        fields["their_score"] = outside.their_score(rows)
        fields["walk"] = _plain(outside.walk(rows).drop(columns=["run", "model"]))
    if manifest["average"] == "categories":
        fields["micro"] = _plain(stats.score(rows, average="tasks"))[0]["score"]
    if "parsed" in rows:
        fields["parse_success_rate"] = round(100 * rows.parsed.astype(float).mean(), 1)
    return fields


def _plain(table: pd.DataFrame) -> list[dict[str, Any]]:
    """A table's rows with Python's own numbers, and None for NaN."""
    return json.loads(table.to_json(orient="records", double_precision=15))
