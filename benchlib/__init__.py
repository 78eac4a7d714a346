"""benchlib loads, asks and grades; the notebooks hold the experiments.

`__init__.pyi` lists the public names. Each is imported on first use, so that `import benchlib` and
`benchlib --help` stay instant.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
