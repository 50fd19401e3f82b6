"""What the releases offer and what they stored. Only public names are used, and no expectation here may loosen.

fixtures/results_v1.tar.xz and results_v2.tar.xz are working folders in which b513ca3 and 8f48a6a ran `run`, `fit`,
`predict` and `export` on made-up rows. Their pictures and .snakemake were left out. The second also has a model of
every class with its predictions, and a tiny text encoder with random weights.
"""

import inspect
import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from mlflow.pyfunc import load_model
from scipy.io import loadmat
from surface import surface

import cdlearn
from cdlearn.experiment.compose import compose
from cdlearn.experiment.settings import Experiment

pytestmark = pytest.mark.slow

FIXTURES = Path(__file__).parent / "fixtures"
SURFACE = json.loads((FIXTURES / "surface_8f48a6a.json").read_bytes())
SOFTMAX = "max_iter scaling fit_intercept"
ESTIMATORS = {
    "AnchoredCDL": "scale prior n_steps refine accelerator random_state",
    "CDLLD": "hidden_layers activation targets init learning_rate weight_decay batch_size epochs scaling accelerator "
    "random_state",
    "SAIIS": f"tol {SOFTMAX}",
    "LDLLC": f"correlation ridge {SOFTMAX}",
    "LDLLCLR": f"ridge sparsity low_rank correlation rho {SOFTMAX}",
    "LDLF": "n_trees depth n_units n_steps batch_size learning_rate scaling random_state",
    "LDLLDM": f"ridge global_weight local_weight n_clusters random_state {SOFTMAX}",
    "DLDL": f"smoothness flatness ridge binarise n_neighbors bandwidth {SOFTMAX}",
    "SABFGS": f"ridge {SOFTMAX}",
    "AAKNN": "n_neighbors scaling",
    "LDLLRR": f"ridge ranking {SOFTMAX}",
}
METRICS = ["chebyshev", "clark", "kl", "cosine", "canberra", "intersection"]
CALLABLES = {
    **{f"{name}.fit": "self X D" for name in ESTIMATORS},
    **{f"{name}.predict": "self X" for name in ESTIMATORS},
    **{f"{name}.score": "self X y" for name in ESTIMATORS},
    **{f"metrics.{name}": "truth prediction" for name in METRICS},
    "AnchoredCDL.fit": "self X D background groups",
    "AnchoredCDL.predict_concentration": "self X",
    "AnchoredCDL.predict_evidence": "self X",
    "AnchoredCDL.predict_interval": "self X level",
    "CDLLD.predict_concentration": "self X",
    "CDLLD.predict_evidence": "self X",
    "datasets.load": "name folder",
    "datasets.read": "file labels scale kind id group background features ignore sheet header_row decimal encoding",
    "datasets.from_ratings": "X ratings scale",
    "datasets.recover": "D scale decimals raters",
    "datasets.Dataset": "X D background groups scale blank flagged test_rows label_names feature_names id_column notes",
    "datasets.Recovery": "ratings",
    "metrics.scorer": "name",
    "save_model": "model path",
    "load_model": "path",
}
LAYOUT = "--sheet --header-row --decimal --encoding"
READING = f"--labels --scale --kind --id --group --background --features --ignore {LAYOUT}"
VERBS = {
    "inspect": f"--json {READING}",
    "fit": f"--out --method --prior --seed {READING}",
    "predict": f"--out --interval --id {LAYOUT}",
    "recover": f"--scale --decimals --raters --tolerance --out --labels --id {LAYOUT}",
    "run": "--cores --dry-run --slurm",
    "compare": "--out --higher --lower --metric --control --references --test --alpha --drop-incomplete "
    f"--test-fraction {LAYOUT}",
    "export": "--out",
    "track": "--help",
}
METHOD_IDS = (
    "aa_knn,anchored_0,anchored_5,anchored_10,anchored_20,anchored_50,anchored_all,cdl_ld,dldl,lclr,ldl_ldm,ldl_lrr,"
    "ldlf,ldllc,sa_bfgs,sa_iis,train_mean,uniform,untrained"
)
DATASET_IDS = (
    "yeast_alpha,yeast_cdc,yeast_cold,yeast_diau,yeast_dtt,yeast_elu,yeast_heat,yeast_spo,sjaffe,sbu_3dfe,movie,"
    "natural_scene,sja_c,sbu_c,worry_c,sja_c_released,yeast_alpha_released,sja_c_by_person,sbu_c_by_person,digits,"
    "synthetic_faces,synthetic_survey,synthetic_odours"
)
EVERY_KEY = [
    "name=every",
    "title='Every key'",
    "about=Text",
    f"datasets=[{DATASET_IDS}]",
    f"methods=[{METHOD_IDS}]",
    "references=[]",
    "add_datasets=[digits]",
    "add_methods=[sa_bfgs]",
    "seeds=1",
    "test_fraction=0.25",
    "strict=false",
    "accelerator=auto",
    "protocol={name:fair,anchors:3,append:scale,noise:0.1}",
    f"statistics.metrics=[{','.join(METRICS)},background_mae,background_spearman]",
    "statistics.test=wilcoxon_holm",
    "statistics.control=ldllc",
    "statistics.alpha=0.1",
    "showcase={dataset:digits,methods:[ldllc],picture:null}",
    "anchor_curve={datasets:[digits],methods:[anchored_0,anchored_5]}",
    "sections=[printed,audit,recovery]",
    "method.cdl_ld.epochs=200",
    "+method.ldllc.fit_intercept=false",
    "+method.mine={like:ldllc,title:Mine,sees:nothing,anchors:all,append:divide,ridge:{tune:[1,2]}}",
    "+method.other={_target_:cdlearn.AnchoredCDL,scale:dataset,n_steps:{by_dataset:{digits:1,default:2}}}",
    "+method.references={_target_:cdlearn.methods.references.Uniform}",
    "+dataset.people={like:synthetic_faces,title:People,split:groups}",
    "+dataset.mine={file:ratings.csv,labels:[a,b,c],scale:[1,5],kind:ratings,ignore:[z],header_row:1,decimal:'.',"
    "encoding:utf-8,split:rows}",
]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_settings(name):
    assert set(ESTIMATORS[name].split()) <= set(getattr(cdlearn, name)().get_params())
    assert name in cdlearn.__all__


@pytest.mark.parametrize("path", CALLABLES)
def test_arguments_keep_their_names_and_order(path):
    found = cdlearn
    for name in path.split("."):
        found = getattr(found, name)
    expected = CALLABLES[path].split()
    assert list(inspect.signature(found).parameters)[: len(expected)] == expected


def test_other_names():
    assert issubclass(cdlearn.InputError, ValueError)
    assert issubclass(cdlearn.BackgroundWarning, UserWarning)
    found = cdlearn.datasets.recover([[0.2, 0.8]], (1, 5), decimals=0)
    assert (found.ratings.tolist(), list(found.status), list(found.n_solutions)) == ([[1, 4]], ["unique"], [1])


@pytest.mark.parametrize("verb", VERBS)
def test_options(cli, verb):
    assert set(VERBS[verb].split()) <= set(re.findall(r"--[\w-]+", cli(verb, "--help")))


# The standard benchmark gains methods and metrics, and keeps the released ones in their order.
GROWING = {"/experiment/ldl.yaml/methods", "/experiment/ldl.yaml/statistics/metrics"}


def differences(released, now, path=""):
    """Whatever of the release is gone or has another value. Additions are no difference."""
    if not (isinstance(released, dict) and isinstance(now, dict)):
        # An argument may come to take several values, and an option may stop being required.
        key = path.rpartition("/")[2]
        is_wider = (key, released, now) == ("values", 1, -1) or (key == "required" and now is False)
        if path in GROWING:
            now = [item for item in now if item in released]
        return [] if released == now or is_wider else [f"{path} was {released!r}, and is {now!r}"]
    return [line for key, old in released.items() for line in differences(old, now.get(key, "gone"), f"{path}/{key}")]


@pytest.fixture(scope="module")
def current():
    return surface()


@pytest.mark.parametrize("part", SURFACE)
def test_names_flags_keys_and_defaults(current, part):
    assert differences(SURFACE[part], current[part]) == []


def test_positional_arguments_keep_their_places_and_new_ones_are_optional(current):
    for path, released in SURFACE["python"].items():
        now = current["python"][path]
        positional = [name for name, (kind, _) in released.items() if kind == "POSITIONAL_OR_KEYWORD"]
        assert list(now)[: len(positional)] == positional, path
        added = [now[name] for name in now.keys() - released.keys()]
        assert not any(default == "required" and not kind.startswith("VAR_") for kind, default in added), path


def unpack(version, folder):
    shutil.unpack_archive(FIXTURES / f"results_v{version}.tar.xz", folder, filter="data")
    return folder


@pytest.fixture
def format_1(tmp_path):
    return unpack(1, tmp_path)


@pytest.fixture
def format_2(tmp_path):
    return unpack(2, tmp_path)


@pytest.fixture(params=[1, 2], ids="format {}".format)
def stored(request, tmp_path):
    return unpack(request.param, tmp_path)


def command(folder, *arguments):
    done = subprocess.run([sys.executable, "-m", "cdlearn", *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.workflow
def test_config_keys_and_ids(format_1):
    command(format_1, "run", "--dry-run", *EVERY_KEY)
    for experiment in ("paper", "fair", "audit", "demo"):
        assert (
            "digits" in Experiment.from_config(compose([f"experiment={experiment}", "add_datasets=[digits]"])).datasets
        )


def test_a_stored_baseline_predicts_the_same(format_1, cli):
    cli("predict", "baseline.cdl", "ratings.csv", "--out", "again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("baseline.csv"))
    cdlearn.save_model(cdlearn.load_model("baseline.cdl"), "copy.cdl")
    cli("predict", "copy.cdl", "ratings.csv", "--out", "again.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("baseline.csv"))


STORED_CLASSES = [
    *ESTIMATORS,
    *("ExtraTreesLDL", "GaussianProcessLDL", "Network", "AnchoredCDL_with_regressor"),
    *("TrainMean", "Uniform", "Untrained", "Ridge"),
]


def assert_same_table(path, expected, tolerance=1e-9):
    pd.testing.assert_frame_equal(pd.read_csv(path), pd.read_csv(expected), rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", STORED_CLASSES)
def test_a_stored_model_of_each_class_predicts_the_same(format_2, cli, name):
    tolerance = 1e-6 if name in ("Network", "LDLF") else 1e-9  # they compute in 32 bits
    model = cdlearn.load_model(f"models/{name}.cdl")
    assert type(model).__name__ == name.partition("_")[0]
    expected = pd.read_csv(f"models/{name}.distributions.csv")
    np.testing.assert_allclose(model.predict(pd.read_csv("ratings.csv")[["x", "y"]]), expected, atol=tolerance)
    cdlearn.save_model(model, "copy.cdl")
    for path in (f"models/{name}.cdl", "copy.cdl"):
        cli("predict", path, "ratings.csv", "--out", "again.csv")
        assert_same_table("again.csv", f"models/{name}.csv", tolerance)


def test_a_stored_model_with_categories_gaps_and_a_whole(format_2, cli):
    cli("predict", "parts.cdl", "parts.csv", "--units", "ratings", "--interval", 0.9, "--out", "again.csv")
    assert_same_table("again.csv", "parts_predicted.csv", 1e-7)


@pytest.mark.parametrize("name", ["notes", "finetuned"])
def test_a_stored_model_of_texts(format_2, cli, name):
    pytest.importorskip("transformers")
    cli("predict", f"{name}.cdl", "notes.csv", "--encoder", "encoder", "--units", "ratings", "--out", "again.csv")
    assert_same_table("again.csv", f"{name}_predicted.csv", 1e-4)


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
        return {run.info.run_name: run for run in found}

    before = runs()
    assert len(before) in (9, 13)  # format 1 has no parents
    curve = client.get_metric_history(before["rated/cdl_ld/1"].info.run_id, "loss")
    client.set_tag(before["rated/cdl_ld/1"].info.run_id, "note", "mine")
    cli("track")
    after = runs()
    assert after["rated/cdl_ld/1"].data.tags["note"] == "mine"
    replaced = {name for name, run in before.items() if after[name].info.run_id != run.info.run_id}
    # In format 2 a summary stands for its files, and the fixture lacks the pictures among them.
    assert replaced == ({"summary"} if len(before) == 13 else set())
    assert client.get_metric_history(after["rated/cdl_ld/1"].info.run_id, "loss") == curve
    assert client.get_parent_run(after["rated/cdl_ld/1"].info.run_id).info.run_name == "rated/cdl_ld"
    assert len(after) == 13
    assert len(client.search_logged_models(["1"])) == len(list(stored.glob("results/stored/models/*/*.cdl")))
    assert all(after[name].data.metrics == run.data.metrics for name, run in before.items())
    assert "report.html" in {item.path for item in client.list_artifacts(after["summary"].info.run_id)}


def test_a_model_in_a_stored_mlflow_store_still_loads_by_its_run(format_2, cli, monkeypatch):
    cli("track")  # the folder has moved
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{format_2}/mlflow.db")
    (run,) = MlflowClient().search_runs(["1"], "run_name = 'rated/cdl_ld/0'")
    is_test_row = pd.read_csv("results/stored/splits/rated.csv")["seed0"] == 1
    model = load_model(f"runs:/{run.info.run_id}/model")
    with np.load("results/stored/predictions/rated/cdl_ld.npz") as stored:
        predicted = model.predict(pd.read_csv("ratings.csv").loc[is_test_row, ["x", "y"]])
        np.testing.assert_allclose(predicted, stored["prediction_0"], atol=1e-12)


@pytest.mark.workflow
@pytest.mark.parametrize(("version", "on_server"), [(1, True), (2, False)])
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
    command(stored, "run", "experiment=stored")
    names = [run.info.run_name for run in client.search_runs([client.get_experiment_by_name("stored").experiment_id])]
    assert len(names) == len(set(names)) == 13
    pd.testing.assert_frame_equal(pd.read_csv(results / "scores.csv").query("metric != 'fit_seconds'"), scores)
    del tables["running_time.csv"]
    # A note's advice names the key of the data set's YAML. The releases named a flag, which experiments do not have.
    tables["datasets.csv"]["notes"] = tables["datasets.csv"]["notes"].str.replace("--scale", "`scale`")
    for name, table in tables.items():
        now = pd.read_csv(results / "tables" / name)[table.columns]
        if name == "datasets.csv":  # Format 1's labels are linear in its features, which the release did not warn of.
            now["notes"] = now["notes"].str.replace(r" Warning: These features may give .*? `ignore`\.", "", regex=True)
        pd.testing.assert_frame_equal(now, table, obj=name)
    expected = "report.html experiment.json splits predictions logs tables/results.md tables/results.tex"
    expected += " tables/all_tables.tex figures/cd_kl.pdf figures/average_ranks.png figures/example.png"
    assert [name for name in expected.split() if not (results / name).exists()] == []
