"""What models and users wrote stays text in charts and tables."""

import math
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from benchlib.showing import saver, tables


def test_text_stays_text_in_tables():
    table = pd.DataFrame({"=a": ["=cmd()", "<b>|\\input{x}_50%"], "n": [-1.5, 2]})
    assert saver.csv(table).splitlines()[:2] == ["'=a,n", "'=cmd(),-1.5"]
    assert r"\<b\>\|\\input" in saver.markdown(table)
    assert r"\textbackslash{}input\{x\}\_50\%" in tables.latex(table)


def test_a_column_has_one_number_of_decimals():
    table = pd.DataFrame({"score": [60.0, 54.6, math.nan], "cost": [12345.67, 1, 2]})
    texts = [[cell.text for cell in row] for row in tables.cells(table)]
    assert texts[1:] == [["60.0", "12345.67"], ["54.6", "1.00"], ["", "2.00"]]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.slow
def test_latex_tables_compile_whatever_they_hold():
    texts = [
        r"\input{absent}\undefined",
        "[1pt]",
        "*^^5c %#&$~",
        "é ñ 中 🙂 \x00\x1b þ · − “x”",
        "x" * 50_000,
    ]
    table = pd.DataFrame({"a_b": [*texts, "".join(map(chr, range(32, 127)))]})
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("t.tex").write_text(start + tables.latex(table) + r"\end{document}", encoding="ascii")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "t"], capture_output=True
    )
    assert done.returncode == 0, done.stdout[-800:]
    assert r"\'{e} \~{n} (U+4E2D)" in tables.latex(table)
