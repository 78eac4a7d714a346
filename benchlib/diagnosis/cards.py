"""The clearest examples of each kind of failure, with the rungs side by side."""

from typing import Any

import pandas as pd

from benchlib import markup
from benchlib.compare import causes, rungs
from benchlib.core import Reply
from benchlib.diagnosis.ladder import Ladder
from benchlib.runs import frames

LONGEST = 500  # characters of a reply. The report has each whole, among its samples.


def examples(frame: pd.DataFrame, ladder: Ladder, count: int = 2) -> markup.Html:
    """Show some tasks of each kind of failure, with the reply on each rung.

    Args:
        frame: One model's results on the ladder, with a column `rung` that names each run.
        ladder: The ladder that was run.
        count: The most tasks of each kind.

    Returns:
        HTML, which a notebook displays.

    Example:
        >>> import benchlib as bl
        >>> from benchlib import diagnosis
        >>> ladder = diagnosis.load("blinkcode", limit=1)
        >>> frame = bl.run(lambda task, ask: "?", ladder.bench, "baseline:reference", name="picture")
        >>> "Fails from the picture" in diagnosis.examples(frame.assign(rung="the picture"), ladder).markup
        True
    """
    cards = []
    for heading, tasks in _by_kind(frame).items():
        in_turn = tasks.assign(turn=tasks.groupby("category").cumcount()).sort_values("turn", kind="stable")
        for chosen in in_turn.head(count).to_dict("records"):
            task = ladder.bench[chosen["task_id"]]
            rows = frame[frame.task_id == task.id]
            card = {
                "heading": heading,
                "task": task,
                "question": ladder.direct(task),
                "key": task.reference if "choices" in task.hidden else None,
                "verdict": chosen["verdict"],
                "rungs": [_rung(str(name), own, ladder) for name, own in rows.groupby("rung", sort=False)],
            }
            cards.append(card)
    return markup.Html(markup.render("diagnosis/examples.html", cards=cards))


def _by_kind(frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The tasks of each kind of failure, the clearest first."""
    if not rungs.can_split(frame):
        shown = frame[frame.experiment.isin(rungs.PICTURE)]
        tasks = shown.groupby(["task_id", "category"], sort=False).score.mean().reset_index()
        return {"Fails from the picture": tasks[tasks.score < 1].sort_values("score").assign(verdict=None)}
    tasks = causes.blame(frame)
    tasks = tasks.assign(
        gain=tasks.facts - tasks.picture, best=tasks[["picture", "facts"]].max(axis="columns")
    )
    return {
        "Does better with the facts": tasks[tasks.gain > 0].sort_values(
            "gain", ascending=False, kind="stable"
        ),
        "Fails with the facts too": tasks[tasks.best < 0.5].sort_values("best", kind="stable"),
        "Does better with the picture": tasks[tasks.gain < 0].sort_values("gain", kind="stable").head(1),
    }


def _rung(name: str, rows: pd.DataFrame, ladder: Ladder) -> dict[str, Any]:
    """One rung's score on a task, and a typical sample: what stood in for the picture, and the reply."""
    distance = (rows.score - rows.score.mean()).abs().fillna(1)
    row = rows.iloc[int(distance.argmin())]
    calls = [frames.stored_call(row.run, key) for key in row.calls]
    said = [call["reply"]["text"] for call in calls if call and call["role"] == "answer" and "reply" in call]
    given = ladder.facts[row.task_id] if row.experiment in rungs.FACTS else "\n\n".join(said[:-1])
    reply = Reply(row.reply).text if isinstance(row.reply, str) else row.detail
    return {
        "name": name,
        "status": row.status,
        "passes": f"{rows.score.sum():g} of {rows.score.count()} pass" if len(rows) > 1 else "",
        "given": _cut(given),
        "reply": _cut(reply),
    }


def _cut(text: str) -> str:
    text = text.strip()
    return text if len(text) <= LONGEST else f"{text[:LONGEST]} [...]"
