"""Finds the places where a text names a choice: by its letter, as in `(B)` or `B`, or by its own words.

A reply and the choices' texts are first brought into the one `plain` form that the rules read.
"""

import functools
import re
import unicodedata
from itertools import takewhile
from typing import NamedTuple

from benchlib.choices.questions import LETTERS

# Chinese, Japanese and Korean. These put no space between a word and a letter.
CJK = r"\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
SCRIPT_CHANGE = re.compile(f"(?<=[{CJK}])(?=[A-Za-z0-9(])|(?<=[A-Za-z0-9)])(?=[{CJK}])")
PUNCTUATION = str.maketrans(
    {"。": ". ", "！": "! ", "？": "? ", "，": ", ", "、": ", ", "【": "[", "】": "]", "’": "'"}
)
LISTING_COMMA = re.compile(r"(?<=[A-Z)）])、(?=[(（A-Z])")

BOX = re.compile(r"\\(?:boxed|fbox)\b|<\|begin_of_box\|>")
MARKUP = re.compile(
    r"</?s>"  # a tokenizer's start and end
    r"|</?(?:b|strong|em|p|u)>"  # HTML
    r"|\\(?:text|math)[a-z]{0,4}|\\[()\[\]]"  # LaTeX: \textbf, \mathrm, \( and \[
    r"|[*_`$#{}\"“”「」]"  # Markdown, braces and quotes
)
SPACE = re.compile(r"\\(?:q?quad|[ ,;:!])|_(?<=[a-z]_)(?=[a-z])")  # in LaTeX, and in "final_answer"
ANSWER_TAG = re.compile(r"(?i)<(?:final ?)?answer>")
CLOSING_TAG = re.compile(r"(?i)</(?:final ?)?answer>")
NOT_APPLICABLE = re.compile(r"(?i)\bN(?: ?/ ?|\.)A\b")
BULLET = re.compile(r"^[-•>] ")


@functools.lru_cache(maxsize=1024)  # choices come again with every reply
def plain(text: str) -> str:
    """The text without markup, blank lines or doubled spaces. A box reads "boxed: B", and a tag "Answer: B"."""
    text = unicodedata.normalize("NFKC", LISTING_COMMA.sub("/", text).translate(PUNCTUATION))
    text = BOX.sub(" boxed: ", text).replace("<|end_of_box|>", " ")
    text = MARKUP.sub("", SPACE.sub(" ", text))
    text = CLOSING_TAG.sub("\n", ANSWER_TAG.sub("\nAnswer: ", text))
    text = SCRIPT_CHANGE.sub(" ", NOT_APPLICABLE.sub("not applicable", text))
    lines = [BULLET.sub("", " ".join(line.split())) for line in text.splitlines()]
    return "\n".join(line for line in lines if line)


NUMBERS = [
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty"),
]
NUMBER_WORDS = {str(number): word for number, word in enumerate(NUMBERS)}
ORDINALS = ["first", "second", "third", "fourth"]

# Pieces of the pattern for a mention.
NEVER = "(?!)"  # matches nothing
WORD_START, WORD_END = rf"(?<![^\W{CJK}])", rf"(?![^\W{CJK}])"
NUMBER_START, NUMBER_END = r"(?<!\d[.,])", r"(?:\.0+)?(?![.,]?\d)"  # 750 is in "750.0", but not in "1,750.5"
BEFORE_MARKED = (
    r"(?:[(\[](?!. [^ -~])"  # (B), [B]
    r"|(?i:option|choice|选项|選項) \(?"  # option B, choice (B)
    r"|(?=. [选選][项項])"  # "B option", in Chinese
    r"|(?<![/,])(?<!, )(?=.\)))"  # B), but not the end of "(A/B)" or "(A, B)"
)
AFTER_MARKED = (
    r"(?:[)\]]|(?<![a-z])\b"  # a small letter needs its bracket: "b)", but not "option a"
    r"(?!(?:[,/]| or| and) ?[A-Z][,/)]|, [A-Z] (?:or|and) ))"  # not the start of "(A, B, C)"
)
# "A dog lies here" starts with an article, and "A is closer" with a choice.
ARTICLE = r"(?<![\w,] )A (?!(?:is|and|or|was|has|would|appears|seems|looks|because)\b)[a-z]"
# "I think" starts with a pronoun, and "I is closer" with the ninth choice.
PRONOUN = (
    r"I(?:'[a-rt-z]|, (?:however|too|personally|for one|therefore)\b"
    r"| (?!(?:is|and|or|has|appears|seems|looks|fits|matches|shows|because|since|as)\b)[A-Za-z])"
)
NOT_A_LABEL = r"(?<=\w\()[i-z]|i\) \w"  # "image(s)", "f(x)", and the numeral in "(i) it is red"
BEFORE_BARE = r"(?<![A-Z][.&])"  # not "Q&A" or "U.S.A"
OPERATOR = r" ?(?:[=<>≈≠≤≥+^×]|\\(?:approx|times|cdot|div|pm|[lgn]eq?|sim|equiv|c[ua]p|in|propto)\b)|\(\w\)"
AFTER_BARE = (
    r"(?![\w-]|'[a-rt-z]|\.[a-z]|\.[A-Z]\b"  # not "B-shaped", "D'Arcy" or "A.I.", but "B's"
    f"|{OPERATOR})"  # not "D = 3"
)

LETTER_AND_REST = re.compile(r"(?P<letter>[A-Z])(?: |[-.](?=[^\W\d]))?")
PIECE = re.compile(r"\d+|[^\W\d]+|[^ ]")  # a number, a word, a sign or a line break
LISTS = re.compile(  # what stands between "A, B" or "A or B"
    r"(?i)[ ,]{0,2}(?:(?:or|and|/|&|或者?|和|与|與|以?及) ?)?(?:boxed: )?"
)
VERB = re.compile(  # "B, A is too far" is no list
    r" (?:(?:is|was|does|looks|has)\b|不?是\w|不(?:正确|对|符合)|错误|位于)"
)


class Choice(NamedTuple):
    """What was read from a reply."""

    place: int | None  # which choice, from 0; None for no answer
    rule: str  # the rule that decided
    words: str = ""  # the words that it read


class Mention(NamedTuple):
    """A stretch of text that names a choice."""

    start: int
    end: int
    place: int  # which choice, from 0
    form: str  # "marked" for (B) or B), "text" for the choice's own words, "bare" for B


def mentions_in(text: str, choices: tuple[str, ...]) -> list[Mention]:
    """All mentions, from left to right."""
    return [_mention(found) for found in _pattern(choices).finditer(text)]


def mention_at(text: str, start: int, choices: tuple[str, ...]) -> Mention | None:
    """The mention that starts exactly here. A small letter counts too, if it ends the line."""
    small_letters = LETTERS[: len(choices)].lower()
    if re.match(rf"(?m)[{small_letters}]\.?$", text[start : start + 3]):
        return Mention(start, start + 1, small_letters.index(text[start]), "bare")
    found = _pattern(choices).match(text, start)
    readings = [_mention(found) if found else None, _letter_and_text(text, start, choices)]
    return max(filter(None, readings), key=lambda mention: mention.end, default=None)


def _letter_and_text(text: str, start: int, choices: tuple[str, ...]) -> Mention | None:
    """A letter and then that choice's text: "B right", or with no space "C3" and "C-40", where its start will do."""
    found = LETTER_AND_REST.match(text, start)
    if found is None or (place := LETTERS.index(found["letter"])) >= len(choices):
        return None
    own = PIECE.findall(choices[place].lower())
    written = PIECE.finditer(text, found.end(), found.end() + 300)
    same = list(takewhile(lambda pair: pair[0][0].lower() == pair[1], zip(written, own, strict=False)))
    if not any(piece.isalnum() for _, piece in same):
        return None
    end = same[-1][0].end()
    may_be_words = found[0].endswith(" ") or text[start + 1].islower()  # "A dog lies here", "An"
    if may_be_words and (len(same) < len(own) or text[end : end + 1] not in ".\n"):
        return None
    return Mention(start, end, place, "bare")


def starts_list(text: str, first: Mention, choices: tuple[str, ...]) -> bool:
    """Whether another choice follows this one at once, as in "A or B"."""
    gap = LISTS.match(text, first.end)
    second = mention_at(text, gap.end(), choices) if gap else None
    if gap is None or second is None or second.place == first.place:
        return False
    is_its_text = second.form == "text" or (first.form, second.form) == ("marked", "bare")
    if is_its_text and not gap[0].strip():  # "(B) A is closer"
        return False
    starts_clause = "," in gap[0] and VERB.match(text[second.end : second.end + 7])
    return not starts_clause


def _mention(found: re.Match[str]) -> Mention:
    """The mention that `_pattern` found. The name of the group that matched tells its form."""
    group = str(found.lastgroup)
    if group.startswith("text"):
        return Mention(found.start(), found.end(), int(group.removeprefix("text")), "text")
    place = LETTERS.index(found[group].upper())
    before = found.string[max(0, found.start() - 80) : found.start()]
    ends_aside = found[0][1:2] == ")" and before.rfind("(") > before.rfind(")")  # "(to the left of B)"
    return Mention(found.start(), found.end(), place, "bare" if ends_aside else group)


@functools.lru_cache(maxsize=1024)
def _pattern(choices: tuple[str, ...]) -> re.Pattern[str]:
    """The pattern for any mention of these choices, with the groups `marked`, `bare`, `text0`, `text1`, ..."""
    letter = f"[{LETTERS[: len(choices)]}]"
    # Where a choice's text is itself one of the letters, that letter means the choice that is listed under it.
    wordings = [NEVER if re.fullmatch(letter, choice.upper()) else _wording(choice) for choice in choices]

    # A letter takes along the text that follows it: "(B) the third image" is one mention.
    any_wording = "|".join(wordings)
    echo = rf"(?:[ ,:]{{0,2}}(?:{any_wording}){WORD_END})?"
    marked = f"{BEFORE_MARKED}(?!{PRONOUN}|{NOT_A_LABEL})(?P<marked>(?i:{letter})){AFTER_MARKED}{echo}"

    longest_first = sorted(range(len(choices)), key=lambda place: -len(choices[place]))
    texts = "|".join(f"(?P<text{place}>{wordings[place]})" for place in longest_first)

    bare = f"{BEFORE_BARE}(?!{ARTICLE}|{PRONOUN})(?P<bare>{letter}){AFTER_BARE}"
    return re.compile(f"{WORD_START}(?:{marked}|(?:{texts}){WORD_END}|{bare})", re.MULTILINE)


def _wording(choice: str) -> str:
    """A pattern for the ways in which a choice's text is written."""
    words = choice.lower().removeprefix("the ").split()
    if not words:
        return NEVER
    if len(words) == 2 and words[0] in ORDINALS:
        return _ordinal_wording(*words)
    if choice == "I":  # a Roman numeral
        return f"(?!{PRONOUN})I"
    if words in (["yes"], ["no"]):
        return rf"(?i:{words[0]})(?! (?!it\b|the\b|because\b|or\b)\w)"  # "no it is not", but not "no cat"
    if len(words) == 1 and words[0].removesuffix(".0").isdecimal():  # tables turn 2 into 2.0
        return _number_wording(words[0].removesuffix(".0"))
    if re.fullmatch(f"[{CJK}]", choice):  # one character is also a part of many words
        return rf"(?<!\w){choice}(?!\w)|(?<=[是为只个条张种辆]){choice}(?!\w)"
    escaped = " ".join(re.escape(word) for word in words)
    if choice[0].isdecimal():
        escaped = NUMBER_START + escaped
    if choice[-1].isdecimal():
        escaped += NUMBER_END
    pattern = f"(?i:(?:the )?{escaped})"
    if len(words) == 1:
        pattern += r"(?! (?:answer|choice|option|image|side)\b)"  # "right", but not "the right answer"
    return pattern


def _ordinal_wording(ordinal: str, noun: str) -> str:
    """For "the second image": also "the second one", "second or third" and "image 2"."""
    noun = re.escape(noun)
    number = ORDINALS.index(ordinal) + 1
    with_noun = f" (?:{noun}s?|one)"
    without_noun = r"(?=,| or | and |\.?$)"
    return f"(?i:(?:the )?{ordinal}(?:{with_noun}|{without_noun})|{noun} {number})"


def _number_wording(digits: str) -> str:
    """For "1": also "1.0" and "one", but not "the one", "0.1", "1.5", "one of" or "one-sided"."""
    if digits not in NUMBER_WORDS:
        return f"{NUMBER_START}{digits}{NUMBER_END}"
    spellings = f"{digits}|{NUMBER_WORDS[digits]}"
    if digits == "0":
        spellings += "|(?<=there are )no"
    return rf"(?<!the )(?<![第图] ){NUMBER_START}(?i:{spellings}){NUMBER_END}(?! of\b|-)"
