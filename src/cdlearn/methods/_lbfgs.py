"""Preconditioned L-BFGS, one iteration at a time.

SciPy's routine takes no preconditioner and cannot be paused, and the methods here need both: the
first to converge in tens of iterations, the second to run under Lightning.
"""

from collections.abc import Callable, Iterator

import numpy as np

from cdlearn._types import Array

Objective = Callable[[Array], tuple[float, Array]]
Preconditioner = Callable[[Array], Array]
History = list[tuple[Array, Array, float]]  # recent steps, the changes in gradient, and their inner products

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
    history = [] if history is None else history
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
            history.append((step, change, curvature))
            del history[:-_MEMORY]
        W += step
        gradient = new_gradient
        yield value


def _inverse_hessian_times(gradient: Array, history: History, precondition: Preconditioner) -> Array:
    q, weights = gradient.copy(), []
    for step, change, curvature in reversed(history):
        weights.append(np.vdot(step, q) / curvature)
        q -= weights[-1] * change
    q = precondition(q)
    if history:
        _, change, curvature = history[-1]
        q *= curvature / np.vdot(change, precondition(change))
    for (step, change, curvature), weight in zip(history, reversed(weights), strict=True):
        q += (weight - np.vdot(change, q) / curvature) * step
    return q


def _wolfe_step(
    objective: Objective, W: Array, direction: Array, value: float, slope: float
) -> tuple[Array, float, Array] | None:
    """Bisect for a step that meets the weak Wolfe conditions; failing that, one that decreases enough."""
    low, high, length, found = 0.0, np.inf, 1.0, None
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
