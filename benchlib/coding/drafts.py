"""Tells reasoning that the token cap cut off from an answer, where no tag does."""

import re

from benchlib import marks
from benchlib.core import Reply

COMMENT = re.compile(r"(?:#|//|%|<!--).*")
CUT = "The token cap cut the reply while it was still reasoning, so its code is only a draft."


def deliberates(text: str) -> bool:
    """Whether the text, apart from comments in its code, is worded as thinking aloud."""
    return marks.deliberates(COMMENT.sub("", text))


def is_draft(reply: Reply) -> bool:
    """Whether the cap cut reasoning that has no tag, because the chat template opened it."""
    reasoned_elsewhere = reply.reasoning or reply.reasoning_tokens
    return reply.finish == "length" and not reasoned_elsewhere and deliberates(reply.text)
