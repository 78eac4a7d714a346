"""Inside the sandbox: compiles a LaTeX document and draws its first page that is not empty."""

import base64
import io
import os
import re
import signal
import subprocess
from pathlib import Path

import pypdfium2
from PIL import Image, ImageOps

SIDE = 1024  # pixels on the longer side of the drawing
MAX_PAGES = 5  # that are searched for a drawing
MAX_ERRORS = 5  # that are reported
OPTIONS = ["-no-shell-escape", "-interaction=nonstopmode", "-no-parse-first-line", "-jobname=figure"]
OPTIONS += ["-no-mktex=tex", "-no-mktex=tfm", "-no-mktex=pk"]
# A page number would keep the figure from being cut out of its page.
OPTIONS += [r"\AtBeginDocument{\pagestyle{empty}\thispagestyle{empty}}\input{figure.tex}"]
# TeX's own guard on files, which holds without kernel isolation too. Long lines are not to be wrapped.
SETTINGS = {"openin_any": "p", "openout_any": "p", "max_print_line": "1000", "MKTEXFMT": "0"}
ABSENT = re.compile(
    r"^! (?:LaTeX Error: File `([\w.+-]+\.(?:sty|cls))' not found"
    r"|Package fontenc Error: Encoding file `(\w+\.def)' not found"
    r"|I can't find file `(\w+\.code\.tex)')"
    r"|^! Font \S+=([\w-]+) .*not loadable: Metric \(TFM\) file not found"
    r"|^!pdfTeX error: .*\(file ([\w.-]+)\): (?:Font \S+ at \d+ not found|cannot open .* file)",
    re.MULTILINE,
)
Image.init()


def main(code: str, program: str) -> dict[str, str]:
    """Draw the document."""
    Path("figure.tex").write_text(code)
    try:
        ending = _pdflatex(program)
        if ending == 0 and "remember picture" in code:  # which takes its positions from a first run
            ending = _pdflatex(program)
    except OSError as error:
        return {"status": "not measured", "detail": f"pdflatex cannot start: {error}."}
    if ending in (-signal.SIGKILL, -signal.SIGXCPU, -signal.SIGXFSZ):
        raise RuntimeError("pdflatex was stopped at a limit.")
    log = Path("output").read_text(errors="replace")
    if not os.path.exists("figure.log"):
        return {"status": "not measured", "detail": f"pdflatex cannot start: {log.strip()[-300:]}"}
    if absent := ABSENT.search(log):
        return {"status": "not measured", "detail": f"TeX lacks {''.join(absent.groups(''))}."}
    different_errors = list(dict.fromkeys(messages(log)))
    return _first_drawing(errors="\n".join(different_errors[:MAX_ERRORS]))


def _pdflatex(program: str) -> int:
    """Compile figure.tex, with what TeX prints in the file `output`. Returns the exit code."""
    with open("output", "wb") as output:
        return subprocess.call([program, *OPTIONS], stdout=output, stderr=output, env=os.environ | SETTINGS)


def _first_drawing(errors: str) -> dict[str, str]:
    """The answer for figure.pdf, with TeX's errors beside its picture or in its place."""
    try:
        document = pypdfium2.PdfDocument("figure.pdf")
    except (OSError, pypdfium2.PdfiumError):
        status = "syntax error" if errors else "runtime error"
        return {"status": status, "detail": errors or "The document has no pages."}
    for number in range(min(len(document), MAX_PAGES)):
        if picture := drawing(document[number], SIDE):
            png = io.BytesIO()
            picture.save(png, "PNG")
            return {"image": base64.b64encode(png.getvalue()).decode(), "detail": errors}
    return {"status": "runtime error", "detail": errors or "The document's pages are empty."}


def messages(log: str) -> list[str]:
    """TeX's errors, each with the line at which it arose."""
    found = []
    for part in re.split(r"^!", log, flags=re.MULTILINE)[1:]:
        message = part.partition("\n")[0].strip()
        if place := re.search(r"^l\.(\d+) (.*)", part, re.MULTILINE):
            message += f"\nLine {place[1]}: {place[2]}"
        found.append(message)
    return found


def drawing(page: pypdfium2.PdfPage, side: int) -> Image.Image | None:
    """What is on the page, with a small margin in place of the paper around it."""
    width, height = page.get_size()
    scale = side / max(width, height)
    box = ImageOps.invert(page.render(scale=scale).to_pil().convert("RGB")).getbbox()
    if not box:
        return None
    left, top, right, bottom = (edge / scale for edge in box)
    margin = side // 50
    slack = 1 / scale  # one pixel, in the page's units
    crop = [max(0, edge - slack) for edge in (left, height - bottom, width - right, top)]
    cut_left, cut_bottom, cut_right, cut_top = crop
    scale = (side - 2 * margin - 2) / max(width - cut_left - cut_right, height - cut_bottom - cut_top)
    return ImageOps.expand(page.render(scale=scale, crop=crop).to_pil().convert("RGB"), margin, "white")
