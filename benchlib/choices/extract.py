"""Finds the choice that a reply makes, and abstains rather than guesses. docs/blink.md lists the rules.

It looks for a stated verdict, then for a choice that opens the reply, and then weighs the sentences (`prose`).
Every pattern looks a bounded distance ahead, so the work is linear in the length of the reply.
"""

import re
import unicodedata
from collections.abc import Sequence

from benchlib.choices import prose
from benchlib.choices.mentions import Choice, Mention, mention_at, starts_list

MARKUP = re.compile(
    r"</?s>"  # a tokenizer's start and end
    r"|\\(?:text|math)[a-z]{0,4}|\\[()\[\]]"  # LaTeX: \textbf, \mathrm, \( and \[
    r"|[*_`$#{}\"“”]"  # Markdown, braces and quotes
)

# The words that announce a verdict. What follows them is the reply's own answer.
ANSWER_IS = (
    r"\b(?:answer|(?:correct|best|right|final|my|appropriate|likely) (?:choice|option))\b"  # "best option"
    r"(?:(?: [\w']+){0,8}? (?:is|be)\b| ?[:=])"  # "here would be", or a colon
)
IS_COLON = r"\b(?:is|be)(?: therefore)?:"  # "the closest point is:"
I_CHOOSE = r"\b(?:I|I'd|I'll|we)(?: \w+)? (?:choose|select|pick|go with|lean towards?)\b"
FILLER = (
    r"(?:[\s:]{0,4}(?:\w+ly|most|the(?= (?:option|choice))|option|choice|letter)\b){0,3}"  # "most likely option"
    r"[\s:'\[-]{0,5}"
)
STATES = re.compile(f"(?i)(?:{ANSWER_IS}|{IS_COLON}|{I_CHOOSE}){FILLER}")

CLAUSE_END = re.compile(r"[.,:\n]")
TAKES_BACK = re.compile(r" (?:is|seems) (?:not|wrong|incorrect)")  # "Answer: (A) is wrong"
NO_VERDICT = re.compile(
    r"(?i)(?:I )?(?:\([A-Z]\)"  # a letter that is not among the choices
    r"|none|neither|either|both|unknown|\(?N/A|do(?:n't| not) know|can(?:not|'t))"
)
STANDS_ALONE = re.compile(r"$|[\n.,:!]| [-(]")  # what follows the B in "B", "B, since" or "B - it fits"


def extract(text: str, choices: Sequence[str], cut: bool = False) -> Choice:
    """Find the choice that a reply makes.

    Args:
        text: The reply, without its reasoning section.
        choices: The choices' texts, in the order of their letters. One whose text is unknown is "".
        cut: Whether the reply hit the token cap. Then only a stated or opening verdict counts.

    Returns:
        A Choice: its `place` among the choices (None for no answer), the `rule` that decided, and the
        `words` that the rule read.

    Example:
        >>> from benchlib.choices.extract import extract
        >>> extract("(A) is wrong, the answer is (B).", ["left", "right"])
        Choice(place=1, rule='stated', words='answer is (B)')
        >>> extract("I cannot tell.", ["left", "right"])
        Choice(place=None, rule='declined', words='I cannot tell.')
    """
    text = _plain(text)
    texts = tuple(choice.strip() for choice in choices)
    found = _stated(text, texts) or _leading(text, texts)
    if found is None and not cut:
        found = prose.read(text, texts)
    if found is None:
        return Choice(None, "none")
    return Choice(found.place, found.rule, found.words[:200])


def _plain(text: str) -> str:
    """The text without markup, blank lines or doubled spaces. A boxed or tagged answer reads "Answer: B"."""
    text = unicodedata.normalize("NFKC", text).replace("’", "'")
    text = MARKUP.sub("", text)
    text = text.replace("\\boxed", " Answer: ").replace("<answer>", " Answer: ").replace("</answer>", "\n")
    lines = [" ".join(line.split()) for line in text.splitlines()]
    return "\n".join(line for line in lines if line)


def _stated(text: str, choices: tuple[str, ...]) -> Choice | None:
    """The last place where the reply says what its answer is."""
    for cue in reversed(list(STATES.finditer(text))):
        choice = _after_cue(text, cue, choices)
        if choice is not None:
            return choice
    return None


def _after_cue(text: str, cue: re.Match[str], choices: tuple[str, ...]) -> Choice | None:
    """The verdict that follows words such as "the answer is", or None if they announce none here."""
    before = text[max(0, cue.start() - 40) : cue.start()]
    clause = CLAUSE_END.split(before)[-1] + cue[0]
    if prose.DENIES.search(clause):  # "I do not think the answer is"
        return None
    rest_of_line = text[cue.end() : cue.end() + 60].partition("\n")[0]
    mention = mention_at(text, cue.end(), choices)
    if mention is None:
        if NO_VERDICT.match(rest_of_line):
            return Choice(None, "declined", cue[0] + rest_of_line)
        return None
    if TAKES_BACK.match(text[mention.end : mention.end + 20]):
        return None
    onward = text[mention.start : mention.start + 300]
    if starts_list(text, mention, choices) or _enumerates(onward, choices):
        return Choice(None, "several", cue[0] + rest_of_line)
    return Choice(mention.place, "stated", text[cue.start() : mention.end])


def _leading(text: str, choices: tuple[str, ...]) -> Choice | None:
    """A reply that opens with a choice on its own, and does not go on through the others."""
    first = mention_at(text, 0, choices)
    if first is None:
        return None
    if starts_list(text, first, choices):
        return Choice(None, "several", text.partition("\n")[0])
    if not STANDS_ALONE.match(text[first.end : first.end + 2]):
        return None
    second = _opening_of_line(text, 1, choices)
    if first.place == 0 and _is(second, place=1, form=first.form):  # it lists the choices in turn
        return None
    return Choice(first.place, "leading", text[: first.end])


def _enumerates(text: str, choices: tuple[str, ...]) -> bool:
    """Whether the first line opens with (A), and the second with (B)."""
    first, second = _opening_of_line(text, 0, choices), _opening_of_line(text, 1, choices)
    return _is(first, place=0, form="marked") and _is(second, place=1, form="marked")


def _opening_of_line(text: str, number: int, choices: tuple[str, ...]) -> Mention | None:
    """The mention with which a line opens. Lines are counted from 0."""
    lines = text.split("\n", number + 1)
    if number >= len(lines):
        return None
    return mention_at(lines[number], 0, choices)


def _is(mention: Mention | None, place: int, form: str) -> bool:
    return mention is not None and mention.place == place and mention.form == form
