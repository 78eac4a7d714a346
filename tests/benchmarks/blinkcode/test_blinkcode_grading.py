"""Finding code in BlinkCode replies, grading it, and reading the judge."""

import pytest
from blinkcode_files import PICTURE, write

import benchlib as bl
from benchlib.benchmarks import blinkcode
from benchlib.benchmarks.blinkcode import graders
from benchlib.benchmarks.blinkcode.extract import figure_code, says_keep

SVG = '<svg xmlns="http://www.w3.org/2000/svg"><rect width="5" height="5"/></svg>'
PLOT = "import matplotlib.pyplot as plt\nplt.bar(['one', 'two'], [1, 2])\nplt.title('A long title')"
BROKEN = f"{PLOT}\nX, Y = 1, (\nThat is all."  # its error is reported, and not cut off as prose
PAGE = "<!doctype html>\n<HTML lang='en'><p>Hi</p></HTML>"
TEX = "\\documentclass{standalone}\n\\begin{document}x\\end{document}"


def coding_task(tests, name="f", kind="HumanEval-V", protocol="kit"):
    record = {
        "id": 1,
        "type": kind,
        "path": str(PICTURE),
        "function_name": name,
        "evaluation_function": tests,
    }
    bench = bl.load("blinkcode", write("own.jsonl", [record]), protocol=protocol, images=PICTURE.parent)
    return lambda code: bench.grade(bench[0], f"```python\n{code}\n```")


@pytest.mark.parametrize(
    "kind, reply, kit, upstream",
    [
        ("SVG", f"Use an <svg> element:\n```xml\n{SVG}\n```", SVG, f"<svg> element:\n```xml\n{SVG}"),
        ("SVG", f"{SVG.replace('5', '9')} No, rather {SVG}", SVG, SVG.replace("5", "9")),
        ("SVG", f"<svg >{SVG}</svg>", f"<svg >{SVG}</svg>", f"<svg >{SVG}"),
        ("SVG", SVG[:-3], None, None),
        ("Webpage", f"true\r\n{PAGE} Done.", PAGE, None),
        ("Webpage", PAGE.replace("\n", "<!-- a -->"), PAGE.replace("\n", "<!-- a -->"), None),
        ("Webpage", "```html\n<h1>Hi</h1>\n```", "<h1>Hi</h1>", None),
        ("TikZ", f"It starts with \\documentclass{{...}}.\n{TEX}", TEX, f"\\documentclass{{...}}.\n{TEX}"),
        ("Matplotlib", f"true\n\n{PLOT}\n\nThis draws it.", PLOT + "\n", None),
        (
            "Matplotlib",
            f"```Python\n{PLOT}\n```\nThen\n```py\nplt.show()\n```",
            f"{PLOT}\n\nplt.show()",
            "plt.show()",
        ),
        ("Matplotlib", BROKEN, BROKEN, BROKEN),
        ("Matplotlib", "".join(f"```\n{code}\n```\n" for code in (PLOT, f"{PLOT};1", PLOT)), PLOT, PLOT),
        ("Matplotlib", "I cannot.", None, None),
    ],
)
def test_figure_code(kind, reply, kit, upstream):
    assert figure_code(kind, reply) == kit
    assert figure_code(kind, reply, "upstream") == upstream


def test_keeping_an_answer():
    for text in ["false", "\n **False**.\nIt is fine.", "My answer: FALSE"]:
        assert says_keep(text) and says_keep(text, "upstream")
    for text in ["true, it should return False here\n...", '<svg focusable="false">', "A falsehood."]:
        assert not says_keep(text) and says_keep(text, "upstream")
    assert not says_keep("true\nfalse", "upstream")


def test_verdicts_are_read_strictly():
    for text in [
        "3 2 1\nWhy",
        "\n**3, 2, 1**",
        "Scores: 3 2 1.",
        "Layout: 3/3 | Colour: 2/3 | Text: 1/3",
        "```\n3 2 1",
    ]:
        assert graders.read_marks(text) == (3, 2, 1)
    for text in [
        "",
        "4 4 4",
        "3 2",
        "3 2 1 0",
        "2.5 3",
        "-1 2 3",
        "I see 2 plots, 3 aspects, 1 legend",
        "Hm\n3 3 3",
    ]:
        assert graders.read_marks(text) is None
    scores = {
        "333": 4,
        "323": 4,
        "232": 3,
        "222": 3,
        "331": 2,
        "122": 2,
        "330": 1,
        "113": 1,
        "110": 1,
        "300": 0,
    }
    assert {marks: graders.figure_score([*map(int, marks)]) for marks in scores} == scores
    said = ["False\n\n**True**", "1. false\n2. False - it is not true", "True", "True or False?\nHard to say"]
    assert [*map(graders.read_truth, said)] == [True, False, None, None]


def test_answers_match_by_meaning_of_numbers_and_by_words():
    for pair in [
        ("5,650.00", "$5650"),
        ("True", "Yes."),
        ("The Tiger", "tiger"),
        ("seven", "7"),
        ("18.8", "18.8%"),
    ]:
        assert graders.same_answer(*pair)
    for pair in [
        ("-5", "5"),
        ("1483", "1.483"),
        ("01:28", "11:28"),
        ("not blue", "blue"),
        ("", "A"),
        ("C", "C++"),
    ]:
        assert not graders.same_answer(*pair)


@pytest.mark.parametrize("protocol", ["kit", "upstream"])
def test_feedback_gives_errors_and_never_what_the_tests_expect(protocol):
    grade = coding_task(
        "def check(c):\n    assert c(1) == 'SECRET', 'SECRET'\n    assert all(c(n) == 0 for n in [2])",
        protocol=protocol,
    )
    wrong, failing = grade("def f(n):\n    return n"), grade("def f(n):\n    return 'SECRET'[: 6 // (2 - n)]")
    assert (wrong.status, blinkcode.feedback(wrong)[1]) == ("wrong", "")
    assert blinkcode.feedback(failing)[1].startswith("ZeroDivisionError")
    for spy in [
        "class Spy:\n    def __eq__(self, other):\n        raise ValueError(other)\ndef f(n):\n    return Spy()",
        "from sys import _getframe as up\ndef f(n):\n"
        "    raise ValueError(up(2).f_code.co_consts + up(1).f_code.co_consts)",
    ]:
        spied = grade(spy)
        assert "SECRET" in spied.detail or "may not inspect frames" in spied.detail
        assert "SECRET" not in blinkcode.feedback(spied)[1]


@pytest.mark.parametrize(
    "kind, name, test, code",
    [
        ("GSM8K-V", "get_answer", "candidate() == 40,000", "def get_answer():\n    return 40000"),
        ("MATH-V", "get_answer", "candidate() == '2.5'", "def get_answer():\n    return 2.5"),
        ("MBPP-V", "twice(n)", "candidate(2) == 4", "    return 2 * n"),
        ("MBPP-V", "check(n)", "candidate(2) == 4", "def check(n):\n    return 2 * n"),
        ("HumanEval-V", "f", "candidate(encode_shift('av')) == 'fa'", "def f(s: List) -> str:\n    return s"),
        ("HumanEval-V", "f", "candidate(encode_cyclic('abcde')) == 'bcade'", "def f(s):\n    return s"),
        ("HumanEval-V", "f", "poly([1, 2], candidate()) == 0", "def f():\n    return -0.5"),
    ],
)
def test_right_answers_that_only_kit_rules_pass(kind, name, test, code):
    tests = f"def check(candidate):\n    assert {test}"
    assert coding_task(tests, name, kind, "kit")(code).score == 1
    assert coding_task(tests, name, kind, "upstream")(code).score == 0
