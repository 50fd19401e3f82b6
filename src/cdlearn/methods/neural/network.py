"""Any LightningModule as a method."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit
from sklearn.utils.metaestimators import available_if

from cdlearn._utils.seeding import seeded
from cdlearn._utils.types import Array
from cdlearn.errors import InputError, listing
from cdlearn.methods import _checks as checks
from cdlearn.methods.base import DistributionEstimator
from cdlearn.methods.neural.module_classes import lightning_package, overrides

_PREDICTED_AT_ONCE = 1024


class Network(DistributionEstimator):
    """Scales the features, holds out validation rows, seeds and trains a LightningModule, and keeps its best epoch.

    The module's steps get batches (x, d). Its `predict_step`, or else its `forward`, turns x into rows that sum
    to 1: label distributions or, with one more column, concentration distributions.

    Parameters
    ----------
    module : the class. It is given `n_features` and `n_labels` if its constructor names them.
    arguments : the other arguments of that constructor.
    trainer : arguments of Lightning's Trainer. `max_epochs` is 100 unless it is set here.
    batch_size : rows in a batch.
    scaling : "standard", "common" or "none".
    validation_fraction : the share of rows, or groups, for the module's `validation_step`, if it has one.
    monitor, monitor_mode : the logged value that chooses the best epoch, and whether "min" or "max" is best.
    patience : epochs without a better one before training stops; None never stops early.
    with_background : make batches (x, d, background), with NaN where a row is no anchor.
    accelerator : "cpu", "gpu" or "auto".
    """

    _rules: ClassVar[dict[str, checks.Rule]] = {
        "module": checks.Rule("a subclass of LightningModule", lambda kind: bool(lightning_package(kind))),
        "arguments": checks.MAPPING,
        "trainer": checks.MAPPING,
        "batch_size": checks.whole(1),
        "scaling": checks.SCALING,
        "validation_fraction": checks.FRACTION,
        "monitor": checks.Rule("the name of a logged value", lambda name: isinstance(name, str)),
        "monitor_mode": checks.one_of("min", "max"),
        "patience": checks.optional(checks.whole(1)),
        "with_background": checks.FLAG,
        "accelerator": checks.ACCELERATOR,
        "random_state": checks.SEED,
    }

    def __init__(
        self,
        module: type,
        arguments: Mapping[str, Any] | None = None,
        *,
        trainer: Mapping[str, Any] | None = None,
        batch_size: int = 64,
        scaling: str = "standard",
        validation_fraction: float = 0.15,
        monitor: str = "val_loss",
        monitor_mode: str = "min",
        patience: int | None = 10,
        with_background: bool = False,
        accelerator: str = "cpu",
        random_state: int | None = None,
    ) -> None:
        self.module = module
        self.arguments = arguments
        self.trainer = trainer
        self.batch_size = batch_size
        self.scaling = scaling
        self.validation_fraction = validation_fraction
        self.monitor = monitor
        self.monitor_mode = monitor_mode
        self.patience = patience
        self.with_background = with_background
        self.accelerator = accelerator
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, D: ArrayLike, background: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """With `groups`, whole groups are held out for validation."""
        from cdlearn._utils.devices import device_for
        from cdlearn.methods._lightning import gradients_on
        from cdlearn.methods.neural.module_training import Stopping, train_module

        features, degrees = self._training_arrays(X, D)
        anchors = checks.check_background(background, len(features))
        columns = [features, degrees, anchors] if self.with_background else [features, degrees]
        seed = int(np.random.default_rng(self.random_state).integers(2**32))
        fraction = self.validation_fraction if overrides(self.module, "validation_step") else 0
        split = validation_split(len(features), fraction, checks.check_groups(groups, len(features)), seed)
        parts = [[column[rows] for column in columns] for rows in split]
        stopping = Stopping(self.monitor, self.monitor_mode, self.patience)
        device = device_for(self.accelerator)
        with seeded(seed, device), gradients_on():
            self._module = self._new_module(len(self.offset_), self.n_labels_)
            outcome = train_module(self._module, parts, self.batch_size, stopping, device, self.trainer or {})
        self.loss_curve_, self.best_epoch_, self.weights_ = outcome
        self.n_outputs_ = self._outputs(features[:2]).shape[1]
        return self

    @property
    def module_(self) -> Any:
        """The trained LightningModule, on the CPU. It takes scaled features."""
        if not hasattr(self, "_module"):  # after loading, there are only its weights
            from cdlearn.methods.neural.module_training import load_weights

            with seeded(0, "cpu"):
                self._module = load_weights(self._new_module(len(self.offset_), self.n_labels_), self.weights_)
        return self._module

    @available_if(lambda self: self.n_outputs_ > self.n_labels_)
    def predict_concentration(self, X: ArrayLike) -> Any:
        """[b, mu], of shape (rows, labels + 1), if the module predicts a background."""
        return self._output(self._outputs(self._scaled(X)), X)

    def _predict(self, X: Array) -> Array:
        labels = np.maximum(self._outputs(X)[:, : self.n_labels_], 1e-300)  # a row may be all background
        return labels / labels.sum(axis=1, keepdims=True)

    def _outputs(self, X: Array) -> Array:
        from cdlearn.methods.neural.module_training import apply_module

        with seeded(0, "cpu"):  # a module may sample as it predicts
            starts = range(0, len(X), _PREDICTED_AT_ONCE)
            outputs = np.concatenate([apply_module(self.module_, X[at : at + _PREDICTED_AT_ONCE]) for at in starts])
        name, n_labels = self.module.__name__, self.n_labels_
        if outputs.shape not in ((len(X), n_labels), (len(X), n_labels + 1)):
            raise InputError(
                f"{name} predicted an array of shape {outputs.shape} for {len(X)} rows. It needs {n_labels} columns, "
                "or one more for the background."
            )
        if not np.isfinite(outputs).all():
            raise InputError(f"{name} predicted NaN or infinity.")
        totals = outputs.sum(axis=1, keepdims=True)
        if outputs.min() < 0 or np.abs(totals - 1).max() > 0.01:
            raise InputError(
                f"{name} must predict rows of shares that sum to 1. If `forward` gives logits, add a `predict_step` "
                "that returns their softmax."
            )
        return outputs / totals

    def _new_module(self, n_features: int, n_labels: int) -> Any:
        named = inspect.signature(self.module).parameters
        sizes = {"n_features": n_features, "n_labels": n_labels}
        arguments = {name: size for name, size in sizes.items() if name in named} | dict(self.arguments or {})
        required = [name for name, p in named.items() if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
        if lacking := [name for name in required if name not in arguments]:
            raise InputError(
                f"{self.module.__name__} needs a value for {listing(lacking)}. "
                "The data's sizes are passed to arguments that are called n_features and n_labels."
            )
        return self.module(**arguments)

    def _check_settings(self) -> None:
        from cdlearn.methods.neural.module_training import check_trainer_settings

        super()._check_settings()
        check_trainer_settings(self.module, self.trainer or {})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_module"}


def validation_split(n_rows: int, fraction: float, groups: Array | None, seed: int) -> list[Array]:
    """The training rows, and the validation rows if there are any."""
    n_units = n_rows if groups is None else len(np.unique(groups))
    n_held = min(int(np.ceil(fraction * n_units)), n_units - 1)
    if n_held == 0:
        return [np.arange(n_rows)]
    splitter = (ShuffleSplit if groups is None else GroupShuffleSplit)(1, test_size=n_held, random_state=seed)
    return list(next(splitter.split(np.empty(n_rows), groups=groups)))
