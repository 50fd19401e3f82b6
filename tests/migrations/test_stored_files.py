"""What the releases stored opens whole, and the methods score as they did. No expectation here may loosen.

fixtures/results_v1.tar.xz, v2 and v3 are working folders in which b513ca3, 8f48a6a and 867fc1d ran `run`, `fit`,
`predict` and `export` on made-up rows. Their pictures and .snakemake were left out. The last two also have a model of
every class with its predictions, and a tiny text encoder with random weights.
"""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from mlflow.pyfunc import load_model
from project import our_name, warm_python
from scipy.io import loadmat

import cdlearn
from cdlearn.benchmark.fit_job import MethodOnSplits
from cdlearn.experiment.compose import compose
from cdlearn.experiment.results import Outcome, Results
from cdlearn.experiment.settings import Experiment
from cdlearn.metrics import score
from cdlearn.training.fitting import fit_one
from cdlearn.training.views import truth

pytestmark = pytest.mark.slow

FIXTURES = Path(__file__).parents[1] / "fixtures"


def unpack(version, folder):
    shutil.unpack_archive(FIXTURES / f"results_v{version}.tar.xz", folder, filter="data")
    return folder


@pytest.fixture
def format_1(tmp_path):
    return unpack(1, tmp_path)


@pytest.fixture
def format_3(tmp_path):
    return unpack(3, tmp_path)


@pytest.fixture(params=[2, 3], ids="format {}".format)
def with_models(request, tmp_path):
    return unpack(request.param, tmp_path)


@pytest.fixture(params=[1, 2, 3], ids="format {}".format)
def stored(request, tmp_path):
    return unpack(request.param, tmp_path)


def command(folder, *arguments):
    done = subprocess.run([warm_python(), "-m", "cdlearn", *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_stored_baseline_predicts_the_same(format_1, cli):
    cli("predict", "baseline.cdl", "ratings.csv", "--out", "again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("baseline.csv"))
    cdlearn.save_model(cdlearn.load_model("baseline.cdl"), "copy.cdl")
    cli("predict", "copy.cdl", "ratings.csv", "--out", "again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("baseline.csv"))


IN_FORMAT_2 = [
    *("AnchoredCDL", "AnchoredCDL_with_regressor", "CDLLD", "ExtraTreesLDL", "GaussianProcessLDL", "Network"),
    *("SAIIS", "LDLLC", "LDLLCLR", "LDLF", "LDLLDM", "DLDL", "SABFGS", "AAKNN", "LDLLRR"),
    *("TrainMean", "Uniform", "Untrained", "Ridge"),
]
IN_FORMAT_3 = [*IN_FORMAT_2, "LDLDPA", "DeltaLDL", "LDLDVS", "StackedLDL"]


def assert_same_table(path, expected, tolerance=1e-9):
    found = pd.read_csv(path).drop(columns="seen", errors="ignore")
    pd.testing.assert_frame_equal(found, pd.read_csv(expected), rtol=0, atol=tolerance)


@pytest.mark.parametrize(("version", "name"), [(2, name) for name in IN_FORMAT_2] + [(3, name) for name in IN_FORMAT_3])
def test_a_stored_model_of_each_class_predicts_the_same(tmp_path, cli, version, name):
    unpack(version, tmp_path)
    tolerance = 1e-6 if name in ("Network", "LDLF") else 1e-9  # they compute in 32 bits
    model = cdlearn.load_model(f"models/{name}.cdl")
    assert type(model).__name__ == name.partition("_")[0]
    expected = pd.read_csv(f"models/{name}.distributions.csv")
    np.testing.assert_allclose(model.predict(pd.read_csv("ratings.csv")[["x", "y"]]), expected, atol=tolerance)
    cdlearn.save_model(model, "copy.cdl")
    for path in (f"models/{name}.cdl", "copy.cdl"):
        cli("predict", path, "ratings.csv", "--units", "shares", "--out", "again.csv")
        assert_same_table("again.csv", f"models/{name}.csv", tolerance)


def test_a_stored_model_with_categories_gaps_and_a_whole(with_models, cli):
    cli("predict", "parts.cdl", "parts.csv", "--units", "ratings", "--interval", 0.9, "--out", "again.csv")
    assert_same_table("again.csv", "parts_predicted.csv", 1e-7)


@pytest.mark.parametrize("name", ["notes", "finetuned"])
def test_a_stored_model_of_texts(with_models, cli, name):
    pytest.importorskip("transformers")
    cli("predict", f"{name}.cdl", "notes.csv", "--encoder", "encoder", "--units", "ratings", "--out", "again.csv")
    assert_same_table("again.csv", f"{name}_predicted.csv", 1e-4)


def test_a_stored_model_with_categories_gaps_and_texts(format_3, cli):
    pytest.importorskip("transformers")
    options = "--encoder", "encoder", "--units", "ratings", "--interval", 0.9
    cli("predict", "mixed.cdl", "mixed.csv", *options, "--out", "again.csv")
    assert_same_table("again.csv", "mixed_predicted.csv", 1.5e-4)  # the last of four decimals may round the other way


RECORDED = pd.read_csv(FIXTURES / "scores_867fc1d.csv", index_col="method")


@pytest.mark.parametrize("name", RECORDED.index)
def test_each_method_scores_on_one_fold_as_it_did(format_3, monkeypatch, name):
    """The first of five folds, under `fair`."""
    monkeypatch.chdir(format_3)
    dataset = RECORDED.at[name, "dataset"]
    if dataset == "notes":
        pytest.importorskip("transformers")
    notes = "+dataset.notes={file:notes.csv,id:id,text:note,encoder:encoder,labels:[joy,anger],scale:[1,5]}"
    experiment = Experiment.from_config(
        compose(["experiment=fair", f"methods=[{name}]", "add_datasets=[synthetic_odours]", notes])
    )
    method = experiment.methods[name]
    protocol = method.protocol
    data = protocol.prepare(experiment.datasets[dataset].load())
    splits = protocol.split(data, 1, 0.2, None, 5)
    job = MethodOnSplits(method.spec.on_dataset(dataset), data, splits, protocol.training_view, False)
    outcome = Outcome.of(job.record_of(fit_one(job.spec, job.view(0), 0), 0), truth(data), splits[0], 0, protocol)
    expected = RECORDED.loc[name].drop("dataset").to_dict()
    scores = score(outcome.truth, outcome.prediction, {metric: experiment.metrics[metric] for metric in expected})
    # L-BFGS on a network magnifies a processor's rounding.
    assert scores == pytest.approx(expected, rel=1e-2 if name in ("delta_ldl", "ldl_dvs") else 1e-4)


def assert_same_export(folder):
    paths = sorted((folder / "exported").glob("*/*.mat"))
    assert len(paths) == 4
    for path in paths:
        again = loadmat(folder / "again" / path.relative_to(folder / "exported"))
        for name in ("X_train", "D_train", "background_train", "X_test"):
            np.testing.assert_array_equal(again[name], loadmat(path)[name])


def test_stored_results_export_the_same(stored, cli):
    cli("export", "stored", "--out", "again")
    assert_same_export(stored)


def test_an_export_replaces_only_its_own_files(format_3, cli):
    for _ in range(2):
        cli("export", "stored", "--out", "again")
    Path("again/rated/seed0.mat").unlink()
    Path("again/hidden/seed1.mat").write_text("mine")
    assert "--force" in cli("export", "stored", "--out", "again", fails=True)
    assert (Path("again/hidden/seed1.mat").read_text(), Path("again/rated/seed0.mat").exists()) == ("mine", False)


def test_stored_searches_are_known_to_have_stopped_early(stored, cli):
    assert Results.finished("stored").experiment.methods["aa_knn"].spec.stopping_early == ["n_neighbors"]


def test_stored_results_export_without_their_processed_data(stored, cli):
    shutil.rmtree(stored / "data")
    cli("export", "stored", "--out", "again")
    assert_same_export(stored)
    pd.read_csv("ratings.csv").assign(x=0).to_csv("ratings.csv", index=False)
    assert "now gives other data" in cli("export", "stored", "--out", "again", fails=True)


def test_a_stored_mlflow_store_keeps_its_runs(stored, cli):
    client = MlflowClient(f"sqlite:///{stored}/mlflow.db")

    def runs():
        found = client.search_runs([client.get_experiment_by_name("stored").experiment_id])
        return {our_name(run): run for run in found}

    before = runs()
    assert len(before) in (9, 13)  # format 1 has no parents
    curve = client.get_metric_history(before["rated/cdl_ld/1"].info.run_id, "loss")
    client.set_tag(before["rated/cdl_ld/1"].info.run_id, "note", "mine")
    cli("track")
    after = runs()
    assert after["rated/cdl_ld/1"].data.tags["note"] == "mine"
    replaced = {name for name, run in before.items() if after[name].info.run_id != run.info.run_id}
    # From format 2 on, a summary stands for its files, and the fixture lacks the pictures among them.
    assert replaced == ({"summary"} if len(before) == 13 else set())
    assert client.get_metric_history(after["rated/cdl_ld/1"].info.run_id, "loss") == curve
    assert after["rated/cdl_ld/1"].info.run_name == "rated/cdl_ld/1"
    assert our_name(client.get_parent_run(after["rated/cdl_ld/1"].info.run_id)) == "rated/cdl_ld"
    assert len(after) == 13
    assert len(client.search_logged_models(["1"])) == len(list(stored.glob("results/stored/models/*/*.cdl")))
    assert all(after[name].data.metrics == run.data.metrics for name, run in before.items())
    assert "report.html" in {item.path for item in client.list_artifacts(after["summary"].info.run_id)}


def test_a_model_in_a_stored_mlflow_store_still_loads_by_its_run(with_models, cli, monkeypatch):
    cli("track")  # the folder has moved
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{with_models}/mlflow.db")
    (run,) = MlflowClient().search_runs(["1"], "run_name = 'rated/cdl_ld/0'")
    is_test_row = pd.read_csv("results/stored/splits/rated.csv")["seed0"] == 1
    model = load_model(f"runs:/{run.info.run_id}/model")
    with np.load("results/stored/predictions/rated/cdl_ld.npz") as stored:
        predicted = model.predict(pd.read_csv("ratings.csv").loc[is_test_row, ["x", "y"]])
        np.testing.assert_allclose(predicted, stored["prediction_0"], atol=1e-12)


@pytest.mark.workflow
@pytest.mark.parametrize(("version", "on_server"), [(1, True), (2, False), (3, False)])
def test_a_stored_experiment_runs_again_with_the_same_outputs(tmp_path, monkeypatch, version, on_server):
    stored = unpack(version, tmp_path)
    results = stored / "results/stored"
    tables = {path.name: pd.read_csv(path) for path in results.glob("tables/*.csv")}
    scores = pd.read_csv(results / "scores.csv").query("metric != 'fit_seconds'")
    shared = f"sqlite:///{shutil.copy(stored / 'mlflow.db', stored / 'shared.db')}"
    if on_server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", shared)
    client = MlflowClient(shared if on_server else f"sqlite:///{stored}/mlflow.db")
    with closing(sqlite3.connect(stored / "shared.db")) as store, store:  # its artifacts are now in this folder
        store.execute("UPDATE experiments SET artifact_location = ?", [place := f"{stored}/mlartifacts/stored"])
        store.execute("UPDATE runs SET artifact_uri = ? || '/' || run_uuid || '/artifacts'", [place])
    # Format 1's labels are linear in its features, so those must now be named, as the changelog says.
    upgrade = [f"+dataset.{name}.use=[x,y,z]" for name in ("rated", "hidden") if version == 1]
    command(stored, "run", "experiment=stored", *upgrade)
    names = [run.info.run_name for run in client.search_runs([client.get_experiment_by_name("stored").experiment_id])]
    assert len(names) == len(set(names)) == 13
    pd.testing.assert_frame_equal(pd.read_csv(results / "scores.csv").query("metric != 'fit_seconds'"), scores)
    del tables["running_time.csv"]
    if version == 3:  # a search that stops early is now marked
        tables["search_grids.csv"].loc[lambda grids: grids["setting"] == "n_neighbors", "values"] += " *"
    # A note's advice names the key of the data set's YAML. The releases named a flag, which experiments do not have.
    tables["datasets.csv"]["notes"] = tables["datasets.csv"]["notes"].str.replace("--scale", "`scale`")
    for name, table in tables.items():
        now = pd.read_csv(results / "tables" / name)[table.columns]
        pd.testing.assert_frame_equal(now, table, obj=name)
    expected = "report.html experiment.json splits predictions logs tables/results.md tables/results.tex"
    expected += " tables/all_tables.tex figures/cd_kl.pdf figures/average_ranks.png figures/example.png"
    assert [name for name in expected.split() if not (results / name).exists()] == []
