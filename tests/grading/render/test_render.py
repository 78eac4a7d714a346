"""The four real renderers."""

import contextlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from figure_samples import BLUE, BLUE_FIGURES, PAGE, PLOT, RED, SVG, TEX, draw, picture, require, share

from benchlib.benchmarks.blinkcode.extract import figure_code
from benchlib.core import BenchlibError, NotMeasured, Status
from benchlib.grading import browser, render, sandbox


@pytest.mark.slow
@pytest.mark.parametrize("kind", render.KINDS)
def test_draws_on_white_and_only_once(kind, monkeypatch):
    drawn = draw(kind, BLUE_FIGURES[kind])
    assert (picture(drawn).format, picture(drawn).mode, drawn.error) == ("PNG", "RGB", "")
    assert share(drawn, BLUE) > 0.1 and share(drawn, (255, 255, 255)) > 0.1
    monkeypatch.delattr(sandbox.Sandbox, "_attempt")
    assert draw(kind, BLUE_FIGURES[kind]) == drawn


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "code", "status", "said"),
    [
        ("Matplotlib", PLOT + "plt.nothing()", Status.RUNTIME_ERROR, "Line 3: plt.nothing()"),
        ("Matplotlib", PLOT + "plt.show(", Status.SYNTAX_ERROR, "never closed"),
        ("Matplotlib", PLOT + "plt.title(r'$\\nothing$')", Status.RUNTIME_ERROR, "nothing"),
        ("Matplotlib", "import invented_plots as p; p.f()", Status.RUNTIME_ERROR, "invented_plots"),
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
    font = f'font-family="{family}"' if family else ""
    assert (
        share(draw("SVG", SVG % f'<text x="50" y="40" font-size="40" fill="red" {font}>H</text>'), RED) > 0.01
    )


@pytest.mark.slow
def test_tikz_gives_its_errors_beside_the_picture():
    drawn = draw("TikZ", TEX % (r"\usepackage[T1]{fontenc}", r"\nothing 90\textdegree"))
    assert share(drawn, BLUE) > 0.1
    assert drawn.error == "Undefined control sequence.\nLine 5: \\nothing"


@pytest.mark.slow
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
    assert max(picture(drawn).size) <= render.MAX_SIDE and share(drawn, BLUE) > 0.1


@pytest.mark.slow
def test_a_browser_that_has_died_is_replaced():
    draw("Webpage", "first")
    for process in render.sandbox_of("web", browser.chromium()).idle[0].family():
        with contextlib.suppress(psutil.Error):
            process.kill()
    assert share(draw("Webpage", PAGE), BLUE) > 0.1


@pytest.mark.slow
def test_pages_from_many_threads_leave_nothing_to_each_other():
    require(render.missing("Webpage"))
    script = """<script>const seen = localStorage.seen || document.cookie || window.name; alert(%d);
        localStorage.seen = document.cookie = window.name = "seen";
        document.documentElement.style.background = seen ? "red" : "rgb(0, %d, 0)"</script>"""
    with ThreadPoolExecutor(3) as pool:
        drawn = pool.map(lambda n: render.draw("Webpage", script % (n, n)), range(3))
        assert [share(page, (0, n, 0)) for n, page in enumerate(drawn)] == [1, 1, 1]


@pytest.mark.slow
def test_the_real_judged_figures_render(shared):
    path = shared / "blinkcode/output/claude-3-5-sonnet-20240620/judged/output_2.jsonl"
    replies = [
        reply for reply in map(json.loads, path.read_text().splitlines()) if reply["type"] in render.KINDS
    ]
    assert len(replies) == 7
    for reply in replies:
        drawn = draw(reply["type"], figure_code(reply["type"], reply["MLLM_answer"]))
        assert render.similarity((shared / "blinkcode/data" / reply["path"]).read_bytes(), drawn.image) > 0


# These two end the warm browser, so they follow the tests that share it.
@pytest.mark.slow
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
    monkeypatch.setattr(render, "SECONDS", 0.5)
    assert draw(kind, code).status == Status.TIMEOUT


@pytest.mark.slow
def test_a_page_is_bounded_in_memory(monkeypatch):
    monkeypatch.setattr(render, "MEMORY_MB", 150)
    code = "<script>const kept = []; for (;;) if (kept.length < 40) kept.push(new Uint8Array(1e7).fill(1))</script>"
    assert draw("Webpage", code).status == Status.OUT_OF_MEMORY


@pytest.mark.slow
def test_what_the_machine_lacks_is_not_measured(monkeypatch):
    with pytest.raises(NotMeasured, match=r"TeX lacks absent\.sty\. Install it with"):
        draw("TikZ", TEX % (r"\usepackage{absent}", ""))
    with pytest.raises(NotMeasured, match="pip install cupy"):
        draw("Matplotlib", "import cupy\ncupy.ones(1)")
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
    script = "import benchlib.grading.render, sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"playwright", "resvg_py", "pypdfium2", "matplotlib"} & set(loaded.split())
