"""Against values measured independently on the public files. These skip where the files are not at hand."""

import numpy as np
import pandas as pd
import pytest

from cdlearn import AAKNN, CDLLD, LDLF, LDLLC, LDLLCLR, LDLLDM, LDLLRR, SABFGS, SAIIS, datasets, metrics
from cdlearn.datasets.public.registry import KNOWN_DATASETS
from cdlearn.training.views import truth

pytestmark = pytest.mark.slow

SETS = ("sjaffe", "yeast_cold", "yeast_alpha", "sbu_3dfe")


def reference_kl(model, data):
    """All labels visible, and every fifth row, from the second, held out."""
    test = np.arange(len(data.X)) % 5 == 1
    return metrics.kl(data.D[test], model.fit(data.X[~test], data.D[~test]).predict(data.X[test]))


@pytest.mark.parametrize(
    ("name", "objective", "kl"),
    list(zip(SETS, (0.939996, 23.345077, 10.662244, 88.624395), (0.060084, 0.012516, 0.005426, 0.056314), strict=True)),
)
def test_exact_ridge_optimum(real, name, objective, kl):
    model = SABFGS(ridge=1)
    assert reference_kl(model, real(name)) == pytest.approx(kl, abs=1e-5)
    assert model.loss_curve_[-1] == pytest.approx(objective, abs=1e-5)


@pytest.mark.parametrize(
    ("model", "expected", "tolerance"),
    [
        # A separate implementation of each method's mathematics.
        (SAIIS(), (0.04057, 0.01250, 0.00542, 0.05317), 0.002),
        (LDLLC(), (0.0894, 0.01252, 0.00542, 0.0583), 0.002),
        (LDLLCLR(), (0.0555, 0.01252, 0.00543, 0.0571), 0.002),
        # The authors' LDL-LDM, up to the k-means draw, and a co-author's LDL-LRR. Their runs on SJAFFE do not converge.
        (LDLLDM(random_state=0), (None, 0.012946, 0.005415, 0.048701), 0.02),
        (LDLLRR(), (0.069672, 0.012514, 0.005428, 0.057321), 0.005),
        # PyLDL 0.1.2.
        (AAKNN(), (0.039568, 0.013623, 0.006151, 0.044143), 0.01),
        (SABFGS(fit_intercept=False), (None, 0.013622, 0.005582, 0.057534), 0.002),
    ],
    ids=lambda value: repr(value) if hasattr(value, "fit") else "",
)
def test_reference_scores(real, model, expected, tolerance):
    for name, kl in zip(SETS, expected, strict=True):
        if kl is not None:
            assert reference_kl(model, real(name)) == pytest.approx(kl, rel=tolerance), name


@pytest.mark.parametrize(
    ("name", "kl", "n_seeds"), list(zip(SETS, (0.041, 0.0127, 0.0055, 0.045), (6, 1, 1, 1), strict=True))
)
def test_forest_reference_scores(real, name, kl, n_seeds):
    """One seed varies by a tenth on SJAFFE's 43 test rows, so it is averaged there."""
    assert np.mean([reference_kl(LDLF(random_state=seed), real(name)) for seed in range(n_seeds)]) == pytest.approx(
        kl, rel=0.1
    )


def released_recipe(data, weight_decay):
    test = data.test_rows
    models = [
        CDLLD(targets="softmax", init="normal", scaling="none", weight_decay=weight_decay, random_state=s)
        for s in range(10)
    ]
    CDLLD._fit_stack(models, [(data.X[~test], data.D[~test])] * 10)
    predictions = np.vstack([model.predict_concentration(data.X[test]) for model in models])
    return [
        m(np.tile(truth(data)[test], (10, 1)), predictions)
        for m in (metrics.chebyshev, metrics.clark, metrics.kl, metrics.cosine)
    ]


@pytest.mark.filterwarnings("ignore::cdlearn.BackgroundWarning")
def test_the_released_recipe(real):
    gaps = np.abs(np.subtract(released_recipe(real("sja_c_released"), 1), [0.1153, 0.5336, 0.0722, 0.9740]))
    assert (gaps < [0.01, 0.05, 0.01, 0.004]).all(), gaps
    assert released_recipe(real("yeast_alpha_released"), 1e-5) == pytest.approx(
        [0.0406, 0.3555, 0.0169, 0.9792], rel=0.15
    )


def test_sja_c_and_its_recovery(real):
    built, normalised = real("sja_c"), real("sjaffe")
    np.testing.assert_allclose(built.D, normalised.D, atol=1e-14)
    assert (built.background.mean(), built.background.min(), built.background.max()) == pytest.approx(
        (0.5068, 0.3257, 0.6507), abs=1e-4
    )
    assert list(np.bincount(built.groups)) == [22, 23, 22, 20, 20, 21, 21, 22, 21, 21]
    found = datasets.recover(normalised.D, (1, 5), decimals=2)
    np.testing.assert_allclose(found.ratings, 30 * truth(built)[:, :-1])
    assert (found.status == "unique").sum() == 208


def test_sbu_c(real):
    data = real("sbu_c")
    np.testing.assert_allclose(30 * truth(data)[0, :-1], [1.2105, 1.8947, 4.6316, 2.0526, 1.5789, 1.3158])
    assert (data.flagged.sum(), data.background.mean()) == (279, pytest.approx(0.7119, abs=1e-4))
    by_pose = data.background.reshape(100, 25).mean(axis=0)
    assert by_pose.argmax() == 16
    assert (np.diff(np.delete(by_pose, 16).reshape(6, 4)) < 0).all()


def test_worry_c(real):
    data = real("worry_c")
    assert (data.X.shape, data.D.shape[1], data.background.mean()) == ((2491, 93), 8, pytest.approx(0.5079, abs=1e-4))


@pytest.mark.parametrize(
    ("name", "shape", "mean", "spread"),
    [
        ("worry_text", (2500, 8), 0.508, 0.111),
        ("brighter_eng", (5643, 5), 0.844, 0.106),
        ("brighter_deu", (5407, 6), 0.912, 0.068),
        ("cs_norms", (448, 6), 0.697, 0.102),
        ("modality_norms", (823, 5), 0.626, 0.110),
        ("usda_foods", (8125, 4), 0.558, 0.301),
        ("omi_faces", (500, 10), 0.501, 0.053),
        ("keller", (676, 19), 0.956, 0.020),
        ("water_quality", (1054, 14), 0.840, 0.083),
        ("emotion6_votes", (1980, 6), 0.196, 0.140),
    ],
)
def test_rated_sets(real, monkeypatch, name, shape, mean, spread):
    monkeypatch.setattr("cdlearn.datasets.loading.with_embeddings", lambda data, *options: data)
    data = real(name)
    assert (data.D.shape, data.raw is not None) == (shape, KNOWN_DATASETS[name].needs_encoding)
    assert all(column.precision == "float32" for column in data.raw_columns)
    assert (data.background.mean(), data.background.std()) == pytest.approx((mean, spread), abs=6e-4)
    if name == "usda_foods":  # the table lists water too, which the builder does not read
        grams = pd.read_csv(real.folder / "usda_ABBREV.txt", sep="^", quotechar="~", header=None, encoding="latin-1")
        assert np.corrcoef(grams.dropna(subset=[4, 5, 6, 7])[2].fillna(0), data.background)[0, 1] > 0.99
