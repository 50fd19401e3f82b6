"""The network with one hidden layer that δ-LDL and LDL-DVS share, trained by L-BFGS in NumPy.

As in `_softmax`, arrays are label-major: D and P have the shape (labels, rows).
"""

import math
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from cdlearn._utils.types import Array
from cdlearn.methods import _checks as checks
from cdlearn.methods._sparse import compact
from cdlearn.methods.abilities import Abilities
from cdlearn.methods.iterative import IterativeEstimator
from cdlearn.methods.linear._lbfgs import Objective, descend
from cdlearn.methods.linear._softmax import Softmax, softmax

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
    """Return the function that gives loss + penalty |W|², without the biases, and its gradient in
    the weights.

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
