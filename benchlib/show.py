"""Results as HTML, for notebooks and reports. Whatever a model or a user wrote is escaped."""

import base64
import html
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import HtmlLexer, PythonLexer, TexLexer

from benchlib import frames, images, stats

LONGEST = 6000  # characters shown of one text; the run folder has all of it
PRE = "white-space:pre-wrap;overflow-wrap:anywhere;font:12px/1.35 monospace;margin:4px 0"
LEXERS = {"<": HtmlLexer(), "\\": TexLexer(), "": PythonLexer()}  # by the first character
FORMATTER = HtmlFormatter(noclasses=True, nowrap=True)


@dataclass(frozen=True, repr=False)
class Html:
    markup: str

    def _repr_html_(self) -> str:
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.markup}</div>'


def text(value: object) -> str:
    shown = "" if value is None or value is pd.NA or value != value else str(value)
    return html.escape(
        shown if len(shown) <= LONGEST else f"{shown[:LONGEST]} [... {len(shown):,} characters]"
    )


def pre(value: object) -> str:
    return f'<pre style="{PRE}">{text(value)}</pre>'


def code(source: str) -> str:
    lexer = LEXERS.get(source.lstrip()[:1], LEXERS[""])
    cut = pre(f"[... {len(source):,} characters]") if len(source) > LONGEST else ""
    return f'<pre style="{PRE}">{highlight(source[:LONGEST], lexer, FORMATTER)}</pre>{cut}'


def picture(data: bytes, side: int = 720) -> str:
    """The image itself or, where that is large, a smaller copy."""
    shown = images.prepare(data)
    data, kind = shown.data, shown.kind
    if len(data) > 60_000:
        small = images.to_pil(data)
        small.thumbnail((side, side))
        small.save(buffer := io.BytesIO(), "JPEG", quality=88, subsampling=0)
        data, kind = buffer.getvalue(), "jpeg"
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return f'<img alt="task image" style="max-width:100%;max-height:360px" src="{source}">'


def folded(title: str, markup: str) -> str:
    return f"<details><summary>{text(title)}</summary>{markup}</details>"


def notes(lines: Iterable[str]) -> Html:
    style = "border-left:4px solid #de8f05;padding:4px 10px;margin:6px 0"
    return Html("".join(f'<p style="{style}">{text(line)}</p>' for line in dict.fromkeys(lines)))


def scores(table: pd.DataFrame) -> pd.DataFrame:
    """A table from `score` as it is printed in a paper: in percent, with the interval in one column."""
    spans = [
        "" if pd.isna(low) else f"{100 * low:.1f} to {100 * high:.1f}"
        for low, high in zip(table.low, table.high, strict=True)
    ]
    table = table.assign(score=(100 * table.score).round(1), low=spans)
    dropped = ["high", *(["left_out"] if not table.left_out.any() else [])]
    names = {
        "score": "score (%)",
        "low": "95% interval",
        "not_measured": "not measured",
        "left_out": "tasks left out",
    }
    return table.drop(columns=dropped).rename(columns=names)


def facts(frame: pd.DataFrame, manifest: Mapping[str, Any]) -> str:
    """How one run's scores came about."""
    found = {
        "data": str(manifest["source"]["data"]),
        "protocol": manifest["rules"].get("protocol"),
        "options": ", ".join(f"{name}={value}" for name, value in manifest["options"].items()),
        "isolation": manifest.get("isolation"),
        "served by": ", ".join(frame.served.dropna().unique()),
    }
    if frame.output_tokens.notna().any():
        found["tokens"] = f"{frame.input_tokens.sum():,} in, {frame.output_tokens.sum():,} out"
    if "parsed" in frame and frame.parsed.notna().any():
        found["parse_success_rate"] = f"{100 * frame.parsed.astype(float).mean():.1f}%"
    return " · ".join(f"{name}: {value}" for name, value in found.items() if value)


def summary(frame: pd.DataFrame, k: int | Sequence[int] = 1) -> Html:
    """The scores, how they came about, and what a reader must know before quoting them."""
    markup = scores(stats.score(frame, k=k)).to_html(index=False, border=0, na_rep="n/a")
    lines: list[str] = []
    for run, rows in frame.groupby("run", sort=False):
        manifest = frames.manifest(str(run))
        lines += manifest["notes"]
        markup += f"<p><small>{text(facts(rows, manifest))}</small></p>"
    return Html(markup + notes(lines).markup)


def samples(frame: pd.DataFrame) -> Html:
    """Each row beside its images: the verdict, the answer, and every request that led to it."""
    return Html("".join(card(row, set()) for row in frame.to_dict("records")))


def failures(frame: pd.DataFrame, count: int = 4) -> Html:
    """Some failed samples, of different tasks and of as many statuses as there are."""
    failed = frame[frame.score < 1].drop_duplicates("task_id")
    if failed.empty:
        return Html("<p>No measured sample failed.</p>")
    return samples(failed.iloc[failed.groupby("status").cumcount().argsort(kind="stable")[:count]])


def card(row: Mapping[str, Any], shown: set[str]) -> str:
    """One row of the results. Images in `shown` are not repeated, and its own are added there."""
    task = frames.lookup(row["run"], "tasks", row["task_id"]) or {}
    calls = [call for key in row["calls"] if (call := frames.lookup(row["run"], "calls", key))]
    sent = [
        part["image"]
        for call in calls
        if call["role"] == "answer"
        for part in call["content"]
        if "image" in part
    ]
    drawn = [row["rendering"]] if isinstance(row.get("rendering"), str) else []
    pictures = ""
    for name in dict.fromkeys([*(sent or task.get("images", ())), *drawn]):
        caption = "its rendering" if name in drawn else "as sent" if sent else "not sent" if calls else "task"
        if name not in shown:
            shown.add(name)
            pictures += f"<div>{picture(frames.image(row['run'], name))}<br><small>{caption}</small></div>"

    answered = isinstance(row["extracted"], str)
    short = answered and len(row["extracted"]) < 12  # a choice, which says little without its reply
    words = code(row["extracted"]) if answered and not short else pre(row["reply"])
    if short and task.get("reference"):
        words += pre(f"Read as {row['extracted']}; the key is {task['reference'][:80]}.")
    words += f'<div style="color:#a34a00">{pre(row["detail"])}</div>'
    for number, call in enumerate(calls, 1):
        reply, step = call.get("reply", {}), f"{number}{' (grading)' * (call['role'] == 'grade')}"
        words += folded(
            f"Prompt {step}", pre("\n".join(part["text"] for part in call["content"] if "text" in part))
        )
        words += folded(f"Reasoning {step}", pre(reply["reasoning"])) if reply.get("reasoning") else ""
        words += folded(f"Reply {step}, by {call['model']}", pre(reply.get("text")))
    words += folded("Reply", pre(row["reply"])) if answered and not short and not calls else ""
    place = [row["task_id"], row["category"], row["setting"], f"sample {row['sample']}"]
    place += [
        f"round {row['round']}" * bool(row["round"]),
        f"score {row['score']:g}" * (0 < row["score"] < 1),
    ]
    return (
        '<div style="border:1px solid #ccc;border-radius:6px;padding:10px 14px;margin:10px 0;line-height:1.4">'
        f"<b>{text(row['status'])}</b> · {text(' · '.join(filter(None, place)))}"
        '<div style="display:flex;flex-wrap:wrap;gap:16px;margin-top:8px">'
        + f'<div style="flex:1 1 300px;display:flex;flex-wrap:wrap;gap:8px">{pictures}</div>' * bool(pictures)
        + f'<div style="flex:1 1 340px;min-width:0">{words}</div></div></div>'
    )
