"""What `fit` and `predict` tell a user, in the user's units, and what they never overwrite."""

import os
import re
import time
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cdlearn.model import fitting

FIXTURES = Path(__file__).parents[1] / "fixtures"
FIT = ("fit", "teas.csv", "--labels", "sweet,sour", "--id", "tea", "--use", "sugar,noise", "--out", "teas.cdl")
PREDICT = ("predict", "teas.cdl", "new.csv", "--out", "out.csv")
SCALE = ("--scale", 1, 9)


@pytest.fixture
def teas(cli):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"tea": [f"t{n}" for n in range(120)], "sugar": rng.uniform(1, 9, 120), "noise": rng.normal(size=120)}
    )
    frame["leaf"] = rng.choice(["green", "black"], 120)
    frame["sweet"] = frame["sugar"]
    frame["sour"] = np.where(frame["leaf"] == "green", 6, 3) + rng.normal(0, 0.2, 120)
    frame.to_csv("teas.csv", index=False)
    frame.head().to_csv("new.csv", index=False)
    return frame


@pytest.mark.slow
def test_ratings_with_gaps_new_levels_and_wild_values(cli, teas):
    teas.assign(noise=teas["noise"].where(teas.index > 9)).to_csv("teas.csv", index=False)
    cli(*FIT, *SCALE, "--categorical", "leaf", "--missing", "impute")
    new = {
        "tea": list("abcde"),
        "sugar": [3, 3, None, -99, 20],
        "noise": 0,
        "leaf": ["GREEN", "white", "black", "black", "black"],
    }
    pd.DataFrame(new).to_csv("new.csv", index=False)
    said = cli(*PREDICT, "--units", "ratings", "--interval", 0.9)
    assert "never saw white" in said and "check row 5, 6" in said
    found = pd.read_csv("out.csv", index_col="tea")
    np.testing.assert_allclose(
        found.loc["a":"c", ["sweet", "sour"]], [[3, 6], [3, 4.5], [teas["sugar"].mean(), 3]], atol=0.5
    )
    assert found.filter(regex="sweet|sour").stack().between(1, 9).all()
    assert found.eval("sour_low <= sour <= sour_high and sweet_low <= sweet <= sweet_high").all()
    widths = found.eval("sour_high - sour_low")
    assert widths["d"] > 3 * widths["a"]


@pytest.mark.slow
def test_parts_of_a_whole_come_back_as_such(cli, teas):
    assert "in parts of 20" in cli(*FIT, "--whole", 20)
    cli(*PREDICT, "--units", "ratings")
    found = pd.read_csv("out.csv")
    np.testing.assert_allclose(found["sweet"], teas["sugar"].head(), atol=0.3)
    np.testing.assert_allclose(found.eval("sweet + sour + 20 * background"), 20, atol=0.01)


@pytest.mark.slow
def test_the_report(cli, teas):
    teas.replace({"tea": {name: f"<b>{name}" for name in teas["tea"]}}).to_csv("teas.csv", index=False)
    said = cli(*FIT, *SCALE, "--categorical", "leaf", "--report", "report.html")
    (row,) = [line.split() for line in said.splitlines() if line.startswith("sour")]
    correlation, error = row[2], row[5]
    assert len(said.splitlines()) < 25 and not re.search("(?i)anchor|background|KL|loss", said)
    assert float(error) == pytest.approx(0.2 * 0.8, abs=0.08)  # the mean absolute value of the noise
    assert float(correlation) == pytest.approx(0.99, abs=0.02)
    page = Path("report.html").read_text(encoding="utf-8")
    assert page.count("<img ") == 3 and "&lt;b&gt;t" in page and "<b>t" not in page
    assert "in teas.csv, on a scale from" in page and f"sour, r = {' '.join(row[2:5])}, MAE = {error}" in page


@pytest.mark.slow
def test_without_anchors_the_level_is_in_doubt(cli, teas):
    teas[["sweet", "sour"]] = teas[["sweet", "sour"]].div(teas["sweet"] + teas["sour"], axis=0)
    teas.to_csv("teas.csv", index=False)
    assert "may be far off" in cli(*FIT, *SCALE, "--report", "report.html")
    assert "may be far off" in Path("report.html").read_text(encoding="utf-8")
    assert "gives shares and no ratings" in cli(*PREDICT, "--units", "ratings", fails=True)
    cli(*FIT, *SCALE, "--prior", 0.5)
    assert "is that of the prior" in cli(*PREDICT)
    cli(*FIT, "--method", "aa_knn")
    assert "knows no rating scale" in cli(*PREDICT, "--units", "ratings", fails=True)


@pytest.mark.slow
def test_all_zero_rows_teach_a_background_of_1(cli, teas):
    teas.loc[teas["leaf"] == "black", ["sweet", "sour"]] = 0
    teas.to_csv("teas.csv", index=False)
    for method in ("anchored_all", "anchored_0"):
        cli(*FIT, "--scale", 0, 9, "--categorical", "leaf", "--method", method)
        cli("predict", "teas.cdl", "teas.csv", "--out", "out.csv")
        assert pd.read_csv("out.csv")["background"][teas["leaf"] == "black"].min() > 0.97


def test_a_model_of_format_1_gives_ratings_and_its_own_intervals(cli):
    old = ("predict", FIXTURES / "model_v1.cdl", FIXTURES / "model_v1_input.csv", "--out", "out.csv")
    cli(*old, "--units", "ratings")
    shares = pd.read_csv(FIXTURES / "model_v1_output.csv").select_dtypes(float).drop(columns="background")
    np.testing.assert_allclose(
        pd.read_csv("out.csv")[list(shares)], (shares * shares.shape[1] * 5).clip(1, 5), atol=1e-4
    )
    cli(*old, "--interval", 0.9, "--units", "shares")
    assert pd.read_csv("out.csv").eval("background_high - background_low").std() < 1e-9
    assert "Fit it again" in cli(*old, "--interval", 0.9, "--units", "ratings", fails=True)


def test_outputs_lose_nothing(cli, teas):
    fit, before = (*FIT[:-2], *SCALE, "--method", "aa_knn", "--out"), Path("new.csv").read_bytes()
    Path("notes").write_text("mine")
    for name in ("new.csv", "notes"):
        assert "not the model of an earlier run" in cli(*fit, name, fails=True)
    cli(*fit, "teas.cdl")
    cli(*fit, "teas.cdl")
    os.mkfifo("pipe")
    teas.assign(background=0.5).to_csv("mine.csv", index=False)
    refused = {"pipe": "a pipe", "mine.csv": "earlier run", "notes": "earlier run", "out.mat": "Cannot write"}
    for name, message in refused.items():
        assert message in cli(*PREDICT[:-1], name, fails=True)
    assert (Path("new.csv").read_bytes(), Path("notes").read_text(), Path("pipe").is_fifo()) == (before, "mine", True)
    Path("link.csv").symlink_to("out.csv")
    cli(*PREDICT[:-1], "link.csv")
    assert Path("link.csv").is_symlink() and len(pd.read_csv("out.csv")) == 5


def test_each_format_keeps_ids_as_text(cli, teas):
    cli(*FIT, *SCALE, "--method", "aa_knn")
    teas.head(2).assign(tea=["a\r=9", "=1+1"]).to_parquet("new.parquet")
    for name in ("out.csv", "out.tsv", "out.xlsx", "out.parquet") * 2:
        cli("predict", "teas.cdl", "new.parquet", "--out", name)
    assert list(pd.read_csv("out.csv")["tea"]) == list(pd.read_csv("out.tsv", sep="\t")["tea"]) == ["a\r=9", "'=1+1"]
    assert list(pd.read_parquet("out.parquet")["tea"]) == ["a\r=9", "=1+1"]
    cell = openpyxl.load_workbook("out.xlsx").active["A3"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


def test_a_long_fit_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(fitting, "_QUIET_SECONDS", 0.05)
    with fitting.waiting("Fitting", shows_loss=True) as trace:
        trace.add(7, {"loss": 0.25})
        time.sleep(0.5)
    assert "step 7, loss 0.25" in capsys.readouterr().err
