"""The browser's jail lives in `benchlib.sandbox.linux` and `benchlib.sandbox.macos`."""

from benchlib.sandbox.confine import enter_jail as enter
from benchlib.sandbox.linux import REFUSED, SYSTEM

__all__ = ["REFUSED", "SYSTEM", "enter"]
