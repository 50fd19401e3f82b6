"""Raters, gaps, categories, wholes and anchors among shares, against values worked out by hand or published."""

import numpy as np
import pandas as pd
import pytest

from cdlearn import InputError
from cdlearn._utils.splitting import Split
from cdlearn.datasets import from_ratings, read
from cdlearn.datasets.own.raters import reliability
from cdlearn.training.views import features_to_predict, training_view

JUDGED = pd.DataFrame(
    {
        "judge": [1, 2, 1, 2, 1, 2],
        "tea": ["b", "b", "a", "a", "c", "c"],
        "sugar": [30, 30, 10, np.nan, 5, 5],
        "seconds": [3, 4, 5, 6, 7, 8],
        "sweet": [6, 8, 2, 4, 1, 1],
        "sour": [2, 2, 6, np.nan, 1, 3],
    }
)
LONG = JUDGED.melt(["judge", "tea", "sugar"], ["sweet", "sour"], "taste", "rating")
TEAS = {"scale": (0, 10), "id": "tea"}


def ratings_of(data):
    return data.D * (1 - data.background[:, None]) * data.D.shape[1] * data.scale[1]


def test_a_last_rater_called_max_is_no_row_of_maxima(tmp_path):
    (tmp_path / "long.csv").write_text("who,tea,x,sweet,sour\nAnn,a,1,2,2\nMax,a,1,4,2\nAnn,b,2,5,3\nMax,b,2,9,7\n")
    data = read(tmp_path / "long.csv", **TEAS, labels="sweet,sour", rater="who")
    np.testing.assert_allclose(ratings_of(data), [[3, 2], [7, 5]])


def test_a_wrong_answer_is_found_though_the_mean_is_on_the_scale():
    with pytest.raises(InputError, match="row 5, column 'sour': 12 is off the scale"):
        read(JUDGED.assign(sour=[2, 2, 6, 6, 1, 12]), **TEAS, labels="sweet,sour", rater="judge")
    with pytest.raises(InputError, match="row 1, column 'seconds': the same item has another value in row 0"):
        read(JUDGED, **TEAS, labels="sweet,sour", rater="judge", group="seconds")


def test_a_row_for_each_rater_is_never_read_silently():
    with pytest.raises(InputError, match=r"duplicate.*`rater`"):
        read(JUDGED, **TEAS, labels="sweet,sour")
    numbered = JUDGED.fillna(1).assign(tea=[1, 1, 2, 2, 3, 3]).rename(columns={"judge": "who"})
    with pytest.raises(InputError, match=r"who, tea \(may number items and raters\).*`id` and `rater`"):
        read(numbered, scale=(0, 10), labels="sweet,sour")


def test_an_item_named_by_two_columns_is_joined_on_one():
    doses = pd.concat([JUDGED.assign(dose="low"), JUDGED.assign(dose="high", sweet=10)], ignore_index=True)
    recipes = pd.DataFrame({"name": list("abcd"), "acid": [0.1, 0.2, 0.3, 0.4]})
    data = read(
        doses,
        scale=(0, 10),
        id="tea,dose",
        rater="judge",
        labels="sweet,sour",
        features=recipes,
        categorical="dose",
        group="tea",
    )
    assert data.feature_names == ("acid", "dose=high", "dose=low")
    assert data.X[[0, 4]].tolist() == [[0.2, 0, 1], [0.1, 1, 0]]
    assert list(data.groups) == list("bacbac")


def test_agreement_is_shrout_and_fleiss_icc():
    """Their table 2, for which they give ICC(3,4) = .91. With a new judge each time it is ICC(1,4) = .44."""
    scores = np.array(
        [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], dtype=float
    )
    items, judges = np.indices(scores.shape).reshape(2, -1)
    assert reliability(scores.ravel(), items, judges) == pytest.approx(0.91, abs=0.005)
    assert reliability(scores.ravel(), items, np.arange(24)) == pytest.approx(0.44, abs=0.005)


def test_agreement_is_the_ceiling_where_raters_see_only_some_items():
    rng = np.random.default_rng(0)
    true, items, raters = (
        rng.normal(size=3000),
        np.repeat(np.arange(3000), 3),
        rng.random((3000, 60)).argsort()[:, :3].ravel(),
    )
    values = true[items] + rng.normal(size=60)[raters] + rng.normal(size=9000)
    reached = np.corrcoef(true, values.reshape(-1, 3).mean(axis=1))[0, 1]
    assert reliability(values, items, raters) ** 0.5 == pytest.approx(reached, abs=0.02)


GAPS = pd.DataFrame(
    {
        "x": [1, np.nan, 3, 8, 100],
        "colour": ["Red", "blue", "red ", None, "none"],
        "p": [1, 2, np.nan, 4, 5],
        "q": [2, 2, np.nan, 2, 2],
    }
)
GAPPY = {"labels": "p,q", "scale": (1, 5), "categorical": "colour"}


def test_gaps():
    with pytest.raises(InputError, match=r"row 1, column 'x'.*3 of 5 rows.*4 gaps.*missing=.drop.*missing=.impute"):
        read(GAPS, **GAPPY)
    assert read(GAPS, **GAPPY, missing="drop").X.tolist() == [[1, 0, 0, 1], [100, 0, 1, 0]]
    data = read(GAPS, **GAPPY, missing="impute")
    assert data.feature_names == ("x", "colour=blue", "colour=none", "colour=Red")
    np.testing.assert_allclose(data.X[1:3], [[109 / 3, 1, 0, 0], [8, 1 / 3, 1 / 3, 1 / 3]])


def test_test_rows_have_no_say_in_the_filling():
    data = read(GAPS, **GAPPY, missing="impute")
    assert training_view(data, Split(np.arange(3), np.array([3])), 0, "all").X[1, 0] == 4.5
    assert features_to_predict(data, Split(np.array([0, 2]), np.array([1, 3])))[0, 0] == 4.5


def test_items_without_features():
    labels, features = (
        GAPS[["p", "q"]].fillna(1).assign(id=list("abcde")),
        pd.DataFrame({"id": list("zdba"), "x": [9, 4, 2, 1]}),
    )
    with pytest.raises(InputError, match=r"2 of 5 rows have no features.*missing=.drop"):
        read(labels, features=features)
    assert read(labels, features=features, missing="drop").X.tolist() == [[1], [2], [4]]


def test_parts_of_a_whole():
    foods = pd.DataFrame({"x": [0.5, 1.5, 2.7], "fat": [10, 0, 60], "sugar": [30, 0, 41], "grams": [50, 10, 202]})
    data = read(foods, labels="fat,sugar", whole=100)
    np.testing.assert_allclose(data.background, [0.6, 1, 0])
    np.testing.assert_allclose(read(foods, labels="fat,sugar", whole="grams").background, [0.2, 1, 0.5])
    with pytest.raises(InputError, match=r"row 2.*sum to 101, which is more than the whole"):
        read(foods, labels="fat,sugar", whole=50)


def test_anchors_among_shares():
    mixed = pd.DataFrame({"x": [0.5, 1.5, 2.7, 0.1], "p": [0.25, 1, 0.4, 0.9], "q": [0.75, 3, 0.6, 0.1]})
    for options in ({"scale": (1, 5)}, {"scale": (0, 5), "kind": "mixed"}):
        data = read(mixed, labels="p,q", **options)
        np.testing.assert_allclose(data.background, [np.nan, 0.6, np.nan, np.nan])
        np.testing.assert_allclose(data.D[:2], [[0.25, 0.75]] * 2)
    with pytest.raises(InputError, match=r"kind=.mixed.*kind=.ratings"):
        read(mixed, labels="p,q", scale=(0, 5))
    with pytest.raises(InputError, match=r"row 0, column 'background'.*between 0 and 0\.8 on this scale"):
        read(mixed.assign(background=0.99), labels="p,q", scale=(1, 5))


def test_names_survive_in_a_notebook():
    data = read(JUDGED, **TEAS, labels="sweet,sour", rater="judge")
    assert repr(data) == "<Dataset: 3 rows, 1 feature, 2 labels (sweet, sour), scale 0 to 10, 3 anchors>"
    X, D = data.frames()
    assert (X.loc["a", "sugar"], D.loc["a", "sour"]) == (10, pytest.approx(2 / 3))
    again = from_ratings(X, D, (0, 1))
    assert (again.feature_names, again.label_names) == (("sugar",), ("sweet", "sour"))


@pytest.mark.slow
def test_the_dream_challenge(real):
    if not (file := real.folder / "dream_TrainSet.txt").exists():
        pytest.skip("the file is not at hand")
    data = read(
        file,
        labels="BAKERY:CHEMICAL",
        scale=(0, 100),
        id="Compound Identifier,Dilution",
        rater="subject #",
        categorical="Dilution",
    )
    answers = pd.read_csv(file, sep="\t").assign(Dilution=lambda rows: rows["Dilution"].str.strip())
    by_rater = answers.groupby(["Compound Identifier", "Dilution", "subject #"], sort=False)[
        list(data.label_names)
    ].mean()
    np.testing.assert_allclose(ratings_of(data), by_rater.groupby(level=[0, 1], sort=False).mean(), atol=1e-9)
    assert data.D.shape == (676, 19)
