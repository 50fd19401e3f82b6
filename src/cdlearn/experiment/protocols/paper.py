"""The protocol that the paper states."""

from collections.abc import Sequence

import numpy as np

from cdlearn._utils.arrays import Array, with_background
from cdlearn.experiment.protocols._protocol import Protocol
from cdlearn.metrics import METRICS
from cdlearn.training import views

_NOISE_STREAM = 2  # the anchors have stream 1


class PaperProtocol(Protocol):
    """A baseline gets g + delta, where g is the true background of the test row.

    The paper does not say how the result is made to sum to 1. `append` is "divide" to divide by the
    sum, or "scale" to multiply the labels by 1 - (g + delta).
    """

    prepare = staticmethod(views.with_known_background)
    metrics = METRICS
    has_background = True
    paired_test = None
    ignores = ()

    def complete(self, D: Array, true_background: Array, anchor_mean: float, seed: int) -> Array:
        """Give each row its true background, with noise."""
        noise = np.random.default_rng([seed, _NOISE_STREAM]).uniform(
            -self.noise, self.noise, len(D)
        )
        appended = true_background * (1 + noise)
        if self.append == "scale":
            return with_background(D, appended.clip(0, 1))
        return np.column_stack([D, appended]) / (1 + appended[:, None])

    def describe_completion(self) -> str:
        """Name that background, and how the row is made to sum to 1."""
        rule = "labels scaled to fit" if self.append == "scale" else "row divided by its sum"
        return f"the test row's TRUE background ± {self.noise:.0%}; {rule}"

    def caption(self, baselines: Sequence[str]) -> str:
        """Say which methods were given the true backgrounds."""
        if not baselines:
            return ""
        given = f"each test row's true background ± {self.noise:.0%}"
        text = f"Given {given}: {', '.join(baselines)}. The others see no test truth."
        if self.append == "divide":
            text += (
                " Being given it can hurt more than it helps: the row is then divided by its sum, "
                "which turns a background g into g / (1 + g)."
            )
        return text
