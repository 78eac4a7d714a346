"""Brings a reply, and the choices' texts, into the one plain form that the rules read."""

import re
import unicodedata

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


def plain(text: str) -> str:
    """The text without markup, blank lines or doubled spaces. A box reads "boxed: B", and a tag "Answer: B"."""
    if not text.isascii():
        text = LISTING_COMMA.sub("/", text).translate(PUNCTUATION)
        text = unicodedata.normalize("NFKC", text)
    text = BOX.sub(" boxed: ", text).replace("<|end_of_box|>", " ")
    text = MARKUP.sub("", SPACE.sub(" ", text))
    text = CLOSING_TAG.sub("\n", ANSWER_TAG.sub("\nAnswer: ", text))
    text = NOT_APPLICABLE.sub("not applicable", text)
    if not text.isascii():
        text = SCRIPT_CHANGE.sub(" ", text)
    lines = [BULLET.sub("", " ".join(line.split())) for line in text.splitlines()]
    return "\n".join(line for line in lines if line)
