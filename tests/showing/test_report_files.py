"""What a report's files hold."""

import io
import os
import re
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from reported import KEYS, ask_both

import benchlib as bl
from benchlib import files
from benchlib.files import markup
from benchlib.showing import report

ALL_A = dict.fromkeys(KEYS, "A")


def listed(path):
    """The markup of each task of a page, by its id."""
    return dict(
        re.findall(r'<details class="task" id="([^"]*)"(.*?)</div>\n</details>\n', path.read_text(), re.S)
    )


def report_of_runs(title):
    return report.of_notebook(nbformat.v4.new_notebook(), Path("runs"), title)


def cell(source, *tags, shows=None):
    outputs = [nbformat.v4.new_output("display_data", {"text/plain": shows})] if shows else []
    return nbformat.v4.new_code_cell(source, metadata={"tags": list(tags)}, outputs=outputs)


def test_each_picture_is_stored_once(frame):
    page = report.of_results(frame, "runs", "Both").read_text()
    pictures = re.findall(r"data:image/[^\"]+", page)
    assert len(pictures) == len(set(pictures)) == 3


def test_every_sample_and_round_is_listed_with_its_prompts():
    def insist(task, ask):
        reply = ask("Describe it.")
        yield ask(f"Solve it from: {reply.text}")
        yield ask("Try again.")

    def model(prompt, images):
        return f"<think>Musing.</think>Reply to {prompt} {'x' * 7000} middle {'x' * 7000}"

    frame = bl.run(insist, bl.load("humaneval-v", ids=["s1"]), model, samples=8, rounds=2, out="run")
    [task] = listed(report.of_results(frame, "run", "Rounds")).values()
    assert task.count('class="sample failed"') == 16
    assert (
        task.count(" middle ") >= 16
        and task.count("<summary>Reasoning</summary><pre data-text>Musing.") == 16
    )
    assert task.count("<pre>Try again.</pre>") == 1
    assert task.count("<pre>Reply to Describe it.") == 8
    assert "no picture was sent" in task and "<summary>Key</summary>" in task


def test_a_rotated_question_stands_with_its_own_key():
    ask_both("a", ALL_A, "runs/plain")
    ask_both("a", ALL_A, "runs/rotated", rotate=True)
    plain, rotated = listed(report_of_runs("Two"))["q1"].split("another version")
    assert "(A) indeed" in plain and "Key: <b>(A)</b>" in plain and "<b>correct</b>" in plain
    assert "(B) indeed" in rotated and "Key: <b>(B)</b>" in rotated and "<b>wrong</b>" in rotated


def test_a_lost_picture_costs_only_itself(frame):
    for path in Path("runs").glob("*/images/*"):
        path.unlink()
    assert len(listed(report_of_runs("Both"))) == 4


def test_the_finding_comes_first_and_a_runs_parameter_brings_its_tasks(frame):
    markdown = nbformat.v4.new_markdown_cell
    cells = [markdown("# Title\n\nIntroduction"), cell('runs: list[str] = ["runs/0"]', "parameters")]
    cells += [
        markdown("## Details"),
        cell("detail()", shows="A detail"),
        cell("main()", "finding", shows="Answer"),
    ]
    notebook = nbformat.v4.new_notebook(cells=cells)
    page = report.of_notebook(notebook, Path("out"), "mine", ["runs/0"]).read_text().partition("<body>")[2]
    order = ["Title", "Answer", "main()", "<nav", "Introduction", "A detail", 'class="task"']
    assert sorted(order, key=page.index) == order
    assert "I am first on q1" in page and "second" not in page

    del notebook.cells[-1]
    page = report.of_notebook(notebook, Path("out"), "mine", ["runs"]).read_text()
    assert (
        page.index("first scores 83.3%")
        < page.index("Introduction")
        < page.index("second", page.index("Find a task</h2>"))
    )


def test_further_pages_hold_every_task_and_stale_ones_go(frame, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(report, "MAX_PAGE", 1)
        main = report_of_runs("Paged")
    further = {path.name: list(listed(path)) for path in Path("runs").glob("report-tasks-*.html")}
    assert sorted(map(len, further.values())) == [1, 1, 1, 1] and not listed(main)
    [name] = [name for name, ids in further.items() if ids == ["q2"]]
    assert f'href="{name}#q2"' in main.read_text()
    Path("runs/report-tasks-copy.html").write_text("Mine.")
    assert len(listed(report_of_runs("Whole"))) == 4
    assert sorted(path.name for path in Path("runs").glob("*.html")) == [
        "report-tasks-copy.html",
        "report.html",
    ]


def test_tasks_that_the_runs_own_report_lists_are_linked_to_until_a_run_changes(frame, tmp_path_factory):
    notebook = nbformat.v4.new_notebook(cells=[cell("main()", "finding", shows="Answer")])
    theirs = report.of_results(frame[frame.model == "first"], "runs", "Graded")
    assert "second" in listed(theirs)["q1"]  # it lists every run of its folder
    ours = report.of_notebook(notebook, Path("out"), "mine", ["runs"])
    assert 'href="../runs/report.html"' in ours.read_text() and not listed(ours)

    far = report.of_notebook(notebook, tmp_path_factory.mktemp("far"), "mine", ["runs"]).read_text()
    assert "runs/report.html" in far and Path.cwd().name not in far

    os.utime(theirs, (0, 0))
    assert len(listed(report.of_notebook(notebook, Path("out"), "mine", ["runs"]))) == 4


def test_a_card_has_the_question_its_choices_and_the_key(frame):
    card = bl.show.samples(frame[frame.task_id == "q2"].head(1)).markup
    assert all(text in card for text in ("Is picture q2 blue?", "(B) hardly", "Key: <b>(B)", "<img", "first"))


def test_a_drawing_keeps_more_pixels_than_a_photo_and_is_made_once():
    noise = np.random.default_rng(0).integers(0, 256, (1100, 2200, 3), dtype=np.uint8)
    Image.fromarray(noise).save("photo.jpg")
    noise[100:] = 255
    Image.fromarray(noise).save("drawing.png")
    originals = [Path(name).read_bytes() for name in ("photo.jpg", "drawing.png")]
    urls = list(map(markup.thumbnail_url, originals))
    cached = {path: path.stat().st_ino for path in (files.cache_folder() / "thumbnails").iterdir()}
    assert {Image.open(io.BytesIO(path.read_bytes())).size for path in cached} == {(640, 320), (1024, 512)}
    assert list(map(markup.thumbnail_url, originals)) == urls
    assert {path: path.stat().st_ino for path in cached} == cached


def test_an_svg_output_shows_as_its_figure():
    svg = "<svg xmlns='http://www.w3.org/2000/svg'/>"
    output = nbformat.v4.new_output("display_data", {"image/svg+xml": svg, "text/plain": "<Figure size 1x1>"})
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("draw()", outputs=[output])])
    page = report.of_notebook(notebook, Path("out"), "mine").read_text()
    assert f'<img src="{markup.data_url(svg.encode(), "svg+xml")}"' in page and "Figure size" not in page


def test_a_misreading_is_on_its_card_and_can_be_found_but_is_not_in_the_detail():
    bench = bl.load("humaneval-v", "twins", count=1, seed=7)
    code = f"```python\n{bench[0].reference}\n```"
    frame = bl.run(lambda task, ask: ask(task.id), bench, lambda prompt, images: code, out="run")
    misread = [task.id for task in bench[1:]]
    assert not frame.detail.str.contains(bench[0].id).any()
    tasks = listed(report.of_results(frame, "run", "Twins"))
    assert [task for task in tasks if f"data-text>Misread as {bench[0].id}." in tasks[task]] == misread
    explorer = bl.explore.Explorer(frame)
    explorer.text.value = "misread"
    assert explorer.tasks == misread


def test_cards_need_no_folder():
    table = pd.DataFrame([{"id": "w1", "reply": "No idea."}])
    assert "No idea." in bl.show.failures(bl.grade(bl.load("humaneval-v", ids="w1"), table)).markup


def test_a_task_as_text_does_not_hold_its_solution():
    assert "forty-two" not in f"{bl.Task('t', 'sums', {'question': '6 * 7?'}, reference='forty-two')}"


@pytest.mark.slow
def test_real_tasks_are_listed_with_small_pictures(shared):
    bench = bl.load("blink", shared / "blink/hub", limit=12)
    page = report.of_results(
        bl.run(lambda task, ask: "(A)", bench, "baseline:random", out="run"), "run", "Real"
    )
    tasks = listed(page)
    assert len(tasks) == 12 and page.stat().st_size < 12 * 60_000
    assert all("<img " in task and "(B) " in task and "Key: <b>(" in task for task in tasks.values())
