"""Distances and similarities between distributions. Each takes the truth first and averages over rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cdlearn._types import Array
from cdlearn.errors import InputError, suggestion

__all__ = ["canberra", "chebyshev", "clark", "cosine", "intersection", "kl", "scorer"]

# The field's convention: degrees are clipped here before any division or logarithm.
_TINY = np.finfo(float).eps


def _rows(truth: ArrayLike, prediction: ArrayLike, clip: bool = False) -> tuple[Array, Array]:
    d, p = (np.atleast_2d(np.asarray(side, dtype=float)) for side in (truth, prediction))
    if d.shape != p.shape or d.ndim != 2 or d.size == 0:
        raise InputError(f"Truth and prediction need one shape (rows, labels); got {d.shape} and {p.shape}.")
    if not (np.isfinite(d).all() and np.isfinite(p).all()):
        raise InputError("Truth or prediction holds NaN or infinity.")
    return (d.clip(_TINY, 1), p.clip(_TINY, 1)) if clip else (d, p)


def chebyshev(truth: ArrayLike, prediction: ArrayLike) -> float:
    """max |d - p|. Lower is better."""
    d, p = _rows(truth, prediction)
    return float(np.abs(d - p).max(axis=1).mean())


def clark(truth: ArrayLike, prediction: ArrayLike) -> float:
    """sqrt(sum (d - p)^2 / (d + p)^2). Lower is better."""
    d, p = _rows(truth, prediction, clip=True)
    return float(np.linalg.norm((d - p) / (d + p), axis=1).mean())


def kl(truth: ArrayLike, prediction: ArrayLike) -> float:
    """sum d ln(d / p). Lower is better."""
    d, p = _rows(truth, prediction, clip=True)
    return float((d * np.log(d / p)).sum(axis=1).mean())


def canberra(truth: ArrayLike, prediction: ArrayLike) -> float:
    """sum |d - p| / (d + p). Lower is better."""
    d, p = _rows(truth, prediction, clip=True)
    return float((np.abs(d - p) / (d + p)).sum(axis=1).mean())


def cosine(truth: ArrayLike, prediction: ArrayLike) -> float:
    """d . p / (|d| |p|). Higher is better."""
    d, p = _rows(truth, prediction)
    lengths = np.linalg.norm(d, axis=1) * np.linalg.norm(p, axis=1)
    return float(((d * p).sum(axis=1) / np.maximum(lengths, _TINY)).mean())


def intersection(truth: ArrayLike, prediction: ArrayLike) -> float:
    """sum min(d, p). Higher is better."""
    d, p = _rows(truth, prediction)
    return float(np.minimum(d, p).sum(axis=1).mean())


DISTRIBUTION_METRICS: dict[str, Callable[[ArrayLike, ArrayLike], float]] = {
    metric.__name__: metric for metric in (chebyshev, clark, kl, cosine, canberra, intersection)
}

HIGHER_IS_BETTER = {
    "chebyshev": False,
    "clark": False,
    "kl": False,
    "cosine": True,
    "canberra": False,
    "intersection": True,
    "background_mae": False,
    "background_spearman": True,
    "fit_seconds": False,
}


def scorer(name: str) -> Any:
    """A metric as scikit-learn's `scoring=` argument. Distances are negated, so that higher is better."""
    from sklearn.metrics import make_scorer

    if name not in DISTRIBUTION_METRICS:
        raise InputError(f"Unknown metric '{name}'. {suggestion(name, DISTRIBUTION_METRICS)}")
    return make_scorer(DISTRIBUTION_METRICS[name], greater_is_better=HIGHER_IS_BETTER[name])
