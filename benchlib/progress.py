"""Progress and notices: in a terminal, in JupyterLab, or relayed from a kernel to `benchlib run`."""

import io
import logging
import os
import sys
from typing import Any

from tqdm import tqdm

RELAY = "BENCHLIB_RELAY"  # names a file whose content `benchlib run` copies to its terminal


def say(text: str) -> None:
    if RELAY in os.environ:
        _Relay().write(f"\n{text}\n")
    else:
        logging.getLogger("benchlib").warning(text)


def bar(total: int, label: str) -> tqdm:
    style: dict[str, Any] = {"total": total, "desc": label, "unit": "sample", "smoothing": 0}
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if RELAY in os.environ or hasattr(shell, "kernel"):
        file = _Relay() if RELAY in os.environ else _Cell()
        return tqdm(**style, file=file, ncols=100, mininterval=0.5, miniters=1, ascii=False)
    return tqdm(**style, disable=None)


class _Relay(io.TextIOBase):
    def write(self, text: str) -> int:
        try:
            with open(os.environ[RELAY], "a", encoding="utf-8", newline="") as file:
                return file.write(text)
        except OSError:
            return 0  # progress is not worth a run


class _Cell(io.TextIOBase):
    """One cell output that is updated in place, so that a notebook stores only the last state."""

    def __init__(self) -> None:
        from IPython.display import display

        self.handle: Any = display({"text/plain": ""}, raw=True, display_id=True)

    def write(self, text: str) -> int:
        if text.strip():
            self.handle.update({"text/plain": text.strip()}, raw=True)
        return len(text)
