"""What reaches MLflow, in real runs."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml
from mlflow import MlflowClient
from project import OWN_METHOD, Project, assert_artifacts, fitted, free_port, jobs, tracking_server, wait_for

import cdlearn
from cdlearn.experiment.layout import Layout
from cdlearn.experiment.progress_file import Progress
from cdlearn.experiment.records import read_fits
from cdlearn.tracking.store import TrackingError, connected, has_lost_runs

pytestmark = pytest.mark.workflow


def test_a_run_notices_that_the_store_was_deleted(moved):
    with moved.entered():
        assert not has_lost_runs(Layout("tiny"))
        Path("mlflow.db").unlink()
        assert has_lost_runs(Layout("tiny"))
    assert {job.split()[0] for job in jobs(moved.run(flags=["-n"]))} == {"Logging", "Collecting"}


@pytest.mark.parametrize("name", ["moved again", "is it 100%41?"])
def test_tracking_is_restored_without_training(moved, name, tmp_path, empty_store):
    """In the second case the store is new."""
    project = Project(moved.folder.rename(tmp_path / name))
    if "?" in name:
        shutil.copy(empty_store, project.folder)
    project.track()
    assert list(tmp_path.iterdir()) == [project.folder]
    client, runs = project.runs(f"sqlite:///{shutil.copy(project.folder / 'mlflow.db', tmp_path)}")
    assert len(runs) == 13
    assert runs["summary"].info.artifact_uri.startswith(project.folder.as_uri())
    assert_artifacts(client, runs)
    for model in (models := client.search_logged_models(["1"])):
        assert model.artifact_location.startswith(project.folder.as_uri())
        assert "model.cdl" in {item.path for item in client.list_logged_model_artifacts(model.model_id)}
    assert len(models) == 2


def test_a_store_of_a_newer_mlflow_says_how_to_rebuild_it(moved):
    with closing(sqlite3.connect(moved.folder / "mlflow.db")) as store, store:
        store.execute("UPDATE alembic_version SET version_num = 'ffffffffffff'")
    with pytest.raises(TrackingError, match=r"move mlflow\.db away and run `cdlearn track`"):
        moved.track()


def ids(runs):
    return {name: run.info.run_id for name, run in runs.items()}


def test_a_server_that_knows_no_logged_models_is_told_the_least_version(monkeypatch):
    class NotFound(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(404)  # as MLflow 2.22 answers

    with HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(TrackingError, match=r"MLflow 3\.1 or newer"), connected() as client:
            client.search_logged_models(["0"])


def test_a_short_fit_on_a_busy_machine_is_not_worth_watching():
    slowed, long, waiting = (Progress(0, 0, clock, False, {}, cpu) for clock, cpu in ((12, 2), (5, 5), (30, 0)))
    assert (slowed.is_long, long.is_long, waiting.is_long) == (False, True, True)


def test_parents_hold_the_means_and_seeds_their_real_times(undisturbed):
    _, runs = undisturbed.runs()
    parent, seeds = runs["first/mine"], [runs[f"first/mine/{seed}"] for seed in (0, 1)]
    values = undisturbed.scores().query("dataset == 'first' and method == 'mine' and metric == 'kl'")["value"]
    assert parent.data.metrics["kl"] == pytest.approx(values.mean())
    assert parent.data.metrics["kl_std"] == pytest.approx(np.ptp(values) / np.sqrt(2))
    assert {run.data.tags["mlflow.parentRunId"] for run in seeds} == {parent.info.run_id}
    assert [item.dataset.name for run in (parent, *seeds) for item in run.inputs.dataset_inputs] == ["first"] * 3
    record, info = read_fits(undisturbed.results / "predictions/first/aa_knn.npz")[1], runs["first/aa_knn/1"].info
    assert info.end_time - info.start_time >= 1000 * (record.seconds + record.tuning_seconds) - 1
    assert info.end_time < 1000 * (undisturbed.results / "predictions/first/aa_knn.npz").stat().st_mtime + 20


def test_kept_models_give_the_stored_predictions(varied, cli, monkeypatch):
    project, methods = varied, ["cdl_ld", "aa_knn", "mlp", "anchored_all"]
    client, runs = project.runs()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    own = pd.read_csv(next(project.folder.glob("first*.csv")))[["x", "y"]].astype(float)
    for dataset, X in (("first", own), ("synthetic_faces", cdlearn.datasets.load("synthetic_faces").X)):
        for method, seed, file in [(method, 0, method) for method in methods] + [("cdl_ld", 1, "cdl_ld.seed1")]:
            test = pd.read_csv(project.results / f"splits/{dataset}.csv")[f"seed{seed}"].to_numpy() == 1
            stored = read_fits(project.results / f"predictions/{dataset}/{method}.npz")[seed].prediction
            run = runs[f"{dataset}/{method}/{seed}"]
            (output,) = run.outputs.model_outputs
            for uri in (f"runs:/{run.info.run_id}/model", f"models:/{output.model_id}"):
                model = mlflow.pyfunc.load_model(uri)
                np.testing.assert_allclose(model.predict(X[test]), stored, atol=1e-12)
            np.testing.assert_allclose(model.predict(X[test].astype(np.float32)), stored, atol=1e-5)
            assert model.predict(model.input_example).shape == (1, stored.shape[1])
            scores = {metric.key: metric.value for metric in client.get_logged_model(output.model_id).metrics}
            assert scores["kl"] == run.data.metrics["kl"]
            assert len(client.get_metric_history(run.info.run_id, "kl")) == 1
            assert len(model.metadata.signature.outputs) == stored.shape[1]
            pd.DataFrame(X[test]).rename(columns=lambda c: c if isinstance(c, str) else f"f{c}").to_csv(
                "new.csv", index=False
            )
            cli(
                "predict",
                project.results / f"models/{dataset}/{file}.cdl",
                "new.csv",
                "--units",
                "shares",
                "--out",
                "out.csv",
            )
            written = pd.read_csv("out.csv").to_numpy()[:, : stored.shape[1]]
            np.testing.assert_allclose(written / written.sum(axis=1, keepdims=True), stored, atol=1e-9)
    assert not list(project.folder.glob("mlartifacts/**/*.pkl"))
    assert "The model is not kept" in (project.results / "logs/fit/first/mine.log").read_text()
    assert {"loss", "val_loss"} <= set(runs["first/mlp/1"].data.metrics)
    assert len(client.get_metric_history(runs["first/cdl_ld"].info.run_id, "mean_background")) == 20


def test_mlflows_command_predicts_and_the_requirements_are_named(undisturbed, tmp_path):
    client, runs = undisturbed.runs()
    uri = f"models:/{runs['first/aa_knn/0'].outputs.model_outputs[0].model_id}"
    rows = pd.read_csv(next(undisturbed.folder.glob("first*.csv")))[["x", "y"]]
    rows[pd.read_csv(undisturbed.results / "splits/first.csv")["seed0"] == 1].to_csv(tmp_path / "new.csv", index=False)
    command = [sys.executable, "-m", "mlflow", "models", "predict", "-m", uri, "--env-manager", "local", "-t", "csv"]
    files = ["-i", tmp_path / "new.csv", "-o", tmp_path / "out.json"]
    subprocess.run([*command, *files], env=os.environ | {"MLFLOW_TRACKING_URI": client.tracking_uri}, check=True)
    predicted = pd.DataFrame(json.loads((tmp_path / "out.json").read_bytes())["predictions"])
    np.testing.assert_allclose(predicted, read_fits(undisturbed.results / "predictions/first/aa_knn.npz")[0].prediction)
    folder = next(undisturbed.folder.glob("mlartifacts/tiny/models/*/artifacts"))
    requirements = (folder / "requirements.txt").read_text().splitlines()
    assert requirements == yaml.safe_load((folder / "conda.yaml").read_text())["dependencies"][-1]["pip"]
    assert f"numpy=={np.__version__}" in requirements
    assert requirements[-1].startswith("cdlearn @ ")  # a bare name could fetch somebody else's package


def test_a_run_has_the_projects_commit_and_the_source_of_its_method(varied, tmp_path):
    client, runs = varied.runs()
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=varied.folder, text=True).strip()
    tags = runs["first/mine"].data.tags
    assert tags["project_commit"] == tags["mlflow.source.git.commit"] == commit != tags["git_commit"]
    source = client.download_artifacts(runs["first/mine"].info.run_id, "source/mine.py", tmp_path)
    assert Path(source).read_text() == OWN_METHOD
    colours = {(run.data.tags.get("method"), run.data.tags.get("mlflow.runColor")) for run in runs.values()}
    assert len(colours) == len(dict(colours)) == len(set(dict(colours).values()))


def test_a_lost_model_is_made_again_and_an_unwanted_one_goes(moved):
    model, mine = moved.results / "models/first/aa_knn.cdl", moved.results / "models/first/aa_knn.seed7.cdl"
    model.unlink()
    mine.write_text("mine")
    assert fitted(moved.score()) == {"first/aa_knn"}
    assert model.exists()
    moved.score("keep_models=none")
    assert list(moved.results.glob("models/*/*")) == [mine]


SLOW_NETWORK = """
import pathlib, time
from cdlearn.methods.mlp import MLP

class Slow(MLP):
    def on_train_epoch_end(self):
        self.log("seconds left", 300.0 - self.current_epoch)
        time.sleep(0.3)
        self.trainer.should_stop = pathlib.Path("enough").exists()
"""


def test_two_owners_on_a_real_server(moved, tmp_path, empty_store):
    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    assert f"could not log to MLflow at {uri}: the server cannot be reached" in moved.run(MLFLOW_TRACKING_URI=uri)
    shutil.copy(empty_store, tmp_path)
    with tracking_server(tmp_path, port):
        client = MlflowClient(uri)
        experiment = client.create_experiment("tiny")
        # As format 1 logged it for somebody else: the same scores, but its own time.
        marks = {"cdlearn.kind": "fit", "dataset": "first", "method": "mine", "seed": "0"}
        unowned = client.create_run(experiment, tags=marks, run_name="first/mine/0").info.run_id
        client.log_metric(unowned, "fit_seconds", 123)
        shutil.copy(moved.results / "scores.csv", moved.results / "tracking/format_1_scores.csv")

        def everything():
            models = {model.model_id: model.status for model in client.search_logged_models([experiment])}
            return models | {run.info.run_id: run.to_dictionary() for run in client.search_runs([experiment])}

        assert fitted(moved.run(MLFLOW_TRACKING_URI=uri)) == set()  # it catches up
        theirs = everything()
        assert len(theirs) == 1 + 13 + 2
        assert list(tmp_path.glob("mlartifacts/**/report.html"))
        copy = Project(shutil.copytree(moved.folder, tmp_path / "copy"))
        copy.track(MLFLOW_TRACKING_URI=uri)
        assert len(everything()) == len(theirs) + 13 + 2
        watch_a_long_fit(copy, uri)
        now = everything()
        assert len(now) == len(theirs) + 3 + 1
        assert {key: now[key] for key in theirs} == theirs
        assert "cdlearn.owner" not in client.get_run(unowned).data.tags
        Project(moved.folder.rename(tmp_path / "moved again")).track(MLFLOW_TRACKING_URI=uri)
        assert everything() == now


def watch_a_long_fit(project, uri):
    """It is visible while its curve grows, and keeps its run when it has finished."""
    (project.folder / "slow.py").write_text(SLOW_NETWORK)
    settings = "+method.slow={_target_:slow.Slow,patience:null,trainer:{max_epochs:900}}", "methods=[slow]", "seeds=1"
    client = MlflowClient(uri)

    def runs():
        return {run.info.run_name: run for run in client.search_runs(["1"], "tags.method = 'slow'")}

    def points():
        time.sleep(0.5)
        run = runs().get("first/slow/0")
        return len(client.get_metric_history(run.info.run_id, "seconds left")) if run else 0

    process = project.start("datasets=[first]", *settings, real=False, MLFLOW_TRACKING_URI=uri)
    try:
        wait_for(points, process)
        so_far, during = points(), runs()
        wait_for(lambda: points() > so_far, process)
    finally:
        (project.folder / "enough").touch()
        output = process.communicate(timeout=200)[0]
    assert process.returncode == 0, output
    assert [run.info.status for run in during.values()] == ["RUNNING"] * 2
    assert ids(during) == ids(runs())
    run = runs()["first/slow/0"]
    assert (run.info.status, "kl" in run.data.metrics, run.data.params["patience"]) == ("FINISHED", True, "None")
    steps = [point.step for point in client.get_metric_history(run.info.run_id, "val_loss")]
    assert len(steps) == len(set(steps)) > so_far
    assert run.info.end_time - run.info.start_time >= 1000 * run.data.metrics["fit_seconds"] - 1


def test_what_people_add_survives_a_refit_and_a_deleted_experiment_returns_with_nothing_twice(moved):
    moved.track()  # or the store would still name the folder that this one was copied from
    client, runs = moved.runs()
    old, model = ids(runs), runs["first/aa_knn/0"].outputs.model_outputs[0].model_id
    added = {"mlflow.note.content": "my note", "verdict": "good", "mlflow.runColor": "#123456"}
    for key, value in added.items():
        client.set_tag(old["first/aa_knn/0"], key, value)
    client.update_run(old["first/aa_knn/0"], name="my favourite")
    client.update_run(old["first/mine/0"], name="unchanged")
    client.set_logged_model_tags(model, {"verdict": "good"})
    for name in ("first/aa_knn/0", "summary"):
        client.log_text(old[name], "mine", "figures/mine.txt")

    # A fit that fails in between takes the seeds' runs away before they have successors.
    log = moved.results / "logs/fit/first/aa_knn.log"
    log.write_text("Stopped: it was stopped from outside.\n")
    moved.track()
    assert "first/aa_knn/0" not in moved.runs()[1]

    refit = "method.aa_knn.n_neighbors=2", "statistics.metrics=[clark]"
    moved.run(*refit)
    current = ids(moved.runs()[1])
    runs = {run.info.run_name: run for run in moved.runs()[1].values()}
    named = ids(runs)
    assert (len(current), named["unchanged"]) == (13, old["first/mine/0"])
    assert named["my favourite"] != old["first/aa_knn/0"]
    assert added.items() <= runs["my favourite"].data.tags.items()
    for name in ("my favourite", "summary"):
        figures = {item.path for item in client.list_artifacts(named[name], "figures")}
        assert ("figures/mine.txt" in figures, "figures/cd_kl.pdf" in figures) == (True, False)
    models = {found.name: found for found in client.search_logged_models(["1"])}
    successor = models["first-aa_knn-seed0"]
    assert (len(client.search_logged_models(["1"])), successor.tags["verdict"]) == (2, "good")
    assert f"models:/{successor.model_id}" in successor.tags["mlflow.note.content"]

    client.delete_experiment("1")
    assert fitted(moved.run(*refit)) == set()
    assert ids(moved.runs()[1]) == current
    client.delete_experiment("1")
    client.restore_experiment("1")  # by hand, which empties its bin
    with moved.entered():
        assert has_lost_runs(Layout("tiny"))
    moved.track()
    assert ids(moved.runs()[1]) == current


def test_a_database_that_is_down_gives_one_quick_message(moved, tmp_path):
    start = time.monotonic()
    output = moved.run(MLFLOW_TRACKING_URI=f"sqlite:///{tmp_path}")  # a folder cannot be opened
    assert output.count("could not log to MLflow") == 1
    assert time.monotonic() - start < 80  # MLflow's own retries take 100 s


def test_seventy_data_sets(moved, cli, monkeypatch):
    monkeypatch.chdir(moved.folder)
    stored = json.loads((moved.results / "experiment.json").read_bytes())
    names = [f"set{number}" for number in range(70)]
    stored["config"] |= {"datasets": names, "dataset": {name: {"title": name, "known": "digits"} for name in names}}
    (moved.results / "experiment.json").write_text(json.dumps(stored))
    cli("track")
    assert list(moved.runs()[1]) == ["summary"]
