"""Finds the choice that a reply makes, and abstains rather than guesses. docs/replies.md lists the rules.

It looks for a stated verdict (`statements`), then for a choice that opens or ends the reply on its own, and then
weighs the sentences (`prose`). Every pattern looks a bounded distance ahead, so the work is linear in the length.
"""

import functools
import re
from collections.abc import Sequence

from benchlib import marks
from benchlib.choices import prose, statements
from benchlib.choices.mentions import VERB, Choice, Mention, mention_at, mentions_in, starts_list
from benchlib.choices.plain import plain
from benchlib.choices.questions import LETTERS
from benchlib.choices.statements import Statement

SHORT = 200  # characters; models repeat such replies, so their readings are remembered
ONLY_A_LETTER = re.compile(r"(\()?(?P<letter>[A-Z])(?(1)\))\.?")  # "B", "(B)" or "B."
STANDS_ALONE = re.compile(r"$|[\n.,:!]| [-(]")  # what follows the B in "B", "B, since" or "B - it fits"
CORRECTS = re.compile(
    r"(?i)(?:^|[.!?] |\n)(?:but |oh,? |no,? )?"
    r"(?:actually|wait|hmm+,? no|correction|on (?:a )?second (?:thought|look))\b"
    r"|等等[,.!]|等一下|更正|不对[,.!]"
)

# Signs that a reply which was cut off is a draft: just before its verdict, and after it.
HEDGES = re.compile(r"(?i)\b(?:maybe|perhaps|might|could|guess|at first|so far|for now)\b|也许|或许|可能")
GOES_ON = re.compile(
    r"(?im)(?:^\W{0,3}|[.!] )(?:but|or|no|now|next|though|then again|checking|looking)\b"
    r"|\b(?:however|actually|unless|maybe|perhaps|let me|let's)\b|\?|但|不过|然而|让我"
)


def extract(text: str, choices: Sequence[str], cut: bool = False) -> Choice:
    """Find the choice that a reply makes.

    Args:
        text: The reply, without its reasoning section.
        choices: The choices' texts, in the order of their letters. One whose text is unknown is "".
        cut: Whether the reply hit the token cap. Then only a stated or opening verdict counts,
            and none in a reply that was still deliberating.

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
    if len(text.strip()) > 1 and text.strip() in choices:  # before "C#" loses its mark
        return Choice(choices.index(text.strip()), "leading", text.strip()[:200])
    alone = ONLY_A_LETTER.fullmatch(text.strip())
    if (
        alone and alone["letter"] in LETTERS[: len(choices)]
    ):  # the usual reply needs no pattern of the choices
        return Choice(LETTERS.index(alone["letter"]), "leading", alone[0].removesuffix("."))
    read = _read_short if len(text) <= SHORT else _read
    found = read(text, _plain_choices(tuple(choices)), cut)
    if found is None:
        return Choice(None, "none")
    return Choice(found.place, found.rule, found.words[:200])


@functools.lru_cache(maxsize=1024)
def _plain_choices(choices: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(plain(choice).removesuffix(".") for choice in choices)


@functools.lru_cache(maxsize=4096)
def _read_short(reply: str, choices: tuple[str, ...], cut: bool) -> Choice | None:
    return _read(reply, choices, cut)


def _read(reply: str, choices: tuple[str, ...], cut: bool) -> Choice | None:
    """The part that the reply marks as its answer is read first, and then the whole."""
    marked = marks.unwrap(reply)
    parts = [plain(reply)] if marked == reply else [plain(marked), plain(reply)]
    for text in parts:
        verdict = statements.last(text, choices) or _leading(text, choices)
        if verdict and cut and _is_draft(text, verdict):
            return Choice(None, "draft", verdict.choice.words)
        if verdict:
            return _corrected(text[verdict.end :], choices) or verdict.choice
    if cut:
        return None
    readings = [_trailing(text, choices) or prose.read(text, choices) for text in parts]
    return readings[0] or readings[-1]


def _is_draft(text: str, verdict: Statement) -> bool:
    """Where the chat template opened the reasoning and the cap cut it, only the wording tells."""
    if marks.deliberates(text):
        return True
    sentences_before = statements.SENTENCE_END.split(text[: verdict.start])
    if HEDGES.search(sentences_before[-1] + verdict.choice.words):
        return True
    opens_reply = len(sentences_before) == 1 and not prose.CONCLUDES.search(sentences_before[0])
    return not opens_reply and bool(GOES_ON.search(text[verdict.end :]))


def _corrected(after_verdict: str, choices: tuple[str, ...]) -> Choice | None:
    """What the reply concludes after words such as "Actually"."""
    correction = CORRECTS.search(after_verdict)
    if correction is None:
        return None
    text = after_verdict[correction.end() :].lstrip(",.:! \n")
    choice = _trailing(text, choices) or prose.conclusion(text, choices)
    return choice._replace(rule="corrected") if choice else None


def _leading(text: str, choices: tuple[str, ...]) -> Statement | None:
    """A reply that opens with a choice on its own, and does not go on through the others."""
    lines = text.split("\n")
    first = _letter_and_text(lines[0], choices) or mention_at(text, 0, choices)
    if first is None:
        return None
    if starts_list(text, first, choices):
        return Statement(Choice(None, "several", lines[0]), 0, first.end, firm=True)
    if re.match(rf" \({LETTERS[first.place]}\) [a-z]", text[first.end : first.end + 6]):
        return None  # the subject of a sentence: "The second image (A) shows"
    if STANDS_ALONE.match(text[first.end : first.end + 2]):
        next_lines = lines[1:2]
    elif _has_label(lines[0], first, choices):
        next_lines = lines[1:]
    else:
        return None
    openings = [mention_at(line, 0, choices) for line in next_lines]
    if first.place == 0 and any(_is(opening, 1, first.form) for opening in openings):  # it lists them in turn
        return None
    return Statement(Choice(first.place, "leading", text[: first.end]), 0, first.end, firm=True)


def _letter_and_text(line: str, choices: tuple[str, ...]) -> Mention | None:
    """A line such as "B right": a letter, and that choice's own text."""
    for place, choice in enumerate(choices):
        if choice and line.lower().removesuffix(".") == f"{LETTERS[place]} {choice}".lower():
            return Mention(0, len(line), place, "bare")
    return None


def _has_label(line: str, first: Mention, choices: tuple[str, ...]) -> bool:
    """Whether what follows "(B)" on this line may be that choice's text, in words that the caller lacks."""
    if first.form != "marked" or VERB.match(line, first.end):
        return False
    goes_on_as_sentence = line[first.end : first.end + 2].islower()
    if choices[first.place] and goes_on_as_sentence:
        return False
    return all(other.place == first.place for other in mentions_in(line, choices) if other.form == "marked")


def _trailing(text: str, choices: tuple[str, ...]) -> Choice | None:
    """A reply that ends with a letter on its own, which is not the last item of a list."""
    *earlier, ending = prose.SENTENCE.split(text)
    last = mention_at(ending, 0, choices)
    if last is None or last.form == "text" or ending[last.end :] not in ("", "."):
        return None
    for sentence in earlier[-2:]:
        opening = mention_at(sentence, 0, choices)
        if opening and opening.form == last.form and opening.place < last.place:
            return None
    return Choice(last.place, "trailing", ending)


def _is(mention: Mention | None, place: int, form: str) -> bool:
    return mention is not None and mention.place == place and mention.form == form
