"""Preconditioned L-BFGS, one iteration at a time.

SciPy's routine takes no preconditioner and cannot be paused, and the methods here need both: the
first to converge in tens of iterations, the second to run under Lightning.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cdlearn._utils.types import Array

Objective = Callable[[Array], tuple[float, Array]]
Preconditioner = Callable[[Array], Array]


class Secant(NamedTuple):
    """One earlier step, with what it showed of the curvature."""

    step: Array
    change: Array  # of the gradient
    curvature: float
    scale: float  # makes the preconditioner agree with this curvature


History = list[Secant]

_MEMORY = 10
_RELATIVE_DECREASE = 2e-9


def descend(
    objective: Objective, W: Array, precondition: Preconditioner, history: History | None = None
) -> Iterator[float]:
    """Improve W in place, yielding the objective at the start and after each iteration.

    Runs that share a `history` share what they learn of the curvature.
    """
    value, gradient = objective(W)
    yield value
    if history is None:
        history = []
    while True:
        direction = -_inverse_hessian_times(gradient, history, precondition)
        slope = float(np.vdot(gradient, direction))
        if not -slope > _RELATIVE_DECREASE * max(abs(value), 1):
            return
        found = _wolfe_step(objective, W, direction, value, slope)
        if found is None:
            return
        step, value, new_gradient = found
        change = new_gradient - gradient
        curvature = float(np.vdot(step, change))
        if curvature > 0:
            history.append(
                Secant(step, change, curvature, curvature / np.vdot(change, precondition(change)))
            )
            del history[:-_MEMORY]
        W += step
        gradient = new_gradient
        yield value


def _inverse_hessian_times(
    gradient: Array, history: History, precondition: Preconditioner
) -> Array:
    q = gradient.copy()
    weights = []
    for step, change, curvature, _ in reversed(history):
        weights.append(np.vdot(step, q) / curvature)
        q -= weights[-1] * change
    q = precondition(q)
    if history:
        q *= history[-1].scale
    for (step, change, curvature, _), weight in zip(history, reversed(weights), strict=True):
        q += (weight - np.vdot(change, q) / curvature) * step
    return q


def _wolfe_step(
    objective: Objective, W: Array, direction: Array, value: float, slope: float
) -> tuple[Array, float, Array] | None:
    """Bisect for a step that meets the weak Wolfe conditions; failing that, one that decreases
    enough.
    """
    low = 0.0
    high = np.inf
    length = 1.0
    found = None
    for _ in range(40):
        step = length * direction
        new_value, gradient = objective(W + step)
        if not new_value <= value + 1e-4 * length * slope:
            high = length
        else:
            found = step, new_value, gradient
            if np.vdot(gradient, direction) >= 0.9 * slope:
                break
            low = length
        length = (low + high) / 2 if np.isfinite(high) else 2 * length
    return found
