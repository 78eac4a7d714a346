"""Finds the code in a reply that has no fence around it."""

import re
import textwrap

from benchlib.coding.blocks import indentation, parse

STATEMENT = re.compile(
    r"(?:def|async def|class|import|from|for|if|while|try|with)\b|@\w|[\w.]+[\w, .\[\]:]{0,80}[=(]"
)
CONTINUATION = re.compile(r"[\s)\]}#]|$|(?:else|elif|except|finally)\b")
IMPORT = re.compile(r"import \w|from [\w.]+ import ")
BULLET = re.compile(r" {1,3}(?:[-*•]|\d+\.) ")
# A decorator, or a string or bracket that goes on at the margin, makes a statement span several pieces.
MAY_GO_ON = re.compile(r"^@|\"\"\"|'''|[(\[{,]\s*$")
MAX_PIECES = 12  # in one statement
MAX_MISSES = 50  # failed searches for a statement's end, after which a reply is not worth more of them


def bare_body(text: str) -> str:
    """Unfenced text if all of it could be a function's body, else its last indented passage that returns."""
    text = text.partition("```")[0]
    if parse(textwrap.dedent(text)) or parse("if 1:\n    " + text.lstrip()):
        return text
    passages = re.findall(r"(?:^[ \t]+\S.*\n\n*)+", text + "\n", re.M)
    return next((passage for passage in reversed(passages) if "return" in passage), "")


def among_prose(text: str, defines: re.Pattern[str]) -> str:
    """The statements of a reply without fences. `defines` matches where the wanted function starts.

    If that function's last version does not parse, it is returned alone, so that its error is reported.
    """
    if parse(text):
        return text
    pieces = _pieces(text, defines)
    statements = []
    broken = ""
    start = misses = 0
    while start < len(pieces):
        piece = pieces[start]
        if not STATEMENT.match(piece):
            start += 1
            continue
        search_on = misses < MAX_MISSES and MAY_GO_ON.search(piece[-2000:])
        found = _shortest_statement(pieces[start : start + MAX_PIECES] if search_on else [piece])
        if found:
            statement = "\n".join(found)
            statements.append(statement)
            if defines.search(statement):
                broken = ""
            start += len(found)
        else:
            if search_on:
                misses += 1
            if defines.search(piece):
                broken = piece
            start += 1
    return broken or "\n".join(statements) or text


def _pieces(text: str, defines: re.Pattern[str]) -> list[str]:
    """The text, cut before each line that starts something new at the margin."""
    lines = text.split("\n")
    header = next((line for line in lines if defines.match(line)), "")
    margin = indentation(header)  # Markdown also marks code by indenting it
    pieces: list[list[str]] = []
    for line in lines:
        line = line.removeprefix(margin)
        if _is_out_of_place(line, pieces):
            pieces.append([line.lstrip()])
        elif pieces and _continues(pieces[-1][-1], line):
            pieces[-1].append(line)
        else:
            pieces.append([line])
    return ["\n".join(piece) for piece in pieces]


def _is_out_of_place(line: str, pieces: list[list[str]]) -> bool:
    """Whether an indented line starts the code: a tokenizer often puts a space before a reply's first word."""
    if not line.startswith((" ", "\t")):
        return False
    if not pieces or pieces == [[""]]:
        return bool(STATEMENT.match(line.lstrip()))
    last = pieces[-1][0]
    is_in_a_block = STATEMENT.match(last) and not IMPORT.match(last)
    return not is_in_a_block and bool(IMPORT.match(line.lstrip()))


def _continues(previous: str, line: str) -> bool:
    if not previous and BULLET.match(line):  # a list after an empty line is prose, although it is indented
        return False
    return bool(CONTINUATION.match(line))


def _shortest_statement(pieces: list[str]) -> list[str]:
    """The fewest of the first pieces that parse together, or none."""
    for count in range(1, len(pieces) + 1):
        if parse("\n".join(pieces[:count])):
            return pieces[:count]
    return []
