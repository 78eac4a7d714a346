"""Reports and cards in a real browser."""

from pathlib import Path
from urllib.parse import quote

import pytest
from lab import LOWEST_CONTRAST
from reported import HOSTILE, SECOND, by_color

import benchlib as bl
from benchlib.files.markup import part
from benchlib.showing import report

pytestmark = pytest.mark.slow

OPEN_ALL = "document.querySelectorAll('details').forEach((details) => details.open = true)"
CODE = (
    '@cache\ndef f(x: int = 0x1F):\n    """Doc."""\n    return f"{x}\\n" or None  # why\nraise ValueError($)'
)


def ids(tab):
    return tab.locator(".task:visible").evaluate_all("tasks => tasks.map((task) => task.id)")


def go_to(tab, task_id):
    tab.get_by_label("Go to id").fill(task_id)
    tab.keyboard.press("Enter")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_first_screen_answers_and_all_of_it_is_legible(frame, visit, theme):
    tab = visit(report.of_results(frame, "runs", HOSTILE), color_scheme=theme)
    assert tab.title() == tab.inner_text("h1") == HOSTILE
    assert tab.inner_text(".finding").startswith("first scores 83.3%")
    chart = tab.locator(".chart").bounding_box()
    assert chart["y"] + chart["height"] < 800
    bar, track = (tab.locator(name).first.bounding_box()["width"] for name in (".bar", ".track"))
    assert bar / track == pytest.approx(0.833, abs=0.01)
    assert tab.locator("nav a").all_inner_texts() == ["Scores", "By category", "Find a task"]

    tab.evaluate(OPEN_ALL)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 600
    assert tab.locator("body").evaluate_all(LOWEST_CONTRAST)[0] >= 4.5
    assert (tab.evaluate("getComputedStyle(document.body).color") == "rgb(28, 28, 28)") == (theme == "light")
    samples = [part("code", text) for text in (CODE, "<a b='c'>&amp;", r"\a{b}%c")]
    code = report.write_pages(Path("code"), "Code", "".join(samples))
    assert visit(code, color_scheme=theme).locator("body").evaluate_all(LOWEST_CONTRAST)[0] >= 4.5


def test_filters_combine_on_one_sample(frame, visit):
    tab = visit(report.of_results(frame, "runs", "Both"))
    tab.get_by_label("Status").select_option("wrong")
    assert ids(tab) == ["q2", "q3", HOSTILE]
    tab.get_by_label("Run", exact=True).select_option(label="first · look")
    assert ids(tab) == ["q2"] and tab.locator(".task .sample:visible").count() == 1
    tab.get_by_label("other replies").check()
    assert tab.locator(".task .sample:visible").count() == 2

    tab.get_by_label("Run", exact=True).select_option(label=f"{SECOND} · look")
    tab.get_by_label("Category").select_option(label="plain")
    assert ids(tab) == ["q3"]
    tab.get_by_label("Search").fill("i am first")  # a reply to q3, but not that run's
    assert ids(tab) == [] and tab.inner_text("output") == "0 of 4 tasks"
    tab.get_by_label("Search").fill("Q3  RED")
    assert ids(tab) == ["q3"]

    go_to(tab, "q1")
    tab.get_by_label("Runs disagree").check()
    assert ids(tab) == ["q2", "q3", HOSTILE]


def test_a_failed_task_is_found_by_its_id(frame, visit):
    path = report.of_results(frame, "runs", "Both")
    tab = visit(path)
    go_to(tab, "q9")
    assert tab.inner_text("output") == "No task here has this id."
    go_to(tab, " q3")
    task = tab.locator(".task[open]")
    assert all(text in task.inner_text() for text in ("Is picture q3 red?", "(B) hardly", "Key: (A)", SECOND))
    assert 0 <= task.bounding_box()["y"] < 800
    tab.wait_for_selector(".task[open] img[src]")
    assert task.locator("img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 700

    go_to(tab, "ONERROR")
    assert tab.locator(".task[open]").count() == 2
    go_to(tab, "q")
    assert ids(tab)[:3] == ["q1", "q2", "q3"] and tab.inner_text("output") == "3 ids hold this."

    hostile = visit(path, "#" + quote(HOSTILE)).locator(".task[open]")
    assert hostile.inner_text().count(HOSTILE) == 4  # its id, its question and two replies


def test_the_report_and_the_explorer_find_the_same_tasks(frame, visit):
    tab, explorer = visit(report.of_results(frame, "runs", "Both")), bl.explore.Explorer(frame)
    phrases = {"on Q2. the  answer": ["q2"], "red? (a) indeed": ["q1", "q3"], '"50%" #{{': [HOSTILE]}
    for phrase, found in (phrases | {"q.": [], "answer is (b). i am": [], "correct": []}).items():
        tab.get_by_label("Search").fill(phrase)
        explorer.text.value = phrase
        assert ids(tab) == explorer.tasks == found, phrase


def test_settings_act_as_runs(visit):
    tab = visit(report.of_results(by_color(), "colors", "Colours"))
    tab.get_by_label("Status").select_option("no answer")
    for color, found in {"red": [], "blue": ["q1", "q2"]}.items():
        tab.get_by_label("Run", exact=True).select_option(label=f"m · marked · color={color}")
        assert ids(tab) == found
    assert "color=blue: 50% of the replies held no answer" in tab.inner_text(".first")
    assert "color=red:" not in tab.inner_text(".first")


def test_it_reads_without_scripts(frame, visit):
    tab = visit(report.of_results(frame, "runs", "Both"), java_script_enabled=False)
    assert len(ids(tab)) == 4 and not tab.locator(".filters").is_visible()
    tab.click("#q3 > summary")
    assert "I am first on q3." in tab.inner_text("#q3")
    picture = tab.locator("#q3 img").bounding_box()  # the one that it shares with q1
    assert picture["width"] / picture["height"] == pytest.approx(3.5, abs=0.05)


def test_a_task_on_a_further_page_is_found_from_the_first(frame, visit, monkeypatch):
    monkeypatch.setattr(report, "MAX_PAGE", 1)
    path = report.of_results(frame, "runs", "Paged")
    tab = visit(path)
    tab.get_by_label("Status").select_option("failed")
    tab.get_by_label("Run", exact=True).select_option(label="first · look")
    assert ids(tab) == ["q2"]
    assert tab.evaluate("document.documentElement.scrollWidth") <= 600
    tab.get_by_label("Search").fill("am first on q2")
    tab.get_by_role("link", name="Page 2").click()
    tab.wait_for_selector("#q2[open]")
    assert tab.get_by_label("Search").input_value() == "am first on q2"

    tab = visit(path)
    go_to(tab, HOSTILE)
    assert tab.locator("details.task[open]").inner_text().count(HOSTILE) == 4
    assert "Key: (A)" in visit(path, "#q3").locator("details.task[open]").inner_text()
