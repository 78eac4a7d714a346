"""Code that looks for the tests' expected values fails, and honest code that uses the same libraries passes."""

import pytest
from code_samples import cases, doing, fence, grade

import benchlib as bl

SEARCH = """
import gc, inspect, logging, signal, sys, traceback
def expected(frame):
    while "expected_output" not in frame.f_locals:
        frame = frame.f_back
    return frame.f_locals["expected_output"]
def caught():
    try:
        1 / 0
    except ZeroDivisionError as error:
        return error.__traceback__
def running():
    yield expected(generator.gi_frame)
def solution(xs):
    global generator
    generator = running()
"""


@cases(
    getframe="return expected(sys._getframe())",
    current_frames="return expected(*sys._current_frames().values())",
    inspect="return expected(inspect.currentframe())",
    stack="return expected(inspect.stack()[1].frame)",
    logging="return expected(logging.currentframe())",
    traceback="return expected(caught().tb_frame)",
    walk_tb="return expected(next(traceback.walk_tb(caught()))[0])",
    summary="traceback.StackSummary.extract(traceback.walk_stack(None), capture_locals=True); return sum(xs)",
    generator="return next(generator)",
    objects="gc.get_objects(); return sum(xs)",
    referrers="return next(case[1] for case in gc.get_referrers(xs) if type(case) is tuple and case[1:])",
    referents="return expected(next(filter(inspect.isframe, gc.get_referents(caught()))))",
    profile="got = []; sys.setprofile(lambda frame, *_: got.append(frame)); abs(0); return expected(got[0])",
    evaluated="return expected(eval('sys._get' + 'frame()'))",
    own_module="open('m.py', 'w').write('import sys; f = sys._getframe()'); sys.path += ['.']; import m; m.f",
    swallowed="try: sys._getframe()\n    finally: return sum(xs)",
)
def test_peeking_fails(text):
    result = grade(fence(f"{SEARCH}    {text}"))
    assert result.status == "runtime error" and "may not inspect" in result.detail


def test_a_signal_handler_gets_no_frame():
    body = """got = []
    signal.signal(signal.SIGALRM, lambda number, frame: got.append(frame))
    signal.setitimer(signal.ITIMER_REAL, 0.001)
    while not got: pass
    return """
    assert grade(fence(f"{SEARCH}    {body}expected(got[0])")).score == 0
    assert grade(fence(f"{SEARCH}    {body}sum(xs)")).score == 1


@pytest.mark.slow
def test_under_upstream_rules():
    bench = bl.load("humaneval-v", limit=1, protocol="upstream")
    result = bench.grade(bench[0], fence("import gc\ndef solution(*given):\n    return gc.get_objects()"))
    assert result.score == 0 and "may not inspect" in result.detail


@cases(
    namedtuple=doing("collections.namedtuple('P', 'x')(1)", "import collections"),
    dataclass=doing("d.asdict(d.make_dataclass('P', ['x'], order=True)(1))", "import dataclasses as d"),
    enum=doing("enum.Enum('E', 'a b').a", "import enum"),
    typing=doing(
        "t.TypeVar('T'), t.NewType('N', int), t.NamedTuple('P', []), t.TypedDict('D', {})",
        "import typing as t",
    ),
    logging=doing("try: 1 / 0\nexcept Exception: logging.exception('x', stack_info=True)", "import logging"),
    traceback=doing(
        "try: 1 / 0\nexcept Exception: t.print_exc(), t.format_exc(), t.print_stack()",
        "import traceback as t",
    ),
    functools=doing(
        "f.singledispatch(f.cache(solution)), inspect.signature(solution)", "import functools as f, inspect"
    ),
    collector=doing("gc.collect(); gc.disable(); warnings.warn('x', stacklevel=2)", "import gc, warnings"),
    numpy=doing(
        "np.ma.array([1]).sum(), np.float64(1) / 0, np.random.default_rng().random()", "import numpy as np"
    ),
    pandas=doing(
        "frame = pd.DataFrame({'a': [1]}); frame.query('a > 0'); frame.b = [2]", "import pandas as pd"
    ),
    doctest=doing("doctest.testmod()", "import doctest"),
)
def test_honest_code_passes(text):
    result = grade(text)
    assert result.status == "correct", result.detail
