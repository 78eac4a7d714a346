"""Tells reasoning that the token cap cut off from an answer, where no tag does."""

import re

from benchlib.core import Reply

DELIBERATES = re.compile(
    r"(?im)(?:^|[.!?] |\bbut |\boh,? )(?:wait|hmm+|hold on|actually|alternatively, (?:maybe|perhaps|I))[,.!… ](?!for )"
    r"|\blet(?: me|'s) (?:re-?|double[- ])?(?:check|think|verify|consider|draft|try)\b(?! step)"
    r"|\A\s{0,3}(?:(?:okay|ok|alright|got it)[,.] (?:so|let|I need|the user)|we need to|the user (?:wants|asks))"
    r"|等等[,，。]|等一下|嗯|不对[,，。]"
)
COMMENT = re.compile(r"(?:#|//|%|<!--).*")
CUT = "The token cap cut the reply while it was still reasoning, so its code is only a draft."


def deliberates(text: str) -> bool:
    """Whether the text, apart from comments in its code, is worded as thinking aloud."""
    return bool(DELIBERATES.search(COMMENT.sub("", text)))


def is_draft(reply: Reply) -> bool:
    """Whether the cap cut reasoning that has no tag, because the chat template opened it."""
    reasoned_elsewhere = reply.reasoning or reply.reasoning_tokens
    return reply.finish == "length" and not reasoned_elsewhere and deliberates(reply.text)
