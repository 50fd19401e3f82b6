"""The inferred protocol, and the search for the numbers that are fitted to the print."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdlearn import CDLLD, datasets
from cdlearn._utils.splitting import holdout
from cdlearn.paper import inferred
from cdlearn.paper.inferred import DecaySearch, search
from cdlearn.paper.printed import PAPER_METRICS, printed_row
from cdlearn.training.views import truth, with_known_background

pytestmark = pytest.mark.filterwarnings("ignore::cdlearn.BackgroundWarning")


def test_the_completion_in_closed_form():
    D, g = np.tile([0.25, 0.75], (4000, 1)), np.full(4000, 0.5)
    np.testing.assert_allclose(inferred.complete(D, g, 0, 0)[0], np.exp([0.25, 0.75, 0.5]) / 5.049747, rtol=1e-6)
    noisy = inferred.complete(D, g, 0, 3)
    appended = np.log(noisy[:, -1] / noisy[:, 0]) + 0.25
    assert (appended.mean(), appended.std()) == pytest.approx((0.5, 3), abs=0.12)


def test_the_second_kl_formula():
    assert inferred.positive_terms_kl([0.5, 0.5], [0.25, 0.75]) == pytest.approx(0.5 * np.log(2))


@given(st.sampled_from(PAPER_METRICS), st.floats(0.01, 0.99), st.integers(0, 4))
def test_a_held_out_cell_has_no_say_in_its_own_prediction(metric, misprint, true):
    candidates = pd.DataFrame(
        [[0.1 * s, 0.15 * s, 0.05 * s, 1 - 0.02 * s] for s in range(1, 6)], range(1, 6), PAPER_METRICS
    )
    row = candidates.iloc[true].copy()
    row[metric] = misprint
    assert inferred.choose(candidates, row)[metric] == true + 1


def test_cosine_is_judged_on_its_distance_from_one():
    cells = pd.DataFrame({"metric": ["cosine", "cosine", "kl"], "printed": 0.9, "ours": [0.95, 0.905, 0.95]})
    assert list(inferred.agrees(cells, "ours")) == [False, True, True]


def test_a_stack_of_decays_equals_separate_fits(toy):
    models = [CDLLD(weight_decay=decay, hidden_layers=[3], random_state=1) for decay in (0, 0.01, 1)]
    CDLLD._fit_stack(models, [toy] * 3)
    for model in models:
        alone = CDLLD(**model.get_params()).fit(*toy)
        np.testing.assert_allclose(model.predict_concentration(toy[0]), alone.predict_concentration(toy[0]), atol=1e-9)


def test_the_search_finds_a_planted_decay_and_tunes_without_test_rows(tmp_path):
    data, splits = datasets.load("synthetic_faces"), [holdout(300, 0)]
    train, test = splits[0]
    planted = CDLLD(weight_decay=0.003, random_state=0).fit(data.X[train], data.D[train])
    row = pd.Series(inferred.four_scores(truth(data)[test], planted.predict_concentration(data.X[test])))
    found = search(data, splits, {"_target_": "cdlearn.CDLLD"}, row)
    assert set(found.matched_decays.values()) == {0.003}
    found.write(tmp_path / "search.npz")
    stored = DecaySearch.read(tmp_path / "search.npz")
    np.testing.assert_allclose(stored.matched[0.003][0], planted.predict_concentration(data.X[test]), atol=1e-9)

    background = data.background.copy()
    background[test] = 0.01
    blind = search(replace(data, background=background), splits, {"_target_": "cdlearn.CDLLD"}, None)
    assert blind.tuned_decays == stored.tuned_decays
    np.testing.assert_allclose(blind.tuned, stored.tuned, atol=1e-9)


def test_a_search_that_is_continued_equals_a_whole_one():
    data, splits = datasets.load("synthetic_faces"), [holdout(300, seed) for seed in range(3)]
    settings = {"_target_": "cdlearn.CDLLD", "epochs": 3}
    row = pd.Series(inferred.four_scores(truth(data), np.full((300, 6), 1 / 6)))
    whole, first = (search(data, some, settings, row) for some in (splits, splits[:1]))
    later = search(data, splits, settings, row, [1, 2], first.matched_decays)
    continued = DecaySearch.from_seeds([*first.by_seed(), *later.by_seed()])
    assert (continued.tuned_decays, continued.matched_decays) == (whole.tuned_decays, whole.matched_decays)
    np.testing.assert_allclose([continued.tuned, *continued.matched.values()], [whole.tuned, *whole.matched.values()])


@pytest.mark.parametrize("name", ["yeast_alpha", "yeast_cdc", "yeast_cold", "yeast_diau"])
def test_a_constant_gives_the_printed_yeast_rows_with_nothing_fitted(real, name):
    data = with_known_background(real(name))
    D = np.tile(data.D.mean(axis=0), (len(data.D), 1))
    ours = inferred.four_scores(truth(data), inferred.complete(D, data.background, 0, 1))
    cells = pd.DataFrame(
        {"metric": PAPER_METRICS, "printed": printed_row(name, "ldl_ldm").to_numpy(), "ours": ours.values()}
    )
    assert inferred.agrees(cells, "ours").all()
