"""Concentration distribution learning: label distributions with an absolute intensity."""

from functools import partial

from cdlearn._exports import exports, load_export

__version__ = "0.1.0"
__all__ = sorted(exports(__name__))
__getattr__ = partial(load_export, __name__)
__dir__ = __all__.copy
