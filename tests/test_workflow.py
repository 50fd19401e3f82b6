"""Real Snakemake runs on tiny data, in a folder whose path has spaces."""

import json
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

from cdlearn._files import workflow_home

pytestmark = pytest.mark.workflow

OWN_METHOD = """
import os, pathlib, time
import numpy as np

class Mean:
    def __init__(self, power=1.0):
        self.power = power

    def fit(self, X, D):
        if os.environ.get("FAULT") == "raise":
            raise RuntimeError("it broke")
        if os.environ.get("FAULT") == "hang":
            pathlib.Path("hanging").touch()
            time.sleep(300)
        self.mean = D.mean(axis=0) ** self.power
        return self

    def predict(self, X):
        return np.tile(self.mean, (len(X), 1)) * (np.nan if os.environ.get("FAULT") == "nan" else 1)
"""
EXPERIMENT = """# @package _global_
name: tiny
datasets: [first, second]
methods: [mine, aa_knn]
seeds: 2
statistics: {metrics: [kl]}
"""
FITS = {f"{dataset}/{method}" for dataset in ("first", "second") for method in ("mine", "aa_knn")}


class Project:
    def __init__(self, folder):
        self.folder = folder

    @classmethod
    def create(cls, folder):
        files = {
            "mine.py": OWN_METHOD,
            "conf/method/mine.yaml": "_target_: mine.Mean\npower: 1.0",
            "conf/experiment/tiny.yaml": EXPERIMENT,
        }
        for seed, name in enumerate(("first", "second")):
            table = pd.DataFrame(np.random.default_rng(seed).integers(1, 6, (30, 5)), columns=list("xyabc"))
            files[f"{name} {{it's}} $(data).csv"] = table.to_csv(index=False)
            files[f"conf/dataset/{name}.yaml"] = (
                f'file: "{name} {{it\'s}} $(data).csv"\ntitle: R&D 50% {name}\nlabels: [a, b, c]\nscale: [1, 5]'
            )
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return cls(folder)

    def start(self, *overrides, flags=(), before=None, **environment):
        command = [sys.executable, "-m", "snakemake", *flags, "--snakefile", workflow_home() / "Snakefile"]
        return subprocess.Popen(
            [*command, "--config", f"hydra={' '.join(['experiment=tiny', *overrides])}"],
            cwd=self.folder,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=before,
        )

    def run(self, *overrides, fails=False, **options):
        process = self.start(*overrides, **options)
        output = process.communicate(timeout=300)[0]
        assert bool(process.returncode) == fails, output
        return output

    def score(self, *overrides, **options):
        """Stop short of the report and MLflow, which take most of the time."""
        return self.run(*overrides, flags=["results/tiny/scores.csv"], **options)

    @property
    def results(self):
        return self.folder / "results/tiny"

    def scores(self):
        return pd.read_csv(self.results / "scores.csv").query("metric != 'fit_seconds'").reset_index(drop=True)

    def runs(self, uri=None, name="tiny"):
        client = MlflowClient(uri or f"sqlite:///{self.folder}/mlflow.db")
        runs = client.search_runs([client.get_experiment_by_name(name).experiment_id])
        assert len({run.info.run_name for run in runs}) == len(runs)
        return client, {run.info.run_name: run for run in runs}


def fitted(output):
    return {f"{dataset}/{method}" for dataset, method in re.findall(r"\d/\d+ fit (\S+) (\S+)", output)}


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "my project")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("first place") / "my project")
    assert fitted(project.run()) == FITS
    return project


@pytest.fixture
def moved(undisturbed, tmp_path):
    return Project(shutil.copytree(undisturbed.folder, tmp_path / "moved here"))


def assert_artifacts(client, runs):
    assert {"report.html", "tables", "figures"} <= {
        item.path for item in client.list_artifacts(runs["summary"].info.run_id)
    }


def test_a_second_run_does_nothing(undisturbed):
    client, runs = undisturbed.runs()
    stamps = {path: path.stat().st_mtime_ns for path in undisturbed.results.rglob("*.*") if path.name != ".lock"}
    output = undisturbed.run()
    assert "Nothing to be done" in output
    assert "Results are in results/tiny" in output
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in stamps.items())
    assert len(undisturbed.runs()[1]) == len(runs) == 2 * len(FITS) + 1
    run = runs["first/mine/1"].data
    expected = undisturbed.scores().query("dataset == 'first' and method == 'mine' and seed == 1 and metric == 'kl'")
    assert (run.metrics["kl"], run.params["power"]) == (pytest.approx(expected["value"].item()), "1.0")
    assert {"data_sha256", "git_commit", "torch"} <= set(run.tags)
    assert_artifacts(client, runs)
    undisturbed.run(flags=["--report", "snakemake.html"])
    assert "cd_kl" in (undisturbed.folder / "snakemake.html").read_text(encoding="utf-8")


def test_lint_and_early_checks(project):
    assert "good condition" in project.run(flags=["--lint"])
    output = project.run("+method.mine.pwer=2", fails=True)
    assert "no setting 'pwer'. Did you mean 'power'?" in output
    assert "Traceback" not in output
    assert not (project.folder / "data").exists()


def test_only_what_changed_is_refitted(moved):
    before = moved.scores()
    assert fitted(moved.score("method.mine.power=2")) == {"first/mine", "second/mine"}
    assert not moved.scores().equals(before)
    (moved.folder / "mine.py").write_text(OWN_METHOD + "# edited")
    assert fitted(moved.score("method.mine.power=2")) == {"first/mine", "second/mine"}
    data = next(moved.folder.glob("first*.csv"))
    pd.read_csv(data).replace({"a": {1: 2}}).to_csv(data, index=False)
    assert fitted(moved.score("method.mine.power=2")) == {"first/mine", "first/aa_knn"}


def test_more_seeds_leave_earlier_scores_unchanged(project):
    overrides = "datasets=[first]", "methods=[cdl_ld,aa_knn]", "protocol.name=fair", "protocol.anchors=3"
    project.score(*overrides)
    before = project.scores()
    project.score(*overrides, "seeds=5")
    pd.testing.assert_frame_equal(project.scores().query("seed < 2").reset_index(drop=True), before, check_exact=True)


@pytest.mark.parametrize(("fault", "message"), [("raise", "RuntimeError: it broke"), ("nan", "Mean predicted NaN")])
def test_one_failing_method(project, fault, message):
    output = project.run(FAULT=fault, fails=True)
    assert fitted(output) == {"first/aa_knn", "second/aa_knn"}
    assert f"data set first, method mine: {message}" in output
    assert "Log: results/tiny/logs/fit/first/mine.log" in output
    assert not (project.results / "scores.csv").exists()
    assert not (project.results / "tables").exists()


def wait_for(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_killed_again_and_again(project, undisturbed):
    def kill_when(pattern, meanwhile=None, **environment):
        process = project.start(**environment)
        try:
            wait_for(lambda: any(project.folder.glob(pattern)), process)
            if meanwhile:
                meanwhile()
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()

    def second_run_is_refused():
        assert "already running" in project.run(fails=True)

    kill_when("data/processed/tiny/*.npz")
    kill_when("hanging", second_run_is_refused, FAULT="hang")
    kill_when(".partial-*mlflow.db")
    kill_when("results/tiny/tables/*.csv")
    finished = {path: path.stat().st_mtime_ns for path in project.results.glob("predictions/*/*.npz")}
    kill_when("mlartifacts/tiny/*/artifacts/*")
    assert fitted(project.run()) == set()
    assert len(finished) == len(FITS)
    assert all(path.stat().st_mtime_ns == stamp for path, stamp in finished.items())
    pd.testing.assert_frame_equal(project.scores(), undisturbed.scores(), check_exact=True)
    client, runs = project.runs()
    assert [run.info.status for run in runs.values()] == ["FINISHED"] * 9
    assert_artifacts(client, runs)


def test_truncated_outputs_are_made_again(moved, undisturbed):
    for name in ("predictions/first/mine.npz", "scores.csv"):
        os.truncate(moved.results / name, 200)
    assert fitted(moved.score()) == {"first/mine"}
    pd.testing.assert_frame_equal(moved.scores(), undisturbed.scores())


def test_only_whole_results_are_published(moved):
    def publish():
        command = [sys.executable, "-m", "cdlearn.tasks.publishing"]
        return subprocess.run(command, cwd=moved.folder, capture_output=True, text=True)

    scores, published = (moved.results / "scores.csv").read_bytes(), moved.folder / "results/published/tiny"
    assert publish().returncode == 0
    assert {path.name for path in published.iterdir()} >= {"report.html", "tables", "figures"}
    os.truncate(moved.results / "scores.csv", 200)
    refused = publish()
    assert (refused.returncode, "its files have changed" in refused.stdout) == (1, True)
    assert (published / "scores.csv").read_bytes() == scores


def test_a_job_that_cannot_write_its_output_fails(moved):
    """A limit on file size stands in for a full disk."""
    argument = json.loads((moved.results / "receipts/fit/first/mine.json").read_text())["job"]
    for path in ("predictions/first/mine.npz", "receipts/fit/first/mine.json"):
        (moved.results / path).unlink()
    done = subprocess.run(
        [sys.executable, "-Bm", "cdlearn.pipeline", argument],
        cwd=moved.folder,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )
    assert (done.returncode, b"File too large" in done.stderr) == (1, True)
    assert [path.name for path in moved.results.glob("predictions/first/*")] == ["aa_knn.npz"]
    assert not (moved.results / "receipts/fit/first/mine.json").exists()


@pytest.mark.parametrize("lost", [[], ["mlflow.db"]], ids=["moved", "store deleted"])
def test_tracking_is_restored_without_training(moved, lost):
    for name in lost:
        (moved.folder / name).unlink()
    subprocess.run([sys.executable, "-m", "cdlearn", "track"], cwd=moved.folder, check=True)
    client, runs = moved.runs()
    assert len(runs) == 9
    assert runs["summary"].info.artifact_uri.startswith(moved.folder.as_uri())
    assert_artifacts(client, runs)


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
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    uri = f"http://127.0.0.1:{port}"
    assert f"could not log to MLflow at {uri}: the server cannot be reached" in moved.run(MLFLOW_TRACKING_URI=uri)
    with tracking_server(tmp_path, port):
        assert fitted(moved.run(MLFLOW_TRACKING_URI=uri)) == set()
        _, runs = moved.runs(uri)
        assert len(runs) == 9
        assert runs["summary"].info.status == "FINISHED"
        assert list(tmp_path.glob("mlartifacts/**/report.html"))


def test_two_experiments_at_once_and_a_missing_data_set(project):
    processes = [project.start(), project.start("name=other", "add_datasets=[sja_c]")]
    outputs = [process.communicate(timeout=300)[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert len(project.runs()[1]) == len(project.runs(name="other")[1]) == 9
    for path in Path(project.folder, "results/other/tables").glob("[!.]*"):
        assert path.name == "all_tables.tex" or re.search(
            r"missing.*SJA\\?_c", path.read_text(encoding="utf-8"), re.DOTALL
        ), path
