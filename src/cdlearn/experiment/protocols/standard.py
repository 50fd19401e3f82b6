"""The usual protocol of label distribution learning."""

from collections.abc import Sequence

from cdlearn._utils.arrays import Array
from cdlearn.experiment.protocols._protocol import Protocol
from cdlearn.metrics import DISTRIBUTION_METRICS
from cdlearn.training import views


class StandardProtocol(Protocol):
    """Plain label distribution learning: no label is hidden, and there is no background."""

    prepare = staticmethod(views.without_background)
    metrics = DISTRIBUTION_METRICS
    ignores = ("anchors", "append", "noise")
    has_background = False
    paired_test = "corrected"

    def complete(self, D: Array, true_background: Array, anchor_mean: float, seed: int) -> Array:
        """Return the predictions as they are."""
        return D

    def describe_completion(self) -> str:
        """Say that there is no background."""
        return "none"

    def caption(self, baselines: Sequence[str]) -> str:
        """Say that nothing is hidden."""
        return "No label is hidden, and no method sees test truth."
