"""What an estimator is, and what it takes and gives beyond `fit(X, D)` and `predict(X)`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, Self

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from cdlearn._utils.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Abilities:
    """What an estimator declares that it can do, as its attribute `abilities`.

    `cdlearn.fit`, tuning and the pipeline go by this record. A class that has none is judged by the
    names of its methods and of their arguments.

    Attributes
    ----------
    takes_backgrounds : bool, default=False
        `fit` takes `background`, with NaN for the rows that are no anchors. All-zero rows then come
        too.
    takes_groups : bool, default=False
        `fit` takes `groups`, which is None unless whole groups are held out.
    takes_gaps : bool, default=False
        `fit` takes `gaps`, which marks the cells of D that are estimates of missing ratings.
    takes_votes : bool, default=False
        `fit` takes `votes`, which is None unless the labels are votes.
    takes_mask : bool, default=False
        `fit` takes `mask`, which is None except in a study of missing degrees. There it is True for
        each missing degree, and D holds 0 in those cells and is not renormalised.
    takes_panels : bool, default=False
        `fit` takes `panels`, which is None unless the raters behind each mean are known.
    takes_raw_inputs : bool, default=False
        The last column of X holds texts or the paths of pictures, in place of their embeddings.
    gives_background : bool, default=False
        It has `predict_concentration`.
    gives_intervals : bool, default=False
        It has `predict_interval` and `concentration_limits`, as `AnchoredCDL` does.
    gives_held_out_errors : bool, default=False
        It knows each training row's exact error when that row is held out. Only
        `GaussianProcessLDL` does.
    stacks : bool, default=False
        Several of its kind can be trained side by side. Only `CDLLD` can.
    resumes : bool, default=False
        It trains in rounds, so a longer trial of a search can carry on from a shorter one.
    keeps_checkpoints : bool, default=False
        It trains one LightningModule, which an experiment then saves as it goes.
    only_recovers : bool, default=False
        It has `fit_transform(X, Y)` for label enhancement, and cannot predict other rows.

    Examples
    --------
    >>> import cdlearn
    >>> cdlearn.AnchoredCDL().abilities.takes_backgrounds
    True
    """

    takes_backgrounds: bool = False
    takes_groups: bool = False
    takes_gaps: bool = False
    takes_votes: bool = False
    takes_mask: bool = False
    takes_panels: bool = False
    takes_raw_inputs: bool = False
    gives_background: bool = False
    gives_intervals: bool = False
    gives_held_out_errors: bool = False
    stacks: bool = False
    resumes: bool = False
    keeps_checkpoints: bool = False
    only_recovers: bool = False


class Method(Protocol):
    """Any object with `fit` and `predict`, as a user may bring one."""

    def fit(self, *arguments: Any, **keywords: Any) -> Any:
        """Learn from features and label distributions."""

    def predict(self, *arguments: Any, **keywords: Any) -> Any:
        """Return a row for each row of features."""


class Estimator(Protocol):
    """A method as training, models and experiments call it. `adapted` gives one of any `Method`.

    What its `abilities` do not name must not be called.
    """

    n_features_in_: int
    n_labels_: int
    label_names_: list[str] | None
    feature_names_in_: "Array"
    feature_range_: "Array"
    _training_mean: "Array | None"

    @property
    def abilities(self) -> Abilities:
        """What it takes and gives."""

    def fit(self, X: "ArrayLike", D: "ArrayLike", **offered: Any) -> Self:
        """Learn from features and label distributions."""

    def predict(self, X: "ArrayLike") -> "Array":
        """Return label distributions."""

    def predict_concentration(self, X: "ArrayLike") -> "Array":
        """Return [b, mu], if it `gives_background`."""

    def concentration_limits(self, X: "ArrayLike", level: float) -> "Array":
        """Return the lower and the upper limits of [b, mu], if it `gives_intervals`."""

    def _concentration_with_limits(
        self,
        X: "ArrayLike",
        level: float,
        of_labels: bool,
        joint: bool,
        raters: "Array | int | None",
    ) -> "Array": ...
