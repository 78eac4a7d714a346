"""Progress and notes: in a terminal, in JupyterLab, or passed from a kernel to the command that started it."""

import contextlib
import io
import logging
import os
import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

from benchlib import files
from benchlib.errors import BenchlibError

RELAY = "BENCHLIB_RELAY"  # names a journal that the command reads


def relay(**event: Any) -> None:
    """Tell the command, if one has started this kernel."""
    if RELAY in os.environ:
        files.append(Path(os.environ[RELAY]), event)


def say(text: str) -> None:
    if RELAY in os.environ:
        relay(note=text)
    else:
        logging.getLogger("benchlib").warning(text)


def bar(total: int, label: str) -> tqdm:
    style: dict[str, Any] = {"total": total, "desc": label, "unit": "sample", "smoothing": 0}
    without_terminal: dict[str, Any] = {"ncols": 100, "mininterval": 0.5, "miniters": 1, "ascii": False}
    if RELAY in os.environ:
        return tqdm(**style, **without_terminal, file=_Relay())
    if in_kernel():
        return tqdm(**style, **without_terminal, file=_CellOutput())
    return tqdm(**style, disable=None)


def in_kernel() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class _Relay(io.TextIOBase):
    def write(self, text: str) -> int:
        with contextlib.suppress(BenchlibError):  # progress is not worth a run
            relay(progress=text)
        return len(text)


class _CellOutput(io.TextIOBase):
    """One cell output that is updated in place, so that a notebook stores only the last state."""

    def __init__(self) -> None:
        from IPython.display import display

        self.handle: Any = display({"text/plain": ""}, raw=True, display_id=True)

    def write(self, text: str) -> int:
        if text.strip():
            self.handle.update({"text/plain": text.strip()}, raw=True)
        return len(text)
