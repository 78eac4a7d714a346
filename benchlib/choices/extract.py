"""Finds the choice that a reply makes, and abstains rather than guesses. docs/choices.md lists the rules.

It looks for a stated verdict, then for a choice that opens or ends the reply on its own, and then
weighs the sentences (`prose`). Every pattern looks a bounded distance ahead, so the work is linear in the length.
"""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from benchlib import marks
from benchlib.choices import mentions, prose
from benchlib.choices.mentions import CJK, VERB, Choice, Choices, Mention, before, mention_at, mentions_in
from benchlib.choices.questions import LETTERS, index_of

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
# Firm cues. What follows them is the reply's own answer.
ANSWER_IS = (
    r"\b(?:answer|(?:correct|best|right|final|my|appropriate|likely|selected) (?:choice|option)|correct one)\b"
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

IS_CORRECT = re.compile(  # a cue that follows its choice
    r"(?i) (?:is|would be) (?:\w+ly |therefore )?"
    r"(?:correct|the (?:(?:correct|right|best|final|most \w+) )?(?:answer|choice|option))\b(?!\?)| 是?正[确確]"
)

CLAUSE_END = re.compile(r"[.,:\n]")
SENTENCE_END = re.compile(r"[.!?\n]")
OTHER_ANSWER = re.compile(  # what stands before a cue for an answer that is not the reply's own
    r"(?i)(?:\b(?:second|next)[ -](?:best |most |likeliest )?|\b(?:tempting|initial|previous|earlier) "
    r"|错误的?|不|干扰|(?:不认为|不确定|是否)(?:正确)?)$"
)
SUPPOSES = re.compile(r"(?i)\b(?:if(?! I\b)|otherwise|unless|had(?! to))\b|如果|假如|假设|否则|若")
TAKES_BACK = re.compile(r" (?:is|seems) (?:not|wrong|incorrect)| ?(?:不正确|不对|错误)| ?吗?\?")
FORMULA = re.compile(mentions.OPERATOR)  # "3 + 4" is not the choice "3"
FORMULA_IN_BOX = re.compile(r" ?[-/] ?\d|'(?!s)| is \d")
OTHER_BOX = re.compile(r"(?:not|不是) \Z|boxed: .{1,20}(?:or|and|或|和) $")  # what stands before it
NO_VERDICT = re.compile(
    r"(?i)(?:I )?(?:\([A-Z]\)"  # a letter that is not among the choices
    r"|none|neither|either|both|unknown|\(?not applicable|do(?:n't| not) know|can(?:not|'t)|无法|不确定)"
)


class Statement(NamedTuple):
    """A verdict, and where it stands."""

    choice: Choice
    start: int
    end: int
    firm: bool = True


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
    said = text.strip()
    if len(said) > 1 and said in choices:  # before "C#" loses its mark
        return Choice(choices.index(said), "leading", said[:200])
    letter = said.removesuffix(".")
    place = index_of(letter)
    if place in range(len(choices)):  # this spares most of the work: compiling the choices' pattern
        return Choice(place, "leading", letter)
    plain_choices = tuple(mentions.plain(choice).removesuffix(".") for choice in choices)
    place, rule, words = _read(text, plain_choices, cut) or Choice(None, "none")
    return Choice(place, rule, words[:200])


@functools.lru_cache(maxsize=4096)  # models repeat their replies
def _read(reply: str, choices: Choices, cut: bool) -> Choice | None:
    """The part that the reply marks as its answer is read first, and then the whole."""
    parts = dict.fromkeys(map(mentions.plain, [marks.unwrap(reply), reply]))
    for text in parts:
        verdict = _last_statement(text, choices) or _leading(text, choices) or _called_correct(text, choices)
        if verdict and cut and _is_draft(text, verdict):
            return Choice(None, "draft", verdict.choice.words)
        if verdict:
            return _corrected(text[verdict.end :], choices) or verdict.choice
    for text in parts:
        if not cut and (choice := _trailing(text, choices) or prose.read(text, choices)):
            return choice
    return None


def _is_draft(text: str, verdict: Statement) -> bool:
    """Where the chat template opened the reasoning and the cap cut it, only the wording tells."""
    *earlier, sentence = SENTENCE_END.split(text[: verdict.start])
    goes_on = (earlier or prose.CONCLUDES.search(sentence)) and GOES_ON.search(text[verdict.end :])
    return bool(marks.deliberates(text) or HEDGES.search(sentence + verdict.choice.words) or goes_on)


def _corrected(after_verdict: str, choices: Choices) -> Choice | None:
    """What the reply concludes after words such as "Actually"."""
    correction = CORRECTS.search(after_verdict)
    if correction is None:
        return None
    text = after_verdict[correction.end() :].lstrip(",.:! \n")
    choice = _trailing(text, choices) or prose.conclusion(text, choices)
    return choice._replace(rule="corrected") if choice else None


def _leading(text: str, choices: Choices) -> Statement | None:
    """A reply that opens with a choice on its own, and does not go on through the others."""
    first = mention_at(text, 0, choices)
    if first is None:
        return None
    line, *next_lines = text.split("\n")
    after = text[first.end :]
    if mentions.starts_list(text, first, choices):
        return Statement(Choice(None, "several", line), 0, first.end)
    if re.match(rf" \({LETTERS[first.place]}\) [a-z]", after):
        return None  # the subject of a sentence: "The second image (A) shows"
    if STANDS_ALONE.match(after):
        next_lines = next_lines[:1]
    elif not _has_label(line, first, choices):
        return None
    openings = filter(None, (mention_at(line, 0, choices) for line in next_lines))
    if first.place == 0 and any(other.place == 1 and other.form == first.form for other in openings):
        return None  # it lists them in turn
    return Statement(Choice(first.place, "leading", text[: first.end]), 0, first.end)


def _has_label(line: str, first: Mention, choices: Choices) -> bool:
    """Whether what follows "(B)" on this line may be that choice's text, in words that the caller lacks."""
    goes_on = VERB.match(line, first.end) or (choices[first.place] and line[first.end :][:2].islower())
    places = {other.place for other in mentions_in(line, choices) if other.form == "marked"}
    return first.form == "marked" and not goes_on and places <= {first.place}


def _called_correct(text: str, choices: Choices) -> Statement | None:
    """The one choice that "is the correct answer", unless the reply goes on to weigh and pick another."""
    places, statement = set(), None
    for cue in IS_CORRECT.finditer(text):
        sentence = SENTENCE_END.split(before(text, cue.start(), 120))[-1]
        named = mentions_in(sentence, choices)
        if named and not (SUPPOSES.search(sentence) or prose.denies(sentence + cue[0])):
            places |= {mention.place for mention in named}
            start, end, place, _ = named[-1]
            if not sentence[end:].strip(" )"):
                statement = Statement(Choice(place, "stated", sentence[start:] + cue[0]), *cue.span())
    if statement is None or len(places) > 1:
        return None
    rest = text[statement.end :]
    ending = _trailing(rest, choices)
    was_weighed = ending and sum(other.place == ending.place for other in mentions_in(rest, choices)) > 1
    return None if was_weighed or prose.conclusion(rest, choices) else statement


def _trailing(text: str, choices: Choices) -> Choice | None:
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


# Stated verdicts: a cue, such as "the answer is", and then a choice


def _last_statement(text: str, choices: Choices) -> Statement | None:
    """The last firm statement, or else the last loose one."""
    loose = None
    for cue in reversed(list(STATES.finditer(text))):
        statement = _after_cue(text, cue, choices)
        if statement and statement.firm:
            return statement
        loose = loose or statement
    return loose


def _after_cue(text: str, cue: re.Match[str], choices: Choices) -> Statement | None:
    """The verdict that follows words such as "the answer is", or None if they announce none here."""
    start, end = cue.span()
    words, onward = cue[0], text[end : end + 300]
    line = onward[:60].partition("\n")[0]
    mention = mention_at(onward, 0, choices)
    declines = not mention and NO_VERDICT.match(onward)
    if not mention and not declines and cue["firm"]:
        mention = _later_letter(line, choices)
    if not (mention or declines) or _is_denied(before(text, start, 40), words):
        return None
    firm = bool(cue["firm"]) and not SUPPOSES.search(SENTENCE_END.split(before(text, start, 80))[-1])
    if mention is None:
        return Statement(Choice(None, "declined", words + line), start, end, firm)
    if TAKES_BACK.match(onward, mention.end) or _starts_formula(words, onward, mention):
        return None

    choice = Choice(mention.place, "stated", words + onward[: mention.end])
    if mentions.starts_list(onward, mention, choices) or _enumerates(words, onward, mention, choices):
        choice = Choice(None, "several", words + line)
    elif mention.form == "bare" and VERB.match(onward, mention.end):  # "Answer: A is far, so B is closer"
        choice = prose.conclusion(onward.partition("\n")[0], choices) or choice
    return Statement(choice, start, end + mention.end, firm)


def _is_denied(earlier: str, cue: str) -> bool:
    """Whether the cue is one such as "I do not think the answer is" or "the second best answer is"."""
    if cue.startswith("boxed"):
        return bool(OTHER_BOX.search(earlier))
    follows_question = not cue[0].isascii() or cue.startswith(("is:\n", "be:\n"))
    clause = "" if follows_question else CLAUSE_END.split(earlier)[-1]
    return bool(OTHER_ANSWER.search(earlier)) or prose.denies(clause + cue)


def _starts_formula(cue: str, onward: str, mention: Mention) -> bool:
    if mention.form == "text":
        return bool(FORMULA.match(onward, mention.end))
    is_boxed_letter = cue.startswith("boxed") and mention.form == "bare"
    return is_boxed_letter and bool(FORMULA_IN_BOX.match(onward, mention.end))


def _later_letter(line: str, choices: Choices) -> Mention | None:
    """The letter in brackets that follows an answer in words: "the answer is nine (option B)"."""
    found = mentions_in(line, choices) if ")" in line else []
    if not found:
        return None
    start, end, _, form = found[0]
    words = line[:start]
    is_apart = CLAUSE_END.search(words) or prose.denies(words) or prose.CONTRAST.search(words)
    return found[0] if form == "marked" and ")" in line[start:end] and not is_apart else None


def _enumerates(cue: str, onward: str, first: Mention, choices: Choices) -> bool:
    """Whether the next line goes on with a later choice, as in a list."""
    next_line = onward.partition("\n")[2]
    second = mention_at(next_line, 0, choices)
    if second is None or not first.form == second.form == "marked" or second.place <= first.place:
        return False
    has_own_line, is_sentence = "\n" in cue, VERB.match(next_line, second.end)
    if second.place == 1:
        return has_own_line or not is_sentence
    return has_own_line and not is_sentence
