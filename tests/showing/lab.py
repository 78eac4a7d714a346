"""JupyterLab on loopback, and what a test asks of the page that shows it."""

import contextlib
import os
import socket
import subprocess
import sys
import time
import urllib.request

# The lowest contrast of any visible text in the elements, with that text. Disabled controls are exempt.
LOWEST_CONTRAST = """roots => {
  const channels = color => [...color.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);
  const over = (top, below) => below.map((value, i) => top[i] * top[3] + value * (1 - top[3]));
  const background = element =>
    element ? over(channels(getComputedStyle(element).backgroundColor), background(element.parentElement))
            : [255, 255, 255];
  const luminance = color => {
    const [r, g, b] = color.map(v => v / 255).map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const contrast = (element, style) => {
    const below = background(element), ink = channels(style.color);
    ink[3] *= style.opacity;
    const pair = [luminance(over(ink, below)), luminance(below)];
    return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
  };
  const found = [];
  for (const element of roots.flatMap(root => [...root.querySelectorAll("*")])) {
    if (element.disabled || !element.checkVisibility({opacityProperty: true})) continue;
    const hasText = [...element.childNodes].some(node => node.nodeType == Node.TEXT_NODE && node.data.trim());
    if (hasText || element.matches("select, input[type=text], input[type=number]"))
      found.push([contrast(element, getComputedStyle(element)), element.textContent.slice(0, 60)]);
    if (element.placeholder)
      found.push([contrast(element, getComputedStyle(element, "::placeholder")), element.placeholder]);
  }
  return found.sort((a, b) => a[0] - b[0])[0];
}"""


@contextlib.contextmanager
def jupyter_lab(folder):
    """Yields the address of a notebook in the folder, with %s for its name."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [
        f"--port={port}",
        "--ip=127.0.0.1",
        "--no-browser",
        "--allow-root",
        "--IdentityProvider.token=test",
        "--ServerApp.port_retries=0",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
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


def command(page, name, **arguments):
    """Runs one of JupyterLab's commands, and waits for it."""
    page.evaluate(
        "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }", [name, arguments]
    )


def set_theme(page, theme):
    command(page, "apputils:change-theme", theme=theme)
    page.locator(f"body[data-jp-theme-name='{theme}']").wait_for(state="attached")
    page.locator("#jupyterlab-splash").wait_for(state="detached")
