"""The browser's worker: confines itself, starts Chromium, and answers each JSON line with a screenshot."""

import base64
import contextlib
import ctypes
import json
import os
import queue
import runpy
import shutil
import sys
import threading
import uuid
from typing import Any, NoReturn

import playwright
import psutil
from playwright.sync_api import Error, Page, Route, TimeoutError, sync_playwright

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
    setup = jobs.get()
    if setup["level"] != "process":
        home = os.path.dirname(setup["program"])
        # Only a folder that is the browser's own: the user may have put its program among their files.
        own = [home] if any(name.endswith(".pak") for name in os.listdir(home)) else [setup["program"]]
        node = [os.path.dirname(playwright.__file__), os.path.join(sys.prefix, "bin", "node")]
        jail = runpy.run_path(os.path.join(os.path.dirname(__file__), "jail.py"))
        jail["enter"]([*setup["readable"], *own, *node], os.getcwd())
    browser = (
        sync_playwright().start().chromium.launch(executable_path=setup["program"], args=FLAGS, timeout=0)
    )
    context = browser.new_context(viewport={"width": WIDTH, "height": HEIGHT}, accept_downloads=False)
    context.set_default_timeout(0)  # the parent keeps the time
    context.add_init_script(FRESH)
    page = context.new_page()
    job = {"code": "<p>A browser that cannot draw this is at fault, and no page is.", "side": WIDTH}
    while True:
        print(json.dumps(screenshot(page, **job)), flush=True)  # type: ignore[arg-type]
        job = jobs.get()


def leave() -> NoReturn:
    """End every process that the browser has started, and then this one."""
    for _ in range(20):
        if not (family := psutil.Process().children(recursive=True)):
            break
        for process in family:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(family, timeout=0.25)
    shutil.rmtree(FOLDER, ignore_errors=True)
    os._exit(0)


def listen(jobs: "queue.Queue[dict[str, Any]]") -> None:
    """The input ends when the parent does, however it does, and even while a page hangs."""
    with contextlib.suppress(OSError, ValueError):
        for line in sys.stdin:
            jobs.put(json.loads(line))
    leave()


if __name__ == "__main__":
    FOLDER = os.getcwd()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(
            36, 1, 0, 0, 0
        )  # PR_SET_CHILD_SUBREAPER: helpers that detach stay our children
    waiting: "queue.Queue[dict[str, Any]]" = queue.Queue()
    listener = threading.Thread(target=listen, args=[waiting])
    listener.start()
    try:
        work(waiting)
    except Exception as error:
        lines = str(error).splitlines() or [""]
        causes = [line for line in lines if isinstance(error, Error) and "[err]" in line]
        print(f"{type(error).__name__}: {lines[0]}", *causes[-1:], file=sys.stderr, flush=True)
    os.close(1)  # the parent reads this as a crash, and ends the input
    listener.join()
