"""The background of each training row, from its distribution and from the scale, anchors or a prior."""

from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import logsumexp, softmax

from cdlearn._utils.types import Array, Scale
from cdlearn.methods.anchored._feature_blocks import clues
from cdlearn.methods.anchored._scale_rules import rules_of_thumb

_TRUSTS = [np.array(trust) / sum(trust) for trust in product((1, 0.1), repeat=3) if 1 in trust]  # in each block
_NOISES = np.array([0.01, 0.03, 0.1, 0.3, 1, 3])[:, None]  # the variance that no clue explains, over the clues' own
_LOG_ODDS = np.log([10, 1, 1])  # of starting from each rule. The scale's bounds are long shots


class Imputer:
    """What the features, the distributions and the scale say, ready to be corrected by any set of anchors."""

    def __init__(self, X: Array, D: Array, is_blank: Array, scale: Scale | None, prior: float | None) -> None:
        self.rows = np.flatnonzero(~is_blank)  # a row that is all background has no distribution to learn from
        self.X, self.D = (X[self.rows], D[self.rows]) if is_blank.any() else (X, D)
        self.scale = scale
        self.prior = prior

    def __call__(self, anchors: Array) -> Array:
        """A background for every row. `anchors` holds the known ones, which are kept, and NaN."""
        given, result = anchors[self.rows], anchors.copy()
        known = ~np.isnan(given)
        if known.all():
            return result
        rules = self._rules
        if known.any():
            guess = self._learn_from_anchors(known, given[known])
        else:
            guess = rules[:, 0] if self.prior is None else rules[:, 0] + self.prior - rules[:, 0].mean()
        bounded = guess if self.scale is None else np.clip(guess, rules[:, 2], rules[:, 1])
        result[self.rows] = np.where(known, given, bounded.clip(0, 1))
        return result

    @cached_property
    def _rules(self) -> Array:
        return rules_of_thumb(self.D, self.scale)

    @cached_property
    def clues(self) -> list[Array]:
        return clues(self.X, self.D, self._rules)

    def _learn_from_anchors(self, rows: Array, values: Array) -> Array:
        """Correct a rule of thumb by a linear function of the clues.

        Ten anchors are too few to cross-validate which rule to start from and which clues to trust, so all choices
        are averaged, weighted by their Bayesian evidence. It works on the total's root, as small totals vary less.
        """
        starts, known = np.sqrt(1 - self._rules.clip(0, 1)), np.hstack([block[rows] for block in self.clues])
        errors = np.sqrt(1 - values)[:, None] - starts[rows]
        both = np.hstack([known, errors])
        small = np.linalg.qr(both - both.mean(axis=0), mode="r")  # the same products, however many anchors there are
        widths = [block.shape[1] for block in self.clues]
        A, Y = np.hsplit(small, [sum(widths)])
        fits = [_averaged_ridge(A, Y, np.repeat(trust, widths), len(values)) for trust in _TRUSTS]
        weights, log_evidence = (np.array(part) for part in zip(*fits, strict=True))
        chances = softmax(log_evidence + _LOG_ODDS[: starts.shape[1]])  # (trusts, starts)
        start, slopes = chances.sum(axis=0), np.einsum("ts,tcs->c", chances, weights)
        roots = (starts + errors.mean(axis=0)) @ start + (np.hstack(self.clues) - known.mean(axis=0)) @ slopes
        return 1 - roots.clip(min=0) ** 2


def _averaged_ridge(A: Array, Y: Array, variances: Array, n_rows: int) -> tuple[Array, Array]:
    """For each column of Y, the regression weights averaged over noise levels, and the log evidence.

    A and Y stand for `n_rows` centred rows. The weights' prior `variances` and the noise share an unknown factor.
    That is integrated out, so nothing depends on how much the background varies.
    """
    sizes, directions = np.linalg.eigh((A * variances) @ A.T)
    projected, spreads = directions.T @ Y, sizes.clip(min=0) + _NOISES
    log_volume = np.log(spreads).sum(axis=1, keepdims=True) + (n_rows - 1 - len(sizes)) * np.log(_NOISES)
    log_evidence = -(log_volume + (n_rows - 1) * np.log((1 / spreads) @ projected**2 + 1e-12)) / 2
    dual = directions @ (projected * ((1 / spreads).T @ softmax(log_evidence, axis=0)))
    return variances[:, None] * (A.T @ dual), logsumexp(log_evidence, axis=0)
