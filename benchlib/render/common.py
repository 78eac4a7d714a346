"""What the four renderers share: the result, the limits and the fonts."""

import base64
import importlib.util
import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchlib import files, images
from benchlib.core import NotMeasured, Status
from benchlib.sandbox import Outcome, Sandbox

SECONDS = 20  # of CPU time, for one figure
MEMORY_MB = 2048
MAX_SIDE = 2048  # pixels
MAX_ERROR = 2000  # characters
HARNESSES = Path(__file__).with_name("harnesses")
FONTS = ["/usr/share/fonts", "/usr/local/share/fonts", "/System/Library/Fonts", "/Library/Fonts"]


@dataclass(frozen=True)
class Rendering:
    """A figure's picture, or why it has none."""

    image: bytes | None = field(repr=False)  # a PNG on white
    status: Status | None = None  # why there is no image
    error: str = ""  # fit to show the model; TikZ can have one beside an image


def lacks_package(kind: str, module: str, package: str) -> str | None:
    """How to install the package, unless its module is there."""
    if importlib.util.find_spec(module):
        return None
    return f"{kind} figures need {package}. Install it with: pip install {package}"


def font_files() -> list[str]:
    """The system's fonts. As a part of a cache key, they have a figure drawn again once a font is added."""
    return sorted(
        os.path.join(folder, name)
        for top in FONTS
        for folder, _, names in os.walk(top)
        for name in names
        if name.lower().endswith((".ttf", ".otf", ".ttc"))
    )


def run(sandbox: Sandbox, **arguments: Any) -> Rendering:
    """Call a harness. Its argument `installed` is there only for the cache key, and gains the fonts."""
    installed = files.digest([arguments.get("installed"), font_files()])
    outcome = sandbox.run({**arguments, "side": MAX_SIDE, "installed": installed}, SECONDS, MEMORY_MB)
    return rendering(outcome)


def rendering(outcome: Outcome) -> Rendering:
    """Read a harness's answer: `image` in base 64 or a `status`, with an `error`; or what is `missing`."""
    if outcome.failure:
        return Rendering(None, outcome.failure, outcome.detail)
    answer = outcome.value
    if "missing" in answer:
        raise NotMeasured(answer["missing"])
    error = answer.get("error", "")[:MAX_ERROR]
    if "image" not in answer:
        return Rendering(None, Status(answer["status"]), error)
    picture = images.to_pil(base64.b64decode(answer["image"]))
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    png = io.BytesIO()
    picture.save(png, "PNG")
    return Rendering(png.getvalue(), None, error)
