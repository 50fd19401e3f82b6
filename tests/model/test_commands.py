import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cdlearn
from cdlearn.model import storage
from cdlearn.training.views import truth

FIXTURES = Path(__file__).parents[1] / "fixtures"
RATED = ("faces.csv", "--labels", "joy,fear,=calm", "--scale", 1, 5, "--use", "smile:eyes")


@pytest.fixture
def faces(cli):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(size=(80, 3)), columns=["smile", "brow", "eyes"])
    frame[["joy", "fear", "=calm"]] = (1 + 4 * frame).round(2)
    frame.insert(0, "photo", [f"{number:03}" for number in range(79)] + ["=1+1"])
    frame.to_csv("faces.csv", index=False)
    return frame


def test_help_and_import_load_nothing_heavy():
    probe = "import sys, cdlearn, cdlearn.cli; print({'torch', 'mlflow', 'numpy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"


@pytest.mark.slow
def test_inspect_fit_predict(cli, faces):
    facts = json.loads(cli("inspect", *RATED, "--id", "photo", "--json"))
    ratings = faces.iloc[:, -3:].to_numpy()
    assert (facts["rows"], facts["features"], facts["labels"]) == (80, 3, 3)
    np.testing.assert_allclose(facts["mean_distribution"], (ratings / ratings.sum(axis=1, keepdims=True)).mean(axis=0))
    assert "Divergences on 80" in cli("fit", *RATED, "--id", "photo", "--out", "my model", "--verbose")

    faces[["eyes", "photo", "smile", "brow"]].rename(columns=str.upper).to_csv("new.csv", index=False)
    cli("predict", "my model", "new.csv", "--out", "out.csv", "--units", "shares")
    predicted = pd.read_csv("out.csv", dtype={"PHOTO": str})
    assert list(predicted) == ["PHOTO", "joy", "fear", "'=calm", "background", "seen"]
    assert list(predicted["PHOTO"].iloc[[1, -1]]) == ["001", "'=1+1"]
    np.testing.assert_allclose(
        predicted.iloc[:, 1:-1], truth(cdlearn.datasets.from_ratings(ratings, ratings, (1, 5))), atol=0.01
    )

    cli("predict", "my model", "new.csv", "--out", "out.csv", "--interval", 0.9, "--units", "shares")
    assert pd.read_csv("out.csv").eval("background_low < background < background_high").all()
    faces.drop(columns="brow").to_csv("new.csv", index=False)
    assert "needs the columns brow" in cli("predict", "my model", "new.csv", "--out", "out.csv", fails=True)
    assert "also an input" in cli("predict", "my model", "faces.csv", "--out", "faces.csv", fails=True)


def test_a_baseline_says_that_its_background_is_constant(cli, faces):
    cli("fit", *RATED, "--id", "photo", "--method", "aa_knn", "--out", "model")
    assert "predicts no background" in cli("predict", "model", "faces.csv", "--units", "shares", "--out", "out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv")["background"], 1 - faces.iloc[:, -3:].mean(axis=None) / 5)
    assert "Did you mean 'aa_knn'" in cli(
        "fit", *RATED, "--id", "photo", "--method", "a_knn", "--out", "model", fails=True
    )


def test_noise_is_called_noise(cli, faces):
    faces.assign(smile=0, brow=0, eyes=np.arange(80) % 2).to_csv("faces.csv", index=False)
    assert "no better than the training mean" in cli("fit", *RATED, "--id", "photo", "--out", "model")


def test_a_model_of_format_1_still_predicts_the_same(cli):
    cli("predict", FIXTURES / "model_v1.cdl", FIXTURES / "model_v1_input.csv", "--units", "shares", "--out", "out.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), pd.read_csv(FIXTURES / "model_v1_output.csv"), atol=1e-7)


@pytest.mark.parametrize(
    "damage",
    [
        lambda raw: raw[:-9],
        lambda raw: raw[:-1] + bytes([raw[-1] ^ 1]),
        lambda raw: b"",
        lambda raw: raw.replace(b"joy", b"toy"),
    ],
)
def test_a_damaged_model(tmp_path, damage):
    (tmp_path / "model").write_bytes(damage((FIXTURES / "model_v1.cdl").read_bytes()))
    with pytest.raises(cdlearn.InputError, match="damaged"):
        cdlearn.load_model(tmp_path / "model")


def test_a_newer_model(monkeypatch):
    monkeypatch.setattr(storage, "FORMAT_VERSION", 0)
    with pytest.raises(cdlearn.InputError, match=r"newer.*Upgrade"):
        cdlearn.load_model(FIXTURES / "model_v1.cdl")


def test_recover(cli):
    pd.DataFrame(
        [np.array([1.01, 2.5, 4.99]) / 8.5, [0.2 + np.pi / 100, 0.3, 0.5 - np.pi / 100]], columns=list("abc")
    ).to_csv("d.csv", index=False)
    assert "1 unique, 0 ambiguous" in cli("recover", "d.csv", "--scale", 1, 5, "--out", "r.csv")
    found = pd.read_csv("r.csv")
    assert (list(found.loc[0, "a":"c"]), list(found["status"])) == ([1.01, 2.5, 4.99], ["unique", "unsolved"])


def test_recover_means_over_raters(cli):
    """Seven raters gave these sums. With fewer, the last mean would be off the scale."""
    pd.DataFrame([np.array([8, 19, 34]) / 61], columns=list("abc")).to_csv("d.csv", index=False)
    printed = pd.read_csv(io.StringIO(cli("recover", "d.csv", "--scale", 1, 5, "--raters", "5-7")))
    assert list(printed.loc[0, "a":"c"]) == pytest.approx([8 / 7, 19 / 7, 34 / 7])
    assert "such as 5-30" in cli("recover", "d.csv", "--scale", 1, 5, "--raters", "many", fails=True)


def long_scores(datasets=("d1", "d2", "d3", "d4"), methods="ABC", seeds=1):
    rows = [
        (dataset, method, seed, metric, abs(base - 0.1 * (place + 1)) + 0.001 * seed * place)
        for dataset in datasets
        for place, method in enumerate(methods)
        for seed in range(seeds)
        for metric, base in (("kl", 0), ("cosine", 1))
    ]
    return pd.DataFrame(rows, columns=["dataset", "method", "seed", "metric", "value"])


SHAPES = {
    "long": lambda scores: scores,
    "methods as columns": lambda scores: scores.pivot(
        index=["dataset", "metric"], columns="method", values="value"
    ).reset_index(),
    "metrics as columns": lambda scores: scores.pivot(
        index=["dataset", "method"], columns="metric", values="value"
    ).reset_index(),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_compare_respects_each_direction(cli, shape):
    SHAPES[shape](long_scores()).to_csv("scores.csv", index=False)
    cli("compare", "scores.csv", "--out", "out")
    assert list(pd.read_csv("out/tables/average_ranks.csv")["average_rank"]) == [1, 2, 3, 1, 2, 3]
    table = Path("out/tables/results.md").read_text(encoding="utf-8")
    assert (table.count("**0.1000(1)**"), table.count("**0.9000(1)**"), table.count("**")) == (4, 4, 16)
    assert Path("out/figures/cd_kl.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("text", [",A,B\niris,0.9,0.8\nwine,0.7,0.6\n", "Method,iris,wine\nA,0.9,0.7\nB,0.8,0.6\n"])
@pytest.mark.slow
def test_compare_needs_a_direction(cli, text):
    Path("wide.csv").write_text(text)
    assert "direction of score is unknown" in cli("compare", "wide.csv", "--out", "out", fails=True)
    cli("compare", "wide.csv", "--out", "out", "--higher", "accuracy")
    assert pd.read_csv("out/tables/average_ranks.csv").to_numpy().tolist() == [
        ["accuracy", "A", 1],
        ["accuracy", "B", 2],
    ]


@pytest.mark.slow
def test_compare_names_missing_cells(cli):
    long_scores(seeds=2).drop(index=18).to_csv("scores.csv", index=False)
    assert "B on d2 (kl, seed 1)" in cli("compare", "scores.csv", "--out", "out", fails=True)
    cli("compare", "scores.csv", "--out", "out", "--drop-incomplete")
    for path in Path("out/tables").iterdir():
        assert path.name == "all_tables.tex" or "d2 (no score for B)" in path.read_text(encoding="utf-8")


@pytest.mark.slow
def test_compare_on_one_data_set(cli):
    long_scores(datasets=["only"], seeds=5).to_csv("scores.csv", index=False)
    assert "Give --test-fraction" in cli("compare", "scores.csv", "--out", "out", fails=True)
    cli("compare", "scores.csv", "--test-fraction", 0.2, "--out", "out")
    assert not Path("out/tables/friedman.csv").exists()
    pair = pd.read_csv("out/tables/paired_differences.csv").iloc[0]
    assert pair["low"] < pair["difference"] == pytest.approx(0.102)


@pytest.fixture
def awkward_names(cli):
    methods = ["ours_v2", "<script>x</script>", "=SUM(A1)", r"[$\input{x}$]|*é^~#β中"]
    scores = long_scores(datasets=["R&D 50%", "[b]"], methods=methods).replace({"cosine": "../F_1 {%}"})
    scores.to_csv("scores.csv", index=False)
    cli("compare", "scores.csv", "--out", "out", "--higher", "../F_1 {%}")


@pytest.mark.slow
def test_names_stay_text(awkward_names):
    tables = {path.name: path.read_text(encoding="utf-8") for path in Path("out/tables").iterdir()}
    assert "<script>x" not in Path("out/report.html").read_text(encoding="utf-8") + tables["results.md"]
    assert r"R\&D 50\%" in tables["results.tex"]
    assert r"ours\_v2" in tables["results.tex"]
    assert ",'=SUM(A1)," in tables["results.csv"]
    assert (
        len({line.replace(r"\|", "").count("|") for line in tables["results.md"].splitlines() if line.startswith("|")})
        == 1
    )
    assert Path("out/figures/cd_f_1.png").exists()


@pytest.mark.slow
def test_any_name_compiles(pdflatex, awkward_names):
    assert b"Output written on all_tables.pdf" in pdflatex("out/tables", "all_tables.tex")
