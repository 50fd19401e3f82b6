"""Cross-validation, its intervals and yardsticks, and the files that would fool it."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.preprocessing import StandardScaler

import cdlearn
from cdlearn import BackgroundWarning, InputError, datasets
from cdlearn.features.schema import RawColumn
from cdlearn.features.twins import twin_groups
from cdlearn.methods import references
from cdlearn.methods.gp.kernel_ridge import KernelShape, covariance, posterior_means
from cdlearn.model import folds, validation
from cdlearn.model.folds import near_copies
from cdlearn.training.views import seeded_splits

QUICK = cdlearn.AnchoredCDL(n_steps=10)
OPTIONS = {"labels": "joy,fear", "scale": (1, 9)}
FLAGS = ["--labels", "joy,fear", "--scale", 1, 9]


def faces(n_rows, seed=0):
    """Joy follows the first feature, and fear is noise."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=["smile", "brow", "eyes", "chin"])
    return table.assign(
        joy=(5 + table["smile"] + rng.normal(0, 0.4, n_rows)).clip(1, 9), fear=rng.uniform(2, 8, n_rows)
    )


def findings(data, method="ridge", **options):
    return " ".join(cdlearn.fit(data, method, verbose=True, **options).describe()["findings"])


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert validation.mean_of(values, np.arange(12)) == pytest.approx((values.mean(), *expected))
    tripled = validation.mean_of(np.repeat(values, 3), np.repeat(np.arange(12), 3))
    assert tripled == pytest.approx((values.mean(), *expected))


def test_confidence_intervals_hold_the_true_scores():
    rng, units, hits = np.random.default_rng(0), np.arange(50), []
    for _ in range(400):
        x, y = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 50).T
        r, mse = validation.correlation(x, y, units), validation.mean_size((x - y) ** 2, units)
        hits.append([r.low < 0.7 < r.high, mse.low < 0.6 < mse.high])
    assert r.value == pytest.approx(stats.pearsonr(x, y).statistic)
    assert np.mean(hits, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


@pytest.mark.parametrize("n_features", [5, 80])
def test_the_ridge_yardstick_is_scikit_learns(n_features):
    rng = np.random.default_rng(0)
    X, new = (rng.normal(size=(count, n_features)) * np.arange(1, n_features + 1) for count in (40, 6))
    Y = X[:, :2] + rng.normal(size=(40, 2))
    scaler = StandardScaler().fit(X)
    scaled = scaler.transform(X)
    expected = RidgeCV(references._PENALTIES, alpha_per_target=True).fit(scaled, Y).predict(scaler.transform(new))
    np.testing.assert_allclose(references.ridge_predictions(X, Y, None, new), expected, atol=1e-6)

    def error_by_groups(penalty):
        held_out = cross_val_predict(Ridge(penalty), scaled, Y[:, 0], cv=LeaveOneGroupOut(), groups=np.arange(40) % 5)
        return np.square(held_out - Y[:, 0]).sum()

    best = Ridge(min(references._PENALTIES, key=error_by_groups)).fit(scaled, Y[:, 0])
    found = references.ridge_predictions(X, Y, np.arange(40) % 5, new)
    np.testing.assert_allclose(found[:, 0], best.predict(scaler.transform(new)), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_predicting_by_tiles_is_the_kernels_product(dtype):
    rng = np.random.default_rng(0)
    A, B, dual = rng.normal(size=(300, 3)), rng.normal(size=(600, 3)), rng.normal(size=(600, 2))
    shape = np.array(KernelShape(0.5, 1, 0.4, 0.6, 0.1, 0.2, 0.7))
    means, nearest = posterior_means(A, B, dual, shape, dtype)
    np.testing.assert_allclose(means, covariance(A, B, shape) @ dual, atol=1e-4 if dtype is np.float32 else 1e-9)
    np.testing.assert_allclose(nearest, np.square(A[:, None] - B).sum(axis=2).min(axis=1), atol=1e-6)


@given(st.integers(0, 999), st.integers(2, 6), st.integers(0, 20))
def test_folds_keep_groups_whole_and_share_out_the_anchors(seed, n_folds, n_anchors):
    units = np.repeat(np.arange(30), np.random.default_rng(seed).integers(1, 5, 30))
    is_anchor = np.isin(np.arange(len(units)), np.searchsorted(units, np.arange(n_anchors)))
    dealt = folds.deal(units, is_anchor, n_folds, seed)
    assert pd.Series(dealt).groupby(units).nunique().max() == 1
    assert set(dealt) == set(range(n_folds))
    assert np.ptp(np.bincount(dealt[is_anchor], minlength=n_folds)) <= 1


def test_an_out_of_fold_prediction_is_that_of_a_fit_without_its_fold(cli):
    table = faces(60)
    table.assign(face=[f"f{n}" for n in range(60)]).to_csv("faces.csv", index=False)
    cli(
        "fit",
        "faces.csv",
        *FLAGS,
        "--id",
        "face",
        "--method",
        "ridge",
        "--folds",
        3,
        "--out",
        "m",
        "--out-of-fold",
        "o.csv",
    )
    found = pd.read_csv("o.csv")
    assert list(found) == ["face", "fold", "joy", "joy_true", "fear", "fear_true"]
    assert list(found["fold"].value_counts()) == [20, 20, 20]
    others = cdlearn.fit(datasets.read(table[found["fold"] != 1], **OPTIONS), "ridge", folds=0)
    expected = others.predict(table[found["fold"] == 1], "ratings")["joy"]
    np.testing.assert_allclose(found["joy"][expected.index], expected, atol=1e-4)
    refused = {"faces.csv": "also an input", "m": "also an input", "o.mat": "Cannot write"}
    for name, message in refused.items():
        assert message in cli("fit", "faces.csv", *FLAGS, "--out", "m", "--out-of-fold", name, fails=True)
    assert "too few for 61 folds" in cli("fit", "faces.csv", *FLAGS, "--out", "m", "--folds", 61, fails=True)


def test_each_label_has_its_verdict():
    validation = cdlearn.fit(datasets.read(faces(150), **OPTIONS), "ridge").validation
    scores, held_out = validation.scores.set_index("label"), validation.predictions
    assert list(scores["verdict"][:2]) == ["better than the mean", "no better than the mean"]
    assert scores.at["joy", "rmse"] == pytest.approx(np.sqrt(np.square(held_out["joy"] - held_out["joy_true"]).mean()))
    assert scores.at["joy", "rmse_low"] < 0.4 < scores.at["joy", "rmse_high"]
    assert scores.at["joy", "spread"] == pytest.approx(held_out["joy"].std() / held_out["joy_true"].std())
    assert scores.at["joy", "ridge_rmse"] == pytest.approx(0.4, abs=0.06)
    for seed in range(3):
        assert re.search("too few items to tell.* fear", findings(datasets.read(faces(16), **OPTIONS), seed=seed))


def test_few_anchors_are_all_held_out_in_turn():
    data = datasets.read(faces(200), **OPTIONS)
    validation = cdlearn.fit(
        replace(data, background=np.where(np.arange(200) < 20, data.background, np.nan)), "ridge", verbose=True
    ).validation
    held_out = validation.predictions
    assert (validation.scores.at[0, "n"], len(held_out), validation.unit) == (20, 200, "rating points")
    assert list(held_out.dropna()["fold"].value_counts()) == [4] * 5


def test_a_single_hold_out_is_explained(monkeypatch):
    data = datasets.read(faces(60), **OPTIONS)
    monkeypatch.setattr(folds, "_MOST_ROWS", 50)
    assert "there is a single hold-out. folds=5 cross-validates" in findings(data)
    assert "hold-out" not in findings(data, folds=5)
    given_split = cdlearn.fit(replace(data, test_rows=np.arange(60) >= 20), "ridge").validation
    assert list(given_split.predictions["row"]) == list(range(20, 60))
    with pytest.raises(InputError, match="whole number from 0"):
        cdlearn.fit(data, folds=-1)


@pytest.mark.slow
def test_the_methods_paragraph_is_true_of_the_model(cli):
    faces(60).assign(person=np.arange(60) % 30).to_csv("faces.csv", index=False)
    cli("fit", "faces.csv", *FLAGS, "--group", "person", "--seed", 7, "--folds", 3, "--out", "m", "--report", "r.html")
    facts = json.loads(cli("inspect", "m", "--json"))
    paragraph = facts["methods_paragraph"]
    parts = ["(faces.csv)", "60 items", "1 to 9", "smile, brow", "Gaussian process", "3-fold", "30 groups", "seed 7"]
    assert [part for part in [*parts, f"cdlearn {cdlearn.__version__}"] if part not in paragraph] == []
    assert len(facts["references"]) == len(re.findall(r", \d{4}\)", paragraph)) == 5
    assert paragraph in cli("inspect", "m") and paragraph[:60] in Path("r.html").read_text(encoding="utf-8")
    cli("fit", "faces.csv", *FLAGS, "--method", "aa_knn", "--folds", 1, "--out", "m", "--report", "r.html")
    paragraph = json.loads(cli("inspect", "m", "--json"))["methods_paragraph"]
    assert "AA-kNN" in paragraph and "single hold-out" in paragraph
    assert "Gaussian" not in paragraph and "Conformal" not in paragraph
    assert "This method gives no intervals" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_twins_teach_nothing_about_noise():
    table = faces(60).assign(joy=lambda table: table["fear"].to_numpy()[::-1])
    data = datasets.read(pd.concat([table] * 3, ignore_index=True), **OPTIONS)
    said = findings(data, QUICK)
    assert "180 rows have the same features" in said and "It may have learned nothing" in said
    for split in seeded_splits(data, 2, 0.2, None):
        assert not set(split.train % 60) & set(split.test % 60)
    assert "as a row of another group" in findings(replace(data, groups=np.arange(180) // 60))


@pytest.mark.slow
def test_twins_do_not_calibrate_each_other():
    data, new = datasets.read(pd.concat([faces(200)] * 2, ignore_index=True), **OPTIONS), faces(2000, seed=1)
    estimator = cdlearn.AnchoredCDL(scale=(1, 9), random_state=0).fit(data.X, data.D, data.background)
    with pytest.warns(UserWarning, match="far outside"):
        low, high = estimator.predict_rating_interval(np.vstack([new.iloc[:, :4], np.full(4, 99)]))
    true = new[["joy", "fear"]].to_numpy()
    assert 0.86 < np.mean((low[:-1] <= true) & (true <= high[:-1])) < 0.95


def test_items_that_share_a_few_categories_are_no_twins():
    rng = np.random.default_rng(0)
    for X in (np.eye(12)[rng.integers(0, 12, 200)], rng.integers(0, 4, (200, 3)), np.zeros((200, 1))):
        assert twin_groups(X.astype(float)) is None
    for X in (rng.integers(0, 2, (50, 100)), rng.normal(size=(50, 1))):
        assert list(twin_groups(np.tile(X, (2, 1)).astype(float))) == [*range(50)] * 2
    assert list(twin_groups(np.tile(rng.normal(size=(8, 3)), (30, 1)))) == [*range(8)] * 30


@pytest.mark.parametrize("n_features", [1, 3, 5, 50])
@pytest.mark.parametrize("n_copies", [2, 30])
def test_near_copies_are_one_group_and_scattered_items_are_not(n_features, n_copies):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, n_features))

    def groups_of(X):
        return folds.Grouping.of(datasets.Dataset(X, np.ones((len(X), 1)))).groups

    assert groups_of(X) is None and groups_of(np.exp(X)) is None
    copies = np.tile(X[:40], (n_copies, 1))
    groups = groups_of(copies + rng.normal(0, 0.01 if n_features > 1 else 1e-6, copies.shape))
    assert (groups.reshape(n_copies, 40) == groups[:40]).all()
    assert len(set(groups)) >= (36 if n_features > 1 else 20)


def test_cropped_copies_are_one_group_though_the_encoder_misses_them(tmp_path):
    rng = np.random.default_rng(0)
    for item in range(40):
        picture = Image.fromarray(rng.integers(0, 256, (5, 5, 3), dtype=np.uint8)).resize((160, 160), Image.NEAREST)
        picture.save(tmp_path / f"{item}.png")
        picture.crop((3, 3, 157, 157)).save(tmp_path / f"{item}.jpg", quality=80)
    names = [f"{item}.{suffix}" for suffix in ("png", "jpg") for item in range(40)]
    paths = np.array([[str(tmp_path / name)] for name in names], dtype=object)
    column = RawColumn("picture", "image", "an encoder", width=8)

    def groups_of(paths):
        X = rng.normal(size=(len(paths), 8))
        return folds.Grouping.of(datasets.Dataset(X, np.ones((len(X), 1)), raw=paths, raw_columns=(column,))).groups

    assert groups_of(paths[:40]) is None
    assert groups_of(paths).tolist() == [*range(40), *range(40)]


@pytest.mark.parametrize("n_levels", [1, 2, 3])
@pytest.mark.slow
def test_intervals_hold_where_a_feature_takes_few_values(n_levels):
    def doses(n_rows, seed):
        rng = np.random.default_rng(seed)
        dose = rng.integers(0, n_levels, n_rows)
        return pd.DataFrame(rng.normal(5 + 0.1 * dose, 1, (2, n_rows)).T.clip(1, 9), columns=["joy", "fear"]).assign(
            dose=dose
        )

    held, new = [], doses(2000, seed=9)
    for seed in range(4):
        model = cdlearn.fit(datasets.read(doses(200, seed), **OPTIONS), QUICK, folds=0)
        found = model.predict(new, interval=0.9)
        held += [new[label].between(found[f"{label}_low"], found[f"{label}_high"]).mean() for label in ("joy", "fear")]
    assert 0.86 < np.mean(held) < 0.95
    assert "seen" not in found


def test_tight_copies_of_noise_teach_nothing():
    rng = np.random.default_rng(0)
    table = pd.concat([faces(60).assign(joy=rng.uniform(2, 8, 60))] * 8, ignore_index=True)
    table.iloc[:, :4] += rng.normal(0, 0.01, (480, 4))
    said = findings(datasets.read(table, **OPTIONS), QUICK)
    assert "leaves 60 items" in said and "It may have learned nothing" in said


@pytest.mark.parametrize("code", ["-99", "-99,0", "Refused"])
def test_a_code_is_a_gap_in_ratings_and_new_items_but_not_in_ids(tmp_path, code):
    rows = ["id;x;joy;fear", f"-99;1,5;{code};2", "b;2,5;3;4", "c;4,5;5;1"]
    (tmp_path / "t.csv").write_text("\n".join(rows))
    data = datasets.read(tmp_path / "t.csv", na=[-99, "refused"], missing="impute", **OPTIONS)
    assert (list(data.ids), data.label_gaps.sum(), data.label_gaps[0, 0]) == (["-99", "b", "c"], 1, True)
    model = cdlearn.fit(data, "ridge")
    np.testing.assert_allclose(model.predict({"x": [-99]}), model.predict({"x": [None]}))


def test_a_scale_alone_gives_a_warning_about_the_level():
    data = datasets.read(faces(30), **OPTIONS)
    with pytest.warns(BackgroundWarning, match="no anchors and no prior"):
        cdlearn.AnchoredCDL(scale=(1, 9), n_steps=0).fit(data.X, data.D)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sja_c", "sbu_c", "keller", "water_quality", "emotion6_votes"])
def test_public_sets_get_no_false_stop(real, name):
    data = real(name)
    assert near_copies(data.X) == []
    columns = [f"x{place}" for place in range(data.X.shape[1])]
    labels = [f"y{'abcdefghijklmnopqrstuvwxyz'[place]}" for place in range(data.D.shape[1])]
    table = pd.DataFrame(np.hstack([data.X, data.D]), columns=columns + labels)
    assert datasets.read(table, labels=labels).X.shape == data.X.shape
