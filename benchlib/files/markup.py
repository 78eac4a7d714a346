"""Fills in the templates of `templates/`, which hold all of benchlib's HTML.

Every value is escaped, unless it is an `Html` or comes from one of the filters here.
"""

import base64
import io
from dataclasses import dataclass
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from benchlib.files import images

LONGEST = 6000  # characters shown of one text; the run folder has all of it
LARGEST = 60_000  # bytes of an image that is shown as it is
SHORTEST_CODE = 12  # characters; a shorter answer is a choice, which says little without its reply
# JupyterLab's own style for <pre> breaks lines inside words.
PRE = "white-space:pre-wrap;word-break:normal;overflow-wrap:break-word;font:12px/1.35 monospace;margin:4px 0"
LEXERS = {"<": "html", "\\": "tex", "": "python"}  # by the code's first character
FORMATTER = HtmlFormatter(noclasses=True, nowrap=True)


@dataclass(frozen=True, repr=False)
class Html:
    """Markup that is ready to be shown, in a notebook or inside a template."""

    markup: str

    def __html__(self) -> str:
        return self.markup

    def _repr_html_(self) -> str:
        return part("without_mathjax", self)


def render(template: str, /, **values: Any) -> str:
    return _environment.get_template(template).render(**values)


def part(macro: str, *arguments: Any, template: str = "parts.html") -> str:
    """One macro of a template on its own."""
    return str(getattr(_environment.get_template(template).module, macro)(*arguments))


def shorten(value: object) -> str:
    """A value as text: nothing for a missing one, and only the two ends of a long one."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    text = str(value)
    if len(text) <= LONGEST:
        return text
    half = LONGEST // 2  # an answer mostly stands at the end
    return f"{text[:half]} [... {len(text):,} characters] {text[-half:]}"


def highlighted(source: str) -> Markup:
    lexer = get_lexer_by_name(LEXERS.get(source.lstrip()[:1], LEXERS[""]))
    return Markup(highlight(source, lexer, FORMATTER))  # Pygments escapes the code


def data_url(data: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def thumbnail_url(data: bytes, side: int) -> str:
    """The image itself or, where that is large, a smaller copy."""
    picture = images.prepare(data)
    if len(picture.data) <= LARGEST:
        return data_url(picture.data, picture.kind)
    small = images.to_pil(picture.data)
    small.thumbnail((side, side))
    buffer = io.BytesIO()
    small.save(buffer, "JPEG", quality=88, subsampling=0)
    return data_url(buffer.getvalue(), "jpeg")


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("benchlib"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals.update(LONGEST=LONGEST, PRE=PRE, SHORTEST_CODE=SHORTEST_CODE)
_environment.filters.update(shorten=shorten, highlighted=highlighted, file_name=images.file_name)
_environment.filters.update(data_url=data_url, thumbnail_url=thumbnail_url)
