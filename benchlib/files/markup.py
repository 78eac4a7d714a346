"""Fills in the templates of `templates/`, which hold all of benchlib's HTML.

Every value is escaped, unless it is an `Html` or comes from one of the filters here.
"""

import base64
import contextlib
import hashlib
import io
from dataclasses import dataclass
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup
from PIL import Image
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from benchlib import files
from benchlib.errors import BenchlibError
from benchlib.files import images

MAX_TEXT = 6000  # characters shown of one text; the run folder has all of it
MAX_PNG = 24_000  # bytes; up to this, a PNG is its own thumbnail
PHOTO = (640, 50)  # a thumbnail's longest side in pixels, and WebP's quality
DRAWING = (1024, 75)  # lines and small print need more of both
MIN_PLAIN = 0.4  # a drawing has one colour over at least this much of its area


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


def script(template: str) -> tuple[Html, str]:
    """A page's script, and the hash by which the page's policy allows it."""
    text = render(template)
    return Html(text), base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def shorten(value: Any, limit: int = MAX_TEXT) -> str:
    """A value as text: nothing for a missing one, and only the two ends of a long one."""
    text = "" if pd.isna(value) is True else str(value)
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} [... {len(text):,} characters] {text[-limit // 2 :]}"


def highlighted(source: str) -> Markup:
    return Markup(highlight(source, PythonLexer(), HtmlFormatter(noclasses=True, nowrap=True)))


def data_url(data: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def thumbnail_url(data: bytes) -> str:
    """A copy of an image that is large enough to answer its question from. It is kept in the cache."""
    if data.startswith(b"\x89PNG") and len(data) <= MAX_PNG:
        return data_url(data)
    path = files.cache_folder() / "thumbnails" / f"{files.digest(data)[:32]}.webp"
    if path.exists():
        return data_url(path.read_bytes(), "webp")
    image, buffer = images.to_pil(data, at_least=DRAWING[0]), io.BytesIO()
    grays = image.resize((64, 64), Image.Resampling.NEAREST).convert("L").histogram()
    side, quality = DRAWING if max(grays) >= MIN_PLAIN * sum(grays) else PHOTO
    image.thumbnail((side, side))
    image.save(buffer, "WEBP", quality=quality, method=2)  # the default method takes twice as long
    with contextlib.suppress(BenchlibError):  # a cache that cannot be written only costs time
        files.write(path, buffer.getvalue())
    return data_url(buffer.getvalue(), "webp")


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("benchlib"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters.update(
    shorten=shorten, highlighted=highlighted, data_url=data_url, thumbnail_url=thumbnail_url
)
