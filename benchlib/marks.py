"""The marks that models put into their text: around their reasoning, around their answer, and at its end.

docs/choices.md lists them. The work is linear in the length of the text.
"""

import json
import re
from collections.abc import Sequence

# Marks around reasoning.
THINK = r"(?:[a-z]{1,12}[:_])?(?:think|thinking|thoughts?|reasoning|scratchpad)"  # also "seed:think"
OPENS = (
    rf"(?i:<\|?{THINK}\|?>|◁think▷|\[think(?:ing)?\]|<\|(?:begin_of|start)_{THINK}\|>)"
    r"|<\|channel>(?:thought|analysis)|<unused94>(?:thought)?|<\|inner_prefix\|>|<start_working_out>"
    r"|(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary)(?:<\|message\|>)?"  # harmony
    r"|\A\s{0,3}analysis(?=[A-Z][a-z]{0,20}[ ,:'’]{1,2}\w|(?s:.*)assistantfinal)"  # harmony without its tokens
)
CLOSES = (
    rf"(?i:<\|?/{THINK}\|?>|◁/think▷|\[/think(?:ing)?\]|<\|end(?:_of)?_{THINK}\|>)"
    r"|<channel\|>|<unused95>|<\|inner_suffix\|>|<end_working_out>|\[BEGIN FINAL RESPONSE\]"
    r"|(?:<\|end\|>\s?)?(?:<\|start\|>assistant)?<\|channel\|>final[^\n]{0,30}?<\|message\|>"
    r"|(?<! )assistantfinal|assistantfinal(?! [a-z=])"
)

# A tokenizer's own marks, which some servers leave in the text.
TOKEN = (
    r"<\|(?:im_end|endoftext|end_of_text|end_of_turn|eot_id|eom_id|eot|eos|end|return|user|assistant"
    r"|(?:begin|end)_of_(?:box|solution)|(?:START|END)_RESPONSE|END_OF_TURN_TOKEN)\|>"
    r"|<[|｜]end▁of▁sentence[|｜]>|<(?:end_of_turn|end_of_utterance|eos|pad|seed:eos|turn\|)>"
    r"|\[END FINAL RESPONSE\]|\[\|endofturn\|\]"
)
NEXT_TURN = r"(?:<\|im_start\|>|<start_of_turn>|<\|turn>|<\|start_header_id\|>)user(?s:.*)"

# Text in which a mark is only text.
QUOTED = (
    r"(?ms:^ {0,8}```.*?^ {0,8}```)"  # a block of code
    r"|(?msi:^<(?P<root>html|svg)\b.*?(?:</(?P=root)>|(?=<\|)|\Z))"  # a page or a drawing
    r"|(?<!`)`[^`\n]{1,200}`"
    r'|(?<![\w"\\])[rbf]?"(?:[^"\\\n]|\\.){0,400}"(?!\w)'
    r"|(?<![\w'])[rbf]?'[^'\n]{0,200}'(?!\w)"
)
REASONING_MARK = re.compile(f"(?P<closes>{CLOSES})|(?P<opens>{OPENS})|{QUOTED}")
CLOSING_MARK = re.compile(CLOSES)
TOKEN_MARK = re.compile(f"(?P<token>{TOKEN}|{NEXT_TURN})|{QUOTED}")
SIGNS = ("<", "[", "◁", "assistantfinal", "analysis")  # every mark holds one of these
MAY_HAVE_MARK = re.compile(  # most replies have none, and this finds that out quickly
    r"[<\[◁][\w|/:]{0,20}?(?i:think|thought|reasoning|scratchpad|channel|unused9|inner_|working_out|begin final)"
    r"|assistantfinal|\A\s{0,3}analysis"
)
MAX_PASSES = 5

# The wording of reasoning that has no mark.
DELIBERATES = re.compile(
    r"(?im)(?:^|[.!?] |\bbut |\boh,? )(?:wait|hmm+|hold on|actually|on second thought)[,.!… ](?!for )"
    r"|\b(?:wait|hmm+)(?:[,…]|\.\.\.)|\balternatively, (?:maybe|perhaps|I)\b"
    r"|\blet(?: me|'s) (?:re-?|double[- ])?(?:check|think|verify|consider|confirm|examine|draft|try)\b(?! step)"
    r"|\A\s{0,3}(?:(?:okay|ok|alright|got it)[,.] (?:so|let|I need|the user)|we need to|the user (?:wants|asks))"
    r"|等等[,，.。!]|等一下|嗯|不对[,，.。!]|再(?:仔细)?(?:想|看|检查|确认)"
)

# Marks around the answer.
ANSWER_TAG = re.compile(r"(?i)<(?P<closes>/)?(?:(?:final[_ -]?)?answer|solution|conclusion|choice)>")
WRAPPER = re.compile(f"{ANSWER_TAG.pattern}|{QUOTED}")
OBJECT_START = re.compile(r'(?m)^ ?\{(?=\s{0,20}")')
MAX_OBJECTS = 10
ANSWER_KEYS = (
    "final_answer",
    "answer",
    "correct_answer",
    "selected_option",
    "choice",
    "option",
    "prediction",
)
CODE_KEYS = ("code", "python_code", "solution", "python", "program", "final_answer", "answer")


def split(text: str) -> tuple[str, str]:
    """What a reply says, and what it thought on the way. Splitting what it says changes nothing more."""
    if not any(sign in text for sign in SIGNS):
        return text, ""
    thoughts = []
    for _ in range(MAX_PASSES):  # taking a mark out can uncover another
        said, thought = split_reasoning(text)
        said = _without_tokens(said)
        thoughts.append(thought)
        if said == text:
            return said, "\n".join(thoughts).strip()
        text = said
    return "", "\n".join([*thoughts, text]).strip()


def split_reasoning(text: str) -> tuple[str, str]:
    """As `split`, but a tokenizer's marks stay."""
    said, thought = _split_at_think(text)
    said, further_thought = _split_at_other_marks(said)
    return said, (thought + further_thought).strip()


def deliberates(text: str) -> bool:
    """Whether the text is worded as thinking aloud.

    Where the chat template opens the reasoning and the token cap cuts it, there is no mark to go by.
    """
    return bool(DELIBERATES.search(text))


def unwrap(text: str, keys: Sequence[str] = ANSWER_KEYS) -> str:
    """The part of a reply that is marked as its answer, or else the whole text.

    That part is what the last `<answer>` or `<solution>` holds, and then the value under the first of `keys`
    in a JSON object that starts a line. It may still have prose and fences. For code, search
    `unwrap(reply.text, CODE_KEYS)` first, and `reply.text` if that holds none.
    """
    inner = wrapped(text) or text
    return json_value(inner, keys) or inner


def wrapped(text: str) -> str:
    """What the last `<answer>`, `<final_answer>` or `<solution>` holds, closed or not. "" if there is none."""
    if not ANSWER_TAG.search(text):
        return ""
    inner = ""
    start = None
    for mark in WRAPPER.finditer(text):
        if not mark[0].startswith("<") or mark["root"]:  # quoted
            continue
        if not mark["closes"]:
            start = mark.end()
        elif start is not None:
            inner = text[start : mark.start()]
            start = None
    if start is not None and text[start:].strip():
        return text[start:]
    return inner


def json_value(text: str, keys: Sequence[str]) -> str:
    """The text or number under the first of `keys` in the last JSON object that has one. "" if there is none."""
    decoder = json.JSONDecoder(strict=False)  # models break lines inside strings
    starts = [found.end() - 1 for found in OBJECT_START.finditer(text)]
    for start in reversed(starts[-MAX_OBJECTS:]):
        try:
            fields, _ = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        by_name = {_squeezed(name): value for name, value in fields.items()}
        for key in keys:
            value = by_name.get(_squeezed(key))
            if isinstance(value, str | int | float):
                return str(value)
    return ""


def _squeezed(key: str) -> str:
    """One spelling for "final_answer", "Final Answer" and "finalAnswer"."""
    return key.lower().replace("_", "").replace(" ", "")


def _split_at_think(text: str) -> tuple[str, str]:
    """`<think>` counts wherever it stands. What is left goes into later requests, so into their cache keys."""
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
    return "".join(said), "".join(thought)


def _split_at_other_marks(text: str) -> tuple[str, str]:
    """The other marks count outside code and quotes. One that is never closed must start a line."""
    if not MAY_HAVE_MARK.search(text):
        return text, ""
    said: list[str] = []
    thought: list[str] = []
    last_closing = max((found.start() for found in CLOSING_MARK.finditer(text)), default=-1)
    position = 0
    while mark := REASONING_MARK.search(text, position):
        said.append(text[position : mark.start()])
        position = mark.end()
        closing = CLOSING_MARK.search(text, position) if mark["opens"] and position <= last_closing else None
        if mark["closes"]:  # the chat template opened the section
            thought += said
            said = []
        elif closing:
            thought.append(text[position : closing.start()])
            position = closing.end()
        elif mark["opens"] and _starts_line(text, mark.start()):
            return "".join(said), "".join(thought) + text[position:]
        else:
            said.append(mark[0])
    return "".join(said) + text[position:], "".join(thought)


def _starts_line(text: str, position: int) -> bool:
    before = text[max(0, position - 4) : position].rstrip(" ")
    return before.endswith("\n") or (position <= 4 and not before)


def _without_tokens(text: str) -> str:
    """The text without a tokenizer's marks, and without the turns that a model went on to invent."""
    if re.search(f"{TOKEN}|{NEXT_TURN}", text):
        text = TOKEN_MARK.sub(lambda found: "" if found["token"] else found[0], text)
    if not text.rstrip().endswith("</s>") or "<s>" in text[1:]:  # in HTML, it ends struck-out text
        return text
    return text.replace("</s>", "").removeprefix("<s>")
