"""CDL-LD as a scikit-learn estimator.

It trains the definition, and then predicts from the weights in NumPy, so that a saved model needs
no PyTorch.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cdlearn._utils.arrays import Array
from cdlearn.errors import BackgroundWarning
from cdlearn.methods import _checks as checks
from cdlearn.methods import _context
from cdlearn.methods.abilities import Abilities
from cdlearn.methods.base import DistributionEstimator

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "softplus": lambda z: np.logaddexp(0, z),
    "relu": lambda z: np.maximum(z, 0),
    "exp": lambda z: np.exp(np.minimum(z, 30)),
}
_STACK_BYTES = 300e6
_CONSTANT_BELOW = 0.005  # standard deviation; the rating sets' true backgrounds have 0.04 to 0.1


class CDLLD(DistributionEstimator):
    """CDL-LD: the paper's Dirichlet evidence network.

    It outputs evidence e ≥ 0, and minimises the expected squared error under Dirichlet(α) with α =
    e + 1. With S = Σα and c labels, the labels get b = e / S and the background μ = c / S. The loss
    always favours a smaller μ, so μ reflects weight decay and stopping time rather than the data.
    `AnchoredCDL` learns it from real information. To change the model, subclass `EvidenceNetwork`,
    which is the module that this class trains.

    Parameters
    ----------
    hidden_layers : sequence of int, default=()
        The widths of the ReLU layers. An empty list gives the authors' linear model.
    activation : {"softplus", "relu", "exp"}, default="softplus"
        What makes the evidence e non-negative.
    targets : {"renormalised", "softmax"}, default="renormalised"
        Whether to train on D, as the slides say, or on softmax(D), as the released program does.
    init : {"scaled", "normal", "zeros"}, default="scaled"
        Whether the initial weights are drawn from N(0, 1 / inputs), from N(0, 1), or are 0.
    learning_rate : float, default=0.01
        Adam's learning rate.
    weight_decay : float, default=1e-5
        Adam's weight decay, which is added to the gradient.
    batch_size : int, default=50
        The rows in a step. The last short batch of an epoch is dropped.
    epochs : int, default=20
        The number of passes over the rows.
    scaling : {"standard", "common", "none"}, default="standard"
        "standard" gives each feature unit variance. "common" centres them and divides all by one
        factor.
    accelerator : {"cpu", "gpu", "auto"}, default="cpu"
        Where it trains.
    random_state : int, RandomState or None, default=None
        Seeds the initial weights and the order of the batches.

    Attributes
    ----------
    weights_, biases_ : list of ndarray
        Each layer's, of shape (outputs, inputs) and (outputs,).
    loss_curve_ : ndarray of shape (epochs,)
        The mean loss of each epoch.

    Warns
    -----
    BackgroundWarning
        If the background that it predicts for the training rows is all but constant.

    References
    ----------
    Tang and Jia (2025), "Concentration distribution learning from label distributions", ICML.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> estimator = cdlearn.CDLLD(random_state=0)
    >>> predicted = estimator.fit(data.X, data.D).predict_concentration(data.X[:2])
    >>> predicted.sum(axis=1).round(6)
    array([1., 1.])
    """

    weights_: list[Array]
    biases_: list[Array]
    loss_curve_: Array

    abilities = Abilities(gives_background=True, stacks=True)
    _rules: ClassVar[dict[str, checks.Rule]] = {
        **checks.RECIPE,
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

    def predict_evidence(self, X: ArrayLike) -> Any:
        """Predict the evidence e for each label.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.

        Returns
        -------
        ndarray of shape (rows, labels)
            At least 0.
        """
        return self._output(self._evidence(self._scaled(X)), X)

    def predict_concentration(self, X: ArrayLike) -> Any:
        """Predict the labels b and the background μ.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.

        Returns
        -------
        ndarray of shape (rows, labels + 1)
            [b, μ]. Each row sums to 1.
        """
        return self._output(_concentration(self._evidence(self._scaled(X))), X)

    def _predict(self, X: Array) -> Array:
        alpha = self._evidence(X) + 1
        return alpha / alpha.sum(axis=1, keepdims=True)

    def _evidence(self, X: Array) -> Array:
        signal = self.weights_[0] @ X.T + self.biases_[0][:, None]
        for weight, bias in zip(self.weights_[1:], self.biases_[1:], strict=True):
            signal = weight @ np.maximum(signal, 0) + bias[:, None]
        return _ACTIVATIONS[self.activation](np.ascontiguousarray(signal.T))

    def _fit(self, X: Array, D: Array) -> None:
        self._train([_Member(self, X, D)])

    @classmethod
    def _fit_stack(cls, models: Sequence["CDLLD"], data: Iterable[tuple[Array, Array]]) -> None:
        """Fit models that differ only in seed and weight decay, as many at once as fit."""
        stacks: dict[tuple[int, ...], list[_Member]] = {}
        for member in _members(models, data):
            stacks.setdefault(member.X.shape, []).append(member)
            bytes_of_matrix = {
                id(waiting.X): waiting.X.nbytes for stack in stacks.values() for waiting in stack
            }
            if sum(bytes_of_matrix.values()) > _STACK_BYTES:
                fullest = max(stacks, key=lambda shape: len(stacks[shape]))
                cls._train(stacks.pop(fullest))
        for stack in stacks.values():
            cls._train(stack)

    @staticmethod
    def _train(stack: Sequence["_Member"]) -> None:
        from cdlearn.methods.cdl_ld.side_by_side import train_side_by_side

        models, features, degrees = zip(*stack, strict=True)
        losses_by_epoch = []

        def after_epoch(epoch: int, losses: Array, backgrounds: Array) -> None:
            if not np.isfinite(losses).all():
                raise FloatingPointError(
                    "CDLLD: the loss is not finite. Lower learning_rate or scale the features."
                )
            losses_by_epoch.append(losses)
            for model, loss, background in zip(models, losses, backgrounds, strict=True):
                _context.report(epoch, {"loss": loss, "mean_background": background}, model)

        arguments = [model._network_arguments() for model in models]
        trained = train_side_by_side(
            arguments, features, degrees, models[0].accelerator, after_epoch
        )
        for place, model in enumerate(models):
            model.weights_ = trained[place][0::2]
            model.biases_ = trained[place][1::2]
            model.loss_curve_ = np.array([losses[place] for losses in losses_by_epoch])
            model._warn_if_constant(features[place])

    def _network_arguments(self) -> dict[str, Any]:
        seed = self._seed()
        if seed is None:  # the network would take it from PyTorch's generator, which we leave alone
            seed = int(np.random.default_rng().integers(2**62))
        return {name: getattr(self, name) for name in checks.RECIPE} | {"random_state": seed}

    def _warn_if_constant(self, X: Array) -> None:
        mu = _concentration(self._evidence(X))[:, -1]
        if mu.std() < _CONSTANT_BELOW:
            warnings.warn(
                "The predicted background is all but constant (standard deviation below "
                f"{_CONSTANT_BELOW} on the training rows), so it says nothing about any one item.",
                BackgroundWarning,
                stacklevel=5,
            )


class _Member(NamedTuple):
    model: CDLLD
    X: Array
    D: Array


def _members(models: Sequence[CDLLD], data: Iterable[tuple[Array, Array]]) -> Iterator[_Member]:
    """Prepare each model's data once for all neighbours in the list that share the very arrays."""
    last_X = last_D = None
    for model, (X, D) in zip(models, data, strict=True):
        if X is not last_X or D is not last_D:
            features, degrees = model._training_arrays(X, D)
            last_X = X
            last_D = D
            prepared = {name: value for name, value in vars(model).items() if name.endswith("_")}
        model._check_settings()
        model.__dict__.update(prepared)
        yield _Member(model, features, degrees)


def _concentration(evidence: Array) -> Array:
    masses = np.hstack([evidence, np.full((len(evidence), 1), evidence.shape[1])])
    return masses / masses.sum(axis=1, keepdims=True)
