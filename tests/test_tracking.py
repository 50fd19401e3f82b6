"""What reaches MLflow, in real runs."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import psutil
import pytest
from mlflow import MlflowClient
from project import Project, assert_artifacts, fitted, jobs, wait_for

import cdlearn
from cdlearn.evaluation.records import read_fits

pytestmark = pytest.mark.workflow


def test_a_run_notices_that_the_store_was_deleted(undisturbed):
    store = undisturbed.folder / "mlflow.db"
    aside = store.rename(store.with_suffix(".aside"))
    try:
        assert {job.split()[0] for job in jobs(undisturbed.run(flags=["-n"]))} == {"Logging", "Collecting"}
    finally:
        aside.rename(store)


@pytest.mark.parametrize("lost", [[], ["mlflow.db"]], ids=["moved", "store deleted"])
def test_tracking_is_restored_without_training(moved, lost):
    for name in lost:
        (moved.folder / name).unlink()
    subprocess.run([sys.executable, "-m", "cdlearn", "track"], cwd=moved.folder, check=True)
    client, runs = moved.runs()
    assert len(runs) == 13
    assert runs["summary"].info.artifact_uri.startswith(moved.folder.as_uri())
    assert_artifacts(client, runs)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def tracking_server(folder, port):
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
    server = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True)

    def is_up():
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=2):
            return True

    try:
        wait_for(is_up, server)
        yield
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_a_tracking_server_that_is_down_catches_up_later(moved, tmp_path):
    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    assert f"could not log to MLflow at {uri}: the server cannot be reached" in moved.run(MLFLOW_TRACKING_URI=uri)
    with tracking_server(tmp_path, port):
        assert fitted(moved.run(MLFLOW_TRACKING_URI=uri)) == set()
        _, runs = moved.runs(uri)
        assert len(runs) == 13
        assert runs["summary"].info.status == "FINISHED"
        assert list(tmp_path.glob("mlartifacts/**/report.html"))


def track(project, **environment):
    command = [sys.executable, "-m", "cdlearn", "track"]
    subprocess.run(command, cwd=project.folder, check=True, env=os.environ | environment)


def ids(runs):
    return {name: run.info.run_id for name, run in runs.items()}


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


def test_kept_models_give_the_stored_predictions(project, cli, monkeypatch):
    methods = ["cdl_ld", "aa_knn", "mlp", "anchored_all"]
    project.run("datasets=[first,synthetic_faces]", f"add_methods=[{','.join(methods)}]", "keep_models=all")
    client, runs = project.runs()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    own = pd.read_csv(next(project.folder.glob("first*.csv")))[["x", "y"]].astype(float)
    for dataset, X in (("first", own), ("synthetic_faces", cdlearn.datasets.load("synthetic_faces").X)):
        for method, seed, file in [(method, 0, method) for method in methods] + [("cdl_ld", 1, "cdl_ld.seed1")]:
            test = pd.read_csv(project.results / f"splits/{dataset}.csv")[f"seed{seed}"].to_numpy() == 1
            stored = read_fits(project.results / f"predictions/{dataset}/{method}.npz")[seed].prediction
            model = mlflow.pyfunc.load_model(f"runs:/{runs[f'{dataset}/{method}/{seed}'].info.run_id}/model")
            np.testing.assert_allclose(model.predict(X[test]), stored, atol=1e-12)
            assert len(model.metadata.signature.outputs) == stored.shape[1]
            pd.DataFrame(X[test]).rename(columns=lambda c: c if isinstance(c, str) else f"f{c}").to_csv(
                "new.csv", index=False
            )
            cli("predict", project.results / f"models/{dataset}/{file}.cdl", "new.csv", "--out", "out.csv")
            written = pd.read_csv("out.csv").to_numpy()[:, : stored.shape[1]]
            np.testing.assert_allclose(written / written.sum(axis=1, keepdims=True), stored, atol=1e-9)
    assert {path.name for path in project.folder.glob("mlartifacts/**/model/*")} == {"MLmodel", "model.cdl"}
    assert "The model is not kept" in (project.results / "logs/fit/first/mine.log").read_text()
    assert {"loss", "val_loss"} <= set(runs["first/mlp/1"].data.metrics)
    assert len(client.get_metric_history(runs["first/cdl_ld"].info.run_id, "mean_background")) == 20


def test_a_lost_model_is_made_again_and_an_unwanted_one_goes(moved):
    model, mine = moved.results / "models/first/aa_knn.cdl", moved.results / "models/first/aa_knn.seed7.cdl"
    model.unlink()
    mine.write_text("mine")
    assert fitted(moved.score()) == {"first/aa_knn"}
    assert model.exists()
    moved.score("keep_models=none")
    assert list(moved.results.glob("models/*/*")) == [mine]


def test_a_failed_fit_is_a_failed_run_and_hides_no_other(project):
    assert "#/experiments/1/runs?" in project.run("datasets=[first]", FAULT="raise", fails=True)
    for _ in range(2):
        client, runs = project.runs()
        finished = dict.fromkeys(["first/aa_knn", "first/aa_knn/0", "first/aa_knn/1"], "FINISHED")
        assert {name: run.info.status for name, run in runs.items()} == {"first/mine": "FAILED", **finished}
        log = client.download_artifacts(runs["first/mine"].info.run_id, "log.txt", project.folder)
        assert "RuntimeError: it broke" in Path(log).read_text()
        client.delete_run(runs["first/mine"].info.run_id)
        track(project)
    project.run("datasets=[first]")
    after = project.runs()[1]
    assert [run.info.status for run in after.values()] == ["FINISHED"] * 7
    assert ids(after)["first/aa_knn/1"] == ids(runs)["first/aa_knn/1"]


SLOW_NETWORK = """
import pathlib, time
from cdlearn.methods.mlp import MLP

class Slow(MLP):
    def on_train_epoch_end(self):
        self.log("seconds left", 300.0 - self.current_epoch)
        time.sleep(0.3)
        self.trainer.should_stop = pathlib.Path("enough").exists()
"""


@pytest.mark.parametrize("on_server", [False, True], ids=["local", "server"])
def test_a_long_fit_is_visible_while_its_curve_grows(project, tmp_path, on_server):
    (project.folder / "slow.py").write_text(SLOW_NETWORK)
    settings = "+method.slow={_target_:slow.Slow,patience:null,trainer:{max_epochs:900}}", "methods=[slow]", "seeds=1"
    port = free_port()
    uri = f"http://127.0.0.1:{port}" if on_server else None

    def points():
        client, runs = project.runs(uri)
        run = runs.get("first/slow/0")
        return len(client.get_metric_history(run.info.run_id, "seconds left")) if run else 0

    with tracking_server(tmp_path, port) if on_server else nullcontext():
        process = project.start("datasets=[first]", *settings, MLFLOW_TRACKING_URI=uri or "")
        try:
            wait_for((project.results / "tracking/link.txt").exists, process)
            wait_for(points, process)
            so_far, during = points(), project.runs(uri)[1]
            wait_for(lambda: points() > so_far, process)
        finally:
            (project.folder / "enough").touch()
            output = process.communicate(timeout=200)[0]
        assert process.returncode == 0, output
        client, after = project.runs(uri)
        assert [run.info.status for run in during.values()] == ["RUNNING"] * 2
        assert ids(during).items() < ids(after).items()
        run = after["first/slow/0"]
        assert (run.info.status, "kl" in run.data.metrics, run.data.params["patience"]) == ("FINISHED", True, "None")
        steps = [point.step for point in client.get_metric_history(run.info.run_id, "val_loss")]
        assert len(steps) == len(set(steps)) > so_far
        assert run.info.end_time - run.info.start_time >= 1000 * run.data.metrics["fit_seconds"] - 1


def test_nobody_elses_run_is_touched(moved, tmp_path):
    uri = f"sqlite:///{tmp_path}/shared.db"
    client = MlflowClient(uri)
    experiment = client.create_experiment("tiny", (tmp_path / "shared").as_uri())
    # As the release logged it for somebody else: the same scores, but its own time.
    unowned = client.create_run(experiment, tags={"cdlearn.kind": "fit", "dataset": "first"}, run_name="first/mine/0")
    (moved.results / "tracking/format_1_scores.csv").write_bytes((moved.results / "scores.csv").read_bytes())
    client.log_metric(unowned.info.run_id, "fit_seconds", 123)

    def everything():
        return {run.info.run_id: run.to_dictionary() for run in client.search_runs([experiment])}

    track(moved, MLFLOW_TRACKING_URI=uri)
    theirs = everything()
    copy = Project(shutil.copytree(moved.folder, tmp_path / "copy"))
    track(copy, MLFLOW_TRACKING_URI=uri)
    copy.run("datasets=[first]", "method.mine.power=2", MLFLOW_TRACKING_URI=uri)
    now = everything()
    assert (len(theirs), len(now)) == (14, 14 + 7)
    assert {key: now[key] for key in theirs} == theirs
    assert "cdlearn.owner" not in client.get_run(unowned.info.run_id).data.tags
    track(Project(moved.folder.rename(tmp_path / "moved again")), MLFLOW_TRACKING_URI=uri)
    assert everything() == now


def test_a_deleted_experiment_is_restored_with_nothing_twice(moved):
    client, runs = moved.runs()
    experiment = runs["summary"].info.experiment_id
    client.set_tag(runs["first/mine/0"].info.run_id, "mlflow.note.content", "my note")
    moved.run("method.mine.power=2")
    current = ids(moved.runs()[1])
    assert client.get_run(current["first/mine/0"]).data.tags["mlflow.note.content"] == "my note"
    for restored_by_hand in (False, True):
        client.delete_experiment(experiment)
        if restored_by_hand:
            client.restore_experiment(experiment)
        assert fitted(moved.run("method.mine.power=2")) == set()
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


def test_the_ui_serves_our_store_on_loopback(moved):
    (moved.folder / "mlruns/0").mkdir(parents=True)
    (moved.folder / "mlruns/0/meta.yaml").write_text("name: Default")
    port = free_port()
    command = [sys.executable, "-m", "cdlearn", "ui", "--port", str(port)]
    with subprocess.Popen(command, cwd=moved.folder, stdout=subprocess.PIPE, text=True) as ui:
        try:
            link = next(line for line in ui.stdout if line.startswith("tiny: "))
            assert f"http://127.0.0.1:{port}/#/experiments/1/runs?workflowType=machine_learning" in link
            client, _ = moved.runs(f"http://127.0.0.1:{port}")
            view = json.loads(client.get_experiment("1").tags["mlflow.sharedViewState.local-first"])
            assert {run.info.run_name for run in client.search_runs(["1"], view["searchFilter"])} == {
                "first/mine",
                "first/aa_knn",
            }
            family = psutil.Process(ui.pid).children(recursive=True)
            assert {c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
            assert "--port" in subprocess.run(command, cwd=moved.folder, capture_output=True, text=True).stderr
        finally:
            ui.terminate()
    wait_for(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in family), seconds=20)
