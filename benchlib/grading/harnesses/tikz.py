"""Inside the sandbox: compiles a LaTeX document and draws its first page that is not empty."""

import base64
import io
import itertools
import os
import re
import signal
import subprocess
from pathlib import Path

import pypdfium2
from PIL import Image, ImageOps

SIDE = 1024  # pixels on the longer side of the drawing
MARGIN = 20  # of those pixels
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
    """Draw the document. TeX's errors stand beside its picture, or in its place."""
    Path("figure.tex").write_text(code)
    try:
        log = _pdflatex(program)
        if "remember picture" in code and not messages(log):  # which takes its positions from a first run
            log = _pdflatex(program)
    except OSError as error:
        log = str(error)
    if not os.path.exists("figure.log"):
        return {"status": "not measured", "detail": f"pdflatex cannot start: {log.strip()[-300:]}"}
    if absent := ABSENT.search(log):
        return {"status": "not measured", "detail": f"TeX lacks {''.join(absent.groups(''))}."}
    errors = "\n".join(messages(log)[:MAX_ERRORS])
    try:
        document = pypdfium2.PdfDocument("figure.pdf")
    except (OSError, pypdfium2.PdfiumError):
        status = "syntax error" if errors else "runtime error"
        return {"status": status, "detail": errors or "The document has no pages."}
    for page in itertools.islice(document, MAX_PAGES):
        if picture := drawing(page):
            picture.save(png := io.BytesIO(), "PNG")
            return {"image": base64.b64encode(png.getvalue()).decode(), "detail": errors}
    return {"status": "runtime error", "detail": errors or "The document's pages are empty."}


def _pdflatex(program: str) -> str:
    """Compile figure.tex, and return what TeX prints. That goes to a file, whose size is limited."""
    with open("output", "wb") as output:
        ending = subprocess.call([program, *OPTIONS], stdout=output, stderr=output, env=os.environ | SETTINGS)
    if -ending in (signal.SIGKILL, signal.SIGXCPU, signal.SIGXFSZ):
        raise RuntimeError("pdflatex was stopped at a limit.")
    return Path("output").read_text(errors="replace")


def messages(log: str) -> list[str]:
    """TeX's different errors, each with the line at which it arose."""
    found = []
    for part in re.split(r"(?m)^!", log)[1:]:
        message = part.partition("\n")[0].strip()
        if place := re.search(r"(?m)^l\.(\d+) (.*)", part):
            message += f"\nLine {place[1]}: {place[2]}"
        found.append(message)
    return list(dict.fromkeys(found))


def drawing(page: pypdfium2.PdfPage) -> Image.Image | None:
    """What is on the page, with a small margin in place of the paper around it."""
    width, height = page.get_size()
    scale = SIDE / max(width, height)
    box = ImageOps.invert(page.render(scale).to_pil().convert("RGB")).getbbox()
    if not box:
        return None
    left, top, right, bottom = (edge / scale for edge in box)
    pixel = 1 / scale  # in the page's units
    crop = [max(0, paper - pixel) for paper in (left, height - bottom, width - right, top)]
    scale = (SIDE - 2 * MARGIN - 2) / max(width - crop[0] - crop[2], height - crop[1] - crop[3])
    return ImageOps.expand(page.render(scale, crop=crop).to_pil().convert("RGB"), MARGIN, "white")
