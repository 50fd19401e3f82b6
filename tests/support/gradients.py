"""An independent check on analytic gradients."""

import numpy as np


def numeric_gradient(function, W, step=1e-6):
    gradient = np.zeros_like(W)
    for index in np.ndindex(W.shape):
        nudge = np.zeros_like(W)
        nudge[index] = step
        gradient[index] = (function(W + nudge) - function(W - nudge)) / (2 * step)
    return gradient
