"""Any LightningModule as a method."""

import inspect
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from cdlearn._utils.arrays import Array
from cdlearn._utils.importing import (
    asks_for,
    is_evidence_network,
    lightning_package,
    overrides,
)
from cdlearn._utils.splitting import training_and_validation_rows
from cdlearn.errors import InputError, listing
from cdlearn.methods import _checks as checks
from cdlearn.methods._context import seeded
from cdlearn.methods.abilities import Abilities
from cdlearn.methods.base import DistributionEstimator, accepts_y

_PREDICTED_AT_ONCE = 1024
_USUAL_BATCH_SIZE = 64


class Network(DistributionEstimator):
    """Any LightningModule as a method.

    It scales the features, holds out validation rows, seeds and trains the module, and keeps its
    best epoch. The module's steps get batches (x, d). Its `predict_step`, or else its `forward`,
    turns x into rows that sum to 1: label distributions or, with one more column, concentration
    distributions. Their labels, renormalised, are then the label distribution, unless the module
    has a method `label_distribution(concentration)` that reads it off in another way.

    Parameters
    ----------
    module : type
        The class. It is given `n_features` and `n_labels` if its constructor names them.
    arguments : mapping or None, default=None
        The other arguments of that constructor.
    trainer : mapping or None, default=None
        Arguments of Lightning's Trainer. `max_epochs` is 100, or an `EvidenceNetwork`'s `epochs`,
        unless it is set here.
    batch_size : int or None, default=None
        The rows in a batch. None is 64, or an `EvidenceNetwork`'s own.
    scaling : {"standard", "common", "none"}, default="standard"
        "standard" gives each feature unit variance. "common" centres them and divides all by one
        factor.
    validation_fraction : float, default=0.15
        The share of the rows, or groups, for the module's `validation_step`, if it has one.
    monitor : str, default="val_loss"
        The logged value that chooses the best epoch.
    monitor_mode : {"min", "max"}, default="min"
        Which way that value is best.
    patience : int or None, default=10
        How many epochs without a better one stop the training. None never stops early.
    with_background : bool, default=False
        Whether batches are (x, d, background), with NaN where a row is no anchor. They always are
        for an `EvidenceNetwork` whose `loss` takes `background`.
    accelerator : {"cpu", "gpu", "auto"}, default="cpu"
        Where it trains.
    random_state : int, RandomState or None, default=None
        Seeds the validation rows and all that the module draws.

    Attributes
    ----------
    loss_curve_ : ndarray
        The mean training loss of each epoch.
    best_epoch_ : int or None
        The epoch whose weights were kept, counted from 0. It is None without validation rows.

    Examples
    --------
    >>> import cdlearn
    >>> data = cdlearn.datasets.load("synthetic_faces")
    >>> network = cdlearn.Network(cdlearn.methods.mlp.MLP, trainer={"max_epochs": 2})
    >>> network.fit(data.X, data.D).predict(data.X[:2]).shape
    (2, 5)
    """

    _rules: ClassVar[dict[str, checks.Rule]] = {
        "module": checks.Rule(
            "a subclass of LightningModule", lambda kind: bool(lightning_package(kind))
        ),
        "arguments": checks.MAPPING,
        "trainer": checks.MAPPING,
        "batch_size": checks.optional(checks.whole(1)),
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
        batch_size: int | None = None,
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

    @property
    def abilities(self) -> Abilities:
        """What it takes and gives.

        Whether the module predicts a background is known once it is trained.
        """
        return Abilities(
            takes_backgrounds=self.with_background or self._loss_takes_background,
            takes_groups=True,
            gives_background=hasattr(self, "predict_concentration"),
        )

    @property
    def _loss_takes_background(self) -> bool:
        module: Any = self.module
        return is_evidence_network(module) and asks_for(module.loss, "background")

    @property
    def rows_in_a_batch(self) -> int:
        """The batch size that the fitted module was trained with."""
        if is_evidence_network(self.module):
            return self.module_.batch_size
        return self.batch_size or _USUAL_BATCH_SIZE

    @accepts_y
    def fit(
        self,
        X: ArrayLike,
        D: ArrayLike,
        background: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Make the module and train it.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.
        D : array-like of shape (rows, labels)
            The label distributions, each of which sums to 1.
        background : array-like of shape (rows,) or None, default=None
            The known backgrounds: NaN where a row is no anchor, and 1 where all its ratings are
            zero.
        groups : array-like of shape (rows,) or None, default=None
            What holds rows together, such as the person in each picture. Whole groups are then held
            out.

        Returns
        -------
        self
            The fitted estimator.
        """
        from cdlearn._utils.devices import device_for
        from cdlearn.methods._lightning import gradients_on
        from cdlearn.methods.adapters.module_training import Stopping, train_module

        features, degrees = self._training_arrays(X, D)
        anchors = checks.check_background(background, len(features))
        columns = [features, degrees]
        if self.abilities.takes_backgrounds:
            columns.append(anchors)
        seed = int(np.random.default_rng(self._seed()).integers(2**32))
        fraction = self.validation_fraction if overrides(self.module, "validation_step") else 0
        split = training_and_validation_rows(
            len(features), fraction, checks.check_groups(groups, len(features)), seed
        )
        parts = [[column[rows] for column in columns] for rows in split]
        stopping = Stopping(self.monitor, self.monitor_mode, self.patience)
        device = device_for(self.accelerator)
        with seeded(seed, device), gradients_on():
            self._module = self._new_module(len(self.offset_), self.n_labels_)
            outcome = train_module(
                self._module, parts, self.rows_in_a_batch, stopping, device, self.trainer or {}
            )
        self.loss_curve_ = outcome.loss_curve
        self.best_epoch_ = outcome.best_epoch
        self.weights_ = outcome.weights
        self.n_outputs_ = self._outputs(features[:2]).shape[1]
        return self

    @property
    def module_(self) -> Any:
        """The trained LightningModule, on the CPU. It takes scaled features."""
        if not hasattr(self, "_module"):  # after loading, there are only its weights
            from cdlearn.methods.adapters.module_training import load_weights

            with seeded(0, "cpu"):
                self._module = load_weights(
                    self._new_module(len(self.offset_), self.n_labels_), self.weights_
                )
        return self._module

    @available_if(lambda self: self.n_outputs_ > self.n_labels_)
    def predict_concentration(self, X: ArrayLike) -> Any:
        """Predict the labels b and the background μ, if the module gives the extra column.

        Parameters
        ----------
        X : array-like of shape (rows, features)
            The features.

        Returns
        -------
        ndarray of shape (rows, labels + 1)
            [b, μ]. Each row sums to 1.
        """
        return self._output(self._outputs(self._scaled(X)), X)

    def _predict(self, X: Array) -> Array:
        from cdlearn.methods.adapters.module_training import label_distributions

        outputs = self._outputs(X)
        if outputs.shape[1] > self.n_labels_ and hasattr(self.module, "label_distribution"):
            outputs = label_distributions(self.module_, outputs)
        # A row may be all background.
        labels = np.maximum(outputs[:, : self.n_labels_], 1e-300)
        return labels / labels.sum(axis=1, keepdims=True)

    def _outputs(self, X: Array) -> Array:
        from cdlearn.methods.adapters.module_training import apply_module

        with seeded(0, "cpu"):  # a module may sample as it predicts
            starts = range(0, len(X), _PREDICTED_AT_ONCE)
            outputs = np.concatenate(
                [apply_module(self.module_, X[at : at + _PREDICTED_AT_ONCE]) for at in starts]
            )
        name = self.module.__name__
        n_labels = self.n_labels_
        if outputs.shape not in ((len(X), n_labels), (len(X), n_labels + 1)):
            raise InputError(
                f"{name} predicted an array of shape {outputs.shape} for {len(X)} rows. It needs "
                f"{n_labels} columns, or one more for the background."
            )
        if not np.isfinite(outputs).all():
            raise InputError(f"{name} predicted NaN or infinity.")
        totals = outputs.sum(axis=1, keepdims=True)
        if outputs.min() < 0 or np.abs(totals - 1).max() > 0.01:
            raise InputError(
                f"{name} must predict rows of shares that sum to 1. If `forward` gives logits, "
                "add a `predict_step` that returns their softmax."
            )
        return outputs / totals

    def _new_module(self, n_features: int, n_labels: int) -> Any:
        named = inspect.signature(self.module).parameters
        offered: dict[str, Any] = {"n_features": n_features, "n_labels": n_labels}
        if is_evidence_network(self.module) and isinstance(self.random_state, Integral):
            offered["random_state"] = self.random_state  # for the same draws as CDLLD's
        arguments = {name: value for name, value in offered.items() if asks_for(self.module, name)}
        arguments |= self.arguments or {}
        required = [
            name
            for name, p in named.items()
            if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD
        ]
        if lacking := [name for name in required if name not in arguments]:
            raise InputError(
                f"{self.module.__name__} needs a value for {listing(lacking)}. "
                "The data's sizes are passed to arguments that are called n_features and n_labels."
            )
        module = self.module(**arguments)
        if is_evidence_network(self.module) and self.batch_size:
            module.batch_size = self.batch_size  # a subclass's constructor need not take it
        return module

    def _check_settings(self) -> None:
        from cdlearn.methods.adapters.module_training import check_trainer_settings

        super()._check_settings()
        check_trainer_settings(self.module, self.trainer or {})
        for hook in ("train_dataloader", "val_dataloader"):
            if overrides(self.module, hook):
                raise InputError(
                    f"{self.module.__name__}.{hook} would never be called: cdlearn makes the "
                    "batches from each split's training rows. Remove it. To change a batch, use "
                    "`training_step` or `on_after_batch_transfer`."
                )
        if is_evidence_network(self.module):
            self._check_recipe()

    def _check_recipe(self) -> None:
        module: Any = self.module
        arguments = self.arguments or {}
        for name, rule in checks.RECIPE.items():
            if name in arguments and not rule.holds(arguments[name]):
                raise InputError(
                    f"{module.__name__}: {name} must be {rule.expects}; got {arguments[name]!r}."
                )
        if "epochs" in arguments and "max_epochs" in (self.trainer or {}):
            raise InputError(
                "`epochs` has no effect beside trainer.max_epochs. Set `epochs` alone."
            )
        has_own_step = not module.training_step.__module__.startswith("cdlearn.")
        if self.with_background and not (self._loss_takes_background or has_own_step):
            raise InputError(
                f"`with_background` has no effect on {module.__name__}. To use the anchors, give "
                "it a method loss(self, alpha, d, background)."
            )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_module"}
