import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdlearn import InputError, datasets
from cdlearn.training.views import truth


def test_the_slides_example():
    data = datasets.from_ratings([[0]], [[3, 4.8, 1.2, 2.1, 2.4, 1.5]], (1, 5))
    np.testing.assert_allclose(truth(data), [[0.1, 0.16, 0.04, 0.07, 0.08, 0.05, 0.5]])
    np.testing.assert_allclose(data.D, [[0.2, 0.32, 0.08, 0.14, 0.16, 0.1]])


@given(st.integers(0, 3), st.integers(1, 100), st.integers(2, 9), st.integers(0, 10**6))
def test_construction_keeps_the_ratings(low, span, n_labels, seed):
    ratings = np.random.default_rng(seed).integers(low, low + span + 1, (8, n_labels))
    data = datasets.from_ratings(np.zeros((8, 1)), ratings, (low, low + span))
    np.testing.assert_allclose([data.D.sum(axis=1), truth(data).sum(axis=1)], 1)
    np.testing.assert_allclose(truth(data)[:, :-1] * n_labels * (low + span), ratings, atol=1e-9)
    assert list(data.blank) == list(data.background == 1)


@pytest.mark.parametrize(
    ("ratings", "scale"), [([[1, 6]], (1, 5)), ([[1, np.nan]], (1, 5)), ([[1, 2]], (5, 1)), ([[1, -4]], (-3, 3))]
)
def test_bad_ratings(ratings, scale):
    with pytest.raises(InputError, match="scale"):
        datasets.from_ratings([[0]], ratings, scale)


def test_digits():
    from sklearn.datasets import load_digits

    data, pixels = datasets.load("digits"), load_digits().data
    np.testing.assert_array_equal(data.X, pixels[:, :32])
    np.testing.assert_allclose(data.background, 1 - pixels[:, 32:].mean(axis=1) / 16)


@pytest.mark.parametrize(
    "grid", [{"decimals": 2}, {"raters": 13}, {"raters": 17, "decimals": 4}, {"raters": range(9, 20), "decimals": 4}]
)
def test_recovery_finds_ratings_and_invents_none(grid):
    rng = np.random.default_rng(0)
    raters = {2: 100, None: 13, 4: 17}[grid.get("decimals")]
    ratings = np.round(rng.integers(raters, 5 * raters + 1, (200, 6)) / raters, grid.get("decimals", 15))
    found = datasets.recover(
        np.vstack([ratings / ratings.sum(axis=1, keepdims=True), rng.dirichlet([30] * 6, 200)]), (1, 5), **grid
    )
    unique = found.status[:200] == "unique"
    assert unique.mean() > 0.9
    np.testing.assert_allclose(found.ratings[:200][unique], ratings[unique])
    assert set(found.status[200:]) == {"unsolved"}
    assert np.isnan(found.ratings[200:]).all()


def test_recovery_flags_multiples_and_refuses_chance():
    found = datasets.recover([[1 / 3, 2 / 3]], (1, 5), decimals=0)
    assert (found.ratings.tolist(), found.n_solutions[0], found.status[0]) == ([[1, 2]], 2, "ambiguous")
    with pytest.raises(InputError, match="by chance"):
        datasets.recover([[0.2, 0.3, 0.5]], (1, 5), decimals=2, tolerance=1e-3)
