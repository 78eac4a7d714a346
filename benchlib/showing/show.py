"""Results as they are shown in notebooks and reports. Whatever a model or a user wrote is escaped."""

from collections.abc import Iterable

import pandas as pd

from benchlib.files.markup import Html, part
from benchlib.showing import cards, sentences
from benchlib.showing.tables import scores, table

__all__ = ["cautions", "failures", "finding", "samples", "scores", "table"]


def finding(frame: pd.DataFrame | str, k: int = 1, chance: float | None = None) -> Html:
    """The result in a sentence or two, for display.

    Args:
        frame: The results of one run or several, or a sentence of your own to show in the same way.
        k: Which pass@k to give.
        chance: What guessing scores, from 0 to 1. A single score is then compared with it.

    Example:
        >>> finding(pd.DataFrame({"model": "tiny", "task_id": ["a", "b"], "score": [1, 0]})).markup
        '<p ...>tiny scores 50.0% (95% interval 9.5 to 90.5) on 2 tasks.</p>'
    """
    return Html(part("finding", frame if isinstance(frame, str) else sentences.of_scores(frame, k, chance)))


def cautions(frame: pd.DataFrame, more: Iterable[str] = ()) -> Html:
    """What a reader must know before quoting the scores, for display. Past the first few, they fold away.

    Args:
        frame: The results. Samples that were not measured, the runs' own notes, and a high share of
            replies without an answer each get a line.
        more: Further lines, such as a benchmark's remarks.
    """
    return Html(part("cautions", list(dict.fromkeys([*sentences.notes(frame), *more]))))


def samples(frame: pd.DataFrame) -> Html:
    """A card for each task in some rows of the results: its pictures, question and key, and those samples.

    Example:
        >>> import benchlib as bl
        >>> frame = bl.run(lambda task, ask: ask(task.id), bl.load("humaneval-v", limit=2), "baseline:reference")
        >>> bl.show.samples(frame.head(1)).markup.count("<b>correct</b>")
        1
    """
    return cards.shown(cards.table(frame)) if len(frame) else Html("")


def failures(frame: pd.DataFrame, count: int = 4) -> Html:
    """The cards of up to `count` failed samples, of different tasks and of as many statuses as there are."""
    frame = frame.reset_index(drop=True)
    failed = frame.loc[frame.score < 1, ["task_id", "status"]].drop_duplicates("task_id")
    turn = failed.groupby("status").cumcount()  # 0 for the first of each status, 1 for the second, ...
    chosen = frame.loc[turn.sort_values(kind="stable").index[:count]]
    return samples(chosen) if len(failed) else Html(part("paragraph", "No measured sample failed."))
