"""`benchlib export`: runs as one table, or in the files of their benchmark's authors."""

from pathlib import Path

from benchlib import benchmarks, files
from benchlib.core import BenchlibError
from benchlib.runs import frames
from benchlib.showing import report, saver, show

TABLES = {  # each format's usual file name, and its text
    "csv": ("results.csv", saver.csv),
    "latex": ("scores.tex", lambda frame: saver.latex(show.scores(report.headline(frame)))),
}


def export(folder: str, form: str, out: Path) -> list[Path]:
    """Write the runs at or below the folder in this format, and return the files."""
    runs, written = frames.find(folder), []
    if form in TABLES:
        name, as_text = TABLES[form]
        path = out / name if out.is_dir() else out
        files.write(path, as_text(frames.results(*runs)).encode(errors="replace"))
        return [path]
    if len(runs) > 1 and out.suffix.lower() == ".json":
        raise BenchlibError(f"{folder} holds {len(runs)} runs: name one of them, or give a folder as --out.")
    for run in runs:
        benchmark = frames.manifest(run)["benchmark"]
        writers = benchmarks.replies(benchmark).EXPORTS if benchmark in benchmarks.NAMES else {}
        if form not in writers:
            raise BenchlibError(f"{benchmark} has no {form} format. Use csv or latex.")
        written += writers[form](run, out / run.relative_to(Path(folder).expanduser()))
    return written
