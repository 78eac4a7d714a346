"""The first screen of a report whose notebook gives none: the finding, the cautions and a chart."""

from collections.abc import Iterable

import pandas as pd

from benchlib import findings, markup, show, stats
from benchlib.runs import frames
from benchlib.showing.pages import BODY


def first_screen(frame: pd.DataFrame, remarks: Iterable[str] = ()) -> markup.Html:
    """The chart is HTML, which takes no time to draw and follows the reader's theme."""
    frame = frames.without_texts(frame)
    cautions = show.cautions(frame, remarks)
    if frame.setting.nunique() == 1 and frame.setting.iloc[0]:  # such as a coder, who shares the credit
        frame = frame.assign(model=frame.model + " with " + frame.setting)
    final = findings.last_round(frame)
    table = stats.score(final)
    outputs = [show.finding(" ".join(findings.sentences(frame, table=table))), cautions]
    if table.score.notna().any():
        outputs.append(
            markup.Html(markup.part("chart", _bars(final, table).to_dict("records"), template=BODY))
        )
    return markup.Html(markup.part("first", outputs, template=BODY))


def _bars(frame: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """A bar for each score. A single score is followed by those of its categories."""
    if len(table) > 1 or frame.category.nunique() == 1:
        return _sorted(table.assign(label=findings.names(table)))
    categories = stats.score(frame, by="category")
    return pd.concat([table.assign(label="All tasks"), _sorted(categories.assign(label=categories.category))])


def _sorted(bars: pd.DataFrame) -> pd.DataFrame:
    """Within a benchmark, the best first, and those that lack many tasks last."""
    bars = bars.assign(is_partial=bars.tasks < findings.MOST_TASKS * (bars.tasks + bars.left_out))
    return bars.sort_values(
        ["benchmark", "is_partial", "score"], ascending=[True, True, False], kind="stable"
    )
