"""The explore notebook in JupyterLab, in a real browser."""

import io
import shutil

import pytest
from lab import LOWEST_CONTRAST, command, jupyter_lab, set_theme
from PIL import Image

import benchlib as bl
from benchlib import files

HOSTILE = "<img src=x onerror='window.hacked = 1'><script>window.hacked = 1</script> $a$ \\(b\\)"
IDS = [*(f"t{number}" for number in range(13)), HOSTILE]


@pytest.fixture
def page(browser):
    """A browser tab that must end with no console error."""
    tab, errors = browser.new_page(viewport={"width": 600, "height": 3000}), []
    tab.set_default_timeout(120_000)
    tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
    tab.on("pageerror", lambda error: errors.append(str(error)))
    yield tab
    assert errors == []


def write_runs():
    """The first model is always right. The second, whose name is hostile, is wrong on two tasks."""
    picture = io.BytesIO()
    Image.new("RGB", (64, 48), "teal").save(picture, "PNG")
    tasks = [bl.Task(id, "plain", {"question": "Is it teal?"}, [picture.getvalue()]) for id in IDS[:-1]]
    tasks.append(bl.Task(HOSTILE, HOSTILE, {"question": f"Asked: {HOSTILE}"}))

    def grade(task, reply, ask):
        return bl.Grade(bl.Status.CORRECT if reply.text == "Yes." else bl.Status.WRONG)

    for number, (name, failed) in enumerate({"first": [], HOSTILE: ["t3", HOSTILE]}.items()):

        def answer(prompt, images, failed=failed):
            return f"Replied: {HOSTILE}" if prompt in failed else "Yes."

        bench, model = bl.Benchmark("quiz", tasks, grade), bl.Model(name, function=answer)
        bl.run(lambda task, ask: ask(task.id, *task.images), bench, model, name="quiz", out=f"runs/{number}")


@pytest.mark.slow
def test_the_explorer_in_jupyterlab(page, tmp_path):
    from playwright.sync_api import expect

    expect.set_options(timeout=120_000)
    write_runs()
    shutil.copy(files.shipped("notebooks", "explore.ipynb"), tmp_path)
    with jupyter_lab(tmp_path) as address:
        page.goto(address % "explore.ipynb")
        page.get_by_text("| Idle").wait_for()
        command(page, "application:toggle-left-area")
        command(page, "notebook:run-all-cells")
        explorer, outputs = page.locator(".bl-explorer"), page.locator(".jp-OutputArea-output")
        listed, opened = explorer.locator(".bl-id"), explorer.locator(".bl-heading b")
        expect(listed).to_have_text(IDS[:12])
        explorer.get_by_role("button", name="Next page").click()
        expect(listed).to_have_text(IDS[12:])

        explorer.get_by_label("Go to").fill("t5")
        explorer.get_by_label("Go to").press("Enter")
        expect(opened).to_have_text("t5")

        explorer.get_by_label("A is").select_option(label="right")
        explorer.get_by_label("B is").select_option(label="wrong")
        expect(listed).to_have_text(["t3", HOSTILE])
        explorer.locator(".bl-tile").last.click()
        expect(opened).to_have_text(HOSTILE)

        explorer.get_by_label("Search").fill("asked: <IMG")
        explorer.get_by_label("Search").press("Enter")
        expect(listed).to_have_text([HOSTILE])
        expect(explorer.locator("mark")).to_have_text("Asked: <img")
        for text in (f"Asked: {HOSTILE}", f"Replied: {HOSTILE}", f"B: {HOSTILE} · quiz"):
            expect(explorer.locator(".bl-card")).to_contain_text(text)

        for theme in ("JupyterLab Light", "JupyterLab Dark"):
            set_theme(page, theme)
            contrast, text = outputs.evaluate_all(LOWEST_CONTRAST)
            assert contrast >= 4.5, text
        assert explorer.evaluate("box => box.scrollWidth <= box.clientWidth")
        assert outputs.locator("mjx-container").count() == 0
        assert page.evaluate("window.hacked") is None
        page.goto("about:blank")
