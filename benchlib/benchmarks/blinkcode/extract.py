"""Finds the code in a reply, and a model's wish to keep its answer. Nothing here runs that code."""

import re

from benchlib.coding.extract import PYTHON, STATEMENT, Block, extract, fenced, parse
from benchlib.core import Reply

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
PLOTS = re.compile(r"^[ \t]*(?:import|from) +(?:matplotlib|pylab|seaborn)\b", re.M)
STANDALONE = "\\documentclass[tikz,border=4pt]{standalone}\n%s\n\\begin{document}\n%s\n\\end{document}"


def figure_code(kind: str, text: str, protocol: str = "kit") -> str | None:
    """The code of a figure of this kind ("Matplotlib", "SVG", "Webpage" or "TikZ"), or None."""
    if protocol == "upstream":
        return upstream_python(text) if kind == "Matplotlib" else _upstream_span(kind, text)
    text = re.sub(r"\r\n?", "\n", text)
    return _plot(text) if kind == "Matplotlib" else _document(kind, text)


def python_code(reply: Reply, entry: str, protocol: str, signature: str = "") -> Block | None:
    """The code of the function `entry`."""
    if protocol == "kit":
        return extract(reply.text, entry, signature)
    code = upstream_python(reply.raw)
    return None if code is None else Block(code, closed="```" in reply.raw)


def upstream_python(text: str) -> str | None:
    """The authors' rule: the first `python`, `py` or other block, or a bare reply that starts like code."""
    for language in ("python", "py", ""):
        _, opened, rest = text.partition("```" + language)
        code, closed, _ = rest.partition("```")
        if opened and closed:
            return code if code.strip() else None
    return text if text.startswith(("def", "import", "from", "#")) else None


def _upstream_span(kind: str, text: str) -> str | None:
    starts, end = SPANS[kind]
    for start in starts:
        _, opened, rest = text.partition(start)
        inside, closed, _ = rest.partition(end)
        if opened and closed:
            return start + inside + end
    return None


def _plot(text: str) -> str | None:
    """The last whole script, or the steps of one that is told in several blocks."""
    blocks = [block for block in fenced(text) if PYTHON.fullmatch(block.language) or PLOTS.search(block.code)]
    if not blocks:
        return _among_prose(text)
    starts = [place for place, block in enumerate(blocks) if PLOTS.search(block.code)]
    if not starts:
        return max((block.code for block in blocks), key=len)
    # A block much shorter than an earlier script is a remark on it, such as an import that may be needed.
    longest = max(len(blocks[place].code) for place in starts)
    first = next(place for place in reversed(starts) if 3 * len(blocks[place].code) >= longest)
    steps: list[Block] = [block for block in blocks[: first * (len(starts) == 1)] if parse(block.code)]
    steps.append(blocks[first])
    for block in blocks[first + 1 :]:
        if re.search(r"\.(show|savefig)\(", steps[-1].code):
            break
        steps += [block] if parse(block.code) else []
    return "\n\n".join(block.code for block in steps)


def _among_prose(text: str) -> str | None:
    """A script without a fence: from its first import up to the prose behind it."""
    if not PLOTS.search(text):
        return None
    lines = text.split("\n")
    lines = lines[next(n for n, line in enumerate(lines) if re.match(r"\s*(import|from) \w", line)) :]
    prose = (
        n for n, line in enumerate(lines) if re.match(r"[A-Z][\w',]* \w", line) and not STATEMENT.match(line)
    )
    ends = [len(lines), *(n for n, _ in zip(prose, range(20), strict=False))]
    return next(filter(parse, ("\n".join(lines[:end]) for end in ends)), "\n".join(lines))


def _document(kind: str, text: str) -> str | None:
    """The last whole document, from a fence if one holds it. A fragment counts where there is no document."""
    blocks = fenced(text)
    for pieces in ([block.code for block in blocks], [text]):
        if found := [span for piece in pieces for span in _spans(kind, piece)]:
            longest = max(map(len, found))
            return next(span for span in reversed(found) if 3 * len(span) >= longest)
    for block in reversed(blocks):
        if kind == "Webpage" and block.language in ("html", "") and re.search(r"<\w+[^<>]*>", block.code):
            return block.code if block.closed else None
    start, end = text.rfind(r"\begin{tikzpicture}"), text.rfind(r"\end{tikzpicture}")
    if kind == "TikZ" and 0 <= start < end and not OPENING[kind].search(text):
        preamble = re.findall(r"(?m)^\\use(?:package|tikzlibrary)\{[\w., -]+\}", text[:start])
        return STANDALONE % ("\n".join(preamble), text[start:end] + r"\end{tikzpicture}")
    return None


def _spans(kind: str, text: str) -> list[str]:
    """The closed documents in a text. SVG nests; in the others, the opening nearest to the end counts."""
    marks = re.compile(f"({OPENING[kind].pattern})|{re.escape(SPANS[kind][1])}", OPENING[kind].flags)
    spans: list[tuple[int, int]] = []
    opened: list[int] = []
    for mark in marks.finditer(text):
        if not mark[1]:
            if opened:
                start = opened.pop()
                while spans and spans[-1][0] > start:
                    spans.pop()
                spans.append((start, mark.end()))
        elif kind == "SVG":
            opened.append(mark.start())
        elif not (
            opened and re.fullmatch(r"(?is)<!doctype[^<>]*>\s*<!--.*-->\s*", text[opened[0] : mark.start()])
        ):
            opened = [mark.start()]
    return [text[start:end] for start, end in spans]


def says_keep(text: str, protocol: str = "kit") -> bool:
    """Whether the first line says `false`. Under `kit` rules it must be a word, and not part of code or of `true`."""
    first = text.strip().partition("\n")[0].lower()
    if protocol == "upstream":
        return "false" in first
    return bool(re.search(r"\bfalse\b", first)) and not re.search(
        r"^\W*true\b|<\w+ |\b(def|return) |=", first
    )
