"""How each extractor's and reader's time grows from a 100 kB text to a 1 MB one, on its worst of many patterns.

python benchmarks/long_replies.py
"""

import contextlib
import functools
import itertools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchlib import BenchlibError, Reply
from benchlib.benchmarks.blinkcode.extract import figure_code
from benchlib.benchmarks.humaneval_v import upstream
from benchlib.choices import extract as choices
from benchlib.files import readers
from benchlib.grading import render
from benchlib.grading.coding import extract

FURTHER = itertools.count()
PATTERNS = [
    " ",
    "\n",
    "a",
    "`",
    "(",
    "```python\n",
    "```python\nx = 1\n```\n",
    "def solution(x):\n",
    "    return 1\n",
    "<think>",
    "a</think>",
    "<thinking>",
    "a <thought> ",
    "a</thinking>",
    "<|im_end|>",
    "<answer>",
    '"',
    '{"a":',
    "\\boxed{",
    "答案是",
    "选项A不对，",
    "The answer is ",
    "(A) or ",
    "<svg ",
    "<html>",
    "\\documentclass",
    '{"a": 1}\n',
]


def records(text: str) -> None:
    """Read the text as a file of records, whether or not it is one."""
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(BenchlibError):
        path = Path(folder, "file")
        path.write_text(text)
        list(readers.json_records(path))


def seconds(function: Callable[[str], object], pattern: str, size: int) -> float:
    """The CPU time for a text of `size` characters that repeats the pattern."""
    text = pattern * (size // len(pattern) + next(FURTHER))  # a text that was read before may be remembered
    start = time.process_time()
    function(text)
    return time.process_time() - start


def main() -> None:
    subjects = {
        "reasoning": Reply,
        "Python, kit": lambda text: extract(text, "solution", "def solution(x):\n"),
        "Python, upstream": upstream.block,
        "choices": lambda text: choices.extract(text, ["the second image", "the third image"]),
        "choices, cut off": lambda text: choices.extract(text, ["left", "right"], cut=True),
        **{kind: functools.partial(figure_code, kind) for kind in render.KINDS},
        "records": records,
    }
    for name, function in subjects.items():
        pattern = max(PATTERNS, key=functools.partial(seconds, function, size=10**6))
        long = min(seconds(function, pattern, 10**6) for _ in range(3))
        short = min(seconds(function, pattern, 10**5) for _ in range(3))
        print(
            f"{name}: {long:.2f} s for 1 MB of {pattern!r}, {long / short:.1f}x the time for 100 kB",
            flush=True,
        )


if __name__ == "__main__":
    main()
