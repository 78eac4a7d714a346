"""The extractor lives in `benchlib.choices`: in `extract`, `mentions` and `prose`."""

from benchlib.choices.extract import MARKUP, STATES, extract
from benchlib.choices.mentions import LISTS, NUMBERS, ORDINALS, Choice, Mention
from benchlib.choices.prose import (
    ASIDE,
    CLAUSE,
    CONCLUDES,
    CONTRAST,
    DECLINES,
    DENIES,
    PREFERS,
    SENTENCE,
    Claim,
)

__all__ = [
    "ASIDE",
    "CLAUSE",
    "CONCLUDES",
    "CONTRAST",
    "DECLINES",
    "DENIES",
    "LISTS",
    "MARKUP",
    "NUMBERS",
    "ORDINALS",
    "PREFERS",
    "SENTENCE",
    "STATES",
    "Choice",
    "Claim",
    "Mention",
    "extract",
]
