"""Train a text or picture encoder itself, on the backgrounds that AnchoredCDL would impute."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from cdlearn._utils.arrays import Array, Scale
from cdlearn._utils.splitting import training_and_validation_rows
from cdlearn.errors import InputError
from cdlearn.features.embeddings.embed import embed, files_of, notes_on
from cdlearn.features.embeddings.pictures import picture_faults
from cdlearn.features.schema import DEFAULT_ENCODERS, RawColumn
from cdlearn.methods import _checks as checks
from cdlearn.methods._context import seeded
from cdlearn.methods.abilities import Abilities
from cdlearn.methods.adapters.raw_inputs import as_in_training, as_table, numbers_and_items
from cdlearn.methods.anchored.base import AnchoredEstimator, hide_each_fold
from cdlearn.methods.base import accepts_y

_PREDICTED_AT_ONCE = 256


class FineTuned(AnchoredEstimator):
    """Train a text or picture encoder itself, on the backgrounds that `AnchoredCDL` would impute.

    A linear head on the encoder's output and on any numeric columns predicts [b, μ]. It needs the
    extra `encoders`, and gives no intervals.

    Parameters
    ----------
    encoder : str or None, default=None
        A name on the Hugging Face Hub, or a folder. None stands for the usual one for `kind`.
    kind : {"text", "image"}, default="text"
        What the last column of X holds.
    scale : (float, float) or None, default=None
        The lowest and the highest rating, if D was normalised from ratings.
    prior : float or None, default=None
        The mean background. It sets the level when there are no anchors.
    epochs : int, default=3
        The number of passes over the rows.
    learning_rate : float, default=4e-5
        The encoder's highest rate. It rises for a tenth of the steps, and then falls to 0.
    batch_size : int, default=16
        The rows in a step.
    validation_fraction : float, default=0.1
        The share of the rows, or groups, that chooses the best epoch.
    accelerator : {"cpu", "gpu", "auto"}, default="cpu"
        Where it trains.
    random_state : int, RandomState or None, default=None
        Seeds the validation rows, the batches and dropout.

    Attributes
    ----------
    background_source_ : {"anchors", "prior", "scale", "assumption"}
        What set the background's level.
    n_anchors_ : int
        How many training rows had a known background.
    column_ : dict
        The name of the column of texts or pictures, and which encoder was trained.
    best_epoch_ : int or None
        The epoch whose weights were kept, counted from 0.
    """

    abilities = Abilities(
        takes_backgrounds=True,
        takes_groups=True,
        takes_votes=True,
        takes_raw_inputs=True,
        gives_background=True,
        keeps_checkpoints=True,
    )
    _rules: ClassVar[dict[str, checks.Rule]] = AnchoredEstimator._rules | {
        "encoder": checks.optional(
            checks.Rule("a name or a folder", lambda name: isinstance(name, str))
        ),
        "kind": checks.one_of(*DEFAULT_ENCODERS),
        "epochs": checks.whole(1),
        "learning_rate": checks.NON_NEGATIVE,
        "batch_size": checks.whole(1),
        "validation_fraction": checks.FRACTION,
    }

    def __init__(
        self,
        *,
        encoder: str | None = None,
        kind: str = "text",
        scale: Scale | None = None,
        prior: float | None = None,
        epochs: int = 3,
        learning_rate: float = 4e-5,
        batch_size: int = 16,
        validation_fraction: float = 0.1,
        accelerator: str = "cpu",
        random_state: int | None = None,
    ) -> None:
        self.encoder = encoder
        self.kind = kind
        self.scale = scale
        self.prior = prior
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.validation_fraction = validation_fraction
        self.accelerator = accelerator
        self.random_state = random_state

    @accepts_y
    def fit(
        self,
        X: ArrayLike,
        D: ArrayLike,
        background: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        votes: ArrayLike | None = None,
    ) -> Self:
        """Impute the unknown backgrounds, and train the encoder with its head.

        Parameters
        ----------
        X : list of str, or table of shape (rows, numbers + 1)
            Texts or pictures' paths, or a table whose last column has them and whose others are
            numbers.
        D : array-like of shape (rows, labels)
            The label distributions, each of which sums to 1.
        background : array-like of shape (rows,) or None, default=None
            The known backgrounds: NaN where a row is no anchor, and 1 where all its ratings are
            zero.
        groups : array-like of shape (rows,) or None, default=None
            What holds rows together, such as the person in each picture. Whole groups are then held
            out.
        votes : array-like of shape (rows, labels) or None, default=None
            Each row's votes, as in `AnchoredCDL.fit`.

        Returns
        -------
        self
            The fitted estimator.
        """
        from cdlearn._utils.devices import device_for
        from cdlearn.methods._lightning import gradients_on
        from cdlearn.methods.adapters.module_training import (
            Stopping,
            dtype_of,
            train_module,
            usual_loaders,
        )
        from cdlearn.methods.adapters.rows import Rows

        self._check_settings()
        table = as_table(X)
        numbers, items = self._parts(table)
        degrees = self._training_degrees(D, len(items))
        anchors = self._take_anchors(background, len(items))
        asked = RawColumn(table.columns[-1], self.kind, self.encoder or DEFAULT_ENCODERS[self.kind])
        embedded = embed(asked, list(items), self.accelerator)
        vectors, column = embedded.X, embedded.column
        for note in embedded.notes(np.arange(len(items))):
            warnings.warn(note, stacklevel=2)
        names = [*table.columns[:-1], *column.feature_names]
        self.column_ = column._asdict()
        self.feature_names_in_ = np.array(names, dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)
        group_numbers = checks.check_groups(groups, len(items))
        imputation = self._imputation(
            np.hstack([numbers, vectors]), degrees, anchors, votes, group_numbers
        )
        targets = imputation.impute(anchors)
        _, self._items = hide_each_fold(imputation, targets, anchors, group_numbers)

        seed = int(np.random.default_rng(self._seed()).integers(2**32))
        split = training_and_validation_rows(
            len(items), self.validation_fraction, group_numbers, seed
        )
        stopping = (
            Stopping(monitor="val_loss", mode="min", patience=None) if len(split.test) else None
        )
        trainer = {"max_epochs": self.epochs, "gradient_clip_val": 1.0, "log_every_n_steps": 10}
        device = device_for(self.accelerator)
        with seeded(seed, device), gradients_on():
            self._module = self._new_module()
            self._module.start_from(
                numbers[split.train], vectors[split.train], targets[split.train]
            )
            rows = Rows.of(numbers, items, [targets], dtype_of(self._module))
            train, validation = map(rows.take, split)
            data = usual_loaders(self._module, train, validation, self.batch_size)
            outcome = train_module(self._module, data, stopping, device, trainer)
        self.loss_curve_ = outcome.loss_curve
        self.best_epoch_ = outcome.best_epoch
        self.weights_ = outcome.weights
        return self

    def _parts(self, table: pd.DataFrame) -> tuple[Array, Array]:
        numbers, items = numbers_and_items(table, self.kind)
        if faults := picture_faults(items) if self.kind == "image" else {}:
            raise InputError(f"Row {table.index[min(faults)]}: {faults[min(faults)]}.")
        return numbers, items

    def _new_module(self) -> Any:
        column = RawColumn(**self.column_)
        files = files_of(column)  # first, since it says what to do without transformers
        from cdlearn.features.embeddings.pretrained import Pretrained
        from cdlearn.methods.anchored._tuned_encoder import TunedEncoder

        return TunedEncoder(
            Pretrained(files, self.kind),
            self.n_features_in_,
            self.n_labels_ + 1,
            self.learning_rate,
        )

    def _scaled(self, X: ArrayLike) -> Any:
        check_is_fitted(self, "weights_")
        column = RawColumn(**self.column_)
        return as_in_training(X, [*self.feature_names_in_[: -column.width], column.name])

    def _concentration(self, X: Any) -> Array:
        from cdlearn.methods.adapters import module_training
        from cdlearn.methods.adapters.rows import Rows, loader_of

        numbers, items = self._parts(X)
        if not hasattr(self, "_module"):  # after loading, there are only its weights
            with seeded(0, "cpu"):
                self._module = module_training.load_weights(self._new_module(), self.weights_)
        for note in notes_on(self._module.encoder.remarks(list(items)), np.arange(len(items))):
            warnings.warn(note, stacklevel=3)
        rows = Rows.of(numbers, items, [], module_training.dtype_of(self._module))
        data = {"dataloaders": loader_of(rows, _PREDICTED_AT_ONCE)}
        device = module_training.device_to_predict_on(self.accelerator)
        with seeded(0, device):
            return module_training.predict_batches(self._module, data, device)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_module"}
