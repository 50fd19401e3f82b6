"""CDL-LD (Tang and Jia 2025)."""

import warnings
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from cdlearn._types import Array
from cdlearn.errors import BackgroundWarning
from cdlearn.methods import _checks as checks
from cdlearn.methods.base import DistributionEstimator

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "softplus": lambda z: np.logaddexp(0, z),
    "relu": lambda z: np.maximum(z, 0),
    "exp": lambda z: np.exp(np.minimum(z, 30)),
}
_CONSTANT_BELOW = 0.005  # standard deviation; the rating sets' true backgrounds have 0.04 to 0.1


class CDLLD(DistributionEstimator):
    """The paper's Dirichlet evidence network.

    It outputs evidence e >= 0 and minimises the expected squared error under Dirichlet(e + 1). With
    S = sum(e) + c, the labels get b = e / S and the background mu = c / S. The loss always favours a
    smaller mu, so mu reflects weight decay and stopping time rather than the data: see `AnchoredCDL`.

    Parameters
    ----------
    hidden_layers : widths of the ReLU layers; none gives the released program's linear model.
    activation : "softplus", "relu" or "exp"; it makes the evidence non-negative.
    targets : "renormalised" trains on D, as the slides say; "softmax" on softmax(D), as the released program.
    init : "scaled" draws weights from N(0, 1 / inputs), "normal" from N(0, 1); "zeros" starts from none.
    learning_rate, weight_decay, batch_size, epochs : Adam's settings. The decay is coupled.
    scaling : "standard", "common" or "none".
    accelerator : "cpu", "gpu" or "auto".
    """

    _rules: ClassVar[dict[str, checks.Rule]] = {
        "hidden_layers": checks.Rule(
            "a list of layer widths",
            lambda widths: isinstance(widths, list | tuple) and all(map(checks.whole(1).holds, widths)),
        ),
        "activation": checks.one_of(*_ACTIVATIONS),
        "targets": checks.one_of("renormalised", "softmax"),
        "init": checks.one_of("scaled", "normal", "zeros"),
        "learning_rate": checks.POSITIVE,
        "weight_decay": checks.NON_NEGATIVE,
        "batch_size": checks.whole(1),
        "epochs": checks.whole(0),
        "scaling": checks.SCALING,
        "accelerator": checks.ACCELERATOR,
        "random_state": checks.SEED,
    }

    def __init__(
        self,
        *,
        hidden_layers: Sequence[int] = (),
        activation: str = "softplus",
        targets: str = "renormalised",
        init: str = "scaled",
        learning_rate: float = 0.01,
        weight_decay: float = 1e-5,
        batch_size: int = 50,
        epochs: int = 20,
        scaling: str = "standard",
        accelerator: str = "cpu",
        random_state: int | None = None,
    ) -> None:
        self.hidden_layers = hidden_layers
        self.activation = activation
        self.targets = targets
        self.init = init
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.epochs = epochs
        self.scaling = scaling
        self.accelerator = accelerator
        self.random_state = random_state

    def predict_evidence(self, X: ArrayLike) -> Array:
        """The evidence e, of shape (rows, labels)."""
        return self._evidence(self._scaled(X))

    def predict_concentration(self, X: ArrayLike) -> Array:
        """[b, mu], of shape (rows, labels + 1). Each row sums to 1."""
        return _concentration(self.predict_evidence(X))

    def _predict(self, X: Array) -> Array:
        alpha = self._evidence(X) + 1
        return alpha / alpha.sum(axis=1, keepdims=True)

    def _evidence(self, X: Array) -> Array:
        for layer, (weight, bias) in enumerate(zip(self.weights_, self.biases_, strict=True)):
            X = (np.maximum(X, 0) if layer else X) @ weight.T + bias
        return _ACTIVATIONS[self.activation](X)

    def _fit(self, X: Array, D: Array) -> None:
        self._train([self], [X], [D])

    @classmethod
    def _fit_stack(cls, models: Sequence["CDLLD"], data: Sequence[tuple[Array, Array]]) -> None:
        """Fit models that differ only in their seed, each on its own (X, D) of one shape, all at once."""
        arrays = [model._training_arrays(X, D) for model, (X, D) in zip(models, data, strict=True)]
        cls._train(models, [X for X, _ in arrays], [D for _, D in arrays])

    @staticmethod
    def _train(models: Sequence["CDLLD"], features: list[Array], degrees: list[Array]) -> None:
        from cdlearn.methods._evidence_network import EvidenceNetworks
        from cdlearn.methods._lightning import train

        first = models[0]
        networks = EvidenceNetworks(
            features,
            [softmax(D, axis=1) if first.targets == "softmax" else D for D in degrees],
            [model.random_state for model in models],
            hidden_layers=first.hidden_layers,
            activation=first.activation,
            init=first.init,
            learning_rate=first.learning_rate,
            weight_decay=first.weight_decay,
            batch_size=first.batch_size,
        )
        train(networks, first.epochs, first.accelerator)
        if not np.isfinite(networks.losses).all():
            raise FloatingPointError("CDLLD: the loss is not finite. Lower learning_rate or scale the features.")
        for k, (model, X) in enumerate(zip(models, features, strict=True)):
            model.weights_ = [weight[k].detach().cpu().numpy().copy() for weight in networks.weights]
            model.biases_ = [bias[k, :, 0].detach().cpu().numpy().copy() for bias in networks.biases]
            model.loss_curve_ = np.array([losses[k] for losses in networks.losses])
            model._warn_if_constant(X)

    weights_: list[Array]
    biases_: list[Array]
    loss_curve_: Array

    def _warn_if_constant(self, X: Array) -> None:
        mu = _concentration(self._evidence(X))[:, -1]
        if mu.std() < _CONSTANT_BELOW:
            warnings.warn(
                f"The predicted background is all but constant (standard deviation below {_CONSTANT_BELOW} "
                "on the training rows), so it says nothing about any one item.",
                BackgroundWarning,
                stacklevel=5,
            )


def _concentration(evidence: Array) -> Array:
    masses = np.hstack([evidence, np.full((len(evidence), 1), evidence.shape[1])])
    return masses / masses.sum(axis=1, keepdims=True)
