"""Labels on a run's samples, such as why each failed. They are kept in its `labels.csv`, which people may edit."""

from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.asking import progress
from benchlib.core import counted
from benchlib.files import tables
from benchlib.runs import frames
from benchlib.showing import saver

FILE = "labels.csv"
COLUMNS = [*frames.PLACE, "kind", "note", "by", "source", "reply_id"]


def add(row: Any, kind: str, by: str, source: str, note: str = "") -> None:
    """Label a row of the results, in place of the label that `by` gave it before. `source` is "person" or "model"."""
    row = row._asdict() if isinstance(row, tuple) else row  # type: ignore[attr-defined]
    path = Path(row["run"], FILE)
    new = {name: str(row[name]) for name in frames.PLACE} | {"by": by, "reply_id": _identity(row["reply"])}
    with files.lock(path.with_name(f".{FILE}.lock")):
        stored = _stored(path)
        others = stored[stored[list(new)].ne(new).any(axis="columns")]
        table = pd.concat([others, pd.DataFrame([new | {"kind": kind, "note": note, "source": source}])])
        files.write(path, saver.csv(table).encode("utf-8-sig", errors="replace"))


def read(frame: pd.DataFrame) -> pd.DataFrame:
    """The labelled rows of one run's results: one for each label, with its `kind`, `note`, `by` and `source`.

    A label counts only for the reply that it was given to. One that was typed in needs no `reply_id`.

    Example:
        >>> import benchlib as bl
        >>> frame = bl.run(lambda task, ask: "?", bl.load("humaneval-v", limit=2), "baseline:reference")
        >>> add(frame.iloc[0], "format", by="me", source="person")
        >>> read(frame)[["status", "kind", "by"]].values.tolist()
        [['no answer', 'format', 'me']]
    """
    path = Path(frame.run.iloc[0], FILE)
    stored = _stored(path).apply(lambda column: column.str.strip()).query("kind != ''")
    stored = stored.assign(kind=stored.kind.str.lower(), source=stored.source.str.lower())
    stored = stored.replace({"sample": {"": "0"}, "round": {"": "0"}, "source": {"": "person"}})
    places = frame[frames.PLACE].astype(str).assign(row=range(len(frame)), actual=frame.reply.map(_identity))
    labels = stored.merge(places)
    labels = labels[(labels.reply_id == labels.actual) | (labels.reply_id == "")]
    if lost := len(stored) - len(labels):
        progress.say(f"{path}: left out {counted(lost, 'label')} for other samples or replies.")
    labels = labels.drop_duplicates(["row", "by"], keep="last")
    own = {name: labels[name].to_numpy() for name in ("kind", "note", "by", "source")}
    return frame.iloc[labels.row].reset_index(drop=True).assign(**own)


def _stored(path: Path) -> pd.DataFrame:
    """All cells as text, without the apostrophe that keeps one from being a formula."""
    table = pd.DataFrame([record.values for record in tables.rows(path, COLUMNS)] if path.exists() else [])
    table = table.reindex(columns=list(dict.fromkeys([*COLUMNS, *table]))).fillna("").astype(str)
    return table.replace(r"^'(?=\s*[=+@-])", "", regex=True)


def _identity(reply: object) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    return f"r{files.digest(str(reply))[:10]}"
