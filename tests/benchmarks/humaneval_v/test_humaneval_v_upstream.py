"""The prompts and the grading rules of HumanEval-V's authors."""

import functools
import hashlib
import http.server
import threading

import pytest

import benchlib as bl
from benchlib.benchmarks import humaneval_v
from benchlib.grading import coding
from benchlib.grading.sandbox import Sandbox


def test_upstream_prompts_are_downloaded_checked_and_never_executed(tmp_path, monkeypatch):
    source = (
        "open('executed', 'w')\nPROMPT_V2C = '''Theirs: {function_signature}'''\n"
        "PROMPT_T2C = '{problem_specification} / {function_signature}'\n"
    )
    (tmp_path / "prompts.py").write_text(source)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setattr(humaneval_v, "PROMPTS_URL", f"http://127.0.0.1:{site.server_port}/prompts.py")
        with pytest.raises(bl.BenchlibError, match="SHA-256"):
            bl.load("humaneval-v", prompts="upstream")
        monkeypatch.setattr(humaneval_v, "PROMPTS_SHA256", hashlib.sha256(source.encode()).hexdigest())
        bl.load("humaneval-v", prompts="upstream")
        site.shutdown()
    prompts = bl.load("humaneval-v", prompts="upstream").prompts  # from the cache
    assert prompts["code"] == "Theirs: {function_signature}"
    assert prompts["code_from_text"] == "{description} / {function_signature}"
    assert not (tmp_path / "executed").exists()


GOOD, BAD = "def solution(x):\n    return x + 1\n", "def solution(x):\n    return x\n"


@pytest.mark.parametrize(
    ("reply", "passes", "parsed"),
    [
        (f"```python\n{GOOD}```", True, True),
        (f"```python\n{BAD}```\n```python\n{GOOD}```\n```python\nprint(1)\n```", True, True),
        (f"```python\n{BAD}```\n```python\n{GOOD}```\n```\noutput\n```", False, True),
        (f"``` python\n{GOOD}```", True, True),
        (f"```\n{GOOD}```\n```\n{BAD}```", True, True),
        ("    return x + 1\n```", True, True),
        ("```python\n    return x + 1\n```", True, True),
        (f"```python\nif True:\n    import math\n{GOOD}raise SystemExit\n```", True, True),
        (GOOD, False, True),
        (f"```py\n{GOOD}```", True, True),
        ("```python\nONE = 1\ndef solution(x):\n    return x + ONE\n```", False, False),
        ("```python\ndef solution(x):\n    if x < 99:\n        y = x + 1\n    return y\n```", False, False),
        ("```python\ndef solution(x:\n```", False, False),
    ],
)
def test_upstream_rules(reply, passes, parsed):
    task = bl.Task(
        "t",
        "c",
        {"function_signature": 'def solution(x):\n    """Next."""'},
        hidden={"tests": "if solution(1) != 2:\n    assert False"},
    )
    grade = bl.load("humaneval-v", protocol="upstream").grade(task, reply)
    assert (grade.score == 1, grade.extra["parsed"]) == (passes, parsed), grade.detail


def test_a_linter_that_crashes_gives_no_verdict(tmp_path, monkeypatch):
    (tmp_path / "lint.py").write_text("import os\ndef main(code): os.abort()")
    monkeypatch.setattr(coding, "LINTER", Sandbox(tmp_path / "lint.py"))
    bench = bl.load("humaneval-v", limit=1, protocol="upstream")
    grade = bench.grade(bench[0], f"```python\n{bench[0].reference}\n```")
    coding.LINTER.close()
    assert grade.status == "not measured" and "Pylint could not" in grade.detail
