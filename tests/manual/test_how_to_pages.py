"""The how-to pages, followed word for word in an empty folder."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from mlflow import MlflowClient
from project import warm_python
from scipy.stats import linregress

from cdlearn.datasets import read
from cdlearn.experiment.records import read_fits
from cdlearn.features.schema import DEFAULT_ENCODERS

ROOT = Path(__file__).parents[2]


def follow(page, folder, **variables):
    script = "\n".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL))
    path = os.pathsep.join(
        [str(warm_python().with_name("shell")), str(Path(sys.executable).parent), os.environ["PATH"]]
    )
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | {"PATH": path} | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stderr


@pytest.fixture
def modality_norms(downloaded, real):
    if not (real.folder / "modality_lynott_connell_2009.csv").exists():
        pytest.skip("the norms are not at hand")
    downloaded(DEFAULT_ENCODERS["text"])


@pytest.mark.workflow
def test_own_data(tmp_path):
    follow("own-data.md", tmp_path)
    predicted, new = pd.read_csv(tmp_path / "predictions.csv"), pd.read_csv(tmp_path / "new.csv")
    true = 2 + 6 * new["sugar"]
    assert list(predicted["sweet"]) == pytest.approx(list(true), abs=0.5)
    assert true.between(predicted["sweet_low"], predicted["sweet_high"]).all()
    assert "ceiling" in (tmp_path / "teas.html").read_text(encoding="utf-8")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "from_python.csv"), predicted)
    assert "My teas" in (tmp_path / "results/teas/report.html").read_text(encoding="utf-8")


@pytest.mark.workflow
def test_pictures(tmp_path, downloaded):
    downloaded(DEFAULT_ENCODERS["image"])
    follow("pictures.md", tmp_path)
    predicted, true = (pd.read_csv(tmp_path / f, index_col="file") for f in ("disc_ratings.csv", "new_discs.csv"))
    assert (predicted[["large", "red"]] - true).abs().to_numpy().mean() < 0.8  # the mean is off by 2
    assert pd.read_csv(tmp_path / "from_python.csv").at[0, "red"] == pytest.approx(predicted["red"].iloc[0], abs=0.05)


@pytest.mark.workflow
@pytest.mark.usefixtures("modality_norms")
def test_word_norms(tmp_path, real):
    follow("word-norms.md", tmp_path, CDLEARN_MIRROR=str(real.folder))
    held_out = pd.read_csv(tmp_path / "held_out.csv")
    shown = re.findall(r"^(\w+Mean) +423 +([\d.]+)", (ROOT / "docs/word-norms.md").read_text("utf-8"), re.MULTILINE)
    assert len(shown) == 5
    for label, r in shown:
        assert held_out[label].corr(held_out[f"{label}_true"]) == pytest.approx(float(r), abs=0.02)
    assert "revision e8c3b32" in (tmp_path / "senses.html").read_text(encoding="utf-8")
    new = pd.read_csv(tmp_path / "new_ratings.csv")
    assert list(new["unusual"]) == [False, False, False, True]
    assert new.at[1, "AuditoryStrengthMean"] > 3.5 > new.at[0, "AuditoryStrengthMean"]
    in_python = pd.read_csv(tmp_path / "from_python.csv")
    assert in_python["predicted"].corr(in_python["HapticStrengthMean"]) > 0.8


@pytest.mark.workflow
def test_votes(tmp_path):
    follow("votes.md", tmp_path)
    true, own, new, rated = (
        pd.read_csv(tmp_path / f"{name}.csv", index_col="drink")
        for name in ("truth", "ratings", "new_ratings", "rated")
    )
    assert (len(own), len(new)) == (300, 10)
    own = own.drop(rated.index)
    for found, most in ((own, 0.7), (new, 0.9)):  # the mean is off by 1.4
        assert (found[list(true)] - true).abs().mean(axis=None) < most
    held = [true[taste][own.index].between(own[f"{taste}_low"], own[f"{taste}_high"]).mean() for taste in true]
    assert sum(held) / 3 > 0.8  # of one model with 20 anchors
    assert "The raters" in (tmp_path / "drinks.html").read_text(encoding="utf-8")


@pytest.mark.workflow
def test_reshape(tmp_path):
    follow("reshape.md", tmp_path)
    for name, layout in {
        "one_table": {"labels": "joy,fear"},
        "one_header": {"labels": "joy_mean,fear_mean", "ignore": "joy_sd,fear_sd"},
        "answers": {"rater": "rater", "long": ["emotion", "rating"]},
    }.items():
        data = read(tmp_path / f"{name}.csv", id="word", scale=(1, 5), need_features=False, **layout)
        assert list(data.ids) == ["sun", "war", "cake"]
        assert list(6 * data.D.ravel()) == pytest.approx([5, 1, 1, 5, 4, 2])
        assert list(data.background) == pytest.approx([1 - 6 / 10] * 3)
    assert pd.read_csv(tmp_path / "norms.csv")[["1", "2", "1_n"]].values.tolist() == [[5, 1, 2], [1, 5, 2], [4, 2, 2]]


@pytest.mark.workflow
@pytest.mark.usefixtures("modality_norms")
def test_findings(tmp_path, real):
    follow("findings.md", tmp_path, CDLEARN_MIRROR=str(real.folder))
    published, norms = (
        pd.read_csv(real.folder / "modality_lynott_connell_2009.csv"),
        pd.read_csv(tmp_path / "norms.csv"),
    )
    true, is_estimated = published["HapticStrengthMean"], norms["touch_source"] == "estimated"
    assert (
        is_estimated.sum() == 303 and true.between(norms["touch_low"], norms["touch_high"])[is_estimated].mean() > 0.83
    )
    slope = pd.read_csv(tmp_path / "slopes.csv", index_col="term").loc["length"]
    assert slope["low"] < linregress(published["Word"].str.len(), true).slope < slope["high"]
    assert slope["high"] - slope["low"] < slope["rated_high"] - slope["rated_low"]


@pytest.mark.workflow
def test_own_method(tmp_path):
    progress = follow("own-method.md", tmp_path)
    ranks = pd.read_csv(tmp_path / "results/small/tables/average_ranks.csv")
    assert set(ranks["method"]) == {"cdl_ld", "aa_knn", "mine", "net", "forest", "matlab"}
    assert "top_label" in set(ranks["metric"])
    assert (tmp_path / "results/small/figures/cd_top_label.pdf").exists()
    assert [progress.count(f"Fitting {method} on synthetic_faces") for method in ("cdl_ld", "mine", "net")] == [1, 1, 1]
    assert "My network" in (tmp_path / "results/small/tables/results.md").read_text(encoding="utf-8")
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (run,) = client.search_runs(["1"], "run_name = 'synthetic_faces/net/0'")
    assert all(
        len(client.get_metric_history(run.info.run_id, name)) > 10 for name in ("loss", "val_loss", "weight_norm")
    )
    labels = pd.read_csv(tmp_path / "predictions.csv").drop(columns="background")
    pd.testing.assert_frame_equal(labels.div(labels.sum(axis=1), axis=0), pd.read_csv(tmp_path / "from_mlflow.csv"))
    assert (tmp_path / "comparison/figures/cd_accuracy.pdf").exists()


@pytest.mark.workflow
def test_extend_cdl_ld(tmp_path):
    follow("extend-cdl-ld.md", tmp_path)
    for name in ("paper", "fair"):
        results = tmp_path / "results" / name
        theirs, mine = (
            read_fits(results / f"predictions/synthetic_faces/{id}.npz")[0] for id in ("cdl_ld", "doubting")
        )
        assert mine.settings["targets"] == theirs.settings["targets"] == {"paper": "softmax"}.get(name, "renormalised")
        assert mine.tuned == theirs.tuned
        assert mine.prediction[:, -1].mean() > theirs.prediction[:, -1].mean() + 0.005  # evidence has a price
        assert "Doubting" in (results / "tables/results.md").read_text(encoding="utf-8")
        assert (results / "models/synthetic_faces/doubting.cdl").exists()


@pytest.mark.workflow
def test_experiments_section(tmp_path, real, pdflatex):
    for name in ("sjaffe", "music", "painting"):
        real(name)
    progress = follow("experiments-section.md", tmp_path, CDLEARN_MIRROR=str(real.folder))
    results = tmp_path / "results/mine"
    assert "Fitting pairnet on music" in progress
    timed = pd.read_csv(results / "tables/running_time.csv")
    assert {"pairnet", "gp"} <= set(timed["method"])
    assert "reused" in (results / "tables/results_kl.tex").read_text(encoding="utf-8")
    assert not re.search("undefined|Overfull", (results / "paper.log").read_text(encoding="latin-1"))
    section = (results / "experiments_section.tex").read_text(encoding="utf-8")
    labels = {"tab:ablation", "fig:robustness_missing", "fig:sweep_decay", "fig:sweep_both", "fig:convergence"}
    assert labels <= set(re.findall(r"\\label\{(.*?)\}", section))
    assert (tmp_path / "again/experiments_section.tex").read_text(encoding="utf-8") == section


@pytest.mark.workflow
def test_deep_method(tmp_path, downloaded, pdflatex):
    downloaded("facebook/dinov2-small")
    follow("deep-method.md", tmp_path)
    results = tmp_path / "results/deep"
    kl = pd.read_csv(results / "scores.csv").query("metric == 'kl'").groupby("method")["value"].mean()
    assert kl["deep"] < kl["train_mean"]
    assert not re.search("undefined|Overfull", (results / "paper.log").read_text(encoding="latin-1"))
    section = (results / "experiments_section.tex").read_text(encoding="utf-8")
    assert all(words in section for words in ("Dinov2Model", "AdamW", "3 epochs", "size = 56", "PyTorch"))
    client = MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (run,) = client.search_runs(["1"], "run_name = 'discs/deep/0'")
    assert {"loss", "val_loss", "lr-AdamW/pg1"} <= set(run.data.metrics)
    record, splits = read_fits(results / "predictions/discs/deep.npz")[0], pd.read_csv(results / "splits/discs.csv")
    predicted = pd.read_csv(tmp_path / "predicted.csv")[["red", "green", "blue"]]
    assert predicted[splits["seed0"] == 1].to_numpy() == pytest.approx(record.prediction, abs=1e-5)
    assert pd.read_csv(tmp_path / "from_python.csv")[list(predicted)].to_numpy() == pytest.approx(
        predicted[:2], abs=1e-5
    )


@pytest.mark.workflow
def test_own_task(tmp_path, cli):
    follow("own-task.md", tmp_path)
    assert "only their 3 largest" in (tmp_path / "results/top/tables/results.md").read_text(encoding="utf-8")
    scores = pd.read_csv(tmp_path / "results/enhancement/scores.csv")
    chebyshev = scores.query("metric == 'chebyshev' and dataset == 'synthetic_faces'").set_index("method")["value"]
    assert chebyshev["smoothing"] < chebyshev["uniform"] < chebyshev["logical_labels"]
    assert "logical labels" in (tmp_path / "results/enhancement/experiments_section.tex").read_text(encoding="utf-8")
    cli("archive", "top", "--out", "top.zip")
    shutil.unpack_archive("top.zip", "unpacked")
    (tmp_path / "top.py").unlink()
    del sys.modules["top"]
    cli("tables", "unpacked", "--out", "again")
    assert Path("again/tables/results.md").read_bytes() == Path("results/top/tables/results.md").read_bytes()


@pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#]+)', page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
