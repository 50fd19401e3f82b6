"""Tables of scores as papers and toolkits publish them."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cdlearn
from cdlearn import InputError
from cdlearn._utils.files import workflow_home
from cdlearn.comparison.comparing import refuse_mixed_scores
from cdlearn.comparison.score_reader import ScoreReader
from cdlearn.comparison.tables import one_metric
from cdlearn.io.options import ReadOptions

CLEAN = "dataset,A,B,C\nw,91.2,88.0,80.4\nx,75.5,72.1,70.3\ny,66.4,61.9,62.5\nz,84.1,82.7,79.9\n"
SCORES = pd.DataFrame([line.split(",")[1:] for line in CLEAN.split()[1:]], list("wxyz"), list("ABC")).astype(float)
LONG = SCORES.rename_axis(index="dataset", columns="method").stack().reset_index(name="accuracy")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(*texts, names=("scores.csv",), **hints):
    for name, text in zip(names, texts, strict=True):
        Path(name).write_text(text, encoding="utf-8")
    reader = ScoreReader(ReadOptions(**hints), {"accuracy"})
    scores = reader.read(list(map(Path, names)))
    return scores.groupby(["dataset", "method"])["value"].mean().unstack().rename_axis(index=None, columns=None), reader


def cells(form):
    return SCORES.map(form.format).to_csv(index_label="dataset")


FOOTERS = [
    "Avg. rank,1,2.25,2.75",
    "Average_Rank,1,2.25,2.75",
    "Avg.,79.3,76.2,73.3",
    "No. of wins,4,0,0",
    "W/T/L,-,4/0/0,4/0/0",
    "p-value,,0.04,0.01",
    "Mean ± SD,79.3±9,76.2±9,73.3±9",
]
ANNOTATIONS = ["{}±1.1", "{} +/- 1.1", "{}(2)", "{}±.01(1)", "**{}**", "{}•", r"$\mathbf{{{}}} \pm 0.4$", "{} [70, 99]"]
FORMS = {
    **{footer: f"{CLEAN}{footer}\n" for footer in FOOTERS},
    **{form: cells(form) for form in ANNOTATIONS},
    "decimal commas": cells("{}±1.1").replace(",", ";").replace(".", ","),
    "a summary on top": CLEAN.replace("\nw", "\nAverage,79.3,76.2,73.3\nw"),
    "a column of means": SCORES.assign(Mean=SCORES.mean(axis=1).round(2)).to_csv(),
    "spreads and text": SCORES.assign(A_std=0.5, domain="faces").to_csv(),
    "methods as rows": SCORES.T.assign(**{"Avg. rank": [1, 2.25, 2.75]}).to_csv(index_label="Method"),
    "long": pd.concat([LONG.assign(iteration=n, archive="north") for n in (0, 1)]).to_csv(index=False),
    "run and fold": pd.concat([LONG.assign(run=n // 2, fold=n % 2) for n in range(4)]).to_csv(index=False),
    "names on the first row of a block": LONG.assign(dataset=LONG["dataset"].drop_duplicates()).to_csv(index=False),
    "folds as columns": LONG.assign(fold1=LONG["accuracy"] - 1, fold2=LONG["accuracy"] + 1)
    .drop(columns="accuracy")
    .to_csv(index=False),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.slow
def test_forms(form):
    pd.testing.assert_frame_equal(read(FORMS[form])[0], SCORES)


@pytest.mark.parametrize(
    ("text", "name", "reason"),
    [
        (CLEAN + "Moyenne,79.3,76.2,73.3\n", "Moyenne", "sums up the others"),
        (CLEAN + "Rang,1.00,2.25,2.75\n", "Rang", "looks like ranks"),
        (CLEAN + "Siege,4,0,0\n", "Siege", "looks like counts"),
        (CLEAN + "Average of the large ones,70.9,67.0,66.4\n", "Average of the large ones", "named like a summary"),
        (SCORES.assign(size=[1500, 1780, 2140, 14840]).to_csv(), "size", "far from all the others"),
        (SCORES.assign(classes=[3, 10, 26, 7]).to_csv(), "classes", "far from all the others"),
    ],
)
def test_what_may_be_no_score_stops_with_both_ways_on(text, name, reason):
    with pytest.raises(InputError, match=f'{reason}.*ignore="{name}".*keep="{name}"'):
        read(text)
    assert len(compared(text, higher="accuracy", keep=name).scores) > 12
    pd.testing.assert_frame_equal(read(text, ignore=[name])[0], SCORES)


def test_a_method_may_be_called_mean_or_by_a_number():
    assert list(read(CLEAN.replace("B", "mean"))[0]) == ["A", "C", "mean"]
    assert list(read(CLEAN.replace("A,B,C", "Net,Net-SE,System"))[0]) == ["Net", "Net-SE", "System"]
    with pytest.raises(InputError, match="name them with `methods`"):
        read(CLEAN.replace("A,B,C", "1,5,9"))
    assert len(compared(CLEAN.replace("A,B,C", "1,5,9"), higher="accuracy", methods="1,9").scores) == 8


def test_a_data_set_may_be_called_sd_and_the_named_metric_is_the_one_compared():
    assert list(read(CLEAN.replace("\nx", "\nSD"))[0].index) == ["SD", "w", "y", "z"]
    text = LONG.assign(result=-LONG["accuracy"]).rename(columns={"accuracy": "acc"}).to_csv(index=False)
    assert list(compared(text, higher="acc", metric="acc").average_ranks.loc["acc"]) == [1, 2.25, 2.75]


def test_the_test_fraction_follows_from_the_folds():
    runs = pd.concat([LONG.assign(fold=fold) for fold in range(10)], ignore_index=True)
    runs["accuracy"] += np.random.default_rng(0).normal(0, 3, 120)
    by_default, told, wrong = (
        cdlearn.compare(runs, higher="accuracy", paired_test="corrected", test_fraction=share).tables["win_tie_loss"]
        for share in (None, 0.1, 0.5)
    )
    assert by_default.equals(told) and not by_default.equals(wrong)


def test_a_file_for_each_method():
    texts = [pd.DataFrame({0: SCORES[m] - 1, 1: SCORES[m] + 1}).to_csv(index_label="Resamples:") for m in "ABC"]
    pd.testing.assert_frame_equal(read(*texts, names=[f"{m}_accuracy.csv" for m in "ABC"])[0], SCORES)
    texts = [SCORES[m].rename("accuracy").to_csv(index_label="dataset") for m in "ABC"]
    pd.testing.assert_frame_equal(read(*texts, names=[f"results-{m}.csv" for m in "ABC"])[0], SCORES)
    with pytest.raises(InputError, match="0 to 1 look like resamples of one method"):
        read("Resamples:,0,1\nw,0.5,0.6\nx,0.7,0.9\n")


@pytest.mark.parametrize(("cell", "value"), [("inf", np.inf), ("∞", np.inf), ("—", np.nan), ("OOM", np.nan)])
def test_failed_cells(cell, value):
    np.testing.assert_equal(read(CLEAN.replace("80.4", cell))[0].loc["w", "C"], value)


def test_a_slip_is_not_a_failure():
    with pytest.raises(InputError, match=r"row 2, column 'C': '8o\.4' is not"):
        read(CLEAN.replace("80.4", "8o.4"))


def test_a_footer_does_not_turn_the_test(cli):
    Path("scores.csv").write_text(FORMS[FOOTERS[0]])
    assert "Left out, as they sum up the others: Avg. rank" in cli(
        "compare", "scores.csv", "--higher", "accuracy", "--out", "out"
    )
    assert "| 6.5000 |" in Path("out/tables/friedman.md").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("error")
def test_an_infinite_score_ranks_last(cli):
    Path("scores.csv").write_text(
        CLEAN.replace("80.4", "inf").replace("B", "a method with a very long name, " * 2).replace("name, ", "name ")
    )
    cli("compare", "scores.csv", "--metric", "kl", "--test", "wilcoxon_holm", "--out", "out")
    assert list(pd.read_csv("out/tables/average_ranks.csv")["average_rank"]) == [2.75, 1.5, 1.75]


@pytest.mark.slow
def test_compare_replaces_only_its_own_files(cli):
    Path("tables").mkdir()
    Path("tables/results.csv").write_text(CLEAN)
    Path("scores.csv").write_text(CLEAN)
    assert "also an input" in cli("compare", "tables/results.csv", "--metric", "kl", "--out", ".", fails=True)
    assert "not the comparison of an earlier run" in cli(
        "compare", "scores.csv", "--metric", "kl", "--out", ".", fails=True
    )
    assert (Path("tables/results.csv").read_text(), Path("report.html").exists()) == (CLEAN, False)
    for metric in ("kl", "cosine"):
        cli("compare", "scores.csv", "--metric", metric, "--out", "out")
    assert pd.read_csv("out/tables/average_ranks.csv")["metric"][0] == "cosine"


def compared(text, **options):
    Path("scores.csv").write_text(text, encoding="utf-8")
    with warnings.catch_warnings(action="ignore"):
        return cdlearn.compare("scores.csv", **options)


@pytest.mark.parametrize("form", ["{}*10^{}", "{} x 10^({})", r"${} \times 10^{{{}}}$", "{}·10**{}", "{}*10^{} ± 0.1"])
def test_powers_of_ten(form):
    text = f"dataset,good,poor\na,{form.format(9.1, -4)},{form.format(2.3, -2)}\nb,8×10⁻⁴,1\n"
    assert list(compared(text, lower="error").scores["value"]) == [9.1e-4, 2.3e-2, 8e-4, 1]


def test_negated_distances_are_refused_unless_higher_is_said_to_be_better():
    text = LONG.assign(kl=-LONG["accuracy"]).drop(columns="accuracy").to_csv(index=False)
    with pytest.raises(InputError, match="kl cannot be negative"):
        compared(text)
    assert compared(text, higher="kl").average_ranks.at["kl", "A"] == 3


def test_data_sets_that_go_the_other_way():
    text = "task,A,B,C\na,.9,.8,.5\nb,.8,.7,.5\nc,.1,.3,1.6\nd,.2,.4,2.2\n"
    with pytest.raises(InputError, match="c, d rank the methods in the reverse order of a, b"):
        compared(text, higher="score")
    mended = compared(text, higher="score", lower="c,d")
    assert (list(mended.average_ranks.loc["score"]), mended.warnings) == ([1, 2, 3], [])


def test_percentages_beside_fractions():
    with pytest.raises(InputError, match="B are about 100 times those of A"):
        compared((SCORES[["A", "B"]] / [100, 1]).to_csv(), higher="accuracy", methods="A,B")
    assert len(compared((SCORES[["A", "B"]] / [100, 1]).to_csv(), higher="accuracy", keep="B").average_ranks.T) == 2


def test_sizes_and_their_mean_among_the_data_sets_of_a_leaderboard():
    board = SCORES.T.assign(**{"params (M)": [20.5, 90.1, 600.7], "Mean of four": SCORES.mean()})
    with pytest.raises(InputError, match=r"params \(M\), Mean of four may be no data set"):
        compared(board.to_csv(index_label="model"), higher="accuracy")


def test_a_table_that_may_be_sideways():
    text = SCORES.T.to_csv(index_label="name")
    with pytest.raises(InputError, match='method_column="name"'):
        compared(text, higher="accuracy")
    turned = compared(text, higher="accuracy", transpose=True)
    assert (list(turned.average_ranks.loc["accuracy"]), turned.warnings) == ([1, 2.25, 2.75], [])


RUNS = pd.concat([LONG.assign(fold=fold) for fold in (0, 1)], ignore_index=True)


@pytest.mark.parametrize(
    ("runs", "options", "note"),
    [
        (
            RUNS.add_prefix("params.").rename(columns={"params.accuracy": "accuracy"}),
            {},
            "'params.method' as the methods",
        ),
        (
            RUNS.rename(columns={"method": "framework", "accuracy": "result"}).assign(models=7, seed=range(100, 124)),
            {},
            "'fold' as the splits",
        ),
        (
            RUNS.set_axis(["where", "who", "how well", "when"], axis=1).assign(method="cpu"),
            {"method_column": "WHO", "dataset_column": "where", "split_column": "when", "score_column": "how well"},
            "'who' as the methods, 'where' as the data sets, 'when' as the splits and 'how well' as the scores",
        ),
    ],
)
def test_the_role_of_each_column_is_said_and_can_be_chosen(runs, options, note):
    report = compared(runs.to_csv(index=False), higher="accuracy", **options)
    assert (list(report.average_ranks.loc["accuracy"]), report.scores["seed"].nunique()) == ([1, 2.25, 2.75], 2)
    assert note in " ".join(report.notes)
    with pytest.raises(InputError, match="names 'methd', but there is no such column"):
        compared(runs.to_csv(index=False), method_column="methd")


@pytest.mark.slow
def test_an_experiments_own_scores_keep_their_titles_folds_and_tests():
    published = workflow_home() / "results/published/ldl"
    report = cdlearn.compare(published / "scores.csv", paired_test="corrected", control="gp", references="train_mean")
    assert report.warnings == []
    theirs = pd.read_csv(published / "tables/win_tie_loss.csv")
    assert len(theirs.merge(report.tables["win_tie_loss"])) == len(theirs)
    table = one_metric(report._comparison, "kl")
    assert ("Extra trees" in table.header, "over 10 folds" in table.caption) == (True, True)


def test_only_times_are_never_taken_for_percentages():
    scores = pd.DataFrame({"dataset": list("abcabc"), "method": list("AAABBB"), "value": [0.5, 0.6, 0.7, 52, 61, 73]})
    refuse_mixed_scores(scores.assign(metric="fit_seconds"), "scores", [], are_datasets_named=True)
    with pytest.raises(InputError, match="about 100 times"):
        refuse_mixed_scores(scores.assign(metric="sentiment"), "scores", [], are_datasets_named=True)


def test_two_scores_for_one_cell_are_refused():
    with pytest.raises(InputError, match="a second score for A on w"):
        read(CLEAN + "w,50,51,52\n")
