"""Three blocks of features that tell of a row's background. A linear model on them is a Gaussian
process with three kernels.

Each block is centred, and its rows have a mean square length of 1.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import entr
from sklearn.utils.extmath import randomized_svd

from cdlearn._utils.types import Array
from cdlearn.features.sizes import standardised

_COMPONENTS = 30
_LANDMARKS = 60


def feature_blocks(X: Array, D: Array, guesses: Array) -> list[Array]:
    """Return summaries of each distribution p with the scale's guesses, the likeness of p to
    others, and X's main components.
    """
    summaries = np.column_stack([entr(D).sum(axis=1), 1 / D.max(axis=1), D.min(axis=1), guesses])
    # On a log scale, a label that is always small counts too, as salt does among a food's
    # nutrients.
    shapes = standardised(np.log(D + 0.1 * D.mean(axis=0) + 1e-9)).clip(-4, 4)
    features = standardised(X)
    blocks = (
        standardised(summaries).clip(-4, 4),
        _components(_gaussian_features(shapes)),
        _components(features),
    )
    centred = (block - block.mean(axis=0) for block in blocks)
    return [block / max(np.sqrt((block**2).sum() / len(block)), 1e-9) for block in centred]


def _components(centred: Array) -> Array:
    left, singular, _ = randomized_svd(centred, min(_COMPONENTS, *centred.shape), random_state=0)
    return left * singular


def _gaussian_features(points: Array) -> Array:
    """Nyström's features of a wide Gaussian kernel, centred."""
    landmarks = points[np.random.default_rng(0).permutation(len(points))[:_LANDMARKS]]
    width = max(4 * points.var(axis=0).sum(), 1e-9)
    sizes, directions = np.linalg.eigh(np.exp(-cdist(landmarks, landmarks, "sqeuclidean") / width))
    kept = sizes > 1e-6
    features = np.exp(-cdist(points, landmarks, "sqeuclidean") / width) @ (
        directions[:, kept] / np.sqrt(sizes[kept])
    )
    return features - features.mean(axis=0)
