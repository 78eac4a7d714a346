"""Finds the code in a reply, and a model's wish to keep its answer. Nothing here runs that code."""

import itertools
import re
from collections.abc import Sequence

from benchlib import marks
from benchlib.core import Reply
from benchlib.grading.coding import syntax
from benchlib.grading.coding.extract import STATEMENT, extract
from benchlib.grading.coding.syntax import PYTHON, Block, fenced, parse

# How a document may start, in the order of preference, and how it ends.
SPANS = {
    "Webpage": (("<!DOCTYPE html>", "<html>"), "</html>"),
    "SVG": (("<svg",), "</svg>"),
    "TikZ": ((r"\documentclass",), r"\end{document}"),
}
OPENING = {
    "Webpage": re.compile(r"(?:<!doctype html[^<>]{0,200}>\s*)?<html\b|<!doctype html", re.I),
    "SVG": re.compile(r"<svg(?=[\s>])", re.I),
    "TikZ": re.compile(r"\\documentclass\s*[\[{]"),
}
DOCTYPE_AND_COMMENT = re.compile(r"(?is)<!doctype[^<>]*>\s*<!--.*-->\s*")
FIGURE_KEYS = ("html", "svg", "tikz", "latex", *marks.CODE_KEYS)  # in a reply that is a JSON object
MAX_PROSE_LINES = 20  # that are tried as the end of a script without a fence
SENTENCE = re.compile(r"[A-Z][\w',]* \w")
PLOTS = re.compile(r"^[ \t]*(?:import|from) +(?:matplotlib|pylab|seaborn)\b", re.M)
STANDALONE = "\\documentclass[tikz,border=4pt]{standalone}\n%s\n\\begin{document}\n%s\n\\end{document}"


def figure_code(kind: str, text: str, protocol: str = "kit") -> str | None:
    """The code of a figure of this kind ("Matplotlib", "SVG", "Webpage" or "TikZ"), or None."""
    if protocol == "upstream":
        return upstream_python(text) if kind == "Matplotlib" else _upstream_span(kind, text)
    text = re.sub(r"\r\n?", "\n", text)
    inner = marks.unwrap(text, FIGURE_KEYS)
    if kind != "Matplotlib":
        return _document(kind, inner) or _document(kind, text)
    return _plot(inner) if PLOTS.search(inner) else _plot(text)


def python_code(reply: Reply, entry: str, protocol: str, signature: str = "") -> Block | None:
    """The code of the function `entry`."""
    if protocol == "kit":
        return None if syntax.is_draft(reply) else extract(reply.text, entry, signature)
    code = upstream_python(reply.raw)
    return None if code is None else Block(code, closed="```" in reply.raw)


def upstream_python(text: str) -> str | None:
    """The authors' rule: the first `python`, `py` or other block, stripped; or a reply that starts like code."""
    for language in ("python\n", "py", ""):
        _, opened, rest = text.partition("```" + language)
        code, closed, _ = rest.partition("```")
        if opened and closed and code.strip():
            return code.strip()
    return text if text.startswith(("def", "import", "from", "#")) else None


def _upstream_span(kind: str, text: str) -> str | None:
    """The authors' rule: the first span between the exact markers."""
    starts, end = SPANS[kind]
    for start in starts:
        _, opened, rest = text.partition(start)
        inside, closed, _ = rest.partition(end)
        if opened and closed:
            return start + inside + end
    return None


def _last_substantial(texts: Sequence[str]) -> int:
    """The index of the last text that is at least a third as long as the longest.

    A much shorter one is a remark on the answer, such as an import that may be needed.
    """
    longest = max(map(len, texts))
    return max(index for index, text in enumerate(texts) if 3 * len(text) >= longest)


def _plot(text: str) -> str | None:
    """The last whole script, or the steps of one that is told in several blocks."""
    blocks = [one.code for one in fenced(text) if PYTHON.fullmatch(one.language) or PLOTS.search(one.code)]
    if not blocks:
        return _among_prose(text)
    starts = [index for index, code in enumerate(blocks) if PLOTS.search(code)]
    if not starts:
        return max(blocks, key=len)
    start = starts[_last_substantial([blocks[index] for index in starts])]
    steps = []
    if len(starts) == 1:  # there is no earlier draft, so what comes before prepares this script
        steps = [code for code in blocks[:start] if parse(code)]
    steps.append(blocks[start])
    for code in blocks[start + 1 :]:
        if re.search(r"\.(show|savefig)\(", steps[-1]):
            break
        if parse(code):
            steps.append(code)
    return "\n\n".join(steps)


def _among_prose(text: str) -> str | None:
    """A script without a fence: from its first import up to the prose behind it."""
    if not PLOTS.search(text):
        return None
    lines = text.split("\n")
    first = next(index for index, line in enumerate(lines) if re.match(r"\s*(import|from) \w", line))
    lines = lines[first:]
    prose = (index for index, line in enumerate(lines) if SENTENCE.match(line) and not STATEMENT.match(line))
    for end in [len(lines), *itertools.islice(prose, MAX_PROSE_LINES)]:
        script = "\n".join(lines[:end])
        if parse(script):
            return script
    return "\n".join(lines)


def _document(kind: str, text: str) -> str | None:
    """The last whole document, from a fence if one holds it. A fragment counts where there is no document."""
    blocks = fenced(text)
    documents = [span for block in blocks for span in _spans(kind, block.code)] or _spans(kind, text)
    if documents:
        return documents[_last_substantial(documents)]
    if kind == "Webpage":
        return _html_fragment(blocks)
    return _lone_tikzpicture(text) if kind == "TikZ" else None


def _html_fragment(blocks: Sequence[Block]) -> str | None:
    """The last block of tags, unless it was cut short."""
    for block in reversed(blocks):
        if block.language in ("html", "") and re.search(r"<\w+[^<>]*>", block.code):
            return block.code if block.closed else None
    return None


def _lone_tikzpicture(text: str) -> str | None:
    """The last `tikzpicture` of a reply that starts no document, made into one."""
    start, end = text.rfind(r"\begin{tikzpicture}"), text.rfind(r"\end{tikzpicture}")
    if not 0 <= start < end or OPENING["TikZ"].search(text):
        return None
    preamble = re.findall(r"(?m)^\\use(?:package|tikzlibrary)\{[\w., -]+\}", text[:start])
    return STANDALONE % ("\n".join(preamble), text[start:end] + r"\end{tikzpicture}")


def _spans(kind: str, text: str) -> list[str]:
    """The closed documents in a text. SVG nests; in the others, the opening nearest to the end counts."""
    opening, (_, closing) = OPENING[kind], SPANS[kind]
    tags = re.compile(f"(?P<opening>{opening.pattern})|{re.escape(closing)}", opening.flags)
    spans: list[tuple[int, int]] = []
    opened: list[int] = []  # where the documents start that are not closed yet
    for mark in tags.finditer(text):
        if mark["opening"] and kind == "SVG":
            opened.append(mark.start())
        elif mark["opening"]:
            same_page = opened and DOCTYPE_AND_COMMENT.fullmatch(text[opened[0] : mark.start()])
            if not same_page:
                opened = [mark.start()]
        elif opened:
            start = opened.pop()
            while spans and spans[-1][0] > start:  # these lie inside this one
                spans.pop()
            spans.append((start, mark.end()))
    return [text[start:end] for start, end in spans]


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
    marked = _first_line(marks.unwrap(said)).strip(" *.")
    if marked in ("true", "false"):
        return marked == "false"
    first_line = _first_line(marks.wrapped(said) or said)
    if syntax.deliberates(said) and not re.match(r"\W*false\b", first_line):
        return False
    says_false = re.search(r"\bfalse\b", first_line)
    starts_with_true = re.match(r"\W*true\b", first_line)
    is_code = re.search(r"<\w+ |\b(def|return) |=", first_line)
    return bool(says_false) and not starts_with_true and not is_code


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0].lower()
