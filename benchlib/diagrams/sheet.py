"""Lays a twin's examples out as one diagram."""

import io
import math
from collections.abc import Sequence

from PIL import Image, ImageDraw

from benchlib.diagrams.canvas import GREY, WHITE, Canvas
from benchlib.diagrams.family import Arguments, Family, Rule

WIDTH = 1020


def diagram(family: Family, rule: Rule, examples: Sequence[Arguments]) -> bytes:
    """A PNG with a framed panel for each example, from left to right and then down."""
    width, height = family.panel
    columns = WIDTH // width
    sheet = Image.new("RGB", (WIDTH + 1, height * math.ceil(len(examples) / columns) + 1), WHITE)
    for place, arguments in enumerate(examples):
        canvas = Canvas(width, height)
        family.draw(canvas, rule, *arguments)
        row, column = divmod(place, columns)
        left, top = column * width, row * height
        sheet.paste(canvas.image(), (left, top))
        ImageDraw.Draw(sheet).rectangle((left, top, left + width, top + height), outline=GREY)
    png = io.BytesIO()
    sheet.save(png, "PNG")
    return png.getvalue()
