"""Reads a reply that gives no plain verdict: each sentence speaks for some choices, and rules weigh them."""

import re
from typing import NamedTuple

from benchlib.choices.mentions import Choice, Mention, mentions_in
from benchlib.choices.questions import LETTERS

# Where a text is cut.
SENTENCE = re.compile(r"(?<=[.!?]) (?=[^a-z])|\n")
CLAUSE = re.compile(r"(?i);|, (?:as|so|with|making)\b|\b(?:but|while|whereas|because|since|although)\b")

# What is left out of a sentence.
ASIDE = re.compile(r"(?i)\bif [^,]{0,150},")  # "If A were nearer, ..."
CONTRAST = re.compile(  # what follows is the loser: "B is closer than A", "B, not A"
    r"(?i)\b(?:than|compared|unlike|instead of|whereas|while)\b|(?:,| and) not\b"
)

# What a sentence does.
DECLINES = re.compile(
    r"(?i)(?:\b(?:cannot|not|unable|impossible|difficult|hard|challenging|no way)|n't)"  # "cannot"
    r"(?: \w+){0,4}?"  # "really"
    r" (?:determin|tell|say|know|answer|choose|select|decide|identify|assist|provide)"  # "tell"
    r"|\b(?:none of the|neither|not enough|not sure|apologi[sz]e|sorry)\b"
)
DENIES = re.compile(
    r"(?i)\b(?:not|cannot|neither|nor|wrong|incorrect|unlikely|less|least|too|if|whether)\b|n't|\?"
    r"|\b(?:f[au]rther|lighter|brighter)\b"  # questions ask which is closer or darker
)
CONCLUDES = re.compile(r"(?i)(?:^|[,;] )(?:therefore|thus|hence|so|in conclusion|in summary|overall)\b")
PREFERS = re.compile(
    r"(?i)\b(?:most|more|best|better|closer|closest|darker"
    r"|correct|answer|correspond\w*|match\w*|same|fits?|mov\w+)\b"
)

NAME = re.compile(rf"\b[{LETTERS}]\b")  # the B in a choice such as "Box B"


class Claim(NamedTuple):
    """What one sentence speaks for."""

    sentence: str
    places: set[int]  # the choices that it speaks for
    marked: bool = False  # by their letter, as in (B)
    prefers: bool = False  # with a word such as "more" or "matches"


def read(text: str, choices: tuple[str, ...]) -> Choice | None:
    """The choice of the first rule whose sentences all speak for one and the same choice."""
    named = _places_by_name(choices)
    claims = [_claim(sentence, choices, named) for sentence in SENTENCE.split(text)]
    declining = [number for number, claim in enumerate(claims) if DECLINES.search(claim.sentence)]
    speaking = [claim for claim in claims if claim.places]
    # "I cannot tell" withdraws what was said before it, except for a letter or the opening sentence.
    since_declining = claims[declining[-1] :] if declining else claims
    standing = [claim for claim in since_declining if claim.places]
    concluding = [claim for claim in standing if CONCLUDES.search(claim.sentence)]
    first, last = claims[0], claims[-1]

    rules = {
        "conclusion": concluding[-1:],
        "letter": [claim for claim in speaking if claim.marked],
        "opening": [first] if first.prefers else [],
        "preferred": [claim for claim in standing if claim.prefers],
        "closing": [last] if last.prefers else [],
        "only": speaking if first.places or not declining else [],
    }
    for rule, selected in rules.items():
        places = {place for claim in selected for place in claim.places}
        if len(places) == 1:
            return Choice(places.pop(), rule, selected[0].sentence)
    if declining:
        return Choice(None, "declined", claims[declining[-1]].sentence)
    if standing:
        return Choice(None, "several")
    return None


def _places_by_name(choices: tuple[str, ...]) -> dict[int, int]:
    """Where choices such as "Box B" are listed: {1: 0, 0: 1} for the choices "Box B" and "Box A"."""
    places = {}
    for place, choice in enumerate(choices):
        name = NAME.search(choice)
        if name:
            places[LETTERS.index(name[0])] = place
    return places


def _claim(sentence: str, choices: tuple[str, ...], named: dict[int, int]) -> Claim:
    """A sentence speaks for the choices of its first clause that names one and denies nothing."""
    for whole_clause in CLAUSE.split(ASIDE.sub("", sentence)):
        clause = CONTRAST.split(whole_clause, maxsplit=1)[0]
        mentions = mentions_in(clause, choices)
        if mentions and not DENIES.search(clause):
            marked = [mention for mention in mentions if mention.form == "marked"]
            places = {_meant(mention, named) for mention in marked or mentions}
            return Claim(sentence, places, marked=bool(marked), prefers=bool(PREFERS.search(clause)))
    return Claim(sentence, set())


def _meant(mention: Mention, named: dict[int, int]) -> int:
    """In prose, a bare B is the point or box that is called B, under whichever letter it is listed."""
    if mention.form == "bare":
        return named.get(mention.place, mention.place)
    return mention.place
