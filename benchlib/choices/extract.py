"""Finds the choice that a reply makes, and abstains rather than guesses. docs/blink.md lists the rules.

A reply is read as sentences, each with the choices that it speaks for. Every pattern looks a bounded
distance ahead, so the work is linear in the length of the reply.
"""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from benchlib.choices.questions import LETTERS

NUMBERS = re.findall(
    r"\w+",
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty",
)
ORDINALS = ["first", "second", "third", "fourth"]

MARKUP = re.compile(r"</?s>|\\(?:text|math)[a-z]{0,4}|\\[()\[\]]|[*_`$#{}\"“”]")
SENTENCE = re.compile(r"(?<=[.!?]) (?=[^a-z])|\n")
CLAUSE = re.compile(r"(?i);|, (?:as|so|with|making)\b|\b(?:but|while|whereas|because|since|although)\b")
# "The answer is", "Correct option:", "I would choose": what follows is the reply's own verdict.
STATES = re.compile(
    r"(?i)(?:\b(?:answer|(?:correct|best|right|final|my|appropriate|likely) (?:choice|option))\b"
    r"(?:(?: [\w']+){0,8}? (?:is|be)\b| ?[:=])"
    r"|\b(?:is|be)(?: therefore)?:"
    r"|\b(?:I|I'd|I'll|we)(?: \w+)? (?:choose|select|pick|go with|lean towards?)\b)"
    r"(?:[\s:]{0,4}(?:\w+ly|most|the(?= (?:option|choice))|option|choice|letter)\b){0,3}[\s:'\[-]{0,5}"
)
LISTS = re.compile(r"(?i)[ ,]{0,2}(?:(?:or|and|/|&) ?)?")
DECLINES = re.compile(
    r"(?i)(?:\b(?:cannot|not|unable|impossible|difficult|hard|challenging|no way)|n't)(?: \w+){0,4}?"
    r" (?:determin|tell|say|know|answer|choose|select|decide|identify|assist|provide)"
    r"|\b(?:none of the|neither|not enough|not sure|apologi[sz]e|sorry)\b"
)
DENIES = re.compile(
    r"(?i)\b(?:not|cannot|neither|nor|wrong|incorrect|unlikely|less|least|too|if|whether)\b|n't|\?"
    r"|\b(?:f[au]rther|lighter|brighter)\b"  # the opposites of what BLINK asks for
)
CONTRAST = re.compile(r"(?i)\b(?:than|compared|unlike|instead of|whereas|while)\b|(?:,| and) not\b")
CONCLUDES = re.compile(r"(?i)(?:^|[,;] )(?:therefore|thus|hence|so|in conclusion|in summary|overall)\b")
ASIDE = re.compile(r"(?i)\bif [^,]{0,150},")
PREFERS = re.compile(
    r"(?i)\b(?:most|more|best|better|closer|closest|darker|correct|answer|correspond\w*|match\w*|same|fits?|mov\w+)\b"
)


class Choice(NamedTuple):
    place: int | None  # which choice, from 0; None for no answer
    rule: str
    words: str = ""  # what the rule fired on


class Mention(NamedTuple):
    start: int
    end: int
    place: int
    form: str  # "marked" for (B) or B), "text" for the choice's own words, "bare" for B


class Claim(NamedTuple):
    sentence: str
    places: set[int]  # the choices that it speaks for
    marked: bool = False  # by their letter
    prefers: bool = False  # with a word such as "more" or "matches"


def extract(text: str, choices: Sequence[str], cut: bool = False) -> Choice:
    """The reply's choice. A choice whose text is unknown is "". Of a `cut` reply, only a plain verdict counts."""
    text = MARKUP.sub("", unicodedata.normalize("NFKC", text).replace("’", "'"))
    text = text.replace("\\boxed", " Answer: ").replace("<answer>", " Answer: ").replace("</answer>", "\n")
    text = "\n".join(" ".join(words) for line in text.splitlines() if (words := line.split()))
    known = tuple(choice.strip() for choice in choices)
    found = _stated(text, known) or _leading(text, known) or (None if cut else _prose(text, known))
    return found._replace(words=found.words[:200]) if found else Choice(None, "none")


def _wording(choice: str) -> str:
    """A pattern for the ways in which a choice's text is written."""
    words = choice.lower().removeprefix("the ").split()
    if not words:
        return "(?!)"
    if len(words) == 2 and words[0] in ORDINALS:  # also "the second one", "second or third", "image 2"
        noun, number = re.escape(words[1]), ORDINALS.index(words[0]) + 1
        return rf"(?i:(?:the )?{words[0]}(?: (?:{noun}s?|one)|(?=,| or | and |\.?$))|{noun} {number})"
    if words in (["yes"], ["no"]):  # not "there is no cat"
        return rf"(?i:{words[0]})(?! (?!it\b|the\b|because\b|or\b)\w)"
    if words[0] in map(str, range(len(NUMBERS))) and len(words) == 1:
        words = [f"(?:{words[0]}|{NUMBERS[int(words[0])]}{'|(?<=there are )no' * (words[0] == '0')})"]
        return rf"(?<!the )(?<!\d[.,])(?i:{words[0]})(?![.,]\d| of\b|-)"
    plain = " ".join(map(re.escape, words))
    return rf"(?i:(?:the )?{plain})" + "(?! (?:answer|choice|option|image|side)\\b)" * (len(words) == 1)


@functools.lru_cache(maxsize=1024)
def _pattern(choices: tuple[str, ...]) -> re.Pattern[str]:
    letter = f"[{LETTERS[: len(choices)]}]"
    longest = sorted(range(len(choices)), key=lambda place: -len(choices[place]))
    texts = "|".join(f"(?P<text{place}>{_wording(choices[place])})" for place in longest)
    # A letter takes along the text that follows it: "(B) the third image" is one mention.
    echo = rf"(?:[ ,:]{{0,2}}(?:{'|'.join(map(_wording, choices))})(?!\w))?"
    article = r"(?<![\w,] )A (?!(?:is|and|or|was|has|would|appears|seems|looks|because)\b)[a-z]"
    return re.compile(
        rf"(?<!\w)(?:(?:[(\[]|(?i:option|choice) \(?|(?<!/)(?<!, )(?=.\)))"
        rf"(?P<marked>(?i:{letter}))(?:[)\]]|(?<![a-z])\b){echo}"
        rf"|(?:{texts})(?!\w)|(?!{article})(?P<bare>{letter})(?![\w-]|'[a-rt-z]|\.\w))",
        re.M,
    )


def _mention(found: re.Match[str] | None) -> Mention | None:
    if not found or not (name := found.lastgroup):
        return None
    if name.startswith("text"):
        return Mention(*found.span(), int(name[4:]), "text")
    return Mention(*found.span(), LETTERS.index(found[name].upper()), name)


def _at(text: str, start: int, choices: tuple[str, ...]) -> Mention | None:
    """The mention that starts here, where a small letter on its own counts too."""
    if re.match(rf"(?m)[{LETTERS[: len(choices)].lower()}]\.?$", text[start : start + 3]):
        return Mention(start, start + 1, LETTERS.index(text[start].upper()), "bare")
    return _mention(_pattern(choices).match(text, start))


def _listed(text: str, first: Mention, choices: tuple[str, ...]) -> bool:
    """Whether another choice follows at once, as in "A or B", and is not there to be turned down."""
    gap = LISTS.match(text, first.end)
    second = gap and _at(text, gap.end(), choices)
    if not gap or not second or second.place == first.place or (not gap[0].strip() and second.form == "text"):
        return False
    return not ("," in gap[0] and re.match(r" (?:is|was|does|looks)\b", text[second.end : second.end + 7]))


def _stated(text: str, choices: tuple[str, ...]) -> Choice | None:
    """The last place where the reply says what its answer is."""
    for cue in reversed(list(STATES.finditer(text))):
        before = re.split(r"[.,:\n]", text[max(0, cue.start() - 40) : cue.start()])[-1]
        if DENIES.search(before + cue[0]):
            continue
        after = text[cue.end() : cue.end() + 60].partition("\n")[0]
        if mention := _at(text, cue.end(), choices):
            if re.match(r" (?:is|seems) (?:not|wrong|incorrect)", text[mention.end : mention.end + 20]):
                continue
            words = text[cue.start() : mention.end]
            if _listed(text, mention, choices) or _enumerates(text[mention.start :][:300], choices):
                return Choice(None, "several", cue[0] + after)
            return Choice(mention.place, "stated", words)
        if re.match(
            r"(?i)(?:I )?(?:\([A-Z]\)|none|neither|either|both|unknown|\(?N/A|do(?:n't| not) know|can(?:not|'t))",
            after,
        ):
            return Choice(None, "declined", cue[0] + after)
    return None


def _enumerates(text: str, choices: tuple[str, ...]) -> bool:
    """Whether the first two lines are the first two choices in turn."""
    heads = [_at(line, 0, choices) for line in text.split("\n", 2)[:2]]
    return [head and (head.place, head.form) for head in heads] == [(0, "marked"), (1, "marked")]


def _leading(text: str, choices: tuple[str, ...]) -> Choice | None:
    """A reply that opens with a choice on its own, and does not go on through the others."""
    first = _at(text, 0, choices)
    if not first:
        return None
    if _listed(text, first, choices):
        return Choice(None, "several", text.partition("\n")[0])
    alone = re.match(r"$|[\n.,:!]| [-(]", text[first.end : first.end + 2])
    heads = [_at(line, 0, choices) for line in text.split("\n", 2)[1:2]]
    in_turn = heads[:1] and heads[0] and (first.place, heads[0].place, heads[0].form) == (0, 1, first.form)
    return Choice(first.place, "leading", text[: first.end]) if alone and not in_turn else None


def _claim(sentence: str, choices: tuple[str, ...]) -> Claim:
    """What a sentence speaks for: the choices of its first clause that names one and denies nothing."""
    # In prose, B is the point or box that is called B, under whichever letter it is listed.
    called = {
        LETTERS.index(found[0]): place
        for place, choice in enumerate(choices)
        if (found := re.search(rf"\b[{LETTERS}]\b", choice))
    }
    for clause in CLAUSE.split(ASIDE.sub("", sentence)):
        clause = CONTRAST.split(clause, maxsplit=1)[0]
        mentions = [mention for found in _pattern(choices).finditer(clause) if (mention := _mention(found))]
        if mentions and not DENIES.search(clause):
            marked = [mention for mention in mentions if mention.form == "marked"]
            places = {
                called.get(m.place, m.place) if m.form == "bare" else m.place for m in marked or mentions
            }
            return Claim(sentence, places, bool(marked), bool(PREFERS.search(clause)))
    return Claim(sentence, set())


def _prose(text: str, choices: tuple[str, ...]) -> Choice | None:
    """The first rule whose sentences all speak for one and the same choice."""
    claims = [_claim(sentence, choices) for sentence in SENTENCE.split(text)]
    declined = [number for number, claim in enumerate(claims) if DECLINES.search(claim.sentence)]
    # What was said before "I cannot tell" is withdrawn, unless it is a letter or the opening sentence.
    standing = [claim for claim in claims[max(declined, default=0) :] if claim.places]
    preferring = [claim for claim in standing if claim.prefers]
    rules = {
        "conclusion": [claim for claim in standing if CONCLUDES.search(claim.sentence)][-1:],
        "letter": [claim for claim in claims if claim.marked],
        "opening": [claim for claim in claims[:1] if claim.prefers],
        "preferred": preferring,
        "closing": [claim for claim in claims[-1:] if claim.prefers],
        "only": [claim for claim in claims if claim.places] if claims[0].places or not declined else [],
    }
    for rule, found in rules.items():
        if len(places := {place for claim in found for place in claim.places}) == 1:
            return Choice(min(places), rule, found[0].sentence)
    if declined:
        return Choice(None, "declined", claims[declined[-1]].sentence)
    return Choice(None, "several") if standing else None
