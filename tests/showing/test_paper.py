"""Tables and charts that are fit for a paper."""

import math
import random
import re
import shutil
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import benchlib as bl
from benchlib import compare
from benchlib.showing import saver, tables

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
CHARACTERS = "".join(map(chr, range(33, 127))) + "éÑßø·–—…−×±→‘’“”中"


def compiled(body, options=""):
    """The log of pdflatex on an article with this body."""
    start = (
        rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,graphicx,longtable}}\begin{{document}}"
    )
    Path("paper.tex").write_text(f"{start}\n{body}\n\\end{{document}}", encoding="ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-800:]
    return Path("paper.log").read_text(errors="replace")


def published():
    """BLINK's own table: about 20 models and 15 columns with long names."""
    figures = bl.published("blink").query("split == 'val'")
    return (100 * figures.pivot(index="model", columns="category", values="score")).round(1)


def awkward_tables():
    draw = random.Random(0)
    yield pd.DataFrame()
    yield pd.DataFrame(columns=[f"an empty column {n}" for n in range(30)])
    yield pd.DataFrame({"task": [f"t{n}" for n in range(300)], "score": 12.5})
    yield pd.DataFrame([[1.5] * 60] * 60)
    yield published().set_axis(["Correspondence" * 2, "Localization" * 2, *"abcdefghijklm"], axis="columns")
    yield pd.DataFrame({"W" * 300: ["W" * 300, "中" * 300], "x" * 300: "x" * 50_000, "n": 1e300})
    yield pd.DataFrame({"a": [character * 70 for character in CHARACTERS]})
    yield pd.DataFrame({"model": ["local:HuggingFaceTB/SmolVLM-256M"] * 99, "task": "q100", "score": 12.5})
    for _ in range(8):
        lengths = [draw.choice([2, 6, 15, 60]) for _ in range(draw.randint(1, 12))]
        header, *rows = [
            ["".join(draw.choices(CHARACTERS + " " * 9, k=k)) for k in lengths] for _ in range(9)
        ]
        yield pd.DataFrame(rows, columns=header).rename(columns=lambda name: f"{name}{draw.random():.3f}")


@needs_tex
@pytest.mark.slow
def test_no_table_overflows_the_page():
    awkward = list(awkward_tables())
    texts = [tables.latex(table) for table in awkward]
    texts += [tables.latex(table, bold=table.notna()) for table in awkward[-8:]]
    texts.append(tables.paragraph(" and ".join("model_" * count + "7b" for count in range(40))))
    for size in ("10pt", "11pt", "12pt"):
        assert re.findall("Overfull.*", compiled("\n\n".join(texts), size)) == []


def boards(models, count):
    """So many boards, on each of which these models get more right the later they come."""
    rows = [
        (model, str(task), float(task % 20 <= n)) for n, model in enumerate(models) for task in range(200)
    ]
    frame = pd.DataFrame(rows, columns=["model", "item", "score"])
    frame = frame.assign(
        entry=frame.model, run=frame.model, cluster=frame["item"], task_id=frame["item"], round=0
    )
    frame = frame.assign(contest="v2c", experiment="v2c", setting="", category="", average="tasks")
    entries = frame.drop_duplicates("entry").assign(name=frame.model).set_index("entry")
    entries = entries[["contest", "model", "experiment", "setting", "run", "name"]]
    return [compare.Board(f"HumanEval-V {n} (starter tasks)", frame, {}, entries) for n in range(count)]


@needs_tex
@pytest.mark.slow
def test_the_tables_of_a_paper_fit_their_floats():
    grid, save = published(), bl.saver(".")
    study = compare.study(boards(["local:HuggingFaceTB/SmolVLM-256M-Instruct", "openai:tuned"], 6))
    columns = [
        "benchmark",
        "entry",
        "score",
        "low",
        "high",
        "difference",
        "difference_low",
        "difference_high",
    ]
    save("study", bl.show.scores(study[columns].assign(tokens=1_234_567, cost=12.34)))
    leaders = compare.leaderboard(*boards(grid.index[:19], 1))
    save("leaders", bl.show.scores(leaders[["rank", "entry", "score", "low", "high", "tasks"]]))
    save("categories", grid, bold=grid.eq(grid.max()))
    floats = [
        rf"\begin{{table}}\centering\input{{tables/{name}}}\caption{{A}}\end{{table}}"
        for name in ("study", "leaders", "categories")
    ]
    for size in ("10pt", "11pt", "12pt"):
        assert re.findall("Overfull.*|Float too large.*", compiled("\n".join(floats), size)) == []
    assert r"Functional\_Correspondence" in Path("tables/categories.tex").read_text()


@needs_tex
@pytest.mark.slow
def test_a_long_table_goes_on_over_pages():
    text = tables.latex(pd.DataFrame({"task": [f"t{n}" for n in range(300)]}))
    assert "longtable" in text
    log = compiled(text)
    assert "Overfull" not in log and int(re.search(r"(\d+) pages", log)[1]) > 5


def test_a_table_in_parts_keeps_every_value_beside_its_name():
    table = pd.DataFrame([[1000 * row + n for n in range(100, 130)] for row in range(1, 91)])
    table.insert(0, "model", [f"m{row}" for row in range(1, 91)])
    text = tables.latex(table)
    rows = re.findall(r"^m(\d+) & (.*) \\\\$", text, re.MULTILINE)
    found = [(int(row), int(value)) for row, values in rows for value in values.split(" & ")]
    assert sorted(found) == [(row, 1000 * row + n) for row in range(1, 91) for n in range(100, 130)]


def test_what_is_cut_is_said():
    assert "{[}cut{]}" in tables.latex(pd.DataFrame({"reply": ["word " * 50]}))


def test_bold_values():
    table = pd.DataFrame(
        {"x": [1.0, 2.0, math.nan], "y": [3.0, 3.0, 1.0]}, pd.Index(list("abc"), name="model")
    )
    best = table.eq(table.max()).iloc[::-1]
    assert saver.markdown(table, best).splitlines()[2:] == [
        "| a | 1.0 | **3.0** |",
        "| b | **2.0** | **3.0** |",
        "| c |  | 1.0 |",
    ]
    assert r"b & \textbf{2.0} & \textbf{3.0} \\" in tables.latex(table, best)


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_a_chart_gives_the_same_three_files_each_time(layout):
    def saved():
        figure, ax = plt.subplots(layout=layout)
        figure.colorbar(ax.scatter([0, 1], [1, 2], c=[0, 1]))
        bl.saver(".")("dots", ax)
        plt.close(figure)
        return {path.suffix: path.read_bytes() for path in Path("charts").iterdir()}

    first = saved()
    assert first.keys() == {".png", ".svg", ".pdf"} and saved() == first
    pdf = first[".pdf"]
    assert b"/FontFile2" in pdf  # embedded TrueType
    assert b"/Type3" not in pdf


def test_scores_show_the_range_that_unmeasured_samples_leave_open():
    frame = pd.DataFrame({"model": list("aabb"), "task_id": 1, "score": [1, None, 0, 1]})
    assert list(bl.show.scores(bl.score(frame))["open range (%)"]) == ["50.0 to 100.0", ""]


def test_an_interval_that_excludes_zero_is_never_printed_with_it():
    table = pd.DataFrame({"difference": [0.05], "low": 0.0002, "high": 0.1})
    assert bl.show.scores(table)["95% interval"].item() == "0.02 to 10.0"


def test_a_saved_table_is_shown_safely_with_its_bold_values_and_first_rows():
    table = pd.DataFrame({"text": ["<script>"] * 300, "n": range(300)})
    markup = bl.saver(".")("long", table, bold=table.eq(7)).markup
    assert "<script>" not in markup and "<b>7</b>" in markup and "200 of 300 rows" in markup
    assert len(pd.read_csv("tables/long.csv")) == 300


def test_only_the_owners_old_and_unedited_files_go():
    first = bl.saver("out", owner="compare")
    first("old", plt.subplots()[1])
    first("old", pd.DataFrame({"score": [1.0]}))
    first("old", "Words.")
    plt.close()
    bl.saver("out")("other", "Of another notebook.")
    Path("out/charts/mine.png").write_text("mine")
    Path("out/tables/old.tex").write_text("edited")

    bl.saver("out", owner="compare")("new", "Words.")
    names = sorted(str(path.relative_to("out")) for path in Path("out").rglob("[!.]*.*"))
    paragraphs = [f"{name}.{suffix}" for name in ("new", "other") for suffix in ("md", "tex", "txt")]
    assert names == ["charts/mine.png", *paragraphs, "tables/old.tex"]


def test_a_chart_that_cannot_be_written_is_an_error():
    Path("out/charts/dots.pdf").mkdir(parents=True)
    with pytest.raises(bl.BenchlibError, match=r"dots\.pdf"):
        bl.saver("out")("dots", plt.subplots()[1])
    plt.close()
