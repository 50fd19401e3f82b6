"""Train a text or picture encoder itself, on the backgrounds that AnchoredCDL would impute."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from cdlearn._utils.seeding import seeded
from cdlearn._utils.simplex import with_background
from cdlearn._utils.types import Array, Scale
from cdlearn.errors import InputError
from cdlearn.features.embeddings.embed import cut_note, encode, files_of
from cdlearn.features.encode_table import as_table, checked_items
from cdlearn.features.raw_columns import DEFAULT_ENCODERS, RawColumn, input_names, stored_columns
from cdlearn.methods import _checks as checks
from cdlearn.methods.anchored._anchoring import AnchoredEstimator
from cdlearn.methods.anchored._imputation import Imputer
from cdlearn.methods.neural.network import validation_split

_PREDICTED_AT_ONCE = 256


class FineTuned(AnchoredEstimator):
    """X is a list of texts or of pictures' paths, or a table whose last column has them and whose others are numbers.

    Parameters
    ----------
    encoder : a name on the Hugging Face Hub, or a folder. By default, the usual one for `kind`.
    kind : "text" or "image".
    scale, prior : as in AnchoredCDL.
    epochs, learning_rate, batch_size : of the training. The rate rises for a tenth of it, and then falls to 0.
    validation_fraction : the share of rows, or groups, that chooses the best epoch.
    accelerator : "cpu", "gpu" or "auto".
    """

    reads_raw = True  # an experiment gives it the texts or pictures in place of their features
    _rules: ClassVar[dict[str, checks.Rule]] = AnchoredEstimator._rules | {
        "encoder": checks.optional(checks.Rule("a name or a folder", lambda name: isinstance(name, str))),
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

    def fit(
        self, X: ArrayLike, D: ArrayLike, background: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """`background` and `groups` are as in AnchoredCDL."""
        from cdlearn._utils.devices import device_for
        from cdlearn.methods._lightning import gradients_on
        from cdlearn.methods.neural.module_training import Stopping, train_module

        self._check_settings()
        table = pd.DataFrame(X).rename(columns=str)
        numbers, items = self._parts(table)
        degrees = self._training_degrees(D, len(items))
        anchors = self._take_anchors(background, len(items))
        asked = RawColumn(table.columns[-1], self.kind, self.encoder or DEFAULT_ENCODERS[self.kind])
        vectors, column, notes = encode(asked, items, self.accelerator)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        self.raw_columns_ = [column._asdict()]
        self.feature_names_in_ = np.array([*table.columns[:-1], *column.feature_names], dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)
        imputed = Imputer(np.hstack([numbers, vectors]), degrees, anchors == 1, self.scale, self.prior)(anchors)
        targets, x = with_background(degrees, imputed), _with_places(numbers)

        seed = int(np.random.default_rng(self.random_state).integers(2**32))
        split = validation_split(len(x), self.validation_fraction, checks.check_groups(groups, len(x)), seed)
        parts, stopping = [[x[rows], targets[rows]] for rows in split], Stopping("val_loss", "min", None)
        trainer = {"max_epochs": self.epochs, "gradient_clip_val": 1.0, "log_every_n_steps": 10}
        device = device_for(self.accelerator)
        with seeded(seed, device), gradients_on():
            self._module = self._new_module()
            self._module.start_from(numbers[split[0]], vectors[split[0]], targets[split[0]])
            self._module.items = items
            outcome = train_module(self._module, parts, self.batch_size, stopping, device, trainer)
        self.loss_curve_, self.best_epoch_, self.weights_ = outcome
        return self

    def _parts(self, table: pd.DataFrame) -> tuple[Array, list[str]]:
        numbers = table.iloc[:, :-1].apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
        if not np.isfinite(numbers).all():
            raise InputError("FineTuned takes one column of texts or pictures, as the last. The others hold numbers.")
        return numbers, checked_items(table.iloc[:, -1], self.kind)

    def _new_module(self) -> Any:
        files = files_of(*stored_columns(self.raw_columns_))  # first, since it says what to do without transformers
        from cdlearn.features.embeddings.pretrained import Pretrained
        from cdlearn.methods.anchored._tuned_encoder import TunedEncoder

        return TunedEncoder(Pretrained(files, self.kind), self.n_features_in_, self.n_labels_ + 1, self.learning_rate)

    def _scaled(self, X: ArrayLike) -> Any:
        check_is_fitted(self, "weights_")
        return as_table(X, input_names(list(self.feature_names_in_), stored_columns(self.raw_columns_)))

    def _concentration(self, X: Any) -> Array:
        from cdlearn.methods.neural.module_training import apply_module, load_weights

        numbers, items = self._parts(X)
        if not hasattr(self, "_module"):  # after loading, there are only its weights
            with seeded(0, "cpu"):
                self._module = load_weights(self._new_module(), self.weights_)
        self._module.items, x = items, _with_places(numbers)
        starts = range(0, len(x), _PREDICTED_AT_ONCE)
        if n_cut := sum(sum(self._module.encoder.are_cut(items[at : at + _PREDICTED_AT_ONCE])) for at in starts):
            warnings.warn(cut_note(n_cut, len(x)), stacklevel=3)
        return np.concatenate([apply_module(self._module, x[at : at + _PREDICTED_AT_ONCE]) for at in starts])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_module"}


def _with_places(numbers: Array) -> Array:
    return np.column_stack([numbers, np.arange(len(numbers))])
