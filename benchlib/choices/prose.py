"""Reads a reply that gives no plain verdict: each sentence speaks for some choices, and rules weigh them."""

import functools
import re
from typing import NamedTuple

from benchlib.choices.mentions import PRONOUN, Choice, Choices, Mention, before, mention_at, mentions_in
from benchlib.choices.questions import LETTERS

# Where a text is cut.
SENTENCE = re.compile(r"(?<=[.!?])(?<!^[A-Z]\.) (?=[^a-z])|\n", re.MULTILINE)
CLAUSE = re.compile(
    r"(?i);|, (?:as|so|with|making)\b|\b(?:but|while|whereas|because|since|although)\b"
    r"|(?<=[^ -~]), ?|, ?(?=[^ -~])|但是?|然而|因为|由于"  # in Chinese, a comma ends a clause
)
BREAK = re.compile(r"[.,;\n]|\b(?:is|be) $")  # where the words beside a letter end

# What is left out.
THE_OTHERS = re.compile(  # a list under a heading such as "Why the others fail:"
    r"(?:\b[Oo]ther(?:s| options| choices)\b|其[他余它])[^\n]{0,40}:"
    r"(?:\n(?:Option |选项 )?\(?(?!I [a-z]|I')[A-Z]\b[^\n]*)+"
)
NONE_OF = re.compile(  # the list in "none of the options (A. red, B. blue) fits"
    r"(?i)(?<=none of the )[\w ]{0,40}\([^()]{4,600}\)"
)
ASIDE = re.compile(  # "If A were nearer, ..."
    r"(?i)(?:\bif |如果|虽然|尽管|^相[比对较]|^[与和](?=[^,]{1,30}相比))[^,]{0,150},"
)
INFERS = r"(?:mean|mak|suggest|indicat|impl|show|correspond|match|leav|giv|lead|result|equal)\w{0,4}\b"
SUBORDINATE = re.compile(  # "As X, ...", "..., which eats X" and "because X", but not "which means X" or "which is X"
    r"(?i)^(?:as|since|because|given|when|although|though|while|whereas|despite)\b.{0,300}?, (?!and |but |while )"
    rf"|, (?:(?:which|who|whose|where) |(?=[a-z]{{2,15}}ing ))(?!{INFERS}|(?:is|are|would be) (?!\w+e[dn] ))[^,;]*"
    r"|(?:\b(?:because|since|due to|as (?:it|they))|, as)\b[^,;]*"
    rf"|\b(?:that|which) (?!is\b|{INFERS})[a-z]+s\b[^,;]{{0,200}}?(?= is\b|[,;]|$)"
)
DESCRIBES = re.compile(  # a "not" that says what was asked for: "the one that does not fit is (B)"
    r"(?i)\b(?:that|which) \w{2,5}(?: not|n't|not)\b(?=[^,]{0,80} is\b)|[不没](?=[^,]{0,30}的[^,不]{0,6}是)"
)
CONTRAST = re.compile(  # what follows is the loser: "B is closer than A", "B, not A"
    r"(?i)\b(?:than|compared|unlike|instead of|whereas|while)\b|(?:,| and) not\b"
    r"|而不是|而非|相比|相对于|(?<!对)比(?![较对例])"
)

LABEL = re.compile(  # what stands before a letter that names a thing in the question: "Group A"
    r"(?i)\b(?:group|point|position|site|side|angle|vertex|node|line|curve|region|area|gene|cell|compound|sample"
    r"|tube|project|investment|company|firm|stock|product|country|plan|vitamin|type)s? (?:[A-Z] and )?$"
)

# What a sentence does.
DECLINES = re.compile(
    r"(?i)(?:\b(?:cannot|not|unable|impossible|difficult|hard|challenging|no way)|n't)"  # "cannot"
    r"(?: \w+){0,4}?"  # "really"
    r" (?:determin|tell|say|know|answer|choose|select|decide|identify|assist|provide)"  # "tell"
    r"|\banswer is not (?:among|listed|one of|provided|given|included)\b"
    r"|\b(?:none of the|neither|not enough|not sure|apologi[sz]e|sorry)\b"
    r"|(?:无法|不能|难以|很难)\w{0,6}?(?:确定|判断|回答|识别|选择|提供)|抱歉|对不起|没有正确"
)
DENIES = re.compile(
    r"(?i)\b(?:not|cannot|neither|nor|wrong|incorrect|unlikely|less|least|too|if|whether|I doubt)\b|n't"
    r"|(?<!the )(?<!\()\?"  # a question, but not "the ? stands for"
    r"|\b(?:f[au]rther|lighter|brighter)\b"  # questions ask which is closer or darker
    r"|不(?![难仅同过])|没有|无法|并非|错[误的]|排除|无关|^而?其[他余它]|是否|[❌✗✘]"
)
CONCLUDES = re.compile(
    r"(?i)(?:^|[,;] )(?:therefore|thus|hence|so|in conclusion|in summary|overall)\b"
    r"|因此|所以|[综綜][上合]|总之|因而|(?:^|[,;] ?)故"
)
SETTLES = re.compile(
    r"(?i)\b(?:most|best|correct|answer|only|sole|right (?:choice|option))\b|\b(?:is|be|it's) [(\[]"
    r"|最|正[确確]|答案|只有|[✅✓✔]"
)
IT_IS = re.compile(r"(?i)(?:\bit(?:'s| is| must be| should be)|应该是) \(?[A-Z]\)?\.?$")
PREFERS = re.compile(
    r"(?i)\b(?:most|more|best|better|closer|closest|darker"
    r"|correct|answer|correspond\w*|match\w*|same|fits?|mov\w+)\b"
    r"|[最更]|正[确確]|答案|符合|匹配|一致|吻合|[选選][择擇]"
)

ANNOUNCES = re.compile(  # a last sentence that ends with its choice: "My pick is B."
    r"(?:[=>→\[]|\b(?:is|be|say) |[:是为选图项])\W{0,2}[A-Z]\W{0,3}$"
)


class Claim(NamedTuple):
    """What one sentence speaks for."""

    sentence: str
    places: set[int]  # the choices that it speaks for
    marked: bool = False  # by their letter, as in (B)
    prefers: bool = False  # with a word such as "more" or "matches"
    settles: bool = False  # with a word such as "best" or "correct"


def read(text: str, choices: Choices) -> Choice | None:
    """The choice of the first rule whose sentences all speak for one and the same choice."""
    text = NONE_OF.sub("options", THE_OTHERS.sub("", text))
    claims = [_claim(sentence, choices) for sentence in SENTENCE.split(text)]
    declining = [number for number, claim in enumerate(claims) if DECLINES.search(claim.sentence)]
    # "I cannot tell" withdraws what was said before it, except for a letter or the opening sentence.
    standing = claims[max(declining, default=0) :]
    first, last = claims[0], claims[-1]
    concluding = _concluding([claim.sentence for claim in standing], choices)
    if last.marked and last.settles and concluding and not concluding[-1].marked:
        concluding = []  # that was a step on the way

    announces = ANNOUNCES.search(last.sentence[-20:]) and not mention_at(last.sentence, 0, choices)
    rules = {
        "conclusion": concluding[-1:],
        "letter": [claim for claim in claims if claim.marked],
        "best": [claim for claim in standing if claim.marked and claim.settles],
        "opening": [first] if first.prefers else [],
        "preferred": [claim for claim in standing if claim.prefers],
        "closing": [last] if last.prefers or announces else [],
        "only": claims if first.places or not declining else [],
    }
    for rule, selected in rules.items():
        if choice := _agreed(rule, selected):
            return choice
    if declining:
        return Choice(None, "declined", standing[0].sentence)
    several = Choice(None, "several") if any(claim.places for claim in claims) else None
    return _agreed("named", _not_rejected(text, choices)) or several


def _agreed(rule: str, claims: list[Claim]) -> Choice | None:
    votes = [Choice(place, rule, claim.sentence) for claim in claims for place in claim.places]
    return votes[0] if len({vote.place for vote in votes}) == 1 else None


def conclusion(text: str, choices: Choices) -> Choice | None:
    """The choice of the last sentence that concludes for one, as in "so B is closer" or "it is B"."""
    for claim in reversed(_concluding(SENTENCE.split(text), choices)):
        if len(claim.places) == 1 and (claim.prefers or claim.settles or IT_IS.search(claim.sentence)):
            return _agreed("conclusion", [claim])
    return None


def denies(clause: str) -> bool:
    """Whether a clause speaks against the choices that it names."""
    return bool(DENIES.search(DESCRIBES.sub("", clause)))


def _concluding(sentences: list[str], choices: Choices) -> list[Claim]:
    """What the sentences speak for from a word such as "therefore" on."""
    words = [CONCLUDES.search(sentence) or IT_IS.search(sentence) for sentence in sentences]
    concluding = [_claim(word.string[word.start() :].lstrip(",; "), choices) for word in words if word]
    return [claim for claim in concluding if claim.places]


def _not_rejected(text: str, choices: Choices) -> list[Claim]:
    """The letters in brackets, if the words right beside them deny none of them."""
    claims = []
    for start, end, place, form in mentions_in(text, choices):
        if form == "marked":
            earlier, later = before(text, start, 30), text[end : end + 60]
            if denies(BREAK.split(earlier)[-1]) or denies(BREAK.split(later)[0]) or CONTRAST.search(earlier):
                return []
            claims.append(Claim(text[start:end], {place}))
    return claims


@functools.lru_cache(maxsize=1024)  # half of the sentences in BLINK's replies are repeats
def _claim(sentence: str, choices: Choices) -> Claim:
    """What a sentence speaks for. Where its clauses name different choices in words, the main clause decides."""
    whole = _by_clauses(sentence, choices)
    if whole.marked or not whole.places:
        return whole
    main = _by_clauses(SUBORDINATE.sub(" ", sentence).strip(), choices)
    decides = len(main.places) == 1 and main.places != whole.places
    return main._replace(sentence=sentence) if decides else whole


def _by_clauses(sentence: str, choices: Choices) -> Claim:
    """A sentence speaks for the choices of a clause that names one and denies nothing: the first that prefers."""
    # In prose, a bare B is the point or box that is called B, under whichever letter it is listed.
    name = re.compile(rf"\b(?!{PRONOUN})[{LETTERS[: len(choices)]}]\b")
    called = {
        LETTERS.index(found[0]): place for place, found in enumerate(map(name.search, choices)) if found
    }
    claims = []
    for whole_clause in CLAUSE.split(ASIDE.sub("", sentence)):
        clause = CONTRAST.split(whole_clause)[0]
        mentions = mentions_in(clause, choices)
        if all(choices) and not called:
            mentions = [mention for mention in mentions if not _is_label(mention, clause)]
        if mentions and not denies(_without(clause, mentions)):
            marked = {place for *_, place, form in mentions if form == "marked"}
            meant = {called.get(place, place) if form == "bare" else place for *_, place, form in mentions}
            prefers, settles = bool(PREFERS.search(clause)), bool(SETTLES.search(clause))
            claims.append(Claim(sentence, marked or meant, bool(marked), prefers, settles))
    return max(claims, key=lambda claim: claim.prefers, default=Claim(sentence, set()))


def _is_label(mention: Mention, clause: str) -> bool:
    return mention.form == "bare" and bool(LABEL.search(before(clause, mention.start, 20)))


def _without(clause: str, mentions: list[Mention]) -> str:
    """The clause without its mentions, since a choice such as "not the same" denies nothing."""
    pieces, position = [], 0
    for mention in mentions:
        pieces.append(clause[position : mention.start])
        position = mention.end
    return " ".join([*pieces, clause[position:]])
