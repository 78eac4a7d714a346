"""How a short answer is scored against its keys, and how it is read out of a longer reply. See docs/vqa.md."""

import functools
import re
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from benchlib import marks

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
DIGITS = {word: str(number) for number, word in enumerate(WORDS)}
# For VQA accuracy. Taking the apostrophe out of "don't" makes the same texts equal as putting one into "dont".
VQA_WORDS = DIGITS | {"none": "0"}
PUNCTUATION = re.compile(r'[;/\[\]"{}()=+\\_><@`,?!-]')
CONTRACTION = re.compile(r"(?<=\wn)'(?=t\b)|'(?=(ve|ll|re|d|clock|am|all)\b)|(?<=hat|ere|who)'(?=s\b)")

STATED = re.compile(r"(?i)\\boxed\{(?:\\text\{)?([^{}]+)\}|\banswer\b[* ]{0,4}(?:is\b:?|:)[*\s]{0,9}(.+)")
SENTENCE_END = re.compile(r"(?<=[\w%)*][a-z\d%)*][.!?]) +(?=[A-Z])|\n")
HEDGE = re.compile(r"(?i)\b(?:not|cannot|never|or|than|between|over|under|above|below|unless|if)\b|n['’]t\b")
NUMBER = re.compile(r"(?<![\w.,:/-])-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?![\w/-]|[.,:]\d)")
MAX_READ = 2000  # characters at the end of a reply


def plain(text: str) -> str:
    return " ".join(text.lower().split())


def exact(answer: str, keys: Sequence[str]) -> float:
    return float(plain(answer) in map(plain, keys))


def relaxed(answer: str, keys: Sequence[str]) -> float:
    """ChartQA's: a number within 5% of a key that is not zero, or else the same text."""

    def matches(key: str) -> bool:
        given, wanted = _number(answer), _number(key)
        if given is None or not wanted:
            return answer.lower() == key.lower()
        return abs(given - wanted) / abs(wanted) <= 0.05

    return float(any(map(matches, keys)))


def _number(text: str) -> float | None:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None


def anls(answer: str, keys: Sequence[str]) -> float:
    """DocVQA's: the share of the longer text that needs no edit, for the best key. Under a half is nothing."""
    edits = [Levenshtein.distance(plain(answer), plain(key)) / max(len(answer), len(key)) for key in keys]
    return 1 - min(edits) if min(edits) <= 0.5 else 0.0


def vqa(answer: str, keys: Sequence[str]) -> float:
    """TextVQA's: full marks if three people agree, as a mean over leaving out each person in turn."""
    agrees = [_cleaned(key) == _cleaned(answer) for key in keys]
    return round(sum(min(1, (sum(agrees) - own) / 3) for own in agrees) / len(keys), 12)


@functools.lru_cache(64)
def _cleaned(text: str) -> str:
    """A sign goes where it ever stands beside a space, or if a number has a comma. Else it parts two words."""
    text = plain(text)
    has_comma = re.search(r"\d,\d", text)
    signs = {sign for sign in set(text) if has_comma or f"{sign} " in text or f" {sign}" in text}
    parted = PUNCTUATION.sub(lambda found: "" if found[0] in signs else " ", text)
    words = CONTRACTION.sub("", re.sub(r"\.(?!\d)", "", parted)).split()
    return " ".join(VQA_WORDS.get(word, word) for word in words if word not in ("a", "an", "the"))


def holds(reply: str, keys: Sequence[str]) -> bool:
    """Whether a key stands among other words."""
    return any(re.search(rf"(?<![\w.]){re.escape(plain(key))}(?!\.?\w)", plain(reply)) for key in keys)


def readings(reply: str, question: str, is_cut: bool) -> list[str]:
    """The reply, and then its answer with ever less around it. The key has no say, so luck cannot find it."""
    text = marks.unwrap(reply).strip()
    stated = ["".join(groups) for groups in STATED.findall(text[-MAX_READ:])]
    found = [text] if stated else [text, text.partition("\n\n")[0]]  # an answer before its explanation
    if is_cut and not stated:
        return found
    sentence = SENTENCE_END.split(stated[-1])[0] if stated else SENTENCE_END.split(text[-MAX_READ:])[-1]
    found.append(sentence)
    if verdict := re.match(r"(?i)\W{0,9}(yes|no)\**(?:[,.!:;]|$)", sentence if stated else text):
        found.append(verdict[1])
    elif not HEDGE.search(sentence):
        found += re.findall(r"^.*\b(?:is|are|was|were):? (.+)", sentence)
        bold = re.findall(r"\*\*(.+?)\*\*", sentence)
        found += bold if len(bold) == 1 else []
        numbers = _numbers(found[-1], question) or _numbers(sentence, question)
        found += numbers if len(numbers) == 1 else []
    return [text, *filter(None, (one.strip(' \t\r*`"“”').removesuffix(".").strip('*`"“”') for one in found))]


def _numbers(text: str, question: str) -> set[str]:
    """The numbers in a text, as digits or else as words. Of several, those that the question does not give."""
    text = text.lower().replace("−", "-")
    found = set(NUMBER.findall(text) or filter(None, map(DIGITS.get, re.findall(r"[\w-]+", text))))
    if len(found) > 1:
        found -= set(NUMBER.findall(question))
    return {number.replace(",", "") for number in found}
