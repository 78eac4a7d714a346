"""Pylint in the sandbox."""

import json
import subprocess
import sys

import pytest

from benchlib.grading import coding


@pytest.mark.slow
def test_the_linter_agrees_with_the_pylint_command(tmp_path):
    programs = [
        "def f():\n    pass\ndef f():\n    return 'é'\n",
        "def f(x):\n    if x:\n        y = 1\n    return y + z\n",
        "import math, heapq, no_such_library\nmath.nope(heapq.heappush([], 1))\n",
        "from collections import deque\nfrom itertools import nope\ndeque().push(1)\nlen(1)[0]\n",
        "def f(:\n",
        "from fractions import Fraction\ndef f(a): return a\nf(Fraction(1).top, 2)\nreturn 1\n",
    ]
    names = [f"p{n}.py" for n in range(len(programs))]
    for name, program in zip(names, programs, strict=True):
        (tmp_path / name).write_text(program, encoding="utf-8")
    options = ["--errors-only", "--disable=function-redefined", "--output-format=json", "--persistent=n"]
    done = subprocess.run([sys.executable, "-m", "pylint", *options, *names], capture_output=True)
    messages = json.loads(done.stdout)
    assert len(messages) >= 8
    for name, program in zip(names, programs, strict=True):
        expected = [f"{m['symbol']}: {m['message']}" for m in messages if m["path"] == name]
        expected = [text.replace(f"({name[:-3]},", "(program,") for text in expected]
        assert coding.LINTER.run({"code": program}, 60).value == expected
