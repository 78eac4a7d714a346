import os
import shutil

import pytest
from reported import HOSTILE, KEYS, SECOND, ask_both

import benchlib as bl

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def frame():
    """Two runs in `runs`. The first fails on q2 alone, and the second on q3 and on the hostile task."""
    wrong = {"first": ["q2"], SECOND: ["q3", HOSTILE]}
    for number, (name, failed) in enumerate(wrong.items()):
        letters = {task_id: "AB"[(key + (task_id in failed)) % 2] for task_id, key in KEYS.items()}
        ask_both(name, letters, f"runs/{number}")
    return bl.results("runs")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        assert not os.environ.get("CI"), "Chromium is not installed"
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a file in a tab 600 px wide, which must log no error, load nothing else and run no reply's script."""
    tabs, errors, requests = [], [], []

    def open_tab(path, fragment="", **settings):
        tab = browser.new_page(viewport={"width": 600, "height": 800}, **settings)
        tab.set_default_timeout(120_000)
        tab.on("console", lambda message: message.type == "error" and errors.append(message.text))
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.on("request", lambda request: request.is_navigation_request() or requests.append(request.url))
        tab.goto(path.resolve().as_uri() + fragment)
        tabs.append(tab)
        return tab

    yield open_tab
    assert errors == []
    assert [url for url in requests if not url.startswith("data:")] == []
    for tab in tabs:
        assert tab.evaluate("window.hacked") is None
        tab.close()
