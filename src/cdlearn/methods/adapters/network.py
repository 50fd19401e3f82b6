"""Any LightningModule as a method."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from cdlearn._utils.arrays import Array
from cdlearn._utils.importing import (
    asks_for,
    is_data_module,
    is_evidence_network,
    lightning_package,
    overrides,
)
from cdlearn._utils.splitting import training_and_validation_rows
from cdlearn.errors import InputError, listing
from cdlearn.features.embeddings.pictures import open_picture
from cdlearn.features.scaling import fit_scaling
from cdlearn.features.schema import NOUNS, RawColumn
from cdlearn.methods import _checks as checks
from cdlearn.methods._context import seeded
from cdlearn.methods.abilities import Abilities
from cdlearn.methods.adapters.raw_inputs import as_in_training, as_table, numbers_and_items
from cdlearn.methods.base import DistributionEstimator, accepts_y

if TYPE_CHECKING:
    from cdlearn.methods.adapters.rows import Rows

_PREDICTED_AT_ONCE = 1024
_USUAL_BATCH_SIZE = 64
INPUTS = ("features", "raw", "both")
_DATASETS = ("train", "validation", "new")  # the arguments that a datamodule is given


class Network(DistributionEstimator):
    """Any LightningModule as a method.

    It scales the features, holds out validation rows, seeds and trains the module, and keeps its
    best epoch. The module's steps get batches (x, d). Its `predict_step`, or else its `forward`,
    turns x into rows that sum to 1: label distributions or, with one more column, concentration
    distributions. Their labels, renormalised, are then the label distribution, unless the module
    has a method `label_distribution(concentration)` that reads it off in another way.

    With `inputs="raw"`, x is a list of texts or of PIL pictures. If the module has a method
    `transform(item, training)`, each goes through that, and the results are stacked.

    Parameters
    ----------
    module : type
        The class. It is given `n_features` and `n_labels` if its constructor names them.
    arguments : mapping or None, default=None
        The other arguments of that constructor.
    inputs : {"features", "raw", "both"}, default="features"
        What x holds. With "raw" it is the texts or pictures, which are the last column of X. With
        "both" it is a pair of those and the scaled other columns.
    item_kind : {"text", "image"} or None, default=None
        Whether that column holds texts or the paths of pictures. `fit` and experiments say so.
    datamodule : type or None, default=None
        A LightningDataModule that makes the batches. Its constructor gets the Datasets `train`,
        `validation` and `new`, whose method `map` applies a function to each x. To predict, it is
        made again with only `new` filled, and gets its `state_dict` back.
    datamodule_arguments : mapping or None, default=None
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
        Where it trains and predicts.
    random_state : int, RandomState or None, default=None
        Seeds the validation rows and all that the module draws.

    Attributes
    ----------
    loss_curve_ : ndarray
        The mean training loss of each epoch.
    best_epoch_ : int or None
        The epoch whose weights were kept, counted from 0. It is None without validation rows.
    summary_ : str
        The module's layers and optimisers, in words.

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
        "inputs": checks.one_of(*INPUTS),
        "item_kind": checks.optional(checks.one_of(*NOUNS)),
        "datamodule": checks.optional(
            checks.Rule("a subclass of LightningDataModule", is_data_module)
        ),
        "datamodule_arguments": checks.MAPPING,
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
        inputs: str = "features",
        item_kind: str | None = None,
        datamodule: type | None = None,
        datamodule_arguments: Mapping[str, Any] | None = None,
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
        self.inputs = inputs
        self.item_kind = item_kind
        self.datamodule = datamodule
        self.datamodule_arguments = datamodule_arguments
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
            takes_raw_inputs=self.inputs != "features",
            gives_background=hasattr(self, "predict_concentration"),
            keeps_checkpoints=True,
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
            The features. With raw `inputs`, a list of texts or paths, or a table that ends in them.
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
        from cdlearn.methods.adapters.module_training import (
            Stopping,
            tensors_as_arrays,
            train_module,
        )

        inputs, degrees = self._training_inputs(X, D)
        targets = [degrees]
        anchors = checks.check_background(background, len(degrees))
        if self.abilities.takes_backgrounds:
            targets.append(anchors)
        seed = int(np.random.default_rng(self._seed()).integers(2**32))
        fraction = self.validation_fraction if overrides(self.module, "validation_step") else 0
        split = training_and_validation_rows(
            len(degrees), fraction, checks.check_groups(groups, len(degrees)), seed
        )
        stopping = Stopping(self.monitor, self.monitor_mode, self.patience)
        device = device_for(self.accelerator)
        with seeded(seed, device), gradients_on():
            self._module = self._new_module(len(self.offset_), self.n_labels_)
            rows = self._rows(inputs, targets)
            data = self._training_data(*map(rows.take, split))
            outcome = train_module(
                self._module,
                data,
                stopping if len(split.test) else None,
                device,
                self.trainer or {},
            )
        self.loss_curve_ = outcome.loss_curve
        self.best_epoch_ = outcome.best_epoch
        self.weights_ = outcome.weights
        self.summary_ = outcome.summary
        if self.datamodule:
            self.datamodule_state_ = tensors_as_arrays(data["datamodule"].state_dict())
        self.n_outputs_ = self._outputs(inputs[:2]).shape[1]
        return self

    def _training_inputs(self, X: ArrayLike, D: ArrayLike) -> tuple[Array, Array]:
        if self.inputs == "features":
            return self._training_arrays(X, D)
        self._check_settings()
        if self.item_kind is None:
            raise InputError('Say what the items are: item_kind="text" or item_kind="image".')
        table = as_table(X)
        numbers, _ = numbers_and_items(table, self.item_kind)
        self.column_ = RawColumn(table.columns[-1], self.item_kind, encoder="")._asdict()
        self.feature_names_in_ = np.array(table.columns[:-1], dtype=object)
        self.n_features_in_ = numbers.shape[1]
        scaling = self.scaling if numbers.size else "none"
        self.offset_, self.divisor_ = fit_scaling(numbers, scaling)
        return self._scaled(table), self._training_degrees(D, len(table))

    def _scaled(self, X: ArrayLike) -> Array:
        """With raw inputs, the texts or paths stay as the last column."""
        if self.inputs == "features":
            return super()._scaled(X)
        check_is_fitted(self, "column_")
        table = as_in_training(X, [*self.feature_names_in_, self.column_["name"]])
        numbers, items = numbers_and_items(table, self.column_["kind"])
        return np.column_stack([self._rescale(numbers).astype(object), items])

    def _rows(self, inputs: Array, targets: Sequence[Array] = ()) -> "Rows":
        from cdlearn.methods.adapters.module_training import dtype_of
        from cdlearn.methods.adapters.rows import Rows

        dtype = dtype_of(self.module_, self.trainer or {})
        if self.inputs == "features":
            return Rows.of(inputs, None, targets, dtype)
        numbers = inputs[:, :-1].astype(float) if self.inputs == "both" else None
        rows = Rows.of(numbers, inputs[:, -1], targets, dtype)
        return rows.map(open_picture) if self.item_kind == "image" else rows

    def _transformed(self, rows: "Rows", training: bool) -> "Rows":
        transform = getattr(self.module_, "transform", None)
        if transform is None or self.inputs == "features":
            return rows
        if "training" in inspect.signature(transform).parameters:
            transform = partial(transform, training=training)
        return rows.map(transform)

    def _new_datamodule(self, **datasets: "Rows") -> Any:
        assert self.datamodule
        return self.datamodule(**datasets, **self.datamodule_arguments or {})

    def _training_data(self, train: "Rows", validation: "Rows") -> dict[str, Any]:
        from cdlearn.methods.adapters.module_training import usual_loaders

        if self.datamodule:
            none = replace(train.take(np.arange(0)), targets=())
            return {
                "datamodule": self._new_datamodule(train=train, validation=validation, new=none)
            }
        return usual_loaders(
            self._module,
            self._transformed(train, training=True),
            self._transformed(validation, training=False),
            self.rows_in_a_batch,
        )

    def _data_to_predict(self, new: "Rows") -> dict[str, Any]:
        from cdlearn.methods.adapters.module_training import arrays_as_tensors
        from cdlearn.methods.adapters.rows import loader_of

        if not self.datamodule:
            rows = self._transformed(new, training=False)
            return {"dataloaders": loader_of(rows, self.rows_in_a_batch)}
        none = new.take(np.arange(0))
        datamodule = self._new_datamodule(train=none, validation=none, new=new)
        if self.datamodule_state_:
            datamodule.load_state_dict(arrays_as_tensors(self.datamodule_state_))
        return {"datamodule": datamodule}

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
        from cdlearn.methods.adapters import module_training

        device = module_training.device_to_predict_on(self.accelerator)
        with seeded(0, device):  # a module may sample as it predicts
            if self.inputs == "features" and not self.datamodule:
                parts = np.split(X, range(_PREDICTED_AT_ONCE, len(X), _PREDICTED_AT_ONCE))
                outputs = np.concatenate(
                    [module_training.apply_module(self.module_, part, device) for part in parts]
                )
            else:
                data = self._data_to_predict(self._rows(X))
                outputs = module_training.predict_batches(self.module_, data, device)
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
                    f"{self.module.__name__}.{hook} would never be called: the batches must come "
                    "from each split's training rows. Move it to a `datamodule`, which is given "
                    "those."
                )
        if self.datamodule:
            self._check_datamodule(self.datamodule)
        elif self.datamodule_arguments:
            raise InputError("datamodule_arguments have no effect without a datamodule.")
        if is_evidence_network(self.module):
            self._check_recipe()

    def _check_datamodule(self, kind: type) -> None:
        name = kind.__name__
        if not all(asks_for(kind, dataset) for dataset in _DATASETS):
            raise InputError(f"{name} must take the arguments {listing(_DATASETS)}.")
        hooks = ["train_dataloader", "predict_dataloader"]
        if self.validation_fraction and overrides(self.module, "validation_step"):
            hooks.append("val_dataloader")
        if lacking := [hook for hook in hooks if not overrides(kind, hook)]:
            raise InputError(f"{name} needs the method {listing(lacking)}.")
        if self.batch_size and not asks_for(self.module, "batch_size"):
            raise InputError(f"batch_size has no effect, since {name} makes the batches.")
        if callable(getattr(self.module, "transform", None)) and self.inputs != "features":
            raise InputError(
                f"{self.module.__name__}.transform would never be called, since {name} makes the "
                "batches. Move it there."
            )

    def _check_recipe(self) -> None:
        module: Any = self.module
        if self.inputs != "features":
            raise InputError(f"{module.__name__} takes features, so `inputs` cannot be raw.")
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
