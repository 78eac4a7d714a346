"""The experiment notebooks as something to edit."""

import ast
import json
import re
from pathlib import Path

import nbformat
import pytest
import sweeps
from commands import benchlib_here, flags
from nbformat.v4 import new_code_cell

import benchlib as bl
from benchlib import files

HUMANEVAL = ["v2c", "v2t2c", "gt_t2c"]
MARKERS = ["marker_color", "marker_size"]
EXPERIMENTS = [*HUMANEVAL, "sampling", "refine", "blink", "caption_baseline", "blinkcode", "mcq", *MARKERS]
EXPERIMENTS += ["robustness", "diagnose", "demo"]


def read(name):
    return nbformat.read(files.shipped("notebooks", f"{name}.ipynb"), 4)


def cell(notebook, name):
    return next(cell for cell in notebook.cells if cell.id == name)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_it_draws_with_seaborn_and_opens_with_its_finding(name):
    cells = [cell for cell in read(name).cells if cell.cell_type == "code"]
    nodes = [node for cell in cells for node in ast.walk(ast.parse(cell.source))]
    called = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
    assert called & {"sns.barplot", "sns.pointplot", "sns.lineplot"}
    assert {"bl.plot.theme", "bl.plot.intervals"} <= called
    first_screen = "\n".join(cell.source for cell in cells if "finding" in cell.metadata.get("tags", ()))
    in_order = r'(show\.finding\(|save\(\s*"finding").*(sns\.|split_by|plot_).*show\.cautions\('
    assert re.search(in_order, first_screen, re.DOTALL)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_it_takes_tags(name):
    notebook = read(name)
    assert "\ntags: dict | None = None" in cell(notebook, "parameters").source
    assert re.search(r'tags=tags|"tags": tags', cell(notebook, "run").source)


@pytest.mark.parametrize(
    ("names", "shared"),
    [
        (HUMANEVAL, ["result", "finding", "chart", "cautions", "scores", "by-type", "by-aspect", "statuses"]),
        (MARKERS, ["questions-text", "cautions", "control", "statuses", "failures"]),
    ],
)
def test_shared_cells_stay_equal(names, shared):
    notebooks = [read(name) for name in names]
    for name in shared:
        assert len({cell(notebook, name).source for notebook in notebooks}) == 1, name


@pytest.mark.slow
def test_one_line_changes_the_grouping_and_another_the_colours():
    notebook = read("marker_color")
    chart = cell(notebook, "accuracy")
    edits = {
        'group, hue = "color", "category"': 'group, hue = "category", "color"',
        'palette="colorblind"': 'palette={"red": "#ff0000", "blue": "#0000ff"}, saturation=1',
    }
    for old, new in edits.items():
        assert chart.source.count(old) == 1
        chart.source = chart.source.replace(old, new)
    reading = f"""
import json, pathlib, runpy
bars = runpy.run_path({str(Path(__file__).parents[1] / "charts.py")!r})["bars"]
pathlib.Path("bars.json").write_text(json.dumps(bars(ax)))
"""
    notebook.cells[notebook.cells.index(chart) + 1 :] = [new_code_cell(reading)]
    nbformat.write(notebook, "mine.ipynb")
    parameters = flags(model="baseline:random", colors="red,blue", count=5, tags='{"step": 7}', out="run")
    benchlib_here("run", "mine.ipynb", *parameters)

    frame = bl.results("run")
    assert set(frame.step) == {7}
    drawn = {(bar["label"], bar["color"]): bar["values"] for bar in json.loads(Path("bars.json").read_text())}
    colors = {"red": "#ff0000", "blue": "#0000ff"}
    rows = bl.score(frame, by=["category", "color"]).itertuples()
    assert drawn == {
        (row.category, colors[row.color]): pytest.approx([row.score, row.low, row.high]) for row in rows
    }
    assert len({tuple(values) for values in drawn.values()}) > 2


def pictures(cell):
    return sum("image/png" in output.get("data", {}) for output in cell.outputs)


@pytest.mark.slow
def test_a_servers_file_backend_leaves_the_charts_in_a_notebook_of_ones_own(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    sweeps.notebook("mine.ipynb", "import matplotlib.pyplot as plt\nplt.plot([1, 2]);")
    benchlib_here("run", "mine.ipynb", *flags(model="baseline:reference", out="run"))
    assert pictures(nbformat.read("run/notebook.ipynb", 4).cells[-1]) == 1
