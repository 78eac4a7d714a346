"""Reasoning and answer marks in BlinkCode's replies and verdicts, and the authors' own rules."""

import json

import pytest
from loopback import completion, prompt_of

import benchlib as bl
from benchlib import files
from benchlib.benchmarks import blinkcode
from benchlib.benchmarks.blinkcode.extract import figure_code, says_keep
from benchlib.grading import render

FIGURES = {
    "SVG": '<svg viewBox="0 0 2 2">\n<circle cx="1" cy="1" r="1"/></svg>',
    "Webpage": '<html lang="en">\n<p>Hi</p></html>',
    "TikZ": "\\documentclass{standalone}\n\\begin{document}x\\end{document}",
    "Matplotlib": "import matplotlib.pyplot as plt\nplt.plot([1, 2])",
}
needs_svg = pytest.mark.skipif(bool(render.missing("SVG")), reason="needs resvg")


@pytest.mark.parametrize("kind", FIGURES)
def test_marks_are_no_part_of_a_figure(kind):
    code = FIGURES[kind]
    draft = f"```\n{code.replace('1', '9').replace('Hi', 'No').replace('}x', '}y')}\n```\n"
    for text in [
        f"<|begin_of_box|>{code}<|end_of_box|>",
        f"{code}<|im_end|>",
        f"{draft}<answer>{code}</answer>",
        f"[THINK]\n{draft}[/THINK]{code}",
        f"```\n{code}\n```\n<answer>Done.</answer>",
        json.dumps({"code": code}),
    ]:
        assert figure_code(kind, bl.Reply(text).text) == code, text


@pytest.mark.parametrize("task_id", ["GSM8K-V_s1", "VP_s1", pytest.param("SVG_s1", marks=needs_svg)])
def test_a_draft_that_the_cap_cut_is_truncated(task_id):
    bench = bl.load("blinkcode", ids=task_id)
    code = bench[0].hidden.get("solution", bench[0].reference)
    reply = bl.Reply(f"```\n{code}\n```\nWait, is that", finish="length")
    assert bench.grade(bench[0], reply).status == "truncated"


def test_keeping_an_answer():
    for text in [
        "<thinking>true?</thinking>false",
        "It draws well.\n<answer>False</answer>",
        "<|begin_of_box|>false<|end_of_box|>",
        '{"answer": false}',
        "False.\nLet me check once more: it is right.",
    ]:
        assert says_keep(text), text
    for text in ["◁think▷false?◁/think▷true\n...", "Okay, so I say false if it is right. Wait, the"]:
        assert not says_keep(text), text


def judged(server, verdict, prompts="kit"):
    server.answer = lambda body: verdict
    bench = bl.load("blinkcode", ids="SVG_s1", judge="openai:judge", prompts=prompts)
    return bl.run(
        lambda task, ask: ask("Draw"), bench, lambda prompt, images: FIGURES["SVG"], out="run"
    ).iloc[0]


@needs_svg
@pytest.mark.parametrize(
    ("text", "finish", "score"),
    [
        ("<thinking>\n0 0 0\n</thinking>\n3 3 3<|im_end|>", "stop", 1),
        ("They are alike.\n<answer>2 2 2</answer>", "stop", 0.75),
        ("3 3 3\nThe shapes are the sa", "length", 1),
        ("3 3 3\nWait, the colours", "length", None),
        ("<thinking>\n3 3 3\nThe shapes", "length", None),
    ],
    ids=["thinking", "answer", "cut reasons", "cut draft", "cut thinking"],
)
def test_a_judges_reasoning_is_no_verdict(server, text, finish, score):
    row = judged(server, completion(text, finish))
    assert row.score == score if score else row.status == "not measured"


@needs_svg
def test_the_authors_judge_is_reminded_of_the_format(server, tmp_path):
    theirs = {"base": "Draw", "evaluate": "Compare.", "refine": {}}
    for name, text in theirs.items():
        files.write(
            tmp_path / f"prompt/{name}_prompt.json", files.encode(dict.fromkeys(blinkcode.TYPES, text))
        )
    assert judged(server, "3 3 3", tmp_path / "prompt").score == 1
    assert prompt_of(server.requests[-1]).startswith("Compare.\nKeep to the scoring format")


def test_the_authors_block_is_stripped():
    assert (
        figure_code("Matplotlib", "```python\n  import math\nx = 1\n\n```", "upstream")
        == "import math\nx = 1"
    )
    assert figure_code("Matplotlib", "```\n\n x = 1 ```", "upstream") == "x = 1"
    assert figure_code("Matplotlib", "No code.", "upstream") is None
