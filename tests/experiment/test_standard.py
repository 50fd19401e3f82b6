"""The standard protocol: folds, paired tests, and the tables of a paper."""

import re
import shutil
import weakref
from dataclasses import replace

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from project import Project
from scipy import stats
from scipy.io import loadmat

from cdlearn import InputError, datasets
from cdlearn._utils.splitting import Split
from cdlearn.benchmark.fit_job import read_predictions
from cdlearn.benchmark.preflight import check_settings
from cdlearn.benchmark.targets import Targets
from cdlearn.comparison import tables
from cdlearn.comparison.design import Design
from cdlearn.comparison.scores import Comparison, summarise
from cdlearn.datasets.dataset import Dataset, read_dataset
from cdlearn.experiment.compose import compose
from cdlearn.experiment.records import read_fits, read_splits
from cdlearn.experiment.settings import Experiment
from cdlearn.methods.adapters.foreign import adapted
from cdlearn.paper.literature_tables import best_kl, disagreements
from cdlearn.training import tuning, views
from cdlearn.training.fitting import fit_one
from cdlearn.training.specification import MethodSpec
from cdlearn.training.views import seeded_splits

STANDARD = ["protocol.name=standard", "folds=3", "seeds=1", "methods=[aa_knn,cdl_ld]", "references=[train_mean]"]
STANDARD += ["method.aa_knn.n_neighbors=3", "method.aa_knn.scaling=none"]


@given(st.integers(12, 60), st.integers(2, 4), st.integers(1, 3), st.sampled_from(["rows", "groups"]))
def test_each_row_is_tested_once_a_seed(n_rows, folds, seeds, by):
    data = Dataset(np.zeros((n_rows, 1)), np.full((n_rows, 2), 0.5), groups=np.arange(n_rows) // 3)
    splits = seeded_splits(data, seeds, 0.2, by, folds)
    assert len(splits) == seeds * folds
    for start in range(0, len(splits), folds):
        assert sorted(np.concatenate([split.test for split in splits[start : start + folds]])) == list(range(n_rows))
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(n_rows))
        assert by == "rows" or not set(data.groups[train]) & set(data.groups[test])


def test_repeats_differ_and_a_files_own_split_is_kept():
    data = Dataset(np.zeros((40, 1)), np.full((40, 2), 0.5), groups=np.arange(40) // 10)
    assert len({tuple(split.test) for split in seeded_splits(data, 2, 0.2, None, 4)}) == 8
    with pytest.raises(InputError, match="4 groups are too few for 5 folds"):
        seeded_splits(data, 1, 0.2, "groups", 5)
    given_split = replace(data, test_rows=np.arange(40) > 37)
    assert [list(split.test) for split in seeded_splits(given_split, 1, 0.2, None, 3)] == [[38, 39]] * 3


def test_nothing_of_the_background_is_seen_or_scored():
    data = views.without_background(datasets.from_ratings(np.eye(4), [[0, 0], [1, 3], [3, 1], [2, 2]], (0, 10)))
    view = views.training_view(data, Split(np.arange(3), np.array([3])), 0, "all")
    assert (view.scale, view.blank_X, np.isnan(view.background).all()) == (None, None, True)
    np.testing.assert_allclose(view.D, [[0.25, 0.75], [0.75, 0.25]])
    np.testing.assert_allclose(views.truth(data), [[np.nan, np.nan], *view.D, [0.5, 0.5]])
    fit = fit_one(MethodSpec({"_target_": "cdlearn.AnchoredCDL"}), view, 0)
    assert (fit.remarks, fit.trace.estimator) == ([], None)


def test_a_further_column_is_no_background_here(tmp_path):
    (tmp_path / "seed0.csv").write_text("0,0.5,0.5\n1,0.5,0.5\n")
    with pytest.raises(InputError, match="3 columns, but the split has 2 test rows and 2 labels"):
        read_predictions(tmp_path / "seed0.csv", 2, np.full(2, 0.5), wants_background=False)


def compared(values, test="corrected", fraction=0.1, dataset="set"):
    """Each method's scores serve as a distance and as a similarity."""
    rows = [(dataset, name, *pair) for name, scores in values.items() for pair in enumerate(scores)]
    scores = pd.DataFrame(rows, columns=["dataset", "method", "seed", "value"])
    scores = pd.concat([scores.assign(metric="kl"), scores.assign(metric="cosine")])
    design = Design(
        datasets=[dataset],
        ranked=list(values),
        references=[],
        higher_is_better={"kl": False, "cosine": True},
        main_metrics=["kl", "cosine"],
        control=next(iter(values)),
        test="nemenyi",
        alpha=0.05,
        paired_test=test,
        folds=10,
    )
    return Comparison(
        **vars(design), scores=scores, summaries=summarise(scores, design), test_fractions={dataset: fraction}
    )


@given(st.integers(0, 1000), st.floats(-2, 2))
@pytest.mark.slow
def test_verdicts_are_those_of_the_t_tests(seed, shift):
    ours, theirs = np.random.default_rng(seed).normal([[0], [shift]], 1, (2, 10))
    t = stats.ttest_rel(ours, theirs).statistic
    # With ten folds, Nadeau and Bengio's variance is (1/10 + 1/9) s^2 in place of s^2 / 10.
    for test, statistic in {"plain": t, "corrected": t / np.sqrt(1 + 10 / 9)}.items():
        expected = ("tie", "tie") if abs(statistic) < 2.262157 else ("win", "loss") if t < 0 else ("loss", "win")
        comparison = compared({"ours": ours, "theirs": theirs}, test)
        assert tuple(comparison.verdicts(metric).at["set", "theirs"] for metric in ("kl", "cosine")) == expected


def test_marks_and_counts():
    noise = np.tile([0.01, -0.01], 5)
    values = {"ours": np.full(10, 0.5), "worse": 0.6 + noise, "close": 0.509 + noise, "same": np.full(10, 0.5)}
    table = tables.one_metric(compared(values), "kl")
    assert table.rows[0] == ["set", "0.5000±.0000", "0.6000±.0105•", "0.5090±.0105", "0.5000±.0000"]
    assert table.rows[-1] == ["Win/tie/loss of ours", "–", "1/0/0", "0/1/0", "0/1/0"]
    plain = tables.win_tie_loss(compared(values, "plain"))
    assert plain.rows[1] == ["close", "1/0/0", "0/0/1", "1/0/1"]
    assert "plain paired t-test" in plain.caption
    assert tables.main_scores(compared(values)).rows[1][3] == "0.6000±.0105(1)◦"
    assert "•" not in tables.main_scores(compared(values, None)).markdown()


def test_repeats_of_one_split_prove_nothing():
    table = tables.win_tie_loss(compared({"ours": [0.5] * 10, "theirs": [0.5001] * 10}, fraction=None))
    assert table.rows == [["theirs", "0/0/0", "0/0/0", "0/0/0"]]
    assert "Not tested" in table.caption


def test_against_print():
    """Shen et al. print a KL of 0.534 for LDLFs on Natural Scene."""
    comparison = compared({"ldlf": [0.6, 0.6], "other": [0.7, 0.7]}, dataset="natural_scene")
    assert ["ldlf", "natural_scene", "Shen 2017", "KL +12%"] in disagreements(comparison, "natural_scene").rows
    assert best_kl(comparison, "natural_scene").rows == [
        ["natural_scene", "ldlf", "ldlf", "Shen 2017", "0.6000", "0.534"]
    ]
    close = compared({"ldlf": [0.58, 0.58], "other": [0.7, 0.7]}, dataset="natural_scene")
    assert "Shen 2017" not in set(disagreements(close, "natural_scene").data["source"])


def test_the_benchmarks_settings():
    experiment = Experiment.from_config(compose(["experiment=ldl"]))
    check_settings(experiment)
    assert (len(experiment.datasets), experiment.n_splits, len(experiment.metrics)) == (19, 10, 9)
    assert (experiment.design.control, experiment.design.paired_test) == ("gp", "corrected")
    assert compose(["experiment=ldl", "add_methods=[dldl]"])["statistics"]["control"] == "dldl"
    with pytest.raises(InputError, match="'aa_knn' could take 7 trial fits, but every method has a budget of 6"):
        check_settings(Experiment.from_config(compose(["experiment=ldl", "tuning_budget=6"])))


@pytest.mark.parametrize("name", ["paper", "fair", "audit", "demo"])
@pytest.mark.slow
def test_any_experiment_can_drop_the_background(name):
    targets = Targets(Experiment.from_config(compose([f"experiment={name}", "protocol.name=standard", "folds=5"])))
    assert not [
        name for _, name in targets.exhibits if any(word in name for word in ("background", "printed", "anchor"))
    ]
    with pytest.raises(InputError, match="needs a background"):
        compose([f"experiment={name}", "protocol.name=standard", "add_metrics=[background_mae]"])


@pytest.fixture(scope="module")
def benchmark(once, empty_store):
    def run(folder):
        project = Project.create(folder)
        shutil.copy(empty_store, folder)
        project.run(*STANDARD, "add_methods=[mine]", "statistics.control=mine")

    return Project(once("standard", run))


@pytest.mark.workflow
def test_a_whole_run(benchmark, cli, monkeypatch):
    monkeypatch.chdir(benchmark.folder)
    data, scores = read_dataset("data/processed/tiny/first.npz"), benchmark.scores()
    assert set(scores["metric"]) == {"chebyshev", "clark", "canberra", "kl", "cosine", "intersection"}
    splits = read_splits(benchmark.results / "splits/first.csv")
    expected = [stats.entropy(data.D[test], data.D[train].mean(axis=0), axis=1).mean() for train, test in splits]
    for method in ("mine", "train_mean"):
        assert list(
            scores.query(f"dataset == 'first' and metric == 'kl' and method == '{method}'")["value"]
        ) == pytest.approx(expected)

    cli("export", "tiny", "--out", "splits")
    exported = loadmat("splits/first/seed2.mat")
    assert {key for key in exported if not key.startswith("_")} == {"X_train", "D_train", "X_test"}
    np.testing.assert_array_equal(exported["D_train"], data.D[splits[2].train])

    # CDL-LD could predict a background, but its stored model gives what was scored.
    stored, new = (
        read_fits(benchmark.results / "predictions/first/cdl_ld.npz")[0].prediction,
        data.frames()[0].iloc[splits[0].test],
    )
    new.to_csv("new.csv", index=False)
    cli("predict", "results/tiny/models/first/cdl_ld.cdl", "new.csv", "--out", "predicted.csv")
    np.testing.assert_allclose(pd.read_csv("predicted.csv"), np.c_[stored, np.zeros(len(new))], atol=1e-9)
    client, runs = benchmark.runs()
    run = runs["first/cdl_ld/0"]
    assert (run.data.params["folds"], "test_fraction" in run.data.params) == ("3", False)
    np.testing.assert_allclose(
        mlflow.pyfunc.load_model(client.download_artifacts(run.info.run_id, "model")).predict(new), stored
    )

    section = (benchmark.results / "experiments_section.tex").read_text(encoding="utf-8")
    assert "3-fold cross-validation" in section
    assert r"We compare mine with AA-kNN~\cite{geng2016} and CDL-LD~\cite{tang2025}." in section
    assert section.count("No label is hidden") == 1


@pytest.mark.workflow
def test_the_experiments_section_compiles(pdflatex, benchmark, tmp_path):
    folder = shutil.copytree(benchmark.results, tmp_path / "paper")
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
    (folder / "paper.tex").write_text(preamble + r"\begin{document}\input{experiments_section}\end{document}")
    pdflatex(folder, "paper")
    assert not re.search(rb"Reference .* undefined", pdflatex(folder, "paper"))


@pytest.mark.slow
def test_a_large_fit_does_not_start_while_earlier_fits_hold_their_data():
    copies = []

    class Cyclic:
        def fit(self, X, D):
            assert not any(copy() is not None for copy in copies)
            self.itself, self.X = self, X
            copies.append(weakref.ref(X))

    view = views.TrainingView(np.zeros((2000, 1000)), np.full((2000, 2), 0.5), np.full(2000, np.nan), None, None)
    for _ in range(3):
        tuning.fit_on(adapted(Cyclic()), view)
