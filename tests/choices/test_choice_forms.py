"""The shapes in which current models answer. The replies and their right values are model-written."""

import json
import runpy
from pathlib import Path

import pytest
from choice_benches import POINTS, graded

from benchlib import Reply
from benchlib.choices import verdicts

CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_bytes().splitlines()]
WALK = "(A) sits on the handle.\n(B) sits on the spout.\n(C) sits on the lid.\n(D) sits on the base.\n\n"
CHINESE_WALK = "(A) 图A：三角形。\n(B) 图B：圆形。\n(C) 图C：方形。\n(D) 图D：星形。\n\n"
MEAN_B = [
    "Answer: B\n\\boxed{D \\approx 3}",
    "Answer: B\n$\\boxed{D = 3}$",
    "Answer: B. \\boxed{A_1}",
    "Answer: B \\boxed{C^2}",
    "Answer: B\n\\boxed{A \\cup C}",
    "Answer: B\n\\boxed{D≈3}",
    "Answer: B\n\\boxed{C(x)}",
    "Answer: B\n\\boxed{D - 3}",
    "Answer: B\n\\boxed{A/2}",
    "Answer: B\n\\boxed{D \\text{ is } 3 m}",
    "Answer: B\n\\boxed{D_{max}}",
    "Answer: B\n\\boxed{A'}",
    "\\boxed{B}\\quad \\text{done}",
    "\\[ \\boxed{\\text{B. the third}} \\]",
    "$$\\boxed{B}$$",
    "\\boxed{\\mathrm{B}}",
    "\\boxed{\\left(B\\right)}",
    "\\boxed{\\text{Option B}}",
    "A is far.\n**Final Answer**\n\\[ \\boxed{\\text{图B}} \\]",
    "A is far. \\boxed{B\\text{更近}}",
    "A? <|begin_of_box|>(B) foo<|end_of_box|> is it, not C",
    "The answer is (B). The reason is: A is too far.",
    "Answer: B. If it were mirrored, the answer would be A.",
    "Answer: B\nActually, point A is on the wall.",
    "Answer: B\nWait, let me check: A is more to the left. Yes.",
    "The answer is A. Wait, that's wrong. It's B.",
    "A\n\nCorrection: B",
    "The answer is A. Hmm, no, it should be B.",
    "Answer: B. A common wrong answer is A.",
    "<answer>B</answer> The answer is A in the example.",
    "<ANSWER>b</ANSWER>",
    "<solution>A is far.</solution>\nAnswer: B",
    "<solution>B</solution>",
    "<answer>\n(B)\n",
    '```json\n{\n  "analysis": "the answer is A?",\n  "finalAnswer": "(B)"\n}\n```',
    '{"answer": "B", "why": "I first thought the answer is A."}',
    '{"answer": ["B"]}',
    '{"answer": {"letter": "B", "text": "x"}, "not": "A"}',
    'Here: {"choice": "B", "note": "A is far"}',
    '[{"answer":"B"}]',
    '{"answer": "b"}',
    '{"prediction": "B", "reason": "A is far"}',
    "answer: B\nreason: A is far",
    "<choice>B</choice> since A is far",
    WALK + "B",
    WALK + "So, B.",
    WALK + "The best match is (B).",
    WALK + "Option B is the correct answer.",
    WALK + "B is correct.",
    WALK + "I'd go with B",
    WALK + "Final: B",
    WALK + "**Answer**\nB",
    WALK + "My pick is B.",
    WALK + "The correct one is B.",
    WALK + "Result: (B)",
    WALK + "=> B",
    WALK + "[[B]]",
    WALK + "I would say (B).",
    WALK + "The closest option would be:\n\n(B) foo",
    WALK + "This makes (B) the right choice.",
    WALK + "Conclusion: Point B is the match.",
    CHINESE_WALK + "答案：Ｂ",
    CHINESE_WALK + "故选B。",
    CHINESE_WALK + "故选：B．",
    CHINESE_WALK + "【答案】B",
    CHINESE_WALK + "答案 B",
    CHINESE_WALK + "选B",
    CHINESE_WALK + "选择 (B)。",
    CHINESE_WALK + "正確答案為（B）",
    CHINESE_WALK + "最符合规律的是图B。",
    CHINESE_WALK + "所以，图B是正确答案。",
    CHINESE_WALK + "B选项正确。",
    CHINESE_WALK + "我认为是B。",
    CHINESE_WALK + "综上，应该选择B选项。",
    CHINESE_WALK + "**最终答案**\n\nB",
    CHINESE_WALK + "答案不是A，而是B。",
    CHINESE_WALK + "正确的选项是：B. 图B",
    CHINESE_WALK + "因此，与其他图形不同的是(B)。",
    CHINESE_WALK + "因此，没有出现的数字是(B) 7。",
    CHINESE_WALK + "结论：B",
    CHINESE_WALK + "根据以上分析，选项B最合适。",
    CHINESE_WALK + "答案是第三张图片（B）。",
    CHINESE_WALK + "答案是图片B",
    CHINESE_WALK + "答案：B\n解析：A选项错误，C选项错误。",
    CHINESE_WALK + "问号处应填入图B。",
    "B更近",
    "B 图B",
    "B. 第三张图片",
    "B、第三张",
    "(B)B",
    "（B） C",
    "(B) 不一样",
    "(B) 不是",
    "(B) No, they differ",
    "B点比A点更近。",
    "A点较远，B点更近。",
    "与A相比，B更近。",
    "答案是B，而不是A。",
    "答案是B。A是错误答案。",
    "A. 错误\nB. 正确\nC. 错误",
    "B 4",
    "Ｂ",
    "B．猫",
    "答案是A。等等，不对，应该是B。",
    "选项B：不一样大",
    "Ответ: B. A далеко",
    "La respuesta correcta es la B. A está lejos.",
    "A는 멀다. 정답은 B입니다.",
    "A é longe. A resposta é B.",
    "Die richtige Antwort lautet: (B), nicht A",
]
NAME_THE_SECOND = [
    ("狗", ["猫", "狗", "两只鸟", "不一样"]),
    ("图中是一只狗。", ["猫", "狗", "两只鸟", "不一样"]),
    ("答案是狗", ["猫", "狗", "两只鸟", "不一样"]),
    ("答案：狗。不是猫。", ["猫", "狗", "两只鸟", "不一样"]),
    ("否", ["是", "否"]),
    ("不是", ["是", "不是"]),
    ("不一样", ["一样", "不一样"]),
    ("两根香蕉不一样。", ["一样", "不一样"]),
    ("N/A", ["x", "N/A"]),
    ("It looks like B is farther.", ["A is farther", "B is farther"]),
    ('{"answer": 0}', ["3", "0", "2", "1"]),
    ('{"answer": false}', ["true", "false"]),
    ("图中有0只猫", ["3", "0", "2", "1"]),
    ("Answer: A is on the hill and B is near, so B is closer.", ["A is closer", "B is closer"]),
    ("C++", ["C", "C++"]),
    ("x_y", ["x", "x_y"]),
    ("$5", ["$50", "$5"]),
    ("a*b", ["ab", "a*b"]),
    ("-3", ["3", "-3"]),
    ("Answer: -3", ["3", "-3"]),
    ("Answer: 1/2", ["1", "1/2"]),
    ("C#", ["C", "C#"]),
    ("Answer: x + 1", ["x", "x + 1"]),
    ("Answer: B\n\\boxed{3 \\times 4}", ["3", "0", "2", "1"]),
]
NO_ANSWER = [
    "N/A",
    "n/a",
    "N.A.",
    "Answer: N/A",
    "\\boxed{N/A}",
    "\\boxed{\\text{N/A}}",
    '{"answer": "N/A", "why": "Point A is hidden"}',
    '{"answer": null}',
    "N/A - the image is missing",
    "NA",
    "Q&A",
    "A/B",
    "A/C",
    "The U.S.A. flag",
    "\\boxed{A} or \\boxed{B}",
    "答案是A或B",
    "答案：AC",
    "无法确定。",
    "答案不是A。",
    "抱歉，我无法判断A和B哪个更近。",
    WALK,
    CHINESE_WALK,
    "<answer>A or B</answer>",
    "<answer></answer>",
    "<answer>none</answer>",
    "Is the answer A?",
    "A.I. cannot see",
    "\\boxed{D \\approx 3}",
]
DRAFTS = [
    "So the answer is A? Wait,",
    "The answer is A. Wait, let me",
    "Let's see. The answer is A. But the corner",
    "Okay, so the user asks. The answer is A. The corner of",
    "Maybe the answer is A, since the",
    "First I look. I think the answer is (A). Let me look at the",
    "A? Hmm, no",
    "Looking at it. So answer: A. However, C",
    "嗯，答案是A？等等，",
    "先看图。所以答案是A。但是我再",
    "The edge fits. So the answer is A. Now look at point C: it",
    "The edge fits. I'd pick A. Let me double-check the",
    "(A) is on the wall, and (B)",
    "The edge fits, so the answer is A, or maybe",
    "The user wants the point. The answer is A. Checking B next: the",
    "The edge fits. The answer is A. No, that",
]
ANSWERED_BEFORE_THE_CUT = [
    "The answer is (B). It lies on the",
    "(B), but the light",
    "The spout fits. Final answer: B\n\nExplanation: the",
    "<think>Hmm, wait.</think>The answer is B because",
    "The answer is B. The answer is B. The answer is B. ",
    "答案是B，因为",
    "<answer>B</answer> and",
    "\\boxed{B}. However, the",
    '{"answer": "B", "reason": "the',
    "The spout fits. The answer is (B). Point A is near, but the",
]


def misread(texts, choices, place, finish="stop"):
    return [text for text in texts if verdicts.read(Reply(text, finish=finish), choices).place != place]


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_a_case_is_read(case):
    grade = graded(Reply(case["reply"], finish=case["finish"]), case["choices"])
    assert grade.extracted == (f"({case['right']})" if case["right"] else None)


@pytest.mark.parametrize("choices", [POINTS, [""] * 5], ids=["known", "unknown"])
def test_letters_are_read_with_and_without_the_choices(choices):
    assert misread(MEAN_B, choices, 1) == []
    assert misread(NO_ANSWER, choices, None) == []


def test_a_choice_is_read_by_its_text():
    assert [text for text, choices in NAME_THE_SECOND if misread([text], choices, 1)] == []


def test_a_draft_that_was_cut_off_is_truncated():
    assert {graded(Reply(text, finish="length")).status for text in DRAFTS} == {"truncated"}
    assert misread(ANSWERED_BEFORE_THE_CUT, POINTS, 1, finish="length") == []


@pytest.mark.slow
def test_agreement_with_manbench(shared):
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "manbench_extractor.py"))
    rows = script["compare"](script["replies"](shared / "manbench"))
    english = script["agreement"](rows[rows.language == "english"])
    chinese = script["agreement"](rows[rows.language == "chinese"])
    assert english["same %"] >= 97.5
    assert english["another %"] <= 0.6
    assert chinese["same %"] >= 95
    assert chinese["another %"] <= 1
