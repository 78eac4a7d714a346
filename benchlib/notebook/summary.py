"""The report of results that have no notebook of their own: scores, failures and every sample."""

from pathlib import Path

import pandas as pd

from benchlib import benchmarks, files, frames, markup, outside, show, stats, tables
from benchlib.notebook import report


def headline(frame: pd.DataFrame) -> pd.DataFrame:
    """The mean score and, for each run that has three samples and no partial credit, pass@3."""
    frame = frames.without_texts(frame)
    by = stats.keys(frame)
    parts = [stats.score(frame, by=by, k=1)]
    suited = frame.groupby("run").filter(_has_pass_at_3)
    if len(suited):
        parts.append(stats.score(suited, by=by, k=3))
    return pd.concat(parts, ignore_index=True).fillna({"lacks": ""})


def _has_pass_at_3(rows: pd.DataFrame) -> bool:
    samples = rows["sample"].max() + 1
    has_partial_credit = (rows.score.dropna() % 1 != 0).any()
    return bool(samples >= 3 and not has_partial_credit)


def write(frame: pd.DataFrame, folder: files.PathLike, title: str) -> Path:
    """Write the tables and the report of some results.

    Args:
        frame: The results.
        folder: Where they are stored, and where the report goes.
        title: The report's heading.

    Returns:
        The report.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.notebook import summary
        >>> bench = bl.load("blink", limit=2)
        >>> frame = bl.run(lambda task, ask: ask(task.fields["prompt"]), bench, "baseline:random", out="guess")
        >>> summary.write(frame, "guess", "Guessing").name
        'report.html'
    """
    table = headline(frame)
    by_category = show.scores(stats.score(frame, by="category"))
    save = tables.saver(folder)
    save("scores", show.scores(table))
    save("by_category", by_category)

    body = markup.render(
        "cli/graded.html",
        title=title,
        summary=show.summary(frame, sorted(set(table.k))),
        remarks=show.notes([*benchmarks.remarks(frame), *outside.remarks(frame)]),
        walk=outside.section(frame),
        by_category=show.Html(by_category.to_html(index=False, border=0, na_rep="n/a")),
        failures=show.failures(frame),
    )
    return report.write(Path(folder), title, [body])
