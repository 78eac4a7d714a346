"""What belongs beside a BLINK score: other averages, shortcuts to it, and the answer key that it rests on."""

from collections.abc import Iterator

import pandas as pd

from benchlib import files, stats
from benchlib.benchmarks.blink.questions import CATEGORIES, PUBLISHED_REFLECTANCE_KEY, REFLECTANCE

ONE_LETTER, FEWEST = 0.9, 10  # a model is flagged from this share of its answers, given this many


def _groups(frame: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows of each score, named by what sets them apart."""
    keys = stats.keys(frame)
    named = [key for key in keys if key == "model" or frame[key].nunique() > 1]
    for _, rows in frame.groupby(keys, sort=False, dropna=False):
        yield " · ".join(filter(None, (str(rows[key].iloc[0]) for key in named))), rows


def _macro(rows: pd.DataFrame, values: pd.Series) -> float:
    return float(values.groupby([rows.category, rows.task_id]).mean().groupby(level=0).mean().mean())


def averages(frame: pd.DataFrame) -> pd.DataFrame:
    """A table like `score`'s with the macro and micro scores, and the macro score without Relative_Reflectance."""
    parts = {"macro: mean over tasks": (frame, "categories"), "micro: mean over questions": (frame, "tasks")}
    if 0 < len(rest := frame[frame.category != REFLECTANCE]) < len(frame):
        parts[f"macro without {REFLECTANCE}"] = (rest, "categories")
    tables = [
        stats.score(rows.assign(mean=name), by=[*stats.keys(frame), "mean"], average=average)
        for name, (rows, average) in parts.items()
    ]
    return pd.concat(tables, ignore_index=True)


def shortcuts(frame: pd.DataFrame) -> pd.DataFrame:
    """Each macro score beside what chance and the best single letter get on the same measured questions, in %."""
    table = []
    for name, rows in _groups(frame):
        measured = rows.dropna(subset="score")
        row: dict[str, object] = {"model": name}
        if len(measured):
            fixed = {a: _macro(measured, measured.answer == a) for a in sorted(set(measured.answer))}
            best = max(fixed, key=fixed.__getitem__)
            row |= {
                "score (%)": 100 * _macro(measured, measured.score),
                "chance (%)": 100 * _macro(measured, measured.chance),
                "majority letter": best,
                "its score (%)": 100 * fixed[best],
            }
        if len(given := rows.extracted.value_counts(normalize=True)):
            row |= {"most given letter": given.index[0], "its share (%)": 100 * given.iloc[0]}
        table.append(row)
    return pd.DataFrame(table).round(1)


def consistency(plain: pd.DataFrame, rotated: pd.DataFrame) -> pd.DataFrame:
    """Of the samples answered in both runs, how many kept their choice when it moved, and how many their letter."""
    both = plain.merge(rotated, on=["task_id", "sample"], suffixes=("", "_rotated"))
    both = both.dropna(subset=["extracted", "extracted_rotated"])
    steps = [
        (ord(after[1]) - ord(before[1])) % round(1 / chance)
        for before, after, chance in zip(both.extracted, both.extracted_rotated, both.chance, strict=True)
    ]
    counts = {"answered twice": len(steps), "same choice": steps.count(1), "same letter": steps.count(0)}
    return pd.DataFrame([counts])


def remarks(frame: pd.DataFrame) -> list[str]:
    """What to tell a reader of these results, beyond each run's own notes."""
    groups = list(_groups(frame))
    micro = [
        f"{name} {100 * rows.groupby('task_id').score.mean().mean():.1f}"
        for name, rows in groups
        if rows.score.notna().any() and rows.category.nunique() > 1
    ]
    lines = [f"Scores are means over tasks (macro). Over questions (micro): {', '.join(micro)}."] * bool(
        micro
    )
    for name, rows in groups:
        given = rows.extracted.value_counts()
        if given.sum() >= FEWEST and (share := given.iloc[0] / given.sum()) >= ONE_LETTER:
            lines.append(
                f"{name} gives {given.index[0]} in {share:.0%} of its answers: "
                "its score says more about that letter than about the images."
            )
    if warning := _key_warning(frame):
        rest = [(name, rows[rows.category != REFLECTANCE].dropna(subset="score")) for name, rows in groups]
        without = [f"{name} {100 * _macro(rows, rows.score):.1f}" for name, rows in rest if len(rows)]
        lines.append(warning + f" Without that task: {', '.join(without)}." * bool(without))
    return lines


def _key_warning(frame: pd.DataFrame) -> str | None:
    rows = frame[frame.task_id.str.startswith(f"val_{REFLECTANCE}_")]
    rows = rows[rows.rotated.isna()] if "rotated" in rows else rows  # their key moved with the choices
    if "answer" not in rows or (rows := rows.dropna(subset="answer")).empty:
        return None
    if differing := (rows.groupby("task_id").answer.nunique() > 1).sum():
        return f"These scores rest on different {REFLECTANCE} keys: {differing} answers differ."
    key = dict(zip(rows.task_id, rows.answer, strict=True))
    if files.digest(key) == PUBLISHED_REFLECTANCE_KEY:
        return None
    differs = "differs" if len(key) == CATEGORIES[REFLECTANCE][0] else "may differ"
    return f"This {REFLECTANCE} key {differs} from the one behind the published scores."
