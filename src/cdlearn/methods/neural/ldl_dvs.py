"""LDL-DVS (Lu et al. 2026)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from cdlearn._utils.types import Array
from cdlearn.errors import InputError
from cdlearn.methods import _checks as checks
from cdlearn.methods.linear._softmax import Softmax
from cdlearn.methods.neural._hidden_layer import HiddenLayerEstimator, Loss

_SMOOTHING = float(np.finfo(np.float32).eps)  # of the absolute error at 0, as in PyLDL
_POLARITY = checks.optional(
    checks.Rule(
        "a list with a number of at least 0 for each label",
        lambda values: np.ndim(values) == 1 and all(map(checks.NON_NEGATIVE.holds, values)),
    )
)


class LDLDVS(HiddenLayerEstimator):
    """LDL-DVS: a network that also learns how divided the opinions on an item are.

    An item's divisiveness is the smaller of its positive and its negative mass. The loss is the
    mean KL plus α times the mean absolute difference between the true divisiveness and the
    predicted one of each pair of labels. It needs to be told which labels are positive and which
    negative. Without that, the second term is left out, and this is a plain network on KL.

    Parameters
    ----------
    positive, negative : sequence of float or None, default=None
        How positive and how negative each label is, such as 1 and 0 for joy. One further entry is
        ignored, since the protocols `paper` and `fair` hide the last label.
    divisiveness : float, default=0.1
        The weight α.
    sharpness : float, default=10.0
        How closely the smooth minimum follows the true one.
    n_units : int, default=64
        The number of hidden units.
    ridge : float, default=3.0
        The weight of a penalty on the squared weights, against KL summed over the rows. The
        published method has none, and overfits small sets when it is trained to the end.
    max_iter : int, default=100
        The most iterations of L-BFGS.
    scaling : {"standard", "common", "none"}, default="standard"
        "standard" gives each feature unit variance. "common" centres them and divides all by one
        factor.
    random_state : int, RandomState or None, default=None
        Seeds the first weights.

    Attributes
    ----------
    loss_curve_ : ndarray
        The objective at the start and after each iteration.
    n_iter_ : int
        The number of iterations that were run.

    References
    ----------
    Lu et al. (2026), as PyLDL 0.1.2 implements it with its default mode, "ovo".

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.LDLDVS(positive=[1, 1, 0, 0, 0], negative=[0, 0, 1, 1, 1])
    >>> estimator.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    _rules = HiddenLayerEstimator._rules | {
        "positive": _POLARITY,
        "negative": _POLARITY,
        "divisiveness": checks.NON_NEGATIVE,
        "sharpness": checks.POSITIVE,
    }

    def __init__(
        self,
        *,
        positive: Sequence[float] | None = None,
        negative: Sequence[float] | None = None,
        divisiveness: float = 0.1,
        sharpness: float = 10.0,
        n_units: int = 64,
        ridge: float = 3.0,
        max_iter: int = 100,
        scaling: str = "standard",
        random_state: int | None = None,
    ) -> None:
        self.positive = positive
        self.negative = negative
        self.divisiveness = divisiveness
        self.sharpness = sharpness
        self.n_units = n_units
        self.ridge = ridge
        self.max_iter = max_iter
        self.scaling = scaling
        self.random_state = random_state

    def _loss(self, D: Array) -> Loss:
        if self.positive is None and self.negative is None:
            return kl_loss(D)
        shapes = {np.array(side).shape for side in (self.positive, self.negative)}
        if shapes not in ({(len(D),)}, {(len(D) + 1,)}):
            raise InputError(
                f"LDLDVS: positive and negative each need a number for each of the {len(D)} "
                f"labels; got {self.positive} and {self.negative}."
            )
        positive, negative = np.array([self.positive, self.negative], dtype=float)[:, : len(D)]
        return divisiveness_loss(D, positive, negative, self.divisiveness, self.sharpness)


def kl_loss(D: Array) -> Loss:
    """Return the mean KL over the rows."""
    n_rows = D.shape[1]
    negative_entropy = xlogy(D, D).sum()

    def loss(prediction: Softmax) -> tuple[float, Array]:
        value = negative_entropy - np.vdot(D, prediction.log_p)
        return float(value / n_rows), (prediction.p - D) / n_rows

    return loss


def divisiveness_loss(
    D: Array, positive: Array, negative: Array, weight: float, sharpness: float
) -> Loss:
    """Return the mean KL, plus the weighted error in divisiveness over all ordered pairs."""
    n_labels, n_rows = D.shape
    kl = kl_loss(D)
    truth = _smooth_minimum(positive @ D, negative @ D, sharpness).value
    factor = weight / (n_rows * n_labels * (n_labels - 1))

    def loss(prediction: Softmax) -> tuple[float, Array]:
        P = prediction.p
        negative_masses = negative[:, None] * P
        total = 0.0
        in_p = np.zeros_like(P)
        for label in range(n_labels):
            others = np.arange(n_labels) != label
            pairs = _smooth_minimum(positive[label] * P[label], negative_masses[others], sharpness)
            errors = pairs.value - truth
            sizes = np.sqrt(errors * errors + _SMOOTHING**2)
            signs = errors / sizes
            total += sizes.sum()
            in_p[label] += positive[label] * (signs * pairs.in_first).sum(axis=0)
            in_p[others] += negative[others, None] * signs * (1 - pairs.in_first)
        value, in_scores = kl(prediction)
        in_p -= np.einsum("ji,ji->i", P, in_p)  # through the softmax's Jacobian
        return value + factor * total, in_scores + factor * in_p * P

    return loss


class _Minimum(NamedTuple):
    value: Array
    in_first: Array  # the derivative in the first argument; that in the second is 1 minus this


def _smooth_minimum(first: Array, second: Array, sharpness: float) -> _Minimum:
    """Return the mean of the two, weighted by exp(−sharpness × each)."""
    gap = first - second
    share = 0.5 - 0.5 * np.tanh(sharpness / 2 * gap)
    return _Minimum(second + share * gap, share * (1 - sharpness * gap * (1 - share)))
