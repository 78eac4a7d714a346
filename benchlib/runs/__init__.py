"""Runs: `run` plans one, `playing` plays its samples, `folder` stores it, and `frames` reads it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["frames"])
