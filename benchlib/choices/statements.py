"""Finds the places where a reply says what its answer is: a cue, such as "the answer is", and then a choice."""

import re
from typing import NamedTuple

from benchlib.choices import prose
from benchlib.choices.mentions import OPERATOR, VERB, Choice, Mention, mention_at, mentions_in, starts_list
from benchlib.choices.plain import CJK

# Firm cues. What follows them is the reply's own answer.
ANSWER_IS = (
    r"\b(?:answer|(?:correct|best|right|final|my|appropriate|likely|selected) (?:choice|option))\b"
    r"(?:(?: [\w']+){0,8}? (?:is|be)\b|'? ?[:=\n—–→]| -+>? )"  # "here would be", or a colon
)
I_CHOOSE = r"\b(?:I|I'd|I'll|we)(?: \w+)? (?:choose|select|pick|go with|lean towards?)\b"
CHINESE = (
    r"(?:答案|解答|答(?=:)|(?:正[确確]|最佳|最[终終]|合[适適]|合理|我)的?[选選][项項择擇])"  # "answer", "best option"
    rf"(?:[{CJK}]{{0,6}}?(?:[是为為]|[选選][择擇]?)| ?[:\n]| (?=\(?[A-Z]\)?(?:\.|$)))"  # "should be", or a colon
    r"|(?:我们?|故|[应應][该該当]?|因此|所以|[会會]|建议|最终|本题),? ?[选選][择擇]?(?![项項])"  # "so choose"
)
OTHER_LANGUAGES = (
    r"\b(?:antwort|antwoord|r[ée]ponse|respuesta|resposta|risposta|ответ|jawaban|cevap|odpowiedź|đáp án)"
    r"(?:(?: \w+){0,2}? (?:ist|lautet|is|est|es|é|è|adalah|to|là)\b| ?[:—-])(?: (?:la|le|el|a|die)(?= \S))?"
    r"|(?:正解|答え|回答|정답|답)(?:[は은]| ?:)"
)
FIRM = f"boxed:|{ANSWER_IS}|{I_CHOOSE}|{CHINESE}|{OTHER_LANGUAGES}"
# Loose cues count only in a reply that has no firm one.
LOOSE = r"\b(?:is|be)(?: therefore)?:|(?<!分别)[是为為] ?:|^(?:conclusion|verdict|结论|选择) ?:|\bchoice: "
FILLER = (
    r"(?:[\s:]{0,4}(?:(?:[a-z]{2,15}ly|most|therefore|thus|the(?= (?:option|choice))|option|choice|letter)\b"
    r"|[选選](?:[项項择擇])?|[图圖]片?(?= [A-Z])|[点點](?= [A-Z]))){0,3}"  # "most likely option"
    r"(?:(?!-\d)[^\w(\\<>≤≥.]){0,6}"  # punctuation and emoji, but not the sign of a number
)
# Trying every cue at every place is slow. These are their first letters: add that of a new cue.
CUE_START = r"(?=[abcfijlmorsvw\x80-\U0010ffff])(?=\b|boxed|[^ -~])"
STATES = re.compile(f"(?im){CUE_START}(?:(?P<firm>{FIRM})|{LOOSE}){FILLER}")

CLAUSE_END = re.compile(r"[.,:\n]")
SENTENCE_END = re.compile(r"[.!?\n]")
OTHER_ANSWER = re.compile(  # what stands before a cue for an answer that is not the reply's own
    r"(?i)(?:\b(?:second|next)[ -](?:best |most |likeliest )?|\b(?:tempting|initial|previous|earlier) "
    r"|错误的?|不|干扰|(?:不认为|不确定|是否)(?:正确)?)$"
)
SUPPOSES = re.compile(r"(?i)\b(?:if(?! I\b)|otherwise|unless|had(?! to))\b|如果|假如|假设|否则|若")
TAKES_BACK = re.compile(r" (?:is|seems) (?:not|wrong|incorrect)| ?(?:不正确|不对|错误)| ?吗?\?")
FORMULA = re.compile(OPERATOR)  # "3 + 4" is not the choice "3"
FORMULA_IN_BOX = re.compile(r" ?[-/] ?\d|'(?!s)| is \d")
SECOND_BOX = re.compile(r"boxed: .{1,20}(?:or|and|或|和) $")
NO_VERDICT = re.compile(
    r"(?i)(?:I )?(?:\([A-Z]\)"  # a letter that is not among the choices
    r"|none|neither|either|both|unknown|\(?not applicable|do(?:n't| not) know|can(?:not|'t)|无法|不确定)"
)


class Statement(NamedTuple):
    """A verdict, and where it stands."""

    choice: Choice
    start: int
    end: int
    firm: bool


def last(text: str, choices: tuple[str, ...]) -> Statement | None:
    """The last firm statement, or else the last loose one."""
    loose = None
    for cue in reversed(list(STATES.finditer(text))):
        statement = _after_cue(text, cue, choices)
        if statement and statement.firm:
            return statement
        loose = loose or statement
    return loose


def _after_cue(text: str, cue: re.Match[str], choices: tuple[str, ...]) -> Statement | None:
    """The verdict that follows words such as "the answer is", or None if they announce none here."""
    onward = text[cue.end() : cue.end() + 300]
    rest_of_line = onward[:60].partition("\n")[0]
    mention = mention_at(onward, 0, choices)
    declines = mention is None and NO_VERDICT.match(onward)
    if mention is None and not declines and cue["firm"] and ")" in rest_of_line:
        mention = _later_letter(rest_of_line, choices)
    if mention is None and not declines:
        return None

    before = text[max(0, cue.start() - 80) : cue.start()]
    if _is_denied(before[-40:], cue[0]):
        return None
    sentence_so_far = SENTENCE_END.split(before)[-1]
    firm = bool(cue["firm"]) and not SUPPOSES.search(sentence_so_far)
    if mention is None:
        return Statement(Choice(None, "declined", cue[0] + rest_of_line), cue.start(), cue.end(), firm)
    if TAKES_BACK.match(onward, mention.end) or _starts_formula(cue[0], onward, mention):
        return None

    end = cue.end() + mention.end
    choice = Choice(mention.place, "stated", text[cue.start() : end])
    if starts_list(onward, mention, choices) or _enumerates(cue[0], onward, mention, choices):
        choice = Choice(None, "several", cue[0] + rest_of_line)
    elif mention.form == "bare" and VERB.match(onward, mention.end):  # "Answer: A is far, so B is closer"
        choice = prose.conclusion(onward.partition("\n")[0], choices) or choice
    return Statement(choice, cue.start(), end, firm)


def _is_denied(before: str, cue: str) -> bool:
    """Whether the cue is one such as "I do not think the answer is" or "the second best answer is"."""
    if cue.startswith("boxed"):
        return before.endswith(("not ", "不是 ")) or bool(SECOND_BOX.search(before))
    if OTHER_ANSWER.search(before):
        return True
    if not cue[0].isascii() or cue.startswith(("is:\n", "be:\n")):  # what stands before is the question
        return prose.denies(cue)
    return prose.denies(CLAUSE_END.split(before)[-1] + cue)


def _starts_formula(cue: str, onward: str, mention: Mention) -> bool:
    if mention.form == "text":
        return bool(FORMULA.match(onward, mention.end))
    return (
        cue.startswith("boxed") and mention.form == "bare" and bool(FORMULA_IN_BOX.match(onward, mention.end))
    )


def _later_letter(line: str, choices: tuple[str, ...]) -> Mention | None:
    """The letter in brackets that follows an answer in words: "the answer is nine (option B)"."""
    mentions = mentions_in(line, choices)
    if not mentions or mentions[0].form != "marked":
        return None
    words = line[: mentions[0].start]
    in_brackets = ")" in line[mentions[0].start : mentions[0].end]
    if not in_brackets or CLAUSE_END.search(words) or prose.denies(words) or prose.CONTRAST.search(words):
        return None
    return mentions[0]


def _enumerates(cue: str, onward: str, first: Mention, choices: tuple[str, ...]) -> bool:
    """Whether the next line goes on with a later choice, as in a list."""
    next_line = onward.partition("\n")[2]
    second = mention_at(next_line, 0, choices)
    if second is None or first.form != "marked" or second.form != "marked":
        return False
    if "\n" in cue and second.place > first.place and not VERB.match(next_line, second.end):
        return True
    return (first.place, second.place) == (0, 1) and ("\n" in cue or not VERB.match(next_line, second.end))
