"""Inside the sandbox: Pylint's errors for a program."""

import os
from pathlib import Path

from pylint.lint import Run
from pylint.reporters import CollectingReporter


def main(code: str) -> list[str]:
    """Each error, as its name and its message."""
    Path("program.py").write_text(code, errors="replace")
    reporter = CollectingReporter()
    linter.set_reporter(reporter)
    linter.check(["program.py"])
    return [f"{message.symbol}: {message.msg}" for message in reporter.messages]


# Setting Pylint up and reading the usual modules takes far longer than checking one program.
_usual = "import math, collections\nfrom typing import List\nx: List[int] = [math.inf]\n"
Path("warm_up.py").write_text(_usual)
_options = ["--errors-only", "--disable=function-redefined", f"--rcfile={os.devnull}", "--persistent=n"]
linter = Run([*_options, "warm_up.py"], reporter=CollectingReporter(), exit=False).linter
