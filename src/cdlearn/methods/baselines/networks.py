"""δ-LDL (Li et al. 2025) and LDL-DVS (Lu et al. 2026): one small network, with two losses."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, xlogy

from cdlearn._utils.arrays import Array
from cdlearn.errors import InputError
from cdlearn.methods import _checks as checks
from cdlearn.methods._sparse import compact
from cdlearn.methods.abilities import Abilities
from cdlearn.methods.baselines._softmax import Objective, Softmax, descend, softmax
from cdlearn.methods.iterative import IterativeEstimator

# The network with one hidden layer that δ-LDL and LDL-DVS share, trained by L-BFGS in NumPy.
#
# As in `_softmax`, arrays are label-major: D and P have the shape (labels, rows).

# From the predictions to the loss, and its derivative in the scores before the softmax.
Loss = Callable[[Softmax], tuple[float, Array]]


class Layers(NamedTuple):
    """The network's weights, as views of the one vector that L-BFGS improves."""

    hidden: Array  # (units, features)
    hidden_bias: Array  # (units, 1)
    output: Array  # (labels, units)
    output_bias: Array  # (labels, 1)


class NetworkShape(NamedTuple):
    """The sizes of the network's layers."""

    n_features: int
    n_units: int
    n_labels: int

    def zeros(self) -> Array:
        """Return a vector with a place for every weight."""
        return np.zeros(self.n_units * (self.n_features + 1) + self.n_labels * (self.n_units + 1))

    def layers(self, weights: Array) -> Layers:
        """Cut such a vector into the layers."""
        shapes = [
            (self.n_units, self.n_features),
            (self.n_units, 1),
            (self.n_labels, self.n_units),
            (self.n_labels, 1),
        ]
        parts = np.split(weights, np.cumsum([math.prod(shape) for shape in shapes[:-1]]))
        return Layers(*map(np.reshape, parts, shapes))


def network_objective(X: Array, shape: NetworkShape, loss: Loss, penalty: float) -> Objective:
    """Return the function that gives loss + penalty |W|², without biases, and its gradient.

    The hidden layer, which takes most of the time, is computed in X's precision.
    """
    features = compact(X)

    def value_and_gradient(weights: Array) -> tuple[float, Array]:
        layers = shape.layers(weights.astype(X.dtype))
        units = layers.hidden @ features.T
        units += layers.hidden_bias
        np.tanh(units, out=units)
        scores = layers.output @ units + layers.output_bias
        value, in_scores = loss(softmax(scores.astype(float)))
        in_scores = in_scores.astype(X.dtype)
        gradient = shape.zeros()
        in_layers = shape.layers(gradient)
        in_layers.output[:] = in_scores @ units.T
        in_layers.output_bias[:, 0] = in_scores.sum(axis=1)
        in_units = layers.output.T @ in_scores
        in_units *= 1 - units * units
        in_layers.hidden[:] = in_units @ features
        in_layers.hidden_bias[:, 0] = in_units.sum(axis=1)
        exact = shape.layers(weights)
        for W, in_W in ((exact.hidden, in_layers.hidden), (exact.output, in_layers.output)):
            value += penalty * float(np.vdot(W, W))
            in_W += 2 * penalty * W
        return value, gradient

    return value_and_gradient


class HiddenLayerEstimator(IterativeEstimator):
    """A softmax on one layer of tanh units. Subclasses supply the loss.

    A tanh is a sigmoid that is shifted and scaled, so these are the published networks. Centred
    units let L-BFGS converge sooner.
    """

    _rules: ClassVar[dict[str, checks.Rule]] = {
        "n_units": checks.whole(1),
        "ridge": checks.NON_NEGATIVE,
        "max_iter": checks.whole(1),
        "scaling": checks.SCALING,
        "random_state": checks.SEED,
    }
    abilities = Abilities(resumes=True)
    n_units: int
    ridge: float
    max_iter: int

    def _loss(self, D: Array) -> Loss:
        """Return the loss on these distributions, as a mean over the rows."""
        raise NotImplementedError

    def _slope(self, D: Array) -> float:
        """Return by how much the loss grows with KL, so that `ridge` means the same for all."""
        return 1.0

    def _fit(self, X: Array, D: Array) -> None:
        super()._fit(X, D)
        self.n_iter_ = max(1, len(self.loss_curve_) - 1)

    def _start(self, X: Array, D: Array) -> Iterator[float]:
        shape = NetworkShape(X.shape[1], self.n_units, D.shape[1])
        self.weights_ = shape.zeros()
        # It starts by predicting the training mean.
        layers = shape.layers(self.weights_)
        rng = np.random.default_rng(self._seed())
        layers.hidden[:] = rng.normal(0, 0.5 / math.sqrt(shape.n_features), layers.hidden.shape)
        layers.output_bias[:, 0] = np.log(D.mean(axis=0) + 1e-6)
        targets = np.ascontiguousarray(D.T)
        features = X.astype(np.float32) if np.abs(X).max() < 1e15 else X
        penalty = self.ridge * self._slope(targets) / len(X)
        objective = network_objective(features, shape, self._loss(targets), penalty)
        # L-BFGS stops at an absolute decrease, so it is shown a loss whose size is about 1.
        size = objective(self.weights_)[0] + 1e-12

        def scaled(weights: Array) -> tuple[float, Array]:
            value, gradient = objective(weights)
            return value / size, gradient / size

        return (size * value for value in descend(scaled, self.weights_, np.copy))

    def _predict(self, X: Array) -> Array:
        layers = NetworkShape(X.shape[1], self.n_units, self.n_labels_).layers(self.weights_)
        units = np.tanh(layers.hidden @ X.T + layers.hidden_bias)
        return np.ascontiguousarray(softmax(layers.output @ units + layers.output_bias).p.T)


# δ-LDL (Li et al.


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


# LDL-DVS (Lu et al. 2026).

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
