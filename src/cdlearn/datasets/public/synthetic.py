"""Four small data sets with a known background that need no download."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.ratings import from_ratings


def synthetic_faces() -> Dataset:
    """Thirty people who each show one of five expressions at some intensity, rated 1 to 5."""
    rng = np.random.default_rng(1)
    person = np.repeat(np.arange(30), 10)
    shown = np.eye(5)[rng.integers(5, size=300)] * rng.uniform(0.1, 1, (300, 1))
    strength = shown @ (0.75 * np.eye(5) + 0.25 * rng.uniform(size=(5, 5)))
    ratings = np.clip(1 + 4 * strength + rng.normal(0, 0.15, (300, 5)), 1, 5).round(2)
    X = (
        shown @ rng.normal(size=(5, 20))
        + rng.normal(0, 0.3, (30, 20))[person]
        + rng.normal(0, 0.1, (300, 20))
    )
    return replace(from_ratings(X, ratings, (1, 5)), groups=person)


def synthetic_survey() -> Dataset:
    """A survey with one noisy answer from 1 to 9 to each question.

    Half of its features are irrelevant.
    """
    rng = np.random.default_rng(2)
    traits = rng.normal(size=(300, 12))
    leaning = (
        traits[:, :5] @ rng.normal(0, 0.4, (5, 6))
        + 0.6 * traits[:, 5:6]
        + rng.normal(0, 0.7, (300, 6))
    )
    return from_ratings(
        traits * np.geomspace(0.1, 100, 12), np.round(1 + 8 * expit(leaning)), (1, 9)
    )


def synthetic_odours() -> Dataset:
    """Sparse intensities from 0 to 10 that depend on the features non-linearly.

    Some rows are all zero.
    """
    rng = np.random.default_rng(3)
    X = rng.uniform(-1, 1, (300, 6))
    response = (
        np.sin(X @ rng.normal(0, 1.2, (6, 4))) + 0.5 * X[:, :1] + rng.normal(0, 0.1, (300, 4))
    )
    return from_ratings(X, np.clip(6 * response + 1, 0, 10).round(1), (0, 10))


def digits() -> Dataset:
    """Handwritten digits: predict the ink in each of the four lower rows from the top half."""
    from sklearn.datasets import load_digits

    images = load_digits().images
    data = from_ratings(
        images[:, :4].reshape(len(images), -1), images[:, 4:].sum(axis=2), (0, 8 * 16)
    )
    return replace(data, label_names=("strip 1", "strip 2", "strip 3", "strip 4"))
