"""The explorer and the reports, in a real browser."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest
from commands import benchlib, flags

import benchlib as bl
from benchlib import files

HOSTILE = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'> =cmd() \\input{x} $a$"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def frame():
    """Two runs that agree on s1 and s5, and differ on w1."""
    bench = bl.load("humaneval-v", ids=["s1", "s5", "w1"])
    for name, solved in {"first": ["s1", "w1"], "<b>second</b>": ["s1"]}.items():

        def model(prompt, images, solved=solved):
            return bl.Reply(bench[prompt].reference if prompt in solved else HOSTILE, reasoning="Hmm.")

        bl.run(
            lambda task, ask: ask(task.id, *task.images),
            bench,
            bl.Model(name, function=model),
            name="v2c",
            out=f"runs/{len(solved)}",
        )
    return bl.results("runs/2", "runs/1")


@pytest.fixture
def page():
    """A browser tab that must end with no console error and no script of a reply's having run."""
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        assert not os.environ.get("CI"), "Chromium is not installed"
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        tab, errors = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page(), []
        tab.set_default_timeout(120_000)
        tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
        tab.on("pageerror", lambda error: errors.append(str(error)))
        yield tab
        assert errors == []
        assert tab.evaluate("window.hacked") is None


def test_filters(frame):
    explorer = bl.explore.Explorer(frame)
    assert explorer.tasks == ["s1", "s5", "w1"]
    explorer.step(1)
    assert explorer.view.value.count("s5 · Computation") == 2
    assert all(
        word in explorer.view.value for word in ("Prompt 1", "Reasoning 1", "as sent", "&lt;script&gt;")
    )
    explorer.disagree.value = True
    assert explorer.tasks == ["w1"]
    explorer.status.value = "no answer"
    assert (explorer.tasks, explorer.view.value) == ([], "<p>No task matches.</p>")
    explorer.disagree.value, explorer.status.value, explorer.category.value = False, "all", "Aggregation"
    assert explorer.tasks == ["s1"]


def test_a_gallery_says_what_it_leaves_out(frame):
    markup = bl.explore.gallery(frame, cards=4).markup
    assert "2 of 3 tasks" in markup
    assert markup.count('<details class="task') == 2


@pytest.mark.slow
def test_a_report_filters_with_no_script(frame, page):
    benchlib("run", "explore", *flags(runs="runs"), "--out", "report")
    page.goto(Path("report/report.html").resolve().as_uri())
    tasks = page.locator(".task:visible > summary")
    assert tasks.count() == 3
    page.get_by_label("Runs", exact=True).select_option(label="disagree")
    assert tasks.all_inner_texts() == ["w1 · Warm-up · 1 no answer, 1 correct"]
    tasks.click()
    page.get_by_label("Run", exact=True).select_option(label="<b>second</b> · v2c")
    assert HOSTILE in page.locator(".run:visible").inner_text()
    assert page.locator(".task:visible img").evaluate("image => image.naturalWidth") == 512


@contextlib.contextmanager
def jupyter_lab(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [
        f"--port={port}",
        "--ip=127.0.0.1",
        "--no-browser",
        "--allow-root",
        "--IdentityProvider.token=test",
    ]
    options += ["--ServerApp.port_retries=0", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    options += [
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.expose_app_in_browser=True",
    ]
    variables = {f"JUPYTER_{kind}_DIR": str(folder / ".jupyter") for kind in ("CONFIG", "DATA", "RUNTIME")}
    lab = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options], cwd=folder, env=os.environ | variables
    )
    try:
        for _ in range(600):
            with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/api"):
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/lab/tree/%s?token=test"
    finally:
        lab.terminate()
        lab.wait()


@pytest.mark.slow
def test_the_explorer_in_jupyterlab(frame, page, tmp_path):
    shutil.copy(files.shipped("notebooks", "explore.ipynb"), tmp_path)
    page.set_viewport_size({"width": 1400, "height": 2200})
    with jupyter_lab(tmp_path) as address:
        page.goto(address % "explore.ipynb")
        page.get_by_text("| Idle").wait_for()
        page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")
        view = page.locator(".widget-html-content")
        view.get_by_text("s1 · Aggregation").first.wait_for()
        page.get_by_role("button", name="Next", exact=True).click()
        view.get_by_text("s5 · Computation").first.wait_for()
        assert view.inner_text().count(HOSTILE) == 2
        page.get_by_label("Disagree").check()
        view.get_by_text("w1 · Warm-up").first.wait_for()
        assert page.evaluate("window.hacked") is None
        page.goto("about:blank")
