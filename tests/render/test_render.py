"""The four real renderers. Every file and listener that a figure reaches for is the test's own."""

import contextlib
import io
import json
import os
import select
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image, ImageDraw

from benchlib import images, render, sandbox
from benchlib.core import BenchlibError, NotMeasured, Status
from benchlib.render import common, web

RED, BLUE = (255, 0, 0), (0, 0, 255)
PLOT = "import matplotlib.pyplot as plt\nplt.bar([0], [1], color='#0000ff')\n"
SVG = '<svg viewBox="0 0 100 50"><rect width="40" height="40" fill="hsl(240,100%%,50%%)"/>%s</svg>'
PAGE = '<!DOCTYPE html><div style="width:400px;height:300px;background:blue"></div>'
TEX = "\\documentclass{article}\n\\usepackage{tikz}%s\n\\begin{document}\n\\tikz\\fill[blue] (0,0) circle (1);\n%s\n\\end{document}"  # noqa: E501
BLUE_FIGURES = {"Matplotlib": PLOT, "SVG": SVG % "", "Webpage": PAGE, "TikZ": TEX % ("", "")}


def require(lacking):
    if lacking:
        (pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip)(lacking)


def draw(kind, code):
    require(render.missing(kind))
    return render.draw(kind, code)


def picture(drawn):
    assert drawn.status is None, drawn
    return Image.open(io.BytesIO(drawn.image))


def share(drawn, colour):
    return (np.asarray(picture(drawn)) == colour).all(axis=2).mean()


@pytest.fixture
def isolated():
    require(sandbox.isolation() == "process" and "needs kernel isolation")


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


@pytest.mark.parametrize("kind", render.KINDS)
def test_draws_on_white_and_only_once(kind, monkeypatch):
    drawn = draw(kind, BLUE_FIGURES[kind])
    assert (picture(drawn).format, picture(drawn).mode, drawn.error) == ("PNG", "RGB", "")
    assert share(drawn, BLUE) > 0.1 and share(drawn, (255, 255, 255)) > 0.1
    monkeypatch.delattr(sandbox.Sandbox, "_attempt")
    monkeypatch.delattr(web, "_attempt")
    assert draw(kind, BLUE_FIGURES[kind]) == drawn


@pytest.mark.parametrize(
    "code",
    [
        PLOT + "plt.show()\nplt.savefig('/no/such/folder/out.png')\nplt.close('all')",
        PLOT + "plt.savefig('out.pdf', dpi=3000)\nplt.clf()",
        PLOT + "plt.savefig('out.png')\nplt.imread('out.png')",
        PLOT + "plt.figure()\nimport sys; sys.exit()",
        PLOT + "plt.rcParams['text.usetex'] = True\nplt.title('$x^2$', family='Arial')",
        PLOT + "plt.style.use('seaborn-whitegrid')\nplt.cm.get_cmap('jet', 4)",
        "import scipy.stats, pandas, seaborn\nif __name__ == '__main__':\n " + PLOT.replace("\n", "\n "),
    ],
)
def test_a_plot_is_found_however_the_script_ends(code):
    assert share(draw("Matplotlib", code), BLUE) > 0.1


@pytest.mark.parametrize(
    ("kind", "code", "status", "said"),
    [
        ("Matplotlib", PLOT + "plt.nothing()", Status.RUNTIME_ERROR, "Line 3: plt.nothing()"),
        ("Matplotlib", PLOT + "plt.show(", Status.SYNTAX_ERROR, "never closed"),
        ("Matplotlib", PLOT + "plt.title(r'$\\nothing$')", Status.RUNTIME_ERROR, "nothing"),
        ("Matplotlib", "import invented_plots", Status.RUNTIME_ERROR, "invented_plots"),
        ("Matplotlib", "x = 1", Status.RUNTIME_ERROR, "drew no Matplotlib figure"),
        ("Matplotlib", "x = bytearray(8 << 30)", Status.OUT_OF_MEMORY, "MB"),
        ("SVG", SVG % "<g>", Status.SYNTAX_ERROR, "mismatched tag"),
        ("SVG", '<svg width="0" height="0"/>', Status.RUNTIME_ERROR, "size"),
        ("TikZ", TEX % ("", r"\input{absent}"), Status.SYNTAX_ERROR, "absent.tex"),
        ("TikZ", r"\documentclass{article}\begin{document}\end{document}", Status.RUNTIME_ERROR, "no pages"),
    ],
)
def test_the_codes_own_faults(kind, code, status, said):
    drawn = draw(kind, code)
    assert (drawn.image, drawn.status) == (None, status)
    assert said in drawn.error and "benchlib" not in drawn.error


@pytest.mark.parametrize("family", ["", "Arial", "sans-serif", "monospace", "No Such Font"])
def test_svg_text_is_drawn(family):
    font = f'font-family="{family}"' * bool(family)
    assert (
        share(draw("SVG", SVG % f'<text x="50" y="40" font-size="40" fill="red" {font}>H</text>'), RED) > 0.01
    )


def test_tikz_gives_its_errors_beside_the_picture():
    drawn = draw("TikZ", TEX % (r"\usepackage[T1]{fontenc}", r"\nothing 90\textdegree"))
    assert share(drawn, BLUE) > 0.1
    assert drawn.error == "Undefined control sequence.\nLine 5: \\nothing"


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("Matplotlib", PLOT + "plt.gcf().set_size_inches(900, 600)"),
        ("Matplotlib", PLOT + "plt.text(1e4, 0, 'far away')"),
        ("SVG", '<svg width="900000" height="600000"><rect width="50%" height="50%" fill="blue"/></svg>'),
        ("Webpage", '<div style="width:90000px;height:900000px;background:blue"></div>'),
        (
            "TikZ",
            r"\documentclass[tikz]{standalone}\begin{document}\tikz\fill[blue] (0,0) circle (200);\end{document}",
        ),
    ],
)
def test_pictures_are_bounded(kind, code):
    drawn = draw(kind, code)
    assert max(picture(drawn).size) <= common.MAX_SIDE and share(drawn, BLUE) > 0.1


@pytest.mark.parametrize(
    ("kind", "code"),
    [
        ("Matplotlib", "while True: pass"),
        (
            "SVG",
            SVG
            % (
                '<filter id="f"><feTurbulence numOctaves="2000000" baseFrequency="1"/></filter>'
                + '<rect width="99" height="49" filter="url(#f)"/>'
            ),
        ),
        ("Webpage", "<script>while (true);</script>"),
        ("TikZ", TEX % ("", r"\def\again{\again}\again")),
    ],
    ids=render.KINDS,
)
def test_endless_code_is_stopped(kind, code, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(common, "SECONDS", 1)
        assert draw(kind, code).status == Status.TIMEOUT
    assert share(draw(kind, BLUE_FIGURES[kind]), BLUE) > 0.1


def test_a_page_is_bounded_in_memory(monkeypatch):
    monkeypatch.setattr(common, "MEMORY_MB", 150)
    code = "<script>const kept = []; for (;;) if (kept.length < 40) kept.push(new Uint8Array(1e7).fill(1))</script>"
    assert draw("Webpage", code).status == Status.OUT_OF_MEMORY


def test_a_browser_that_has_died_is_replaced():
    draw("Webpage", "first")
    for process in web._warm[0].family():
        with contextlib.suppress(psutil.Error):
            process.kill()
    assert share(draw("Webpage", PAGE), BLUE) > 0.1


def test_pages_from_many_threads_leave_nothing_to_each_other():
    require(render.missing("Webpage"))
    script = """<script>const seen = localStorage.seen || document.cookie || window.name; alert(%d);
        localStorage.seen = document.cookie = window.name = "seen";
        document.documentElement.style.background = seen ? "red" : "rgb(0, %d, 0)"</script>"""
    with ThreadPoolExecutor(3) as pool:
        drawn = pool.map(lambda n: render.draw("Webpage", script % (n, n)), range(3))
        assert [share(page, (0, n, 0)) for n, page in enumerate(drawn)] == [1, 1, 1]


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
    (private / "harness.py").write_text(
        "import subprocess\ndef main(command): return subprocess.run(command, capture_output=True).stderr.decode()"
    )
    box = sandbox.Sandbox(private / "harness.py", program="/bin/cat")
    assert "private.tex" in box.run({"command": ["/bin/cat", f"{private}/private.tex"]}, 5).value
    assert "PermissionError" in box.run({"command": ["/bin/sh", "-c", "true"]}, 5).detail
    box.close()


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
        for process in web._warm[0].family():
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
runpy.run_path({str(common.HARNESSES / "jail.py")!r})["enter"]({sandbox.python_paths()!r}, "scratch")
for attempt in {attempts!r}:
    try: eval(attempt); print(attempt)
    except PermissionError: pass"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stderr, done.stdout.splitlines()) == ("", attempts[:1])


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


def test_what_the_machine_lacks_is_not_measured(monkeypatch):
    with pytest.raises(NotMeasured, match=r"TeX lacks absent\.sty\. Install it with"):
        draw("TikZ", TEX % (r"\usepackage{absent}", ""))
    with pytest.raises(NotMeasured, match="pip install scikit-learn"):
        draw("Matplotlib", "raise ModuleNotFoundError(name='sklearn')")
    monkeypatch.setenv("BENCHLIB_CHROMIUM", "false")  # a program, but no browser
    with pytest.raises(NotMeasured, match="cannot start"):
        draw("Webpage", PAGE)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "resvg_py", None)
    for kind in ("SVG", "Webpage", "TikZ"):
        with pytest.raises(NotMeasured, match=" install "):
            render.draw(kind, BLUE_FIGURES[kind])
    with pytest.raises(BenchlibError, match="Did you mean 'TikZ'"):
        render.missing("Tikz")


def test_import_loads_no_renderer():
    script = "import benchlib.render, sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"playwright", "resvg_py", "pypdfium2", "matplotlib"} & set(loaded.split())


def bars(heights, colour="navy", scale=1, margin=0):
    chart = Image.new("RGBA", (300 * scale + 2 * margin, 200 * scale + 2 * margin))
    for place, height in enumerate(heights):
        box = [20 + 70 * place, 190 - height, 70 + 70 * place, 190]
        ImageDraw.Draw(chart).rectangle([edge * scale + margin for edge in box], colour)
    return images.to_bytes(chart)


def test_similarity_follows_shape_and_colour_but_not_size():
    rising = [40, 80, 120, 160]
    copies = [
        bars(rising),
        bars(rising, scale=3, margin=200),
        bars(rising, "orange"),
        bars(rising[::-1], "orange"),
    ]
    same, enlarged, recoloured, different = (render.similarity(bars(rising), copy) for copy in copies)
    assert same == 1 and enlarged > 0.95 and enlarged > recoloured > different
    assert render.similarity(copies[3], copies[0]) == different


def test_blank_pages_and_noise_resemble_nothing():
    original = bars([40, 80, 120, 160])
    for colour in ("white", "navy"):
        for size in ((1, 1), (300, 200)):
            assert render.similarity(original, images.to_bytes(Image.new("RGB", size, colour))) == 0
    noise = np.random.default_rng(0).integers(0, 256, (200, 300, 3), dtype=np.uint8)
    assert render.similarity(original, images.to_bytes(Image.fromarray(noise))) < 0.2


def test_the_real_judged_figures_render(shared):
    from benchlib.benchmarks.blinkcode.extract import figure_code

    path = shared / "blinkcode/output/claude-3-5-sonnet-20240620/judged/output_2.jsonl"
    replies = [
        reply for reply in map(json.loads, path.read_text().splitlines()) if reply["type"] in render.KINDS
    ]
    assert len(replies) == 7
    for reply in replies:
        drawn = draw(reply["type"], figure_code(reply["type"], reply["MLLM_answer"]))
        assert render.similarity((shared / "blinkcode/data" / reply["path"]).read_bytes(), drawn.image) > 0
