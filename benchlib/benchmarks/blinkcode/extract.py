"""Finds the code in a reply, and a model's wish to keep its answer. Nothing here runs that code."""

import collections
import re

from benchlib import marks
from benchlib.grading.coding import syntax
from benchlib.grading.coding.syntax import PYTHON, fenced, parse

# The authors' markers: pairs of what opens and what closes the code, in their order of preference.
MARKERS = {
    "Webpage": [("<!DOCTYPE html>", "</html>"), ("<html>", "</html>")],
    "SVG": [("<svg", "</svg>")],
    "TikZ": [(r"\documentclass", r"\end{document}")],
}
PYTHON_MARKERS = [("```python\n", "```"), ("```py", "```"), ("```", "```")]
DOCTYPE = r"<!doctype html[^<>]{0,200}>\s*(?:<!--[^<>]{0,2000}-->\s*)*"
TAGS = {
    "Webpage": re.compile(rf"(?P<opens>(?:{DOCTYPE})?<html\b|<!doctype html)|</html>", re.I),
    "SVG": re.compile(r"(?P<opens><svg(?=[\s>]))|</svg>", re.I),
    "TikZ": re.compile(r"(?P<opens>\\documentclass\s*[\[{])|\\end\{document\}"),
}
FIGURE_KEYS = ("html", "svg", "tikz", "latex", *marks.CODE_KEYS)  # in a reply that is a JSON object
MAX_DEPTH = 20  # of documents within documents
MAX_SENTENCES = 20  # that are tried as the end of a script without a fence
SENTENCE = re.compile(r"\n[A-Z][\w',]* \w(?![\w, ]{0,80}=)")  # not `X, Y = ...`
IMPORT = re.compile(r"^[ \t]*(?:import|from) \w", re.M)
PLOTS = re.compile(r"^[ \t]*(?:import|from) +(?:matplotlib|pylab|seaborn)\b", re.M)
STANDALONE = "\\documentclass[tikz,border=4pt]{standalone}\n%s\n\\begin{document}\n%s\n\\end{document}"


def figure_code(kind: str, text: str, protocol: str = "kit") -> str | None:
    """The code of a figure of this kind, or None. Under "upstream", it also finds the other types' Python."""
    if protocol == "upstream":
        return _upstream(kind, text)
    text = re.sub(r"\r\n?", "\n", text)
    inner = marks.unwrap(text, FIGURE_KEYS)
    if kind in TAGS:
        return _document(kind, inner) or _document(kind, text)
    return _plot(inner if PLOTS.search(inner) else text)


def _upstream(kind: str, text: str) -> str | None:
    """The authors' rule: the first span between exact markers. Python is stripped, and may come without any."""
    for start, end in MARKERS.get(kind, PYTHON_MARKERS):
        inside, closed, _ = text.partition(start)[2].partition(end)
        code = start + inside + end if kind in MARKERS else inside.strip()
        if closed and code:
            return code
    return text if kind not in MARKERS and text.startswith(("def", "import", "from", "#")) else None


def _last_substantial(texts: list[str]) -> str:
    """The last text that is at least a third as long as the longest. A shorter one is only a remark."""
    longest = max(map(len, texts))
    return [text for text in texts if 3 * len(text) >= longest][-1]


def _plot(text: str) -> str | None:
    """The last whole script, or the steps of one that is told in several blocks."""
    blocks = [one.code for one in fenced(text) if PYTHON.fullmatch(one.language) or PLOTS.search(one.code)]
    if not blocks:
        return _among_prose(text) if PLOTS.search(text) else None
    scripts = list(filter(PLOTS.search, blocks))
    script = _last_substantial(scripts or blocks)
    place = max(index for index, code in enumerate(blocks) if code == script)
    steps = [code for code in blocks[:place] if len(scripts) == 1 and parse(code)]  # if there was no draft
    steps.append(script)
    for code in filter(parse, blocks[place + 1 :]):
        if not re.search(r"\.(show|savefig)\(", steps[-1]):
            steps.append(code)
    return "\n\n".join(steps)


def _among_prose(text: str) -> str:
    """A script without a fence: from its first import up to the prose behind it."""
    script = text[min((found.start() for found in IMPORT.finditer(text)), default=0) :]
    ends = [None, *(sentence.start() for sentence in SENTENCE.finditer(script))]
    return next((script[:end] for end in ends[:MAX_SENTENCES] if parse(script[:end])), script)


def _document(kind: str, text: str) -> str | None:
    """The last whole document, from a fence if one holds it. A fragment counts where there is no document."""
    blocks = fenced(text)
    if documents := [span for block in blocks for span in _spans(kind, block.code)] or _spans(kind, text):
        return _last_substantial(documents)
    for block in reversed(blocks):
        if kind == "Webpage" and block.language in ("html", "") and re.search(r"<\w+[^<>]*>", block.code):
            return block.code if block.closed else None
    before, opening, rest = text.rpartition(r"\begin{tikzpicture}")
    picture, closing, _ = rest.rpartition(r"\end{tikzpicture}")
    if kind == "TikZ" and opening and closing and not TAGS[kind].search(text):
        preamble = re.findall(r"(?m)^\\use(?:package|tikzlibrary)\{[\w., -]+\}", before)
        return STANDALONE % ("\n".join(preamble), opening + picture + closing)
    return None


def _spans(kind: str, text: str) -> list[str]:
    """The closed documents in a text, in the order of their ends. An end closes the nearest opening."""
    spans = []
    starts: collections.deque[int] = collections.deque(maxlen=MAX_DEPTH)
    for tag in TAGS[kind].finditer(text):
        if tag["opens"]:
            starts.append(tag.start())
        elif starts:
            spans.append(text[starts.pop() : tag.end()])
    return spans


def says_keep(text: str, protocol: str = "kit") -> bool:
    """Whether a model wants to keep its last answer, which it says with `false` in the first line.

    Args:
        text: The reply's text.
        protocol: Under "kit", `false` must be a word, outside code and reasoning, and not after `true`.
            Under "upstream", it may be anywhere in the line.

    Returns:
        True if the last answer stands.

    Example:
        >>> from benchlib.benchmarks import blinkcode
        >>> blinkcode.says_keep("**False**. It is right as it is.")
        True
        >>> blinkcode.says_keep("true, it should return False here")
        False
    """
    if protocol == "upstream":
        return "false" in _first_line(text)
    said, _ = marks.split(text)
    line = _first_line(marks.unwrap(said))
    words = re.findall(r"\w+", line)
    if "false" not in words or words[0] == "true" or re.search(r"<\w+ |\b(def|return) |=", line):
        return False
    return words[0] == "false" or not syntax.deliberates(said)


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0].lower()
