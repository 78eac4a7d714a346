"""The marks that models put into their text: around their reasoning, around their answer, and at its end.

docs/choices.md gives the rules. The work is linear in the length of the text.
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
# `<think>` counts wherever it stands, and the other marks only outside code and quotes.
THINK_MARK, THINK_END = re.compile("(?P<closes></think>)|(?P<opens><think>)"), re.compile("</think>")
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
ANSWER_TAG = r"(?i)(?:(?P<closes></)|(?P<opens><))(?:(?:final[_ -]?)?answer|solution|conclusion|choice)>"
WRAPPER = re.compile(f"{ANSWER_TAG}|{QUOTED}")
OBJECT_START = re.compile(r'(?m)^ ?\{(?=\s{0,20}")')
MAX_OBJECTS = 10
# Keys are compared in lower case, without spaces and underscores.
ANSWER_KEYS = ("finalanswer", "answer", "correctanswer", "selectedoption", "choice", "option", "prediction")
CODE_KEYS = ("code", "pythoncode", "solution", "python", "program", "finalanswer", "answer")


def split(text: str) -> tuple[str, str]:
    """What a reply says, and what it thought on the way. Splitting what it says changes nothing more."""
    if not any(sign in text for sign in SIGNS):
        return text, ""
    thoughts = ""
    for _ in range(MAX_PASSES):  # taking a mark out can uncover another
        said, thought = split_reasoning(text)
        said = _without_tokens(said)
        thoughts += f"{thought}\n"
        if said == text:
            return said, thoughts.strip()
        text = said
    return "", (thoughts + text).strip()


def split_reasoning(text: str) -> tuple[str, str]:
    """As `split`, but a tokenizer's marks stay."""
    if not MAY_HAVE_MARK.search(text):
        return text, ""
    said, thought = _split_at(text, THINK_MARK, THINK_END)
    said, further_thought = _split_at(said, REASONING_MARK, CLOSING_MARK)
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
    inner, start = "", None
    for mark in WRAPPER.finditer(text) if re.search(ANSWER_TAG, text) else []:
        if mark["opens"]:
            start = mark.end()
        elif mark["closes"] and start:
            inner, start = text[start : mark.start()], None
    return text[start:] if start and text[start:].strip() else inner


def json_value(text: str, keys: Sequence[str]) -> str:
    """The text or number under the first of `keys` in the last JSON object that has one. "" if there is none."""
    decoder = json.JSONDecoder(strict=False)  # models break lines inside strings
    for found in reversed(list(OBJECT_START.finditer(text))[-MAX_OBJECTS:]):
        try:
            fields, _ = decoder.raw_decode(text, found.end() - 1)
        except (ValueError, RecursionError):
            continue
        by_name = {re.sub("[_ ]", "", name.lower()): value for name, value in fields.items()}
        for key in keys:
            if isinstance(value := by_name.get(key), str | int | float):
                return str(value)
    return ""


def _split_at(text: str, marks: re.Pattern[str], ends: re.Pattern[str]) -> tuple[str, str]:
    """What lies outside and inside these marks. The first goes into later requests, so into their cache keys."""
    said = thought = ""
    last_end = max((end.start() for end in ends.finditer(text)), default=-1)
    position = 0
    while mark := marks.search(text, position):
        said += text[position : mark.start()]
        position = mark.end()
        if mark["closes"]:  # the chat template opened the section
            thought += said
            said = ""
        elif mark["opens"] and position <= last_end and (end := ends.search(text, position)):
            thought += text[position : end.start()]
            position = end.end()
        elif mark[0] == "<think>" or (mark["opens"] and _starts_line(text, mark.start())):  # never closed
            return said, thought + text[position:]
        else:
            said += mark[0]
    return said + text[position:], thought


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
