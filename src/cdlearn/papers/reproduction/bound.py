"""The paper's generalisation bound, and the inequalities that it rests on."""

from typing import NamedTuple

import numpy as np

from cdlearn._utils.types import Array


class Loss(NamedTuple):
    """The two terms of the AMSE loss, for each row."""

    error: Array
    variance: Array

    @property
    def total(self) -> Array:
        """Their sum."""
        return self.error + self.variance


def expected_loss(alpha: Array, target: Array) -> Loss:
    """The two terms of the AMSE loss, as the paper prints them, for each row."""
    strength = alpha.sum(axis=-1, keepdims=True)
    variance = alpha * (strength - alpha) / (strength**2 * (strength + 1))
    return Loss(((target - alpha / strength) ** 2).sum(axis=-1), variance.sum(axis=-1))


def claimed_variance_limit(n_labels: int) -> float:
    """Return what the paper says that the variance term cannot exceed."""
    return 1 / (4 * n_labels * (n_labels + 1))


def claimed_gap(n_labels: int) -> float:
    """Equation 16 of the slides: test loss minus training loss is at most this."""
    return 1 + claimed_variance_limit(n_labels)


def confidence_term(n_rows: int, delta: float = 0.05) -> float:
    """Return the term that equation 15 has, and that equation 16 drops."""
    return float(3 * np.sqrt(np.log(2 / delta) / (2 * n_rows)))


def counter_examples() -> list[tuple[str, float, float]]:
    """Return some descriptions, each with the paper's limit and a value that exceeds it."""
    target = np.array([1.0, 0.0])
    wrong = np.array([1.0, 99.0])
    right = np.array([99.0, 1.0])
    return [
        (
            "Squared error, for y = (1, 0) and alpha = (1, 99)",
            1.0,
            float(expected_loss(wrong, target).error),
        ),
        (
            "Variance term, for six labels and no evidence",
            claimed_variance_limit(6),
            float(expected_loss(np.ones(6), np.full(6, 1 / 6)).variance),
        ),
        (
            "Gap of a memoriser: y = (1, 0), alpha = (99, 1) on its sample and (1, 99) elsewhere",
            claimed_gap(2),
            float(expected_loss(wrong, target).total - expected_loss(right, target).total),
        ),
    ]
