"""The browser's worker: confines itself, starts Chromium, and answers each JSON line with a screenshot.

Its one argument is the file with this system's kernel rules, `sandbox/linux.py` or `sandbox/macos.py`.
"""

import base64
import contextlib
import json
import os
import queue
import runpy
import shutil
import sys
import threading
import uuid
from typing import Any

import psutil
from playwright.sync_api import Page, Route, TimeoutError, sync_playwright

WIDTH, HEIGHT = 1280, 720
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND",  # unlike a route, this holds for WebSockets too
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
]
# Runs before each page: the same random numbers every time, and nothing left from the page before.
FRESH = """{
    let state = 1;
    Math.random = () => (state = state * 48271 % 2147483647) / 2147483647;
    window.open = () => null;
    if (window === top) window.name = "";
}"""


def screenshot(page: Page, code: str, side: int) -> dict[str, str]:
    """Load the code as a page that can fetch nothing, take its picture, and leave the browser as it was."""
    address = f"http://{uuid.uuid4().hex}.page.invalid/"  # a new origin, so no storage is shared
    unserved = [code]

    def serve(route: Route) -> None:
        if route.request.url == address and unserved:
            route.fulfill(body=unserved.pop(), content_type="text/html; charset=utf-8")
        elif route.request.is_navigation_request():
            route.fulfill(status=204)  # the page stays, where a refusal would put an error page in its place
        else:
            route.abort()

    page.context.route("**/*", serve)
    page.goto(address, wait_until="commit")
    # A page that tries to leave while it loads never reports that it has loaded, so ask the document.
    session = page.context.new_cdp_session(page)
    with contextlib.suppress(TimeoutError):
        page.wait_for_function("document.readyState === 'complete'", polling=20, timeout=60_000)
    size = session.send("Page.getLayoutMetrics")["cssContentSize"]
    clip: Any = {"x": 0, "y": 0, "width": min(size["width"], side), "height": min(size["height"], 2 * side)}
    png = page.screenshot(full_page=True, clip=clip, animations="disabled")
    session.detach()
    page.goto("about:blank")  # so that its scripts end on its own time
    for other in page.context.pages[1:]:
        other.close()
    page.context.unroute_all(behavior="ignoreErrors")
    page.context.clear_cookies()
    return {"image": base64.b64encode(png).decode()}


def work(jobs: "queue.Queue[dict[str, Any]]") -> None:
    """Read the setup, enter the jail and start the browser. Then draw a trial page, and each job's page."""
    setup = jobs.get()
    if setup["level"] != "process":
        KERNEL["enter_jail"](setup["readable"], os.getcwd())
    chromium = sync_playwright().start().chromium
    browser = chromium.launch(executable_path=setup["program"], args=FLAGS, timeout=0)
    context = browser.new_context(viewport={"width": WIDTH, "height": HEIGHT}, accept_downloads=False)
    context.set_default_timeout(0)  # the parent keeps the time
    context.add_init_script(FRESH)
    page = context.new_page()
    arguments: Any = {
        "code": "<p>A browser that cannot draw this is at fault, and no page is.",
        "side": WIDTH,
    }
    while True:
        print(json.dumps({"value": screenshot(page, **arguments)}), flush=True)
        arguments = jobs.get()["arguments"]


def listen(jobs: "queue.Queue[dict[str, Any]]") -> None:
    """Queue each line of input. It ends with the parent: then end every process, even if a page hangs."""
    with contextlib.suppress(OSError, ValueError):
        for line in sys.stdin:
            jobs.put(json.loads(line))
    for _ in range(20):
        family = psutil.Process().children(recursive=True)
        for process in family:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(family, timeout=0.25)
        if not family:
            break
    shutil.rmtree(FOLDER, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    FOLDER, KERNEL = os.getcwd(), runpy.run_path(sys.argv[1])
    if sys.platform == "linux":
        KERNEL["adopt_orphans"]()
    waiting: "queue.Queue[dict[str, Any]]" = queue.Queue()
    listener = threading.Thread(target=listen, args=[waiting])
    listener.start()
    try:
        work(waiting)
    except Exception as error:
        lines = f"{type(error).__name__}: {error}".splitlines()
        from_chromium = [line for line in lines if "[err]" in line]
        print(lines[0], *from_chromium[-1:], file=sys.stderr, flush=True)
    os.close(1)  # the parent reads this as a crash, and ends the input
    listener.join()
