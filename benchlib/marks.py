"""The marks that models put into their text: around their reasoning, and at its end."""

import re


def split(text: str) -> tuple[str, str]:
    """What a reply says, and what it thought on the way."""
    said: list[str] = []
    thought: list[str] = []
    thinking = False
    for piece in re.split("(</?think>)", text):
        if piece == "<think>":
            thinking = True
        elif piece == "</think>":
            if not thinking:  # the chat template opened the section
                thought += said
                said = []
            thinking = False
        elif thinking:
            thought.append(piece)
        else:
            said.append(piece)
    return "".join(said), "".join(thought).strip()
