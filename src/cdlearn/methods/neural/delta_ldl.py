"""δ-LDL (Li et al. 2025)."""

import math

import numpy as np
from scipy.special import expit, xlogy

from cdlearn._utils.types import Array
from cdlearn.methods.linear._softmax import Softmax
from cdlearn.methods.neural._hidden_layer import HiddenLayerEstimator, Loss


class DeltaLDL(HiddenLayerEstimator):
    """δ-LDL: a network trained to bring as many rows as it can within a KL of δ of their truth.

    It minimises the integral over δ, from 0 to the mean KL of the uniform guess, of the mean of
    sigmoid(KL − δ) over the rows. That is a smooth form of the metric µ.

    Parameters
    ----------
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
    Li et al. (2025), ICML, https://icml.cc/virtual/2025/poster/46395.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.DeltaLDL(random_state=0)
    >>> estimator.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    def __init__(
        self,
        *,
        n_units: int = 64,
        ridge: float = 3.0,
        max_iter: int = 100,
        scaling: str = "standard",
        random_state: int | None = None,
    ) -> None:
        self.n_units = n_units
        self.ridge = ridge
        self.max_iter = max_iter
        self.scaling = scaling
        self.random_state = random_state

    def _loss(self, D: Array) -> Loss:
        return delta_loss(D)

    def _slope(self, D: Array) -> float:
        return float(expit(_kl_of_uniform(D)) - 0.5)


def _kl_of_uniform(D: Array) -> float:
    return max(float(xlogy(D, D).sum(axis=0).mean()) + math.log(len(D)), 0.0)


def delta_loss(D: Array) -> Loss:
    """Return δ-LDL's loss. Its integral has a closed form, since softplus integrates a sigmoid."""
    n_rows = D.shape[1]
    negative_entropies = xlogy(D, D).sum(axis=0)
    delta = _kl_of_uniform(D)

    def loss(prediction: Softmax) -> tuple[float, Array]:
        kl = negative_entropies - np.einsum("ji,ji->i", D, prediction.log_p)
        integrals = np.logaddexp(0, kl) - np.logaddexp(0, kl - delta)
        row_weights = (expit(kl) - expit(kl - delta)) / n_rows
        return float(integrals.mean()), row_weights * (prediction.p - D)

    return loss
