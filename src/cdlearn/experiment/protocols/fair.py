"""The protocol under which no method sees test truth."""

from collections.abc import Sequence

from cdlearn._utils.arrays import Array, with_background
from cdlearn.experiment.protocols._protocol import Protocol
from cdlearn.metrics import METRICS
from cdlearn.training import views


class FairProtocol(Protocol):
    """Nobody sees test truth: a baseline gets the mean background of the anchors."""

    prepare = staticmethod(views.with_known_background)
    metrics = METRICS
    has_background = True
    paired_test = None
    ignores = ("append", "noise")
    uses_anchor_mean = True
    reports_pairs = True

    def complete(self, D: Array, true_background: Array, anchor_mean: float, seed: int) -> Array:
        """Give every row the anchors' mean background."""
        return with_background(D, anchor_mean)

    def describe_completion(self) -> str:
        """Name that background."""
        return "the anchors' mean" if self.anchors else "1 / (labels + 1)"

    def caption(self, baselines: Sequence[str]) -> str:
        """Say that nobody sees test truth."""
        return (
            f"No method sees test truth. Baselines append the mean background of {self.anchors} "
            "anchors."
        )
