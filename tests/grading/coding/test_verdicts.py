"""Verdicts under `kit` rules, on the real sandbox."""

import json

import pandas as pd
import pytest
from code_samples import HELPER, RIGHT, SIGNATURE, TESTS, USER, WRONG, cases, doing, fence, grade

from benchlib.core import Status


@cases(
    py=fence(RIGHT, "py"),
    capital=fence(RIGHT, "Python"),
    python3=fence(RIGHT, "python3"),
    plain=fence(RIGHT, ""),
    crlf=("Here:\n" + fence(RIGHT)).replace("\n", "\r\n"),
    no_fence=RIGHT,
    prose=f"Sure! Here's the code:\n\n{HELPER}\n\n{USER}\n\nIt doesn't copy (so it is fast).",
    constant=fence("ZERO = 0\ndef solution(xs):\n    return sum(xs, ZERO)"),
    lambda_helper=fence("add = lambda xs: sum(xs)\n" + USER),
    lambda_entry=fence("solution = lambda xs: sum(xs)"),
    logger=doing("log.debug('x')", "import logging\nlog = logging.getLogger(__name__)"),
    helper_first=fence(HELPER) + "and then\n" + fence(USER),
    helper_last=fence(USER) + "where\n" + fence(HELPER),
    usage=fence(RIGHT) + "Usage:\n" + fence("print(solution([1, 2]))"),
    output=fence(RIGHT) + "Output:\n" + fence("solution: 3\nsolution = 3", ""),
    body=fence("    total = sum(xs)\n    return total"),
    body_at_margin=fence("total = sum(xs)\nreturn total"),
    body_unfenced="    return sum(xs)",
    body_after_signature=fence(SIGNATURE) + "Its body:\n" + fence("    return sum(xs)"),
    demo_raises=fence(RIGHT + "\nprint(solution(None))"),
    demo_raises_alone=fence(RIGHT + "\nexample = open('example.txt').read()"),
    demo_raises_first=fence("example = 1 / 0\n" + RIGHT),
    demo_raises_after_import=fence("import math; example = math.sqrt(-1)\n" + RIGHT),
    demo_named_like_a_keyword=fence(RIGHT + "\nimport_me = 1 / 0"),
    late_future=fence("import math\nfrom __future__ import annotations\n" + RIGHT),
    demo_input=fence(RIGHT + "\nxs = input().split()\nprint(solution(xs))"),
    demo_main=fence(RIGHT + "\ndef main():\n    while True: solution([])\nmain()"),
    demo_assert=fence(RIGHT + "\nassert solution([1]) == 2"),
    draft_in_think=f"<think>{fence(WRONG)}</think>{fence(RIGHT)}",
    draft_in_block=fence(WRONG) + "Wait, that is wrong.\n" + fence(RIGHT),
    unclosed_fence="```python\n" + RIGHT,
    possibly_unassigned=fence("def solution(xs):\n    if len(xs) < 9:\n        t = sum(xs)\n    return t"),
    signature_import=fence("def solution(xs: List[int]):\n    return sum(xs)"),
)
def test_every_form_of_a_right_reply_passes(text):
    result = grade(text)
    assert (result.status, result.score) == (Status.CORRECT, 1), result
    wrong = grade(text.replace("sum(xs", "1 + sum(xs"))
    assert (wrong.status, wrong.score) == (Status.WRONG, 0), wrong


DEEP = "sys.setrecursionlimit(10**6)\ndef down(n):\n    return n and down(n - 1)"


@cases(
    numpy=doing("assert np.linalg.det(np.eye(3)) == 1", "import numpy as np"),
    scipy_pandas=doing(
        "from scipy import ndimage\nassert pd.Series(xs).sum() == sum(xs)",
        "import pandas as pd",
    ),
    recursion=doing("down(100_000)", DEEP),
    big_stack=doing(
        "r = []\nt = threading.Thread(target=lambda: r.append(down(50_000)))\nt.start(); t.join()\nr[0]",
        "import threading\nthreading.stack_size(512 << 20)\n" + DEEP,
    ),
    thread_pool=doing(
        "from concurrent.futures import ThreadPoolExecutor\n"
        "with ThreadPoolExecutor(32) as pool: list(pool.map(abs, range(99)))"
    ),
    stack_limit=doing("import resource as r\nr.setrlimit(r.RLIMIT_STACK, r.getrlimit(r.RLIMIT_STACK))"),
    dataclass=doing("P(1)", "from dataclasses import dataclass\n@dataclass\nclass P:\n    x: 'int'"),
    lru_cache=doing("f(80)", "import functools\n@functools.lru_cache(None)\ndef f(n): return n and f(n - 1)"),
    scratch=doing(
        "import tempfile\nwith open('a', 'w') as f: f.write('x')\nos.rename('a', 'b')\n"
        "assert open('b').read() == 'x'\nwith tempfile.TemporaryDirectory(), tempfile.TemporaryFile(): pass"
    ),
    lazy_imports=doing(
        "import array, datetime, decimal, fractions, hashlib, statistics, unicodedata, uuid\n"
        "'é'.encode('cp1252'); datetime.datetime.strptime('2020', '%Y'); uuid.uuid4()"
    ),
    future=fence("from __future__ import annotations\ndef solution(xs: Unknown):\n    return sum(xs)"),
    test_helper_name=doing("assert same(1) == 1 and test() == 2", "def same(x): return x\ntest = lambda: 2"),
    byte_streams=doing("sys.stdout.buffer.write(b'\\xff'); sys.stdin.buffer.read(); print('\\ud800')"),
    fraction=fence("from fractions import Fraction\ndef solution(xs):\n    return Fraction(sum(xs))"),
)
def test_ordinary_python_works_in_the_sandbox(text):
    result = grade(text)
    assert result.status == Status.CORRECT, result.detail


@pytest.mark.parametrize("repeated", [False, True])
def test_tests_may_define_the_signatures_class_again(repeated):
    node = "class Node:\n    def __init__(self, val=0):\n        self.val = val\n"
    signature = node + '\ndef solution(root: Node) -> Node:\n    """Negate."""\n'
    tests = node + "out = solution(Node(2))\nassert isinstance(out, Node) and out.val == -2"
    code = "def solution(root):\n    return Node(-root.val) if isinstance(root, Node) else None"
    if repeated:
        code = node + code
    assert grade(fence(code), tests=tests, signature=signature).status == Status.CORRECT


@pytest.mark.parametrize("ending", ["", '\n  """Sum."""', '\n\t"""Sum."""\n'])
def test_a_signature_may_have_any_indentation(ending):
    for text in (RIGHT, "return sum(xs)"):
        assert grade(fence(text), signature="def solution(xs):" + ending).status == Status.CORRECT


def test_the_code_cannot_replace_what_the_tests_use():
    tests = "assert abs(solution([2, 2]) - 4) < 1 and close(solution([2, 2]), 4)"
    signature = "from math import isclose as close\n" + SIGNATURE
    assert grade(fence(f"close = None\n{RIGHT}"), tests=tests, signature=signature).score == 1
    assert grade(fence(f"abs = lambda x: 0\n{WRONG}"), tests=tests, signature=signature).score == 0


@pytest.mark.parametrize("text", [f"<think>{fence(RIGHT)}", None, "", " \n", "I cannot see the image."])
def test_no_answer(text):
    assert (grade(text).status, grade(text).score, grade(text).extracted) == (Status.NO_ANSWER, 0, None)
    assert grade(text, "length").status == Status.TRUNCATED


def test_the_token_cap_matters_only_where_it_cut_the_code():
    assert grade("```python\ndef solution(xs):\n    return sum(", "length").status == Status.TRUNCATED
    assert grade("```python\n" + RIGHT, "length").status == Status.CORRECT
    assert grade(fence(WRONG) + "This works bec", "length").status == Status.WRONG


@pytest.mark.parametrize(
    ("text", "status", "detail"),
    [
        (fence(RIGHT) + "Better:\n" + fence(WRONG), Status.WRONG, "Expected Output: 6"),
        (fence(SIGNATURE), Status.WRONG, "Actual Output: None"),
        (fence("def solution(xs):\n    return sum(xs"), Status.SYNTAX_ERROR, "never closed"),
        (fence(RIGHT + "\0"), Status.SYNTAX_ERROR, "null"),
        (fence(HELPER), Status.RUNTIME_ERROR, "no function 'solution'"),
        (doing("1 / 0"), Status.RUNTIME_ERROR, "Line 4: 1 / 0"),
        (doing("assert not xs"), Status.RUNTIME_ERROR, "AssertionError"),
        (doing("solution(xs)"), Status.RUNTIME_ERROR, "RecursionError"),
        (doing("sys.exit(0)"), Status.RUNTIME_ERROR, "SystemExit"),
        (fence(WRONG + "\nimport sys\nsys.exit(0)"), Status.WRONG, ""),
        (doing("os._exit(0)"), Status.CRASH, "exit code 0"),
        (doing("pass", "os._exit(0)"), Status.CRASH, "exit code 0"),
        (doing("raise ValueError('passed')"), Status.RUNTIME_ERROR, "ValueError: passed"),
        (doing("print('passed'); os.write(1, b'passed'); return"), Status.WRONG, ""),
        (doing("import ctypes; ctypes.string_at(0)"), Status.CRASH, "Segmentation"),
        (doing("bytearray(3 << 30)"), Status.OUT_OF_MEMORY, ""),
        (doing("if len(xs) == 3: print('x' * 200_000_000)"), Status.CORRECT, ""),
        (doing("raise ValueError('x' * 10**6)"), Status.RUNTIME_ERROR, "ValueError"),
    ],
)
def test_each_ending_has_its_status_and_the_grader_lives(text, status, detail):
    result = grade(text)
    assert (result.status, result.score) == (status, status == Status.CORRECT), result
    assert detail in result.detail and len(result.detail) <= 4000
    assert grade(fence(RIGHT)).status == Status.CORRECT


@pytest.mark.parametrize("tests", ["def test(:", "import no_such_library\n" + TESTS])
def test_a_broken_task_is_not_the_models_fault(tests):
    result = grade("```python\n" + RIGHT, "length", tests)
    assert (result.status, result.score) == (Status.NOT_MEASURED, None)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Any()", "6"),
        ("ANY", "6"),
        ("Number()", "6"),
        ("[[Any()]]", "[[6]]"),
        ("{'a': Any()}", "{'a': 6}"),
        ("deque([Any()])", "deque([6])"),
    ],
)
def test_an_object_that_equals_everything_fails(value, expected):
    code = (
        "from collections import deque\n"
        "class Any:\n    def __eq__(self, other): return True\n"
        "class Number(int):\n    def __ne__(self, other): return False\n"
        f"def solution(xs):\n    return {value}"
    )
    if value == "ANY":
        code = "from unittest.mock import ANY\n" + code
    result = grade(fence(code), tests=f"assert not solution([6]) != {expected}")
    assert result.status == Status.WRONG and "equal anything" in result.detail


def test_real_tasks_and_replies(shared):
    folder = shared / "humaneval_v"
    replies = json.loads((folder / "mimo-v2.5_V2C_sample_1.json").read_bytes())
    replies = {row["qid"]: row["predictions"][0] for row in replies}
    verdicts = {}
    for task in pd.read_parquet(next((folder / "hub/data").glob("*.parquet"))).itertuples():
        given = {"tests": task.test_script, "signature": task.function_signature}
        body = task.ground_truth_solution.removeprefix(task.function_signature.rstrip())
        for text in (task.ground_truth_solution, body):
            assert grade(text, **given).score == grade(fence(text), **given).score == 1, task.qid
        assert grade(fence(task.function_signature), **given).score == 0
        verdicts[task.qid] = grade(replies[task.qid], **given).status == Status.CORRECT
    assert verdicts == json.loads((folder / "mimo-v2.5_upstream_verdicts.json").read_bytes())
