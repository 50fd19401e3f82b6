"""A working folder with tiny data, for real Snakemake runs."""

import os
import re
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from mlflow import MlflowClient

from cdlearn._files import workflow_home

OWN_METHOD = """
import os, pathlib, time
import numpy as np

class Mean:
    def __init__(self, power=1.0):
        self.power = power

    def fit(self, X, D):
        if os.environ.get("FAULT") == "raise":
            raise RuntimeError("it broke")
        if os.environ.get("FAULT") == "segfault":
            os.kill(os.getpid(), 11)
        if os.environ.get("FAULT") == "exit":
            os._exit(3)
        if edited := os.environ.get("EDIT_AND_RESTORE"):
            path = next(pathlib.Path().glob(edited))
            path.write_bytes(path.read_bytes())
        if os.environ.get("FAULT") == "hang":
            pathlib.Path(f"hanging-{os.getpid()}").touch()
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
        self.home = workflow_home()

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
        command = [sys.executable, "-m", "snakemake", *flags, "--snakefile", self.home / "Snakefile"]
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
    return {f"{dataset}/{method}" for method, dataset in re.findall(r"Job \d+: Fitting (\S+) on (\S+)", output)}


def jobs(output):
    return sorted(re.findall(r"Job \d+: (.*)", output))


def snapshot(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and ".snakemake" not in path.parts]
    return {path: path.stat().st_mtime_ns for path in paths}


def assert_artifacts(client, runs):
    assert {"report.html", "tables", "figures"} <= {
        item.path for item in client.list_artifacts(runs["summary"].info.run_id)
    }


def wait_for(condition, process=None, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process is None or process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)
