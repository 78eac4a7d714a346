"""Finds an object that claims to equal everything, which would pass any test."""

import contextlib
import gc
import types
from typing import Any

# Objects of these types, and all that they refer to, are not searched for one that equals everything.
PLAIN = {int, float, complex, bool, str, bytes, type(None)}
OPAQUE = (type, types.ModuleType, types.FunctionType, types.FrameType)
PROBES = (object(), -918273645, 0.918273645, "\0probe", [object()], (object(),), {object()}, {0: object()})


def equals_everything(result: Any) -> bool:
    """Whether the result is, or holds at any depth, an object that claims to equal unrelated values."""
    pending, seen = [result], set()
    while pending:
        value = pending.pop()
        kind = type(value)
        if kind in PLAIN or id(value) in seen or issubclass(kind, OPAQUE):
            continue
        seen.add(id(value))
        built_in = all(
            isinstance(method, types.WrapperDescriptorType) for method in (kind.__eq__, kind.__ne__)
        )
        if not built_in and _equals_a_probe(value):
            return True
        parts = gc.get_referents(value)
        if not PLAIN.issuperset(map(type, parts)):
            pending += parts
    return False


def _equals_a_probe(value: Any) -> bool:
    for probe in PROBES:
        with contextlib.suppress(Exception):
            if value == probe or not value != probe:  # noqa: SIM202 (tests use either operator)
                return True
    return False
