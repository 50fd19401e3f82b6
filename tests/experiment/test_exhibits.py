"""The values in tables and findings, against ones worked out by hand."""

from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdlearn._utils.arrays import with_background
from cdlearn._utils.splitting import Split
from cdlearn.comparison import ranks, tables
from cdlearn.comparison.report import findings
from cdlearn.comparison.scores import Comparison, summarise
from cdlearn.comparison.tables import timing_note
from cdlearn.datasets import from_ratings
from cdlearn.datasets.dataset import Dataset, write_dataset
from cdlearn.experiment.compose import compose
from cdlearn.experiment.exhibits import backgrounds
from cdlearn.experiment.records import FitRecord, write_fits, write_splits
from cdlearn.experiment.results import Results
from cdlearn.experiment.settings import Experiment
from cdlearn.paper.literature_tables import side_by_side


def compared(means, *overrides):
    """`means` gives each method's score on each data set, which serves for every metric."""
    table = pd.DataFrame(means)
    ranked = [name for name in table if name not in ("train_mean", "anchored_0", "anchored_all")]
    lists = {"datasets": table.index, "methods": ranked, "references": table.columns.difference(ranked)}
    config = compose(["experiment=ldl", *(f"{key}=[{','.join(names)}]" for key, names in lists.items()), *overrides])
    experiment = Experiment.from_config(config)
    rows = [
        (dataset, method, seed, metric, value + offset)
        for (dataset, method), value in table.stack().items()
        for (seed, offset), metric in product(enumerate([-0.001, 0.001]), experiment.metrics)
    ]
    scores = pd.DataFrame(rows, columns=["dataset", "method", "seed", "metric", "value"])
    design, fractions = experiment.design, dict.fromkeys(table.index, 0.1)
    summaries = summarise(scores, design)
    return experiment, Comparison(**vars(design), scores=scores, summaries=summaries, test_fractions=fractions)


def test_gain_and_what_it_answers():
    sets = ["sja_c", "keller", "usda_foods"]
    means = {
        "anchored_10": [0.1, 0.2, 0.9],
        "cdl_ld": [0.4, 0.8, 0.5],
        "anchored_0": [0.3, 0.48, 0.9],
        "anchored_all": [0.05, 0.1, 0.3],
        "train_mean": [0.2, 0.4, 0.6],
    }
    experiment, comparison = compared(pd.DataFrame(means, sets), "protocol.name=fair")
    shares = backgrounds.gain_table(comparison).data.set_index("dataset")
    np.testing.assert_allclose(shares[["anchored_10", "cdl_ld"]], [[0.5, 2], [0.5, 2], [1.5, 5 / 6]])
    beyond_faces, by_anchors = backgrounds.findings(experiment, comparison)
    assert "training mean on 1 of 2 data sets, and the lowest of the ranked methods on 1." in beyond_faces
    assert "1.50 with 0 anchors, 0.50 with 10 anchors, 0.25 with all anchors" in by_anchors
    assert "on 0 with 0 anchors, on 2 with 10 anchors, on 3 with all anchors" in by_anchors


def test_the_sentence_on_the_training_mean_is_true_of_the_method_that_it_names():
    means = {"gp": [0.1, 0.1, 0.6], "ldlf": [0.2, 0.2, 0.4], "train_mean": [0.5] * 3}
    *_, sentence, loss = findings(compared(pd.DataFrame(means, ["sjaffe", "movie", "music"]))[1])
    assert loss == "GP has a worse mean KL than the training mean on Music, and significantly so."
    assert sentence.startswith("GP, ")
    assert "on 2 of 3 data sets" in sentence


def test_methods_that_no_data_set_tells_apart_are_named():
    means = {"gp": [0.1, 0.1], "ldl_lrr": [0.2, 0.4], "ldl_dpa": [0.201, 0.399], "ldlf": [0.2, 0.45]}
    said = findings(compared(pd.DataFrame(means, ["sjaffe", "movie"]))[1])
    assert [one.partition(" all but")[0] for one in said if "all but tie" in one] == ["LDL-LRR and LDL-DPA"]


def test_a_table_of_one_metric_has_its_last_rows_in_its_csv_too():
    means = {"gp": [0.1, 0.1, 0.6], "ldlf": [0.2, 0.2, 0.4]}
    table = tables.one_metric(compared(pd.DataFrame(means, ["sjaffe", "movie", "music"]))[1], "kl")
    assert table.rows[-2:] == [["Average rank", "1.33", "1.67"], ["Win/tie/loss of GP", "–", "2/0/1"]]
    last = table.data.iloc[-1][["average_rank", "control_win", "control_tie", "control_loss"]]
    assert list(last) == pytest.approx([5 / 3, 2, 0, 1])


def test_our_scores_beside_printed_ones():
    """On Movie, Shen et al. print a KL of 0.073 and an intersection of 0.870 for LDLFs, and no Clark."""
    table = side_by_side(compared({"ldlf": {"movie": 0.0803}})[1], "movie")
    theirs = table.data.query("source == 'Shen 2017'").set_index("metric")
    assert dict(theirs["theirs"]) == {"kl": 0.073, "intersection": 0.87}
    assert dict(theirs["gap"]) == pytest.approx({"kl": 0.1, "intersection": 0.9197 / 0.13 - 1})
    assert table.rows[0][4:] == ["0.0803"] * 6
    assert dict(table.data.groupby("metric")["ours"].first()) == pytest.approx(
        dict.fromkeys(["chebyshev", "clark", "canberra", "kl", "cosine", "intersection"], 0.0803)
    )


def test_friedman_on_two_methods_and_two_data_sets():
    table = tables.friedman(compared(pd.DataFrame({"gp": 0.1, "ldlf": 0.2}, ["sjaffe", "movie"]))[1])
    assert table.rows[0][-2:] == ["0.500 (exact)", "no"]


@given(st.lists(st.lists(st.integers(0, 3), min_size=3, max_size=3), min_size=2, max_size=4))
def test_friedmans_exact_p_counts_every_permutation(means):
    places = ranks.rank(pd.DataFrame(means), higher_is_better=False)
    spreads = (np.sum(list(product(*map(permutations, places.to_numpy()))), axis=1) ** 2).sum(axis=1)
    assert ranks.friedman_p(places) == (pytest.approx(np.mean(spreads >= (places.sum() ** 2).sum())), True)


def test_friedmans_p_is_never_zero():
    assert ranks.friedman_p(pd.DataFrame([[1.0, 2, 3]] * 20)) == (pytest.approx(6.0**-19, rel=1e-9, abs=0), True)


def test_the_note_names_the_clock():
    comparison = compared({"gp": {"movie": 0.1}, "ldlf": {"movie": 0.2}})[1]
    assert timing_note(comparison).startswith("Seconds of wall time")  # as results of format 2 have it
    assert "CPU time for the" in timing_note(replace(comparison, clocks={"gp": "cpu", "ldlf": "cpu"}))
    assert "(wall time for GP, on a GPU)" in timing_note(replace(comparison, clocks={"gp": "wall", "ldlf": "cpu"}))


def test_the_anchor_curve_and_the_coverage(tmp_path, monkeypatch):
    """Four items with two equal labels. The first split tests the first two, and the second the others."""
    monkeypatch.chdir(tmp_path)
    curve = ["anchor_curve.datasets=[digits]", "anchor_curve.methods=[anchored_5,anchored_20]"]
    config = compose(["datasets=[digits]", "methods=[anchored_20]", "references=[]", "seeds=2", *curve])
    results, true = Results(Experiment.from_config(config)), np.array([0.2, 0.4, 0.6, 0.8])
    layout, tests = results.layout, [np.array([0, 1]), np.array([2, 3])]
    write_dataset(Dataset(np.zeros((4, 1)), np.full((4, 2), 0.5), background=true), layout.dataset("digits"))
    write_splits([Split(*tests[::-1]), Split(*tests)], 4, layout.splits("digits"))
    limits = np.array([[0.1, 0.3], [0.45, 0.55], [0.5, 0.9], [0.7, 0.8]])
    for method, guess, interval in (("anchored_5", 1 - true, np.empty((4, 0))), ("anchored_20", true + 0.05, limits)):
        rows = np.c_[(1 - guess) / 2, (1 - guess) / 2, guess]
        records = [FitRecord(prediction=rows[t], interval=interval[t], anchor_mean=0.5, provenance={}) for t in tests]
        write_fits(records, layout.predictions("digits", method))

    table = backgrounds.curve_table(results).data.set_index("anchors")
    np.testing.assert_allclose(table[["background_mae", "background_spearman"]], [[0.4, -1], [0.05, 1]])
    assert table.at["5", "kl"] == pytest.approx((0.6 * np.log(4) + 0.2 * np.log(1.5)) / 2)
    drawn = backgrounds.curve_figure(results).canvas.axes[1].lines[0].get_ydata()
    assert list(drawn) == pytest.approx([0.4, 0.05])
    assert backgrounds.coverage(results).data.to_numpy().tolist() == [
        ["digits", "anchored_20", 0.75, pytest.approx(0.2)]
    ]


def test_the_error_in_rating_points(tmp_path, monkeypatch):
    """One split is off by 0.3 in every rating. The other is off by 1 in one of its four."""
    monkeypatch.chdir(tmp_path)
    config = compose(["datasets=[digits]", "methods=[anchored_all]", "references=[]", "seeds=2"])
    results = Results(Experiment.from_config(config))
    layout, tests = results.layout, [np.array([0, 1]), np.array([2, 3])]
    true = np.array([[2.0, 3], [4, 2], [3, 3], [2, 4]])
    errors = np.array([[0.3, -0.3], [0.3, 0.3], [0, 0], [1, 0]])
    guess = from_ratings(np.zeros((4, 1)), true + errors, scale=(1, 5))
    rows = with_background(guess.D, guess.background)
    write_dataset(from_ratings(np.zeros((4, 1)), true, scale=(1, 5)), layout.dataset("digits"))
    write_splits([Split(*tests[::-1]), Split(*tests)], 4, layout.splits("digits"))
    records = [FitRecord(prediction=rows[t], interval=np.empty((2, 0)), anchor_mean=0.5, provenance={}) for t in tests]
    write_fits(records, layout.predictions("digits", "anchored_all"))
    assert backgrounds.rating_points_table(results).data.to_numpy().tolist() == [
        ["digits", "1 to 5", pytest.approx(0.4)]
    ]
