"""Each internal of another library that cdlearn touches is still there, and still does what we use it for."""

import json
import re
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import openpyxl
import pytest
import torch
from mlflow import MlflowClient
from mlflow.store.db import utils as database_utils
from pytorch_lightning import Trainer
from sklearn.base import clone
from sklearn.dummy import DummyRegressor

from cdlearn._utils import compat


def test_torch_is_told_that_there_is_no_card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    with compat.cuda_hidden():
        assert (torch.cuda.is_available(), torch.cuda.device_count()) == (False, 0)
    assert (torch.cuda.is_available(), torch.cuda.device_count()) == (True, 2)


def test_torch_says_whether_the_processor_has_bfloat16():
    listed = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else pytest.skip("an old PyTorch")
    assert compat.processor_has_bfloat16() == bool(listed.get("avx512_bf16") or listed.get("amx_tile"))


def test_lightning_registers_its_signal_handlers_where_we_stop_it():
    trainer = Trainer(accelerator="cpu", barebones=True)
    before = signal.getsignal(signal.SIGTERM)
    try:
        trainer._signal_connector.register_signal_handlers()
        assert signal.getsignal(signal.SIGTERM) is not before
    finally:
        signal.signal(signal.SIGTERM, before)
    compat.leave_signals_alone(trainer)
    trainer._signal_connector.register_signal_handlers()
    assert signal.getsignal(signal.SIGTERM) is before


def test_clone_keeps_the_output_format():
    estimator = DummyRegressor()
    compat.set_output_format(estimator, "pandas")
    assert compat.output_format(clone(estimator)) == "pandas"


def test_a_constructor_shows_what_it_looks_up_and_passes_on():
    def looks_up(**kwargs):
        return kwargs.get("depth")

    def passes_on(base, **kwargs):
        base.__init__(**kwargs)

    assert (compat.spells_out(looks_up, "depth"), compat.spells_out(passes_on, "depth")) == (True, False)
    assert list(map(compat.passes_keywords_to_a_constructor, (looks_up, passes_on))) == [False, True]


def test_openpyxl_hands_out_a_sheets_xml(tmp_path):
    book = openpyxl.Workbook()
    book.active.merge_cells("A1:A3")
    book.save(tmp_path / "merged.xlsx")
    with closing(openpyxl.load_workbook(tmp_path / "merged.xlsx", read_only=True)) as again:
        assert b'mergeCell ref="A1:A3"' in compat.sheet_xml(again.active)


def test_mlflow_reads_its_number_of_tries_where_we_set_it():
    assert "MAX_RETRY_COUNT" in database_utils.create_sqlalchemy_engine_with_retry.__code__.co_names


@pytest.mark.slow
def test_mlflow_finds_moved_artifacts(empty_store, tmp_path):
    path = Path(shutil.copy(empty_store, tmp_path))
    client = MlflowClient(f"sqlite:///{path}")
    experiment = client.create_experiment("moved", f"{tmp_path}/old")
    run = client.create_run(experiment).info.run_id
    model = client.create_logged_model(experiment).model_id
    compat.move_artifacts(path, experiment, f"{tmp_path}/old", f"{tmp_path}/new")
    places = [
        client.get_experiment(experiment).artifact_location,
        client.get_run(run).info.artifact_uri,
        client.get_logged_model(model).artifact_location,
    ]
    assert all(f"{tmp_path}/new" in place for place in places)


@pytest.mark.slow
def test_mlflows_pages_know_our_tags():
    """test_ui.py shows in a browser that they have their effect."""
    scripts = Path(find_spec("mlflow").origin).parent.glob("server/js/build/static/js/*.js")
    code = b"".join(script.read_bytes() for script in scripts)
    for tag in (*compat.saved_view_tag("", "name", 0, {}), *compat.model_artifact_tag("model", 0)):
        assert tag.encode() in code


SNAKEFILE = """
import json, pathlib
from cdlearn._utils.compat import SnakemakeRun
this = SnakemakeRun(workflow)
FLAGS = "is_dry_run only_touches is_main_process runs_jobs_locally deploys_with_conda has_scheduler asks_for_everything"

def force_old(wildcards):
    this.force(pathlib.Path("old"))
    return []

onstart:
    assert workflow.scheduler.job_rate_limiter is not None and workflow.config_settings.config_args == ["first=1"]
    this.lift_rate_limit()
    this.configure_cluster_jobs("second=2")
    seen = {name: getattr(this, name) for name in FLAGS.split()}
    seen |= {"rules": sorted(this.rules_in_graph), "due": sorted(job.name for job in this.due_jobs)}
    assert not any(map(this.is_forced_by_the_user, this.due_jobs))
    print("SEEN", json.dumps(seen))

onerror:
    print("FAILED", [(job.name, list(job.output), list(job.log), dict(job.wildcards)) for job in this.failed_jobs])

rule all:
    input: "old", "current"
rule forced:
    input: force_old
    output: "old"
    shell: "false"
rule left_alone:
    output: "current"
    shell: "false"
"""


@pytest.mark.workflow
def test_snakemake_answers_all_that_we_ask(tmp_path):
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    for name in ("old", "current"):
        (tmp_path / name).touch()
    command = [sys.executable, "-m", "snakemake", "--cores", "1", "--config", "first=1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    seen = re.search("SEEN (.*)", done.stdout)
    assert seen, done.stderr
    assert json.loads(seen[1]) == {
        **dict.fromkeys(["is_dry_run", "only_touches", "deploys_with_conda"], False),
        **dict.fromkeys(["is_main_process", "runs_jobs_locally", "has_scheduler", "asks_for_everything"], True),
        "rules": ["all", "forced", "left_alone"],
        "due": ["all", "forced"],
    }
    assert "FAILED [('forced', ['old'], [], {})]" in done.stdout
