"""Data sets: public, built in, made from ratings, or read from your own files."""

from functools import partial

from cdlearn._utils.importing import exports, load_export

__all__ = sorted(exports(__name__))
__getattr__ = partial(load_export, __name__)
__dir__ = __all__.copy
