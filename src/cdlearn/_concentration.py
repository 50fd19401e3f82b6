"""Putting label distributions and backgrounds together."""

import numpy as np

from cdlearn._types import Array


def with_background(D: Array, background: Array | float) -> Array:
    """The concentration distributions [D (1 - mu), mu]."""
    mu = np.broadcast_to(background, len(D))[:, None]
    return np.hstack([D * (1 - mu), mu])


def mean_background(background: Array, n_labels: int) -> float:
    """The anchors' mean. With none, the background is taken for one label among c + 1."""
    known = background[~np.isnan(background)]
    return float(known.mean()) if known.size else 1 / (n_labels + 1)
