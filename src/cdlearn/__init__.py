"""Concentration distribution learning: label distributions with an absolute intensity."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cdlearn import datasets, metrics
    from cdlearn.errors import BackgroundWarning, InputError
    from cdlearn.methods.aa_knn import AAKNN
    from cdlearn.methods.anchored import AnchoredCDL
    from cdlearn.methods.cdl_ld import CDLLD
    from cdlearn.methods.dldl import DLDL
    from cdlearn.methods.lclr import LDLLCLR
    from cdlearn.methods.ldl_ldm import LDLLDM
    from cdlearn.methods.ldl_lrr import LDLLRR
    from cdlearn.methods.ldlf import LDLF
    from cdlearn.methods.ldllc import LDLLC
    from cdlearn.methods.sa_bfgs import SABFGS
    from cdlearn.methods.sa_iis import SAIIS
    from cdlearn.storage import load_model, save_model

__version__ = "0.1.0"

__all__ = [
    "AAKNN",
    "CDLLD",
    "DLDL",
    "LDLF",
    "LDLLC",
    "LDLLCLR",
    "LDLLDM",
    "LDLLRR",
    "SABFGS",
    "SAIIS",
    "AnchoredCDL",
    "BackgroundWarning",
    "InputError",
    "datasets",
    "load_model",
    "metrics",
    "save_model",
]

# Names load on first use: scikit-learn alone takes over a second to import.
_HOMES = {
    "AAKNN": "methods.aa_knn",
    "AnchoredCDL": "methods.anchored",
    "CDLLD": "methods.cdl_ld",
    "DLDL": "methods.dldl",
    "LDLF": "methods.ldlf",
    "LDLLC": "methods.ldllc",
    "LDLLCLR": "methods.lclr",
    "LDLLDM": "methods.ldl_ldm",
    "LDLLRR": "methods.ldl_lrr",
    "SABFGS": "methods.sa_bfgs",
    "SAIIS": "methods.sa_iis",
    "BackgroundWarning": "errors",
    "InputError": "errors",
    "load_model": "storage",
    "save_model": "storage",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"cdlearn.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"cdlearn.{name}")
    raise AttributeError(f"module 'cdlearn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
