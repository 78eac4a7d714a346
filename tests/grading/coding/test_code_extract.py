"""Finding the code in a reply."""

import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchlib.grading.coding.extract import extract
from benchlib.grading.coding.syntax import parse

SIGNATURE = 'def solution(x):\n    """Double."""\n'
CODE = "def solution(x):\n    return 2 * x"
DRAFT = "def solution(x):\n    return x"
BLOCK = f"```python\n{CODE}\n```"
CHATTY = {
    "headings": f"### Idea\n1. **Double**.\n```\n1 -> 2\n```\n\n### Code\n{BLOCK}\n\n### Notes\n- O(1)",
    "list item": "1. Write this:\n" + textwrap.indent(BLOCK, "   ") + "\n2. Done.",
    "fence after prose": f"Here it is: {BLOCK} Enjoy!",
    "fence after code": f"```python\n{CODE}```",
    "code after fence": f"```python {CODE}\n```",
    "space": f"``` python\n{CODE}\n```",
    "title": f'```python title="a.py"\n{CODE}\n```',
    "tildes": f"~~~python\n{CODE}\n~~~",
    "four ticks": f"````python\n{CODE}\n````",
    "nested": f"````markdown\n{BLOCK}\n````",
    "mislabelled": f"```text\n{CODE}\n```",
    "names the fence": f"I put it in a ```python block:\n{BLOCK}",
    "inline ticks": f"Call ```solution(1)``` to try it.\n{BLOCK}",
    "draft left open": f"```python\n{DRAFT}\nOops, again:\n{BLOCK}",
    "shell": f"```bash\npip install numpy\n```\n{BLOCK}\n```bash\npython a.py\n```",
    "doctest": f"{BLOCK}\n```python\n>>> solution(1)\n2\n```",
    "signature first": f"```python\n{SIGNATURE}```\n{BLOCK}",
    "signature last": f"{BLOCK}\nIt has the form\n```python\n{SIGNATURE}```",
    "walk-through": f"{BLOCK}\n```python\ndef solution(x):\n```\nthen\n```python\n    return 2 * x\n```",
    "main guard": f"```python\n{CODE}\n\nif __name__ == '__main__':\n    print(solution(1))\n```",
    "tags": f"<answer>{CODE}</answer>",
    "tags and fence": f"<answer>{BLOCK}</answer>",
    "stray fence": f"{CODE}\n```\nIt will return twice x.",
    "indented": textwrap.indent(CODE, "    "),
    "indented in prose": "Use this:\n\n" + textwrap.indent(CODE, "    ") + "\n\nThat's all.",
    "bullets after": f"Here's how:\n{CODE}\n\n  - It doubles x.\n  - That's all.",
    "unfenced after signature": f"```python\n{SIGNATURE}```\nSo:\n{CODE}\nDone, isn't it?",
}


@pytest.mark.parametrize("text", CHATTY.values(), ids=CHATTY)
def test_chatty_replies(text):
    assert extract(text, "solution", SIGNATURE).code.strip().endswith(CODE)


@pytest.mark.parametrize(
    "code",
    [
        'def solution(x):\n    """As in\n    ```\n    1 -> 2\n    ```\n    """\n    return 2 * x',
        'def solution(x):\n    return """a\n  \nb"""',
        "def solution(x):\n    return TABLE[x] if x > 1 else 1\nTABLE = {2: solution(1)}",
        "import functools\ndef solution(x):\n    return x\nsolution = functools.cache(solution)",
    ],
)
def test_code_is_not_altered(code):
    assert extract(f"```python\n{code}\n```", "solution", SIGNATURE).code == code


def test_the_last_version_of_each_helper_is_used():
    blocks = ["K = 2\ndef f(x): return 0", "def solution(x):\n    return f(x)", "def f(x): return K * x"]
    names = {}
    exec(extract("\n".join(f"```python\n{block}\n```" for block in blocks), "solution").code, names)
    assert names["solution"](3) == 6


@pytest.mark.parametrize(
    "statement",
    ['TEXT = """\nif so,\nK = 3\n"""', "TABLE = [\n1,\n2,\n]", "@staticmethod\n@staticmethod\ndef f(): pass"],
)
def test_an_unfenced_statement_may_go_on_at_the_margin(statement):
    code = f"{statement}\n{CODE}"
    assert extract(f"Here it is:\n{code}\nThat's all.", "solution").code == code


def test_a_value_that_the_function_needs_is_no_demo():
    code = "def solution(x):\n    return x and TABLE[0]\nfirst = solution(0)\nTABLE = [first]"
    demo = "for x in TABLE:\n    print(solution(x))\nlast = solution(9)"
    assert extract(f"```python\n{code}\n{demo}\n```", "solution").code == code


PIECES = ["```", "```python", "~~~", "\n", "\n", "\r", "    ", "\t", "\f", "\0", "\ud800", '"""', "\\", "#"]
PIECES += [CODE, BLOCK, "def solution(", "solution = ", "return x", "@f", "print(", ")", "import a", ";", ":"]
quick = settings(max_examples=80, derandomize=True, deadline=None, database=None)


@quick
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join))
def test_it_never_crashes(text):
    for signature in ("", SIGNATURE):
        found = extract(text, "solution", signature)
        assert found is None or isinstance(found.code, str)


@quick
@given(*[st.text(st.characters(exclude_characters="`~"), max_size=40)] * 2)
def test_prose_around_a_block_changes_nothing(before, after):
    assert extract(f"{before}\n{BLOCK}\n{after}", "solution", SIGNATURE).code == CODE


def test_real_replies(shared):
    replies = [
        (text, "solution")
        for path in (shared / "humaneval_v").glob("*_sample_*.json")
        for row in json.loads(path.read_bytes())
        for text in row["predictions"]
    ]
    for path in (shared / "blinkcode/output").rglob("output_?.jsonl"):
        rows = map(json.loads, path.read_bytes().splitlines())
        replies += [(r["MLLM_answer"], r.get("function_name", "execute_command").split("(")[0]) for r in rows]
    checked = 0
    for text, entry in replies:
        found = extract(text, entry)
        if f"def {entry}(" in text:
            assert f"def {entry}(" in found.code, text
            assert parse(found.code) or "```" not in text, text
            checked += 1
    assert checked > 30
