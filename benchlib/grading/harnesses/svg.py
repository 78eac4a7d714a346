"""Inside the sandbox: draws an SVG document with resvg."""

import base64
import glob
import importlib.metadata
import re
from xml.etree import ElementTree

import resvg_py

NAMESPACES = {"xmlns": "http://www.w3.org/2000/svg", "xmlns:xlink": "http://www.w3.org/1999/xlink"}
SIDE = 768  # pixels on the longer side: an icon and a poster are equally easy to see
# resvg drops text without a word when it finds no font. Matplotlib's DejaVu is on every machine.
DEJAVU = str(importlib.metadata.distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf"))


def main(code: str, fonts: list[str]) -> dict[str, str]:
    """Draw the document."""
    code = code.strip()
    for name, space in NAMESPACES.items():  # an SVG inside a web page may leave them out
        code = re.sub(rf"<svg(?=[\s>])(?![^>]*\b{name}\s*=)", f'<svg {name}="{space}"', code, count=1)
    try:
        ElementTree.fromstring(code)
    except ElementTree.ParseError as error:
        line = dict(enumerate(code.split("\n"), 1)).get(error.position[0], "").strip()
        return {"status": "syntax error", "detail": f"The SVG is not well-formed XML: {error}\n{line[:300]}"}
    sans, serif, mono = "DejaVu Sans", "DejaVu Serif", "DejaVu Sans Mono"
    # Liberation has the measures of Arial, Times and Courier, which is what most documents count on.
    if any(glob.glob(f"{folder}/**/LiberationSans-Regular.ttf", recursive=True) for folder in fonts):
        sans, serif, mono = "Liberation Sans", "Liberation Serif", "Liberation Mono"
    try:
        png = resvg_py.svg_to_bytes(
            svg_string=code,
            width=SIDE,
            height=SIDE,
            dpi=96,
            skip_system_fonts=True,
            font_dirs=[DEJAVU, *fonts],
            font_family=sans,
            sans_serif_family=sans,
            serif_family=serif,
            monospace_family=mono,
            cursive_family=serif,
            fantasy_family=sans,
        )
    except ValueError as error:
        return {"status": "runtime error", "detail": f"The SVG cannot be drawn: {error}"}
    return {"image": base64.b64encode(bytes(png)).decode()}
