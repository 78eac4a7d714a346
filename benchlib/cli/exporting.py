"""`benchlib export`."""

from pathlib import Path

from benchlib import benchmarks, files, frames, show, tables
from benchlib.cli import printing
from benchlib.core import BenchlibError


def export(folder: str, form: str, out: Path) -> list[Path]:
    runs = frames.find(folder)
    if form in ("csv", "latex"):
        frame = frames.results(*runs)
        text = tables.csv(frame) if form == "csv" else tables.latex(show.scores(printing.headline(frame)))
        out = out / ("results.csv" if form == "csv" else "scores.tex") if out.is_dir() else out
        files.write(out, text.encode(errors="replace"))
        return [out]
    if len(runs) > 1 and out.suffix.lower() == ".json":
        raise BenchlibError(f"{folder} holds {len(runs)} runs: name one of them, or give a folder as --out.")
    written = []
    for run in runs:
        name = frames.manifest(run)["benchmark"]
        if not (writer := benchmarks.module(name).EXPORTS.get(form)):
            raise BenchlibError(f"{name} has no {form} format.")
        written += writer(run, out / run.relative_to(Path(folder).expanduser()))
    return written
