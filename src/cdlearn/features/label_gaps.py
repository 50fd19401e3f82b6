"""Estimate the ratings that an item lacks from those that it has."""

import numpy as np

from cdlearn._utils.arrays import Array, Scale

_EM_STEPS = 15
_EM_ROWS = 2000
_PRIOR_ROWS = 3  # the correlations are drawn towards 0 as by so many more rows
_LEAST_PART = 1e-9  # so that a row with a gap is never taken for one whose ratings are all zero


def with_gaps_filled(
    concentrations: Array, gaps: Array, scale: Scale | None, hints: Array | None = None
) -> Array:
    """Return [b, mu] with new values in the marked cells of b, and mu to match.

    `hints` are further columns that have no gaps, such as predictions from the features.
    """
    labels = np.where(gaps, np.nan, concentrations[:, :-1])
    n_labels = labels.shape[1]
    known = labels if hints is None else np.hstack([labels, hints])
    lowest, highest = (scale[0] / scale[1] / n_labels, 1 / n_labels) if scale else (0, 1)
    estimates = conditional_means(known)[:, :n_labels].clip(lowest + _LEAST_PART, highest) * gaps
    observed = np.nan_to_num(labels)
    # Parts of a whole cannot take more than the observed ones leave.
    room = np.maximum(1 - observed.sum(axis=1, keepdims=True), _LEAST_PART)
    estimates *= room / np.maximum(estimates.sum(axis=1, keepdims=True), room)
    filled = observed + estimates
    return np.column_stack([filled, np.maximum(1 - filled.sum(axis=1), 0)])


def conditional_means(values: Array) -> Array:
    """Replace each NaN by its mean given the rest of its row, if rows are normally distributed.

    The means and the covariance come from the EM algorithm.
    """
    gaps = np.isnan(values)
    counts = np.maximum((~gaps).sum(axis=0), 1)
    centre = np.nansum(values, axis=0) / counts
    spread = np.maximum(np.sqrt(np.nansum((values - centre) ** 2, axis=0) / counts), 1e-12)
    standardised = (values - centre) / spread
    sample = standardised[:: -(-len(values) // _EM_ROWS)]
    mean = np.zeros(values.shape[1])
    covariance = identity = np.eye(values.shape[1])
    for _ in range(_EM_STEPS):
        filled, uncertainty = _expected(sample, mean, covariance)
        mean = filled.mean(axis=0)
        products = (filled - mean).T @ (filled - mean) + uncertainty
        covariance = (products + _PRIOR_ROWS * identity) / (len(sample) + _PRIOR_ROWS)
    return np.where(gaps, centre + spread * _expected(standardised, mean, covariance)[0], values)


def _expected(values: Array, mean: Array, covariance: Array) -> tuple[Array, Array]:
    """Return the filled rows, and the sum of the covariances that remain in their gaps."""
    gaps = np.isnan(values)
    precision = np.linalg.inv(covariance)
    pulls = np.nan_to_num(values - mean) @ precision
    filled = values.copy()
    uncertainty = np.zeros_like(covariance)
    n_gaps = gaps.sum(axis=1)
    for count in np.unique(n_gaps[n_gaps > 0]):  # rows with equally many are solved for at once
        rows = np.flatnonzero(n_gaps == count)[:, None]
        columns = np.nonzero(gaps[rows[:, 0]])[1].reshape(len(rows), count)
        pairs = columns[:, :, None], columns[:, None, :]
        remaining = np.linalg.inv(precision[pairs])
        filled[rows, columns] = mean[columns] - np.einsum(
            "rij,rj->ri", remaining, pulls[rows, columns]
        )
        np.add.at(uncertainty, pairs, remaining)
    return filled, uncertainty
