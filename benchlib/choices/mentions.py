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
PUNCTUATION = str.maketrans(
    {"。": ". ", "！": "! ", "？": "? ", "，": ", ", "、": ", ", "【": "[", "】": "]", "’": "'"}
)
LISTING_COMMA = re.compile(r"、(?<=[A-Z)）]、)(?=[(（A-Z])")

REWRITES = {  # in this order
    r"\\(?:boxed|fbox)\b|<\|begin_of_box\|>": " boxed: ",
    r"<\|end_of_box\|>|\\(?:q?quad|[ ,;:!])": " ",  # spaces in LaTeX
    r"_(?<=[a-z]_)(?=[a-z])": " ",  # "final_answer"
    r"</?(?:s|b|strong|em|p|u)>"  # a tokenizer's start and end, and HTML
    r"|\\(?:text|math)[a-z]{0,4}|\\[()\[\]]"  # LaTeX: \textbf, \mathrm, \( and \[
    r"|[*_`$#{}\"“”「」]": "",  # Markdown, braces and quotes
    r"(?i)<(?:final ?)?answer>": "\nAnswer: ",
    r"(?i)</(?:final ?)?answer>": "\n",
    r"[Nn](?<!\w.)(?: ?/ ?|\.)[Aa]\b": "not applicable",
}
SCRIPT_CHANGES = re.compile(f"(?<=[{CJK}])(?=[A-Za-z0-9(])|(?<=[A-Za-z0-9)])(?=[{CJK}])")
BULLET = re.compile(r"^[-•>] ")


@functools.lru_cache(maxsize=1024)  # choices come again with every reply
def plain(text: str) -> str:
    """The text without markup, blank lines or doubled spaces. A box reads "boxed: B", and a tag "Answer: B"."""
    text = unicodedata.normalize("NFKC", LISTING_COMMA.sub("/", text).translate(PUNCTUATION))
    for pattern, replacement in REWRITES.items():
        text = re.sub(pattern, replacement, text)
    if not text.isascii():
        text = SCRIPT_CHANGES.sub(" ", text)
    lines = [BULLET.sub("", " ".join(line.split())) for line in text.splitlines()]
    return "\n".join(filter(None, lines))


NUMBERS = [
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty"),
]
NUMBER_WORDS = {str(number): word for number, word in enumerate(NUMBERS)} | {"0": "zero|(?<=there are )no"}
ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4}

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

SMALL_LETTER = re.compile(r"(?m)[a-z]\.?$")
LETTER_AND_REST = re.compile(r"[A-Z](?: |[-.](?=[^\W\d]))?")
PIECE = re.compile(r"\d+|[^\W\d]+|[^ ]")  # a number, a word, a sign or a line break
LISTS = re.compile(  # what stands between "A, B" or "A or B"
    r"(?i)[ ,]{0,2}(?:(?:or|and|/|&|或者?|和|与|與|以?及) ?)?(?:boxed: )?"
)
VERB = re.compile(  # "B, A is too far" is no list
    r" (?:(?:is|was|does|looks|has)\b|不?是\w|不(?:正确|对|符合)|错误|位于)"
)
Choices = tuple[str, ...]  # their plain texts, in the order of their letters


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


def before(text: str, position: int, length: int) -> str:
    """The stretch of text that ends here. Looking no further back keeps the work linear."""
    return text[max(0, position - length) : position]


def mentions_in(text: str, choices: Choices) -> list[Mention]:
    """All mentions, from left to right."""
    return list(map(_mention, _pattern(choices).finditer(text)))


def mention_at(text: str, start: int, choices: Choices) -> Mention | None:
    """The mention that starts exactly here. A small letter counts too, if it ends the line."""
    if SMALL_LETTER.match(text, start) and (place := LETTERS.index(text[start].upper())) < len(choices):
        return Mention(start, start + 1, place, "bare")
    found = _pattern(choices).match(text, start)
    readings = [found and _mention(found), _letter_and_text(text, start, choices)]
    return max(filter(None, readings), key=lambda mention: mention.end, default=None)


def _letter_and_text(text: str, start: int, choices: Choices) -> Mention | None:
    """A letter and then that choice's text: "B right", or with no space "C3" and "C-40", where its start will do."""
    found = LETTER_AND_REST.match(text, start)
    if found is None or (place := LETTERS.index(text[start])) >= len(choices):
        return None
    own = PIECE.findall(choices[place].lower())
    pairs = zip(PIECE.finditer(text, found.end(), found.end() + 300), own, strict=False)
    same = [written for written, _ in takewhile(lambda pair: pair[0][0].lower() == pair[1], pairs)]
    if not any(piece[0].isalnum() for piece in same):
        return None
    end = same[-1].end()
    may_be_words = text[start + 1] == " " or text[start + 1].islower()  # "A dog lies here", "An"
    if may_be_words and (len(same) < len(own) or text[end : end + 1] not in ".\n"):
        return None
    return Mention(start, end, place, "bare")


def starts_list(text: str, first: Mention, choices: Choices) -> bool:
    """Whether another choice follows this one at once, as in "A or B"."""
    gap = LISTS.match(text, first.end)
    if not gap or not (second := mention_at(text, gap.end(), choices)) or second.place == first.place:
        return False
    if not gap[0].strip():  # the second may be the first one's text: "(B) A is closer"
        return second.form != "text" and (first.form, second.form) != ("marked", "bare")
    return not ("," in gap[0] and VERB.match(text, second.end))


def _mention(found: re.Match[str]) -> Mention:
    """The mention that `_pattern` found. The name of the group that matched tells its form."""
    form, (start, end) = str(found.lastgroup), found.span()
    if form.startswith("text"):
        return Mention(start, end, int(form.removeprefix("text")), "text")
    earlier = before(found.string, start, 80)
    ends_aside = found[0][1:2] == ")" and earlier.rfind("(") > earlier.rfind(")")  # "(to the left of B)"
    return Mention(start, end, LETTERS.index(found[form].upper()), "bare" if ends_aside else form)


@functools.lru_cache(maxsize=1024)
def _pattern(choices: Choices) -> re.Pattern[str]:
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
    text = choice.lower().removeprefix("the ")
    words = list(map(re.escape, text.split()))
    digits = text.strip().removesuffix(".0")  # tables turn 2 into 2.0
    match words:
        case []:
            return NEVER
        case [ordinal, noun] if ordinal in ORDINALS:  # also "the second one", "second or third" and "image 2"
            alone = r"(?=,| or | and |\.?$)"
            return f"(?i:(?:the )?{ordinal}(?: (?:{noun}s?|one)|{alone})|{noun} {ORDINALS[ordinal]})"
        case ["yes" | "no"]:  # "no it is not", but not "no cat"
            return rf"(?i:{words[0]})(?! (?!it\b|the\b|because\b|or\b)\w)"
    if choice == "I":  # a Roman numeral
        return f"(?!{PRONOUN})I"
    if digits in NUMBER_WORDS:  # "1", "1.0" and "one", but not "the one", "0.1", "one of" or "one-sided"
        number = f"{NUMBER_START}(?i:{digits}|{NUMBER_WORDS[digits]}){NUMBER_END}"
        return rf"(?<!the )(?<![第图] ){number}(?! of\b|-)"
    if digits.isdecimal():
        return NUMBER_START + digits + NUMBER_END
    if re.fullmatch(f"[{CJK}]", choice):  # one character is also a part of many words
        return rf"(?<!\w){choice}(?!\w)|(?<=[是为只个条张种辆]){choice}(?!\w)"
    start, end = NUMBER_START if choice[0].isdecimal() else "", NUMBER_END if choice[-1].isdecimal() else ""
    pattern = f"(?i:(?:the )?{start}{' '.join(words)}{end})"
    if len(words) == 1:
        pattern += r"(?! (?:answer|choice|option|image|side)\b)"  # "right", but not "the right answer"
    return pattern
