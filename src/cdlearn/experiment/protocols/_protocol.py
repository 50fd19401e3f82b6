"""What every protocol must say."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from cdlearn._utils.arrays import Array
from cdlearn.metrics import METRICS, Metric
from cdlearn.training import views
from cdlearn.training.specification import Anchors


@dataclass(frozen=True)
class Protocol(ABC):
    """The rules of an experiment. Its fields are the `protocol` keys of conf/config.yaml."""

    name: str
    anchors: Anchors
    append: str
    noise: float

    # The three steps before a prediction. They are plain functions, which the workflow names in its
    # commands, so protocols that share them share their fits.
    prepare = staticmethod(views.with_known_background)
    split = staticmethod(views.seeded_splits)
    training_view = staticmethod(views.training_view)

    metrics: ClassVar[dict[str, Metric]] = METRICS
    ignores: ClassVar[tuple[str, ...]] = ()  # the fields that have no effect under it
    has_background: ClassVar[bool] = True
    uses_anchor_mean: ClassVar[bool] = False  # whether `complete` does
    # Whether the report gives paired differences beside the rank tests.
    reports_pairs: ClassVar[bool] = False
    # For wins, ties and losses, unless `statistics.paired_test` names one.
    paired_test: ClassVar[str | None] = None

    @abstractmethod
    def complete(self, D: Array, true_background: Array, anchor_mean: float, seed: int) -> Array:
        """Give a background to a baseline's predictions for the test rows."""

    @abstractmethod
    def describe_completion(self) -> str:
        """Say what background `complete` gives, in a few words for a table's cell."""

    @abstractmethod
    def caption(self, baselines: Sequence[str]) -> str:
        """What test truth was seen, given the titles of the methods that predict no background."""
