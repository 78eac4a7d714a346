"""What a figure cannot reach. Every file and listener that it reaches for is the test's own."""

import contextlib
import os
import select
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from figure_samples import BLUE, PAGE, PLOT, RED, SVG, TEX, draw, require, share
from PIL import Image

from benchlib.grading import browser, render, sandbox


@pytest.fixture
def isolated():
    if sandbox.isolation() == "process":
        require("needs kernel isolation")


@pytest.fixture
def private(tmp_path, isolated):
    """A folder of the user's, whose files would turn a figure red."""
    Image.new("RGB", (200, 200), RED).save(tmp_path / "private.png")
    (tmp_path / "private.tex").write_text(r"\tikz\fill[red] (0,0) circle (1);")
    (tmp_path / "private.css").write_text("html {background: red}")
    return tmp_path


@pytest.fixture
def listeners(isolated):
    """A port, for TCP and UDP, and two Unix sockets in the working folder. Nothing may arrive at any."""
    with contextlib.ExitStack() as stack:
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        stream = stack.enter_context(socket.socket(socket.AF_UNIX))
        datagram = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        udp.bind(tcp.getsockname())
        datagram.bind("datagram")
        stream.bind("stream")
        stream.listen()
        yield tcp.getsockname()[1]
        assert select.select([tcp, udp, stream, datagram], [], [], 0.3)[0] == []


@pytest.mark.slow
def test_a_plot_reaches_nothing_outside(private, listeners):
    assert "PermissionError" in draw("Matplotlib", PLOT + f"plt.imread('{private}/private.png')").error
    attempt = f"import socket\nsocket.create_connection(('127.0.0.1', {listeners}))"
    assert "PermissionError" in draw("Matplotlib", attempt).error
    draw("Matplotlib", PLOT + f"plt.savefig('{private}/out.png')\nopen('{private}/out.png', 'w')")
    assert not (private / "out.png").exists()


def test_an_svg_reaches_nothing_outside(private, listeners, monkeypatch):
    places = [
        f"{private}/private.png",
        f"file://{private}/private.png",
        f"http://127.0.0.1:{listeners}/a.png",
    ]
    code = SVG % "".join(f'<image x="50" width="40" height="40" xlink:href="{place}"/>' for place in places)
    assert share(draw("SVG", code), RED) == 0
    monkeypatch.setenv("BENCHLIB_SANDBOX", "process")
    assert share(draw("SVG", code), RED) > 0.1  # so it was the isolation that kept the file out


@pytest.mark.slow
def test_tex_reaches_nothing_outside(private, listeners):
    for attempt in (rf"\input{{{private}/private.tex}}", rf"\includegraphics{{{private}/private.png}}"):
        drawn = draw("TikZ", TEX % ("", attempt))
        assert "not found" in drawn.error and (not drawn.image or share(drawn, RED) == 0)
    connect = f"{sys.executable} -c \"import socket; socket.create_connection(('127.0.0.1', {listeners}))\""
    escape = rf"\immediate\write18{{{connect}}}\ifnum\pdfshellescape>0 \errmessage{{shell escape}}\fi"
    assert draw("TikZ", TEX % ("", escape)).error == ""
    draw("TikZ", TEX % ("", rf"\immediate\openout5={private}/out.tex \immediate\write5{{x}}"))
    assert not (private / "out.tex").exists()


def test_a_harness_starts_only_its_program_and_confined(private):
    (private / "own").mkdir()
    (private / "own/harness.py").write_text(
        "import subprocess\ndef main(command): return subprocess.run(command, capture_output=True).stderr.decode()"
    )
    box = sandbox.Sandbox(private / "own/harness.py", program="/bin/cat")
    assert "private.tex" in box.run({"command": ["/bin/cat", f"{private}/private.tex"]}, 5).value
    assert "PermissionError" in box.run({"command": ["/bin/sh", "-c", "true"]}, 5).detail
    box.close()


@pytest.mark.slow
@pytest.mark.parametrize("level", ["process", "strict"])
def test_a_page_reaches_nothing_outside(private, listeners, level, monkeypatch):
    monkeypatch.setenv("BENCHLIB_SANDBOX", level)
    host = f"127.0.0.1:{listeners}"
    code = f"""{PAGE}<link rel="stylesheet" href="file://{private}/private.css">
        <img src="file://{private}/private.png"><iframe src="file://{private}/private.png"></iframe>
        <img src="http://{host}/a.png"><iframe src="http://{host}/"></iframe><link rel="preconnect" href="http://{host}">
        <script>fetch("http://{host}/"); new WebSocket("ws://{host}/"); navigator.sendBeacon("http://{host}/");
        const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:{host}"}}]}});
        peer.createDataChannel(""); peer.setLocalDescription(); location = "http://{host}/"</script>"""
    drawn = draw("Webpage", code)
    assert share(drawn, BLUE) > 0.1 and share(drawn, RED) == 0
    if sys.platform == "linux" and level == "strict":
        for process in render.sandbox_of("web", browser.chromium()).idle[0].family():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                assert "Seccomp:\t2" in Path(f"/proc/{process.pid}/status").read_text()


def test_the_kernel_confines_the_browser_whatever_it_does(private, listeners):
    """The browser's own rules stop a page first, so here Python stands in its place."""
    (private / "scratch").mkdir()
    attempts = [
        "open('scratch/own', 'w')",
        "open('private.tex')",
        "open('out', 'w')",
        f"open('/proc/{os.getpid()}/cwd/private.tex')",
        f"socket().connect(('127.0.0.1', {listeners}))",
        f"socket(type=SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {listeners}))",
        "socket(AF_UNIX).connect('stream')",
        "socketpair(type=SOCK_DGRAM)[0].sendto(b'x', 'datagram')",
    ]
    script = f"""import runpy\nfrom socket import *
runpy.run_path({sandbox.KERNEL.__file__!r})["enter_jail"]({sandbox.python_paths()!r}, "scratch")
for attempt in {attempts!r}:
    try: eval(attempt); print(attempt)
    except PermissionError: pass"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stderr, done.stdout.splitlines()) == ("", attempts[:1])


@pytest.mark.slow
def test_the_browser_holds_no_key_and_ends_with_a_killed_parent(monkeypatch):
    require(render.missing("Webpage"))
    monkeypatch.setenv("TEST_API_KEY", "not a real key")
    script = (
        "from benchlib import render\nrender.draw('Webpage', 'a')\nprint(flush=True)\n"
        "render.draw('Webpage', '<script>while (true);</script>')"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        family = psutil.Process(parent.pid).children(recursive=True)
        folder, variables = family[0].cwd(), family[0].environ()
        parent.kill()
    assert len(family) > 3 and "TEST_API_KEY" not in variables

    def alive(process):
        with contextlib.suppress(psutil.Error):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 60
    while any(map(alive, family)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not any(map(alive, family)) and not os.path.exists(folder)
