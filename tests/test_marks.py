"""Reasoning, answer wrappers and a tokenizer's marks."""

import json
import random

import pytest

from benchlib import Reply, marks

PAIRS = {
    "think": ("<think>", "</think>"),
    "capitals": ("<THINK>", "</THINK>"),
    "thinking": ("<thinking>", "</thinking>"),
    "thought": ("<Thought>", "</Thought>"),
    "reasoning": ("<reasoning>", "</reasoning>"),
    "kimi": ("◁think▷", "◁/think▷"),
    "mistral": ("[THINK]", "[/THINK]"),
    "seed": ("<seed:think>", "</seed:think>"),
    "gemma": ("<|channel>thought\n", "<channel|>"),
    "medgemma": ("<unused94>thought\n", "<unused95>"),
    "cohere": ("<|START_THINKING|>", "<|END_THINKING|>"),
    "open-thoughts": ("<|begin_of_thought|>", "<|end_of_thought|>"),
    "harmony": ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    "bare-harmony": ("analysis", "assistantfinal"),
}
DRAFT = "We think it's A.\n```python\nx = 1\n```\nNo."


@pytest.mark.parametrize(("opens", "closes"), PAIRS.values(), ids=PAIRS)
def test_reasoning_is_split_off(opens, closes):
    assert marks.split(f"{opens}{DRAFT}{closes}B") == ("B", DRAFT)
    assert marks.split(f"{DRAFT}{closes}B") == ("B", DRAFT)
    assert marks.split(f"{opens}{DRAFT}") == ("", DRAFT)


def test_several_sections():
    assert marks.split("<thought>a</thought>One. <thought>b</thought>Two.") == ("One. Two.", "ab")


def test_the_space_after_think_stays_since_cache_keys_hash_it():
    assert Reply("<think>\na\n</think>\n\nA graph.\n").text == "\n\nA graph.\n"


@pytest.mark.parametrize(
    "text",
    [
        "B<|im_end|>",
        "<|begin_of_box|>B<|end_of_box|>",
        "B<end_of_turn><eos>",
        "<s>B</s></s>",
        "B<|eot_id|>",
        "B<｜end▁of▁sentence｜>",
        "<|channel|>final<|message|>B<|return|>",
        "B<|im_end|><|im_start|>user\nAnd now? A",
    ],
    ids=range(8),
)
def test_tokens_are_no_part_of_the_answer(text):
    assert (Reply(text).text, Reply(text).raw) == ("B", text)


@pytest.mark.parametrize(
    "text",
    [
        "analysis of the picture shows B",
        "Analysis: B is closer.",
        "analysisResult = 3",
        "I use no <thinking> tags. B",
        "The tag `</thinking>` ends it.",
        "```python\n# <reasoning> and </reasoning>\nEND = '<|im_end|>'\n```",
        "def solution(x):\n    return x.split(\"a </thought> b\")[0] + '<|im_end|>'",
        "def solution(table, think):\n    return table[think]",
        "<html>\n<thought>Hm</thought>\n</html>",
        "<p>Was <s>5</s>",
        "\\draw[<|-|>] (0,0) -- (1,1);",
    ],
    ids=range(11),
)
def test_innocent_text_stays(text):
    assert marks.split(text) == (text, "")


def test_splitting_twice_changes_nothing():
    pieces = [mark for pair in PAIRS.values() for mark in pair]
    pieces += ["\n", "```", '"', "'", "`", "B", " ", "</s>", "<s>", "<|im_end|>", "<thi", "nk>", "<svg"]
    generator = random.Random(0)
    for _ in range(3000):
        said, _ = marks.split("".join(generator.choices(pieces, k=8)))
        assert marks.split(said) == (said, "")


CODE = 'def solution():\n    return "<answer>"\n'
WRAPPED = {
    "answer": f"Draft.<answer>{CODE}</answer> Done.",
    "last": f"<solution>pass</solution><SOLUTION>{CODE}</SOLUTION>",
    "open": f"<final_answer>{CODE}",
    "json": json.dumps({"answer": "See the code.", "Code": CODE}),
    "fenced": f"Here:\n```json\n{json.dumps({'solution': CODE}, indent=2)}\n```",
    "both": f"<answer>{json.dumps({'code': CODE})}</answer>",
    "neither": CODE,
}


@pytest.mark.parametrize("text", WRAPPED.values(), ids=WRAPPED)
def test_unwrap(text):
    assert marks.unwrap(text, marks.CODE_KEYS) == CODE


def test_a_dict_inside_code_is_no_wrapper():
    code = 'def solution():\n    return [\n        {"code": "x"}\n    ]'
    assert marks.unwrap(code, marks.CODE_KEYS) == code
