"""The extractor lives in `benchlib.choices`."""

from benchlib.choices.extract import extract
from benchlib.choices.mentions import LISTS, NUMBERS, ORDINALS, Choice, Mention
from benchlib.choices.plain import MARKUP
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
from benchlib.choices.statements import STATES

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
