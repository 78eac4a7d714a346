"""`benchlib export`: runs as one table, or in the files of their benchmark's authors."""

from collections.abc import Callable
from pathlib import Path

from benchlib import benchmarks, files, frames, show, tables
from benchlib.core import BenchlibError
from benchlib.showing import summary


def export(folder: str, form: str, out: Path) -> list[Path]:
    """Write the runs at or below the folder in this format, and return the files."""
    runs = frames.find(folder)
    if form == "csv":
        return [_write_table(tables.csv(frames.results(*runs)), out, "results.csv")]
    if form == "latex":
        scores = show.scores(summary.headline(frames.results(*runs)))
        return [_write_table(tables.latex(scores), out, "scores.tex")]

    if len(runs) > 1 and out.suffix.lower() == ".json":
        raise BenchlibError(f"{folder} holds {len(runs)} runs: name one of them, or give a folder as --out.")
    top = Path(folder).expanduser()
    written = []
    for run in runs:
        write = _authors_writer(frames.manifest(run)["benchmark"], form)
        written += write(run, out / run.relative_to(top))
    return written


def _write_table(text: str, out: Path, default_name: str) -> Path:
    path = out / default_name if out.is_dir() else out
    files.write(path, text.encode(errors="replace"))
    return path


def _authors_writer(benchmark: str, form: str) -> Callable[[Path, Path], list[Path]]:
    """The function that writes a run of this benchmark in its authors' format."""
    if benchmark.lower() not in benchmarks.NAMES:
        raise BenchlibError(
            f"{benchmark} is not one of benchlib's benchmarks, so it has no {form} format. Use csv or latex."
        )
    writers = benchmarks.replies(benchmark).EXPORTS
    if form not in writers:
        raise BenchlibError(f"{benchmark} has no {form} format. Use csv or latex.")
    return writers[form]
