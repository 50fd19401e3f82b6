"""The metrics that training steps use. They stand apart from `metrics`, so that an edit there refits nothing."""

import numpy as np
from numpy.typing import ArrayLike

from cdlearn._types import Array
from cdlearn.errors import InputError

# The field's convention: degrees are clipped here before any division or logarithm.
_TINY = np.finfo(float).eps


def paired_rows(truth: ArrayLike, prediction: ArrayLike, clip: bool = False) -> tuple[Array, Array]:
    d, p = (np.atleast_2d(np.asarray(side, dtype=float)) for side in (truth, prediction))
    if d.shape != p.shape or d.ndim != 2 or d.size == 0:
        raise InputError(f"Truth and prediction need one shape (rows, labels); got {d.shape} and {p.shape}.")
    if not (np.isfinite(d).all() and np.isfinite(p).all()):
        raise InputError("Truth or prediction holds NaN or infinity.")
    return (d.clip(_TINY, 1), p.clip(_TINY, 1)) if clip else (d, p)


def chebyshev(truth: ArrayLike, prediction: ArrayLike) -> float:
    """max |d - p|. Lower is better."""
    d, p = paired_rows(truth, prediction)
    return float(np.abs(d - p).max(axis=1).mean())


def clark(truth: ArrayLike, prediction: ArrayLike) -> float:
    """sqrt(sum (d - p)^2 / (d + p)^2). Lower is better."""
    d, p = paired_rows(truth, prediction, clip=True)
    return float(np.linalg.norm((d - p) / (d + p), axis=1).mean())


def cosine(truth: ArrayLike, prediction: ArrayLike) -> float:
    """d . p / (|d| |p|). Higher is better."""
    d, p = paired_rows(truth, prediction)
    lengths = np.linalg.norm(d, axis=1) * np.linalg.norm(p, axis=1)
    return float(((d * p).sum(axis=1) / np.maximum(lengths, _TINY)).mean())


def kl(truth: ArrayLike, prediction: ArrayLike) -> float:
    """sum d ln(d / p). Lower is better."""
    d, p = paired_rows(truth, prediction, clip=True)
    return float((d * np.log(d / p)).sum(axis=1).mean())
