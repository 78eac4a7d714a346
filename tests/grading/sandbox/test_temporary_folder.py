"""A temporary folder that is full, or has a long path."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import benchlib as bl
from benchlib.grading import coding, render, sandbox

FIGURES = {
    "Webpage": "<p>A</p>",
    "TikZ": r"\documentclass[tikz]{standalone}\begin{document}\tikz\draw (0,0) -- (1,1);\end{document}",
}
FILL_AND_FREE = """
import contextlib, os, sys
import benchlib as bl
from benchlib.grading import coding, render

kit, upstream = (bl.load("humaneval-v", limit=1, protocol=protocol) for protocol in ("kit", "upstream"))
reply = f"```python\\n{kit[0].reference}\\n```"
writes = bl.Reply("def f():\\n    with open('a', 'w') as file: return file.write('x')")

def draw():
    try:
        return "correct" if render.missing("TikZ") or render.draw("TikZ", sys.argv[1]).image else "failed"
    except bl.NotMeasured:
        return "not measured"

def fill():
    with contextlib.suppress(OSError), open("small/filler", "ab") as file:
        file.write(bytes(20 << 20))

def grade_all(before):
    grades = [lambda bench=bench: bench.grade(bench[0], reply) for bench in (kit, upstream)]
    grades.append(lambda: coding.grade(writes, "f", "assert f() == 1", 2))
    grades = [before() or grade() for grade in grades]
    print(*[grade.status for grade in grades], before() or draw(), sep=",")
    return grades[1].detail

upstream.prepare()
details = [grade_all(fill)]
coding.LINTER.close()  # and a worker that has to start on the full disk
fill()
details.append(upstream.grade(upstream[0], reply).detail)
os.remove("small/filler")
grade_all(lambda: None)
print(*details, sep="\\n")
"""


@pytest.mark.slow
def test_a_full_disk_is_not_measured_and_not_remembered(tmp_path):
    (tmp_path / "small").mkdir()
    mount = 'mount -t tmpfs -o size=8m none small && exec "$@"'
    on_a_small_disk = ["unshare", "-Urm", "sh", "-c", mount, "sh"]
    if not shutil.which("unshare") or subprocess.run([*on_a_small_disk, "true"]).returncode:
        pytest.skip("needs user namespaces, to mount a small disk")
    variables = {"TMPDIR": str(tmp_path / "small"), "PYTHONPATH": str(Path(bl.__file__).parents[1])}
    command = [*on_a_small_disk, sys.executable, "-c", FILL_AND_FREE, FIGURES["TikZ"]]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    drawn = "correct" if render.missing("TikZ") else "not measured"
    assert done.stdout.splitlines() == [
        f"correct,not measured,not measured,{drawn}",
        "correct,correct,correct,correct",
        *[sandbox.DISK_FULL] * 2,
    ], done.stderr


@pytest.mark.slow
def test_a_long_path_changes_nothing(tmp_path, monkeypatch):
    folder = tmp_path / ("long " * 30)
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    render.sandbox_of.cache_clear()
    coding.RUNNER.close()
    bench = bl.load("humaneval-v", limit=1)
    assert bench.grade(bench[0], f"```python\n{bench[0].reference}\n```").status == "correct"
    for kind, code in FIGURES.items():
        assert render.missing(kind) or render.draw(kind, code).image, kind
