"""One Model behind the command line, Python and MLflow, and what it remembers of its table."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from said import codes
from sklearn.ensemble import RandomForestRegressor
from sklearn.svm import SVR
from tiny_encoders import text_encoder

import cdlearn
from cdlearn import InputError, Model, conf, datasets
from cdlearn._utils.files import workflow_home
from cdlearn.experiment.records import provenance
from cdlearn.io.options import definitions
from cdlearn.tracking.models import packaged
from cdlearn.tracking.runs import KeptModel

OPTIONS = {"labels": ["sweet", "sour"], "scale": (1, 5), "id": "tea", "categorical": ["leaf"], "missing": "impute"}
OPTIONS["use"] = ["sugar"]  # it is a label's twin, so it must be named
FLAGS = ["--use", "sugar"]
FLAGS += ["--labels", "sweet,sour", "--scale", 1, 5, "--id", "tea", "--categorical", "leaf", "--missing", "impute"]
ANSWERS = ["sweet", "sour", "background"]


@pytest.fixture
def teas(cli):
    """A table with an id, a number with gaps, a category with gaps, and a text."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"tea": [f"t{n}" for n in range(60)], "sugar": rng.uniform(1, 5, 60).round(2)})
    frame["leaf"] = rng.choice(["green", "black"], 60)
    frame["note"] = rng.choice(["good tea", "bad tea", "very good", "very bad"], 60)
    frame["sweet"] = frame["sugar"]
    frame["sour"] = 1.5 + (frame["leaf"] == "green") + 2 * frame["note"].str.contains("bad")
    frame.loc[[3, 17], "sugar"] = np.nan
    frame.loc[5, "leaf"] = None
    frame.to_csv("teas.csv", index=False)
    return frame


def through_each_door(cli, path, frame):
    """The ratings and limits that one saved model gives for the table."""
    cli("predict", path, "teas.csv", "--units", "ratings", "--interval", 0.9, "--out", "out.csv")
    in_python = Model.load(path).predict(frame, units="ratings", interval=0.9)
    pd.testing.assert_frame_equal(in_python, pd.read_csv("out.csv"))
    served = mlflow.pyfunc.load_model(as_mlflow_model(path)).predict(frame, {"units": "ratings", "interval": 0.9})
    pd.testing.assert_frame_equal(served, in_python.drop(columns=["tea", "seen"], errors="ignore"))
    return in_python.drop(columns="seen", errors="ignore")


def as_mlflow_model(path):
    with packaged(KeptModel(Path(path), "", 3, provenance()), "run") as folder:
        return shutil.copytree(folder, f"{Path(path).stem}-mlflow")


@pytest.mark.slow
def test_every_door_gives_the_same_answers_whichever_fitted(cli, teas, tmp_path):
    pytest.importorskip("transformers")
    encoder = str(text_encoder(tmp_path / "encoder"))
    cli("fit", "teas.csv", *FLAGS, "--text", "note", "--encoder", encoder, "--out", "command.cdl")
    data = datasets.read(teas, text="note", encoder=encoder, **OPTIONS)
    model = cdlearn.fit(data)
    model.save("python.cdl")

    expected = model.predict(teas, interval=0.9).drop(columns="seen")
    assert np.abs(expected[["sweet", "sour"]] - teas[["sweet", "sour"]]).to_numpy().mean() < 0.2
    for path in ("command.cdl", "python.cdl"):
        pd.testing.assert_frame_equal(through_each_door(cli, path, teas), expected, atol=2e-4)
    with pytest.raises(InputError, match="row 1, column 'note': the cell is empty"):
        mlflow.pyfunc.load_model("python-mlflow").predict(teas[:2].assign(note=["good", ""]))


@pytest.mark.workflow
def test_a_model_that_an_experiment_kept_takes_the_users_table(cli, teas, tmp_path, empty_store, monkeypatch):
    pytest.importorskip("transformers")
    Path("mlflow.db").write_bytes(empty_store.read_bytes())
    Path("conf/dataset").mkdir(parents=True)
    entry = {"file": "teas.csv", "text": "note", "encoder": str(text_encoder(tmp_path / "encoder")), **OPTIONS}
    Path("conf/dataset/teas.yaml").write_text(json.dumps(entry))
    settings = ["experiment=demo", "datasets=[teas]", "methods=[anchored_all]", "references=[]", "seeds=1"]
    command = [sys.executable, "-m", "snakemake", "--snakefile", workflow_home() / "Snakefile", "--cores", "2"]
    command += ["results/demo/tracking/fits/teas.logged", "--config", f"hydra={' '.join(settings)}"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    kept = "results/demo/models/teas/anchored_all.cdl"
    through_each_door(cli, kept, teas)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    (logged,) = mlflow.MlflowClient().search_logged_models(["1"])
    served = mlflow.pyfunc.load_model(f"models:/{logged.model_id}")
    is_test_row = pd.read_csv("results/demo/splits/teas.csv")["seed0"] == 1
    with np.load("results/demo/predictions/teas/anchored_all.npz") as stored:
        np.testing.assert_allclose(served.predict(teas[is_test_row]), stored["prediction_0"], atol=1e-9)
    assert list(served.predict(served.input_example)) == ANSWERS


@pytest.mark.slow
def test_mlflow_takes_any_saved_model_and_ready_made_indicators(teas):
    data = datasets.read(teas, **OPTIONS)
    model = cdlearn.fit(data, "ridge")
    model.save("m.cdl")
    mlflow.pyfunc.save_model("own", loader_module="cdlearn.tracking.models", data_path="m.cdl", pip_requirements=[])
    expected = model.predict(teas, "shares")[ANSWERS]
    pd.testing.assert_frame_equal(mlflow.pyfunc.load_model("own").predict(teas), expected)
    indicators = data.frames()[0]
    np.testing.assert_allclose(mlflow.pyfunc.load_model(as_mlflow_model("m.cdl")).predict(indicators), expected)
    for features in (indicators, indicators.iloc[:, ::-1], data.X):
        np.testing.assert_allclose(model.predict(features, "shares")[ANSWERS], expected)


@pytest.mark.slow
def test_refitting_a_models_estimator_leaves_the_model_as_it_was(cli, teas):
    cli("fit", "teas.csv", *FLAGS, "--out", "m.cdl")
    rng = np.random.default_rng(0)
    new = pd.DataFrame({"age": rng.uniform(size=40)})
    data = datasets.from_ratings(new, np.tile([71.0, 20.0], (40, 1)), (0, 100))
    model = Model.load("m.cdl")
    model.estimator.set_params(scale=(0, 100)).fit(new, data.D, data.background)
    cdlearn.save_model(model.estimator, "estimator.cdl")
    model.save("model.cdl")
    new.to_csv("new.csv", index=False)
    cli("predict", "estimator.cdl", "new.csv", "--out", "out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv").iloc[:, :2], np.tile([71, 20], (40, 1)), atol=0.01)
    assert "seed" not in str(Model.load("estimator.cdl"))
    pd.testing.assert_frame_equal(Model.load("model.cdl").predict(teas), Model.load("m.cdl").predict(teas))


@pytest.mark.slow
def test_parts_of_a_whole_in_python(cli, teas):
    cli(
        "fit",
        "teas.csv",
        "--labels",
        "sweet,sour",
        "--whole",
        20,
        "--use",
        "sugar",
        "--missing",
        "impute",
        "--out",
        "m.cdl",
    )
    parts = Model.load("m.cdl").predict(teas, units="ratings", interval=0.9)
    estimator = cdlearn.load_model("m.cdl")
    teas = teas[["sugar"]].fillna(teas["sugar"].mean())
    np.testing.assert_allclose(estimator.predict_ratings(teas), parts[["sweet", "sour"]], atol=1e-4)
    np.testing.assert_allclose(estimator.predict_rating_interval(teas)[0], parts[["sweet_low", "sour_low"]], atol=1e-4)


@pytest.mark.parametrize("spelt", [["TRUE", "FALSE"], ["007", "012"], ["1.50", "2.25"]])
@pytest.mark.slow
def test_a_level_is_the_same_after_pandas_has_read_it(teas, spelt):
    teas.assign(leaf=np.where(teas["leaf"] == "green", *spelt)).to_csv("teas.csv", index=False)
    frame = pd.read_csv("teas.csv")
    for source in ("teas.csv", frame):
        model = cdlearn.fit(datasets.read(source, **OPTIONS), "ridge")
        from_file, from_frame = model.predict_with_notes("teas.csv"), model.predict_with_notes(frame)
        assert from_file.warnings == from_frame.warnings == []
        pd.testing.assert_frame_equal(from_file.table, from_frame.table)


def test_a_data_frame_keeps_its_index_and_doubts_are_warnings(teas):
    model = cdlearn.fit(datasets.read(teas, **OPTIONS), "ridge")
    some = teas.iloc[[9, 2, 2]]
    assert list(model.predict(some).index) == [9, 2, 2]
    assert list(model.predict(some.set_index("tea"))) == [*ANSWERS, "seen"]
    for plain in (some.to_dict("list"), some.to_dict("records")):
        pd.testing.assert_frame_equal(model.predict(plain), model.predict(some).reset_index(drop=True))
    with pytest.warns(UserWarning, match="never saw white"):
        model.predict(some.assign(leaf="white"))
    with pytest.warns(UserWarning, match="Left out 1 row"):
        assert list(model.predict(teas.iloc[2:5], missing="drop").index) == [2, 4]
    with pytest.raises(TypeError, match="no reading option 'labels'"):
        model.predict(some, labels="a")


def test_a_model_remembers_how_its_table_was_read(teas):
    answers = pd.concat([teas.assign(judge="A"), teas.assign(judge="B")])
    with pd.ExcelWriter("answers.xlsx") as book:
        teas.to_excel(book, sheet_name="first", index=False)
        answers.to_excel(book, sheet_name="second", index=False)
    cdlearn.fit(datasets.read("answers.xlsx", sheet="second", rater="judge", **OPTIONS), "ridge").save("m.cdl")
    model = Model.load("m.cdl")
    assert model.options == OPTIONS | {"scale": [1, 5], "sheet": "second", "rater": "judge"}
    found = model.predict_with_notes("answers.xlsx")
    assert "read-as-training" in codes(found)
    pd.testing.assert_frame_equal(found.table, model.predict("teas.csv"))


def test_a_remembered_decimal_mark_does_not_misread_another_file(teas):
    teas.to_csv("german.csv", sep=";", decimal=",", index=False)
    model = cdlearn.fit(datasets.read("german.csv", decimal=",", **OPTIONS), "ridge")
    Path("english.csv").write_text("sugar,leaf\n2.125,green\n")
    assert model.predict("english.csv", units="ratings").at[0, "sweet"] == pytest.approx(2.125, abs=0.3)


@pytest.mark.parametrize(
    "method", [{"like": "aa_knn", "n_neighbors": 3}, cdlearn.LDLLC(), RandomForestRegressor(10), SVR()], ids=str
)
@pytest.mark.slow
def test_any_method_can_be_fitted_and_is_left_as_it_was(teas, method):
    data = datasets.read(teas.drop(columns="note"), **OPTIONS)
    first, again = (cdlearn.fit(data, method, seed=1).predict(teas, "shares") for _ in range(2))
    pd.testing.assert_frame_equal(first, again)
    np.testing.assert_allclose(first[ANSWERS].sum(axis=1), 1)
    assert first["sweet"].corr(teas["sweet"]) > 0.5
    assert not hasattr(method, "n_features_in_")


def test_a_foreign_model_is_not_pickled(teas):
    with pytest.raises(InputError, match="without pickle: RandomForestRegressor"):
        cdlearn.fit(datasets.read(teas, **OPTIONS), RandomForestRegressor(2)).save("m.cdl")


def test_the_validation_is_what_the_command_prints(cli, teas):
    said = cli("fit", "teas.csv", *FLAGS, "--method", "ridge", "--seed", 3, "--out", "m.cdl")
    validation = cdlearn.fit(datasets.read("teas.csv", **OPTIONS), "ridge", seed=3).validation
    held_out = validation.predictions.set_index("tea")
    assert list(held_out) == ["fold", "sweet", "sweet_true", "sour", "sour_true"]
    np.testing.assert_allclose(held_out["sour_true"], teas.set_index("tea").loc[held_out.index, "sour"])
    error = (held_out["sour"] - held_out["sour_true"]).abs().mean()
    assert validation.scores.set_index("label").at["sour", "mae"] == pytest.approx(error)
    assert re.search(rf"^sour +60 .*\] +{error:.2f} \[", said, re.MULTILINE)


def test_inspecting_a_model(cli, teas):
    cli("fit", "teas.csv", *FLAGS, "--method", "aa_knn", "--out", "m.cdl")
    model, said = Model.load("m.cdl"), cli("inspect", "m.cdl")
    assert said == f"{model}\n"
    assert all(part in said for part in ("AA-kNN", "60 rows", "ratings from 1 to 5", "leaf (black, green)", "sugar"))
    assert json.loads(cli("inspect", "m.cdl", "--json"))["columns"] == ["sugar", "leaf"]
    assert repr(model) == "<Model: AA-kNN, from sugar, leaf to sweet, sour, as ratings from 1 to 5>"
    assert "AnchoredCDL" in cli("inspect", Path(__file__).parents[1] / "fixtures/model_v1.cdl")
    with pytest.raises(InputError, match="needs held-out rows"):
        model.report("m.html")


@pytest.mark.slow
def test_two_columns_of_one_name_are_refused(teas):
    data = datasets.read(teas.rename(columns={"sour": "sweet_low"}), **OPTIONS | {"labels": "sweet,sweet_low"})
    model = cdlearn.fit(data, cdlearn.AnchoredCDL(n_steps=1))
    assert "sweet_low" in model.predict(teas, units="ratings")
    with pytest.raises(InputError, match=r"Two columns .* 'sweet_low'"):
        model.predict(teas, units="ratings", interval=0.9)


def test_only_our_own_unchanged_output_is_replaced(cli, teas):
    cli("fit", "teas.csv", *FLAGS, "--method", "ridge", "--out", "m.cdl")
    predict = ("predict", "m.cdl", "teas.csv", "--out")
    teas[["tea"]].assign(sweet=0.25, sour=0.25, background=0.5).to_csv("labels.csv", index=False)
    theirs = Path("labels.csv").read_bytes()
    assert "--force" in cli(*predict, "labels.csv", fails=True)
    assert Path("labels.csv").read_bytes() == theirs
    cli(*predict, "labels.csv", "--force")
    cli(*predict, "labels.csv", "--units", "ratings")
    Path("labels.csv").write_text(Path("labels.csv").read_text().replace("t1,", "mine,"))
    assert "changed since" in cli(*predict, "labels.csv", fails=True)
    assert "also an input" in cli(*predict, "teas.csv", "--force", fails=True)
    with pytest.raises(InputError, match="force=True"):
        Model.load("m.cdl").save("labels.csv")


def test_lists_add_up_and_other_repeats_are_refused(cli, teas):
    inspect = ("inspect", "teas.csv", "--json", "--labels", "sweet", "--labels=sour", "--missing", "drop")
    teas.assign(sugar=teas["sugar"].to_numpy()[::-1], total=1, seconds=2).to_csv("teas.csv", index=False)
    facts = json.loads(cli(*inspect, "--ignore", "total", "--scale", 1, 5, "--ignore", "seconds"))
    assert (facts["feature_names"], facts["label_names"]) == (["sugar"], ["sweet", "sour"])
    assert "--scale is given twice" in cli(*inspect, "--scale", 1, 5, "--scale", 0, 5, fails=True)
    assert "--missing is given twice" in cli(*inspect, "--missing=impute", fails=True)


def test_help_and_seeds(cli, teas):
    assert "x>=" not in cli("fit", "--help")
    for seed in (2**32, -1):
        assert "--seed must be a whole number from 0 to 4294967295" in cli(
            "fit", "teas.csv", *FLAGS, "--seed", seed, "--out", "m.cdl", fails=True
        )


def test_a_message_spells_an_option_as_its_caller_does(cli, teas):
    assert "Give --missing drop" in cli("inspect", "teas.csv", "--labels", "sweet,sour", "--use", ":", fails=True)
    with pytest.raises(InputError, match='Give missing="drop"'):
        datasets.read("teas.csv", labels="sweet,sour", use=":")


def test_no_message_outside_the_command_line_names_a_reading_flag():
    flag = re.compile("--(" + "|".join(name.replace("_", "-") for name in [*definitions(), "force"]) + r")\b")
    package = Path(cdlearn.__file__).parent
    sources = [path for path in package.rglob("*.py") if path.parent.name != "cli" and path.stem != "spelling"]
    assert [path.name for path in sources if flag.search(path.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize("name", definitions())
def test_each_reading_option_is_at_every_door(cli, name):
    flag = f"--{name.replace('_', '-')}"
    assert flag in cli("fit", "--help")
    assert f"\n{name} : " in datasets.read.__doc__
    keys = conf.schema()["properties"]["dataset"]["additionalProperties"]["properties"]
    assert (name in keys) == (name != "accelerator")


def test_what_concat_leaves_is_no_id(teas):
    parts = [teas.drop(columns="tea")[:30], teas.drop(columns="tea")[30:].reset_index(drop=True)]
    pd.concat(parts).to_csv("joined.csv")
    for source in (pd.concat(parts), "joined.csv"):
        data = datasets.read(source, **OPTIONS | {"id": None})
        assert (len(data.X), data.ids, data.feature_names) == (60, None, ("sugar", "leaf=black", "leaf=green"))


SCORES = pd.DataFrame(
    [
        (f"d{n}", method, 0.1 * place + 0.01 * n, 1 - 0.1 * place)
        for n in range(4)
        for place, method in enumerate("ABC")
    ],
    columns=["dataset", "method", "kl", "cosine"],
)


@pytest.mark.slow
def test_comparing_in_python_is_the_command(cli):
    SCORES.to_csv("scores.csv", index=False)
    said = cli("compare", "scores.csv", "--out", "out")
    report = cdlearn.compare(SCORES)
    assert report.average_ranks.to_dict("list") == {"A": [1, 1], "B": [2, 2], "C": [3, 3]}
    as_flags = re.sub(r"`(\w+)_column`", r"--\1-column", repr(report)).splitlines()
    assert as_flags[1:] == said.splitlines()[1 : len(as_flags)]
    assert set(report.figures) == {path.stem for path in Path("out/figures").iterdir()}
    for name, table in report.tables.items():
        written = pd.read_csv(f"out/tables/{name}.csv")
        np.testing.assert_allclose(table.select_dtypes(float), written[list(table.select_dtypes(float))], rtol=1e-9)


@pytest.mark.slow
def test_a_second_comparison_removes_ours_and_keeps_theirs(cli):
    cdlearn.compare(SCORES).save("out")
    Path("out/tables/results.tex").write_text("my edit")
    Path("out/figures/my_copy.pdf").write_bytes(Path("out/figures/cd_cosine.pdf").read_bytes())
    with pytest.warns(UserWarning, match=r"kept.*results\.tex.*force=True"):
        cdlearn.compare(SCORES, metric="kl").save("out")
    assert {path.stem for path in Path("out/figures").iterdir()} == {"average_ranks", "cd_kl", "my_copy"}
    assert Path("out/tables/results.tex").read_text() == "my edit"
    assert "Cosine" not in Path("out/tables/results.md").read_text(encoding="utf-8")
    cdlearn.compare(SCORES, metric="kl").save("out", force=True)
    assert "tabular" in Path("out/tables/results.tex").read_text(encoding="utf-8")
