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
OPTIONS = ["-no-shell-escape", "-interaction=nonstopmode", "-no-parse-first-line", "-jobname=figure"]
OPTIONS += ["-no-mktex=tex", "-no-mktex=tfm", "-no-mktex=pk"]
# A page number would keep the figure from being cut out of its page.
START = r"\AtBeginDocument{\pagestyle{empty}\thispagestyle{empty}}\input{figure.tex}"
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


def main(code: str, program: str, install: str, side: int, installed: str) -> dict[str, str]:
    Path("figure.tex").write_text(code)
    for _ in range(2):
        with open("output", "wb") as output:
            try:
                ending = subprocess.call(
                    [program, *OPTIONS, START], stdout=output, stderr=output, env=os.environ | SETTINGS
                )
            except OSError as error:
                return {"missing": f"pdflatex cannot start: {error}"}
        log = Path("output").read_text(errors="replace")
        if ending or "remember picture" not in code:  # which takes its positions from a first run
            break
    if ending in (-signal.SIGKILL, -signal.SIGXCPU, -signal.SIGXFSZ):
        raise RuntimeError("pdflatex was stopped at a limit.")
    if not os.path.exists("figure.log"):
        return {"missing": f"pdflatex cannot start: {log.strip()[-300:]} Install TeX with: {install}"}
    if absent := ABSENT.search(log):
        name = next(filter(None, absent.groups()))
        return {"missing": f"TeX lacks {name}. Install it with: {install} (or texlive-full)"}
    errors = "\n".join(list(dict.fromkeys(messages(log)))[:5])
    try:
        document = pypdfium2.PdfDocument("figure.pdf")
    except (OSError, pypdfium2.PdfiumError):
        status = "syntax error" if errors else "runtime error"
        return {"status": status, "error": errors or "The document has no pages."}
    for number in range(min(len(document), MAX_PAGES)):
        if picture := drawing(document[number], min(SIDE, side)):
            png = io.BytesIO()
            picture.save(png, "PNG")
            return {"image": base64.b64encode(png.getvalue()).decode(), "error": errors}
    return {"status": "runtime error", "error": errors or "The document's pages are empty."}


def messages(log: str) -> list[str]:
    """TeX's errors, each with the line at which it arose."""
    found = []
    for part in re.split(r"^!", log, flags=re.MULTILINE)[1:]:
        place = re.search(r"^l\.(\d+) (.*)", part, re.MULTILINE)
        found.append(part.partition("\n")[0].strip() + (f"\nLine {place[1]}: {place[2]}" if place else ""))
    return found


def drawing(page: pypdfium2.PdfPage, side: int) -> Image.Image | None:
    """What is on the page, with a small margin in place of the paper around it."""
    width, height = page.get_size()
    scale = side / max(width, height)
    if not (box := ImageOps.invert(page.render(scale=scale).to_pil().convert("RGB")).getbbox()):
        return None
    left, top, right, bottom = (edge / scale for edge in box)
    margin, slack = side // 50, 1 / scale
    crop = [max(0, edge - slack) for edge in (left, height - bottom, width - right, top)]
    scale = (side - 2 * margin - 2) / max(width - crop[0] - crop[2], height - crop[1] - crop[3])
    return ImageOps.expand(page.render(scale=scale, crop=crop).to_pil().convert("RGB"), margin, "white")
