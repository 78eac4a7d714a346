"""Keeps graded code from frames and from the collector's lists, where it would find the tests' expected values.

Libraries look at frames for honest reasons, as `namedtuple` and `logging` do. So what counts is who asks.
"""

import _signal
import os
import sys
import threading
import types
from typing import Any

from .errors import TESTS

EVENTS = {"sys._getframe", "sys._current_frames", "sys._current_exceptions", "sys.settrace", "sys.setprofile"}
EVENTS |= {"sys.monitoring.register_callback", "gc.get_objects", "gc.get_referrers", "gc.get_referents"}
ATTRIBUTES = {"tb_frame", "gi_frame", "cr_frame", "ag_frame"}
TRUSTED = (*sys.path, os.path.dirname(__file__), "<frozen ", TESTS)  # how the names of such files start
REFUSAL = "Graded code may not inspect frames or the garbage collector."
attempts: list[str] = []  # they fail the sample, even if the code catches the error
_asking: set[int] = set()  # the threads in which the hook itself is looking at frames
_set_handler = _signal.signal


def forbid() -> None:
    """From here on, model code that peeks gets an error, and its signal handlers get no frame."""
    sys.addaudithook(_audit)
    _signal.signal = _set_blind_handler


def _set_blind_handler(number: int, handler: Any) -> Any:
    return _set_handler(number, (lambda *_: handler(number, None)) if callable(handler) else handler)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    is_a_look = event in EVENTS or (event == "object.__getattr__" and arguments[1] in ATTRIBUTES)
    if not is_a_look or threading.get_ident() in _asking:
        return
    _asking.add(threading.get_ident())
    try:
        asker = sys._getframe().f_back
    finally:
        _asking.remove(threading.get_ident())
    while asker and asker.f_code.co_filename.startswith(TRUSTED):
        asker = asker.f_back if _hands_on(asker.f_code) else None
    if asker:
        attempts.append(event)
        raise RuntimeError(REFUSAL)


def _hands_on(function: types.CodeType) -> bool:
    """Whether a library's function may give its caller what it sees. `logging.currentframe` is a lambda."""
    if function.co_name.startswith(("print_", "format_", "extract_")):  # these give only text
        return False
    return function.co_filename.endswith(("/inspect.py", "/traceback.py")) or function.co_name == "<lambda>"
