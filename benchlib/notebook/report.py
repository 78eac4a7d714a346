"""`report.html`: one file that loads nothing from elsewhere."""

import html
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from benchlib import files

PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><link rel="icon" href="data:,"><style>
body {{ font: 15px/1.55 system-ui, sans-serif; color: #1c1c1c; max-width: 960px; margin: 2em auto; padding: 0 1em }}
h2 {{ margin-top: 1.8em; border-bottom: 1px solid #ddd }}
img {{ max-width: 100% }}
pre {{ background: #f7f7f7; padding: 8px; white-space: pre-wrap; font-size: 12px }} pre:empty {{ display: none }}
table {{ border: 0; border-collapse: collapse; font-size: 13px; margin: 1em 0; display: block; overflow-x: auto }}
th, td {{ padding: 4px 10px; text-align: left; border: 0; border-bottom: 1px solid #e2e2e2 }}
summary {{ color: #666; font-size: 12px; cursor: pointer }}
</style></head><body>
{body}
</body></html>
"""


def write(folder: Path, title: str, parts: Iterable[str]) -> Path:
    """The parts as a page, followed by the samples of the runs in the folder, if it has any."""
    from benchlib import explore, frames

    parts = list(parts)
    if runs := frames.find(folder, required=False):
        parts += ["<h2>Samples</h2>", explore.gallery(frames.results(*runs)).markup]
    page = PAGE.format(title=html.escape(title), body="\n".join(parts))
    files.write(path := folder / "report.html", page.encode(errors="replace"))
    return path


def cells(notebook: Any) -> Iterator[str]:
    """An executed notebook's prose and outputs. Its code is folded away, but for cells tagged "method"."""
    import mistune

    from benchlib import show

    prose = mistune.create_markdown(escape=True, plugins=["table"])
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", ())
        if cell.cell_type == "markdown":
            yield str(prose(cell.source))
        elif cell.cell_type == "code":
            title = (
                "parameters of this run"
                if "injected-parameters" in tags
                else "default parameters"
                if "parameters" in tags
                else "code"
            )
            yield show.code(cell.source) if "method" in tags else show.folded(title, show.code(cell.source))
            for output in cell.outputs:
                data = output.get("data", {})
                if "text/html" in data:
                    yield data["text/html"]
                elif "text/markdown" in data:
                    yield str(prose(data["text/markdown"]))
                elif kind := next((kind for kind in ("image/png", "image/jpeg") if kind in data), None):
                    yield f'<p><img alt="figure" src="data:{kind};base64,{html.escape(data[kind])}"></p>'
                elif not any("widget" in kind for kind in data):
                    yield show.pre(data.get("text/plain") or output.get("text"))
