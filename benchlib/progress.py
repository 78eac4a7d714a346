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
    without_terminal: dict[str, Any] = {"ncols": 100, "mininterval": 0.5, "miniters": 1, "ascii": False}
    if RELAY in os.environ:
        return tqdm(**style, **without_terminal, file=_Relay())
    if in_kernel():
        return tqdm(**style, **without_terminal, file=_CellOutput())
    return tqdm(**style, disable=None)


def hidden_bar() -> tqdm:
    return tqdm(disable=True)


def in_kernel() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class _Relay(io.TextIOBase):
    def write(self, text: str) -> int:
        try:
            with open(os.environ[RELAY], "a", encoding="utf-8", newline="") as file:
                return file.write(text)
        except OSError:
            return 0  # progress is not worth a run


class _CellOutput(io.TextIOBase):
    """One cell output that is updated in place, so that a notebook stores only the last state."""

    def __init__(self) -> None:
        from IPython.display import display

        self.handle: Any = display({"text/plain": ""}, raw=True, display_id=True)

    def write(self, text: str) -> int:
        if text.strip():
            self.handle.update({"text/plain": text.strip()}, raw=True)
        return len(text)
