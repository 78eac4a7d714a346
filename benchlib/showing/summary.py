"""What the results say by themselves: a first screen, and the whole report of those that have no notebook."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from benchlib import benchmarks, files
from benchlib.benchmarks import outside
from benchlib.benchmarks.mcq import rotations
from benchlib.files import markup
from benchlib.runs import command, frames
from benchlib.scoring import stats
from benchlib.showing import costs, pages, saver, sentences, show
from benchlib.showing.explore.listing import Listing
from benchlib.showing.pages import BODY


def as_counted(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows that a headline counts. A question with rotated copies has one, which needs all of them right."""
    frame = frames.without_texts(frame)
    return rotations.all_right(frame) if "copy_of" in frame else frame


def headline(frame: pd.DataFrame) -> pd.DataFrame:
    """The mean score and, for each run that has three samples and no partial credit, pass@3."""
    frame = as_counted(frame)
    by = stats.keys(frame)
    if "setting" not in by and frame.setting.iloc[0]:  # such as a coder, who shares the credit
        by.append("setting")
    parts = [stats.score(frame, by=by, k=1)]
    suited = frame.groupby("run").filter(_has_pass_at_3)
    if len(suited):
        parts.append(stats.score(suited, by=by, k=3))
    return pd.concat(parts, ignore_index=True).fillna({"lacks": ""})


def _has_pass_at_3(rows: pd.DataFrame) -> bool:
    samples = rows["sample"].max() + 1
    has_partial_credit = (rows.score.dropna() % 1 != 0).any()
    return bool(samples >= 3 and not has_partial_credit)


def first_screen(frame: pd.DataFrame, remarks: Iterable[str] = ()) -> markup.Html:
    """The finding, the cautions and a chart. That is HTML, which is quick and follows the reader's theme."""
    frame = as_counted(frame)
    cautions = show.cautions(frame, remarks)
    if frame.setting.nunique() == 1 and frame.setting.iloc[0]:  # such as a coder, who shares the credit
        frame = frame.assign(model=frame.model + " with " + frame.setting)
    final = stats.last_round(frame)
    table = stats.score(final)
    outputs = [show.finding(sentences.of_scores(frame)), cautions]
    if table.score.notna().any():
        bars = _bars(final, table).to_dict("records")
        outputs.append(markup.Html(markup.part("chart", bars, template=BODY)))
    return markup.Html(markup.part("first", outputs, template=BODY))


def _bars(frame: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """A bar for each score. A single score is followed by those of its categories."""
    if len(table) > 1 or frame.category.nunique() == 1:
        return _sorted(table.assign(label=sentences.names(table)))
    categories = stats.score(frame, by="category")
    return pd.concat([table.assign(label="All tasks"), _sorted(categories.assign(label=categories.category))])


def _sorted(bars: pd.DataFrame) -> pd.DataFrame:
    """Within a benchmark, the best first, and those that lack many tasks last."""
    bars = bars.assign(is_partial=bars.tasks < 0.9 * (bars.tasks + bars.left_out))
    return bars.sort_values(
        ["benchmark", "is_partial", "score"], ascending=[True, True, False], kind="stable"
    )


def write(frame: pd.DataFrame, folder: files.PathLike, title: str) -> Path:
    """Write the tables and the report of some results into the folder that stores them. Returns the report."""
    folder = command.current().follow(Path(folder, pages.FILE).expanduser()).parent
    frame = frame.copy(deep=False)
    frame.attrs = {}  # pandas would copy the manifests at each step
    cost = costs.sentence([Path(run) for run in frame.run.unique()])
    tasks = pages.lay_out(Listing(frame), folder, title)
    return pages.write(folder, title, _body(frame, folder, title), tasks, cost)


def _body(frame: pd.DataFrame, folder: Path, title: str) -> str:
    """The report down to its tasks. Its tables are saved on the way."""
    light = frames.without_texts(frame)
    by_category = stats.score(as_counted(light), by="category")
    save = saver.saver(folder)
    return markup.render(
        "cli/graded.html",
        title=title,
        overview=first_screen(light, [*benchmarks.remarks(light), *outside.remarks(frame)]),
        scores=show.table(save("scores", show.scores(headline(light)))),
        facts=_facts(light),
        walk=outside.section(frame),
        across=_across(by_category),
        by_category=show.table(save("by_category", show.scores(by_category))),
        failures=show.failures(frame),
    )


def _facts(frame: pd.DataFrame) -> dict[str, list[str]]:
    """Each line of facts, with the models of the runs that it describes."""
    models: dict[str, list[str]] = {}
    for run, rows in frame.groupby("run", sort=False):
        models.setdefault(show.facts(rows, frames.manifest(str(run))), []).append(rows.model.iloc[0])
    return models


def _across(by_category: pd.DataFrame) -> show.Html | None:
    """A row for each score and a column for each category, if there are several scores."""
    table = by_category.assign(model=sentences.names(by_category.drop(columns="category")))
    if table.model.nunique() == 1:
        return None
    percent = (100 * table.score).map("{:.1f}".format, na_action="ignore").astype(object)
    table["text"] = percent.mask(table.left_out > 0, percent + "*")
    return show.table(table.pivot(index="model", columns="category", values="text"))
