"""Work on the CPU never starts CUDA. A whole run beside the stand-in for a card is the fixture `varied`."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from project import with_a_card

from cdlearn._utils.devices import confined_to
from cdlearn.experiment.compose import compose
from cdlearn.experiment.settings import Experiment

PROGRAM = """
import os, pathlib, numpy as np, pytest, torch, cdlearn
from cdlearn._utils.devices import device_for
from cdlearn.training.observing import timed
from cdlearn.methods.iterative import under_lightning
from cdlearn.methods.mlp import MLP
from cdlearn.workflow.server import _preload

log = pathlib.Path(os.environ["CARD_LOG"])
assert torch.cuda.is_available()
_preload(with_lightning=True)
X, D = np.random.default_rng(0).normal(size=(30, 2)), np.random.default_rng(0).dirichlet([1, 1], 30)
network = cdlearn.Network(MLP, trainer={"max_epochs": 2})
with under_lightning(), timed() as timing:
    for model in (cdlearn.LDLLC(), cdlearn.CDLLD(), cdlearn.GaussianProcessLDL(n_steps=2), network):
        model.fit(X, D).predict(X)
assert (log.exists(), timing.clock, torch.cuda.is_available()) == (False, "cpu", True)

os.environ["CARD_DRIVER"] = "old"
cdlearn.CDLLD(accelerator="auto").fit(X, D)
with pytest.raises(cdlearn.InputError, match="driver on your system is too old. Use 'cpu'"):
    cdlearn.CDLLD(accelerator="gpu").fit(X, D)

del os.environ["CARD_DRIVER"]
with timed() as timing:
    assert device_for("auto") == "cuda"
assert (log.exists(), timing.clock) == (True, "wall")
"""


@pytest.mark.slow
def test_only_a_fit_that_asks_for_the_card_starts_it(tmp_path):
    environment = os.environ | with_a_card(tmp_path / "card.log")
    environment.pop("CUDA_VISIBLE_DEVICES", None)
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_card_is_hidden_from_one_thread_only(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", real := lambda: True)
    with confined_to("cpu"), ThreadPoolExecutor() as pool:
        with confined_to("cpu"):
            pass
        assert not torch.cuda.is_available()
        assert pool.submit(lambda: torch.cuda.is_available()).result()
    assert torch.cuda.is_available is real


@pytest.mark.parametrize(
    ("overrides", "resources", "sees_a_card"),
    [
        ([], {"mem_mb": 4000, "runtime": 120, "gpu": 0}, False),
        (["accelerator=gpu"], {"mem_mb": 4000, "runtime": 120, "gpu": 1}, True),
        (["accelerator=auto"], {"mem_mb": 4000, "runtime": 120, "gpu": 0}, True),
        (["+method.cdl_ld.resources={mem_mb:9000,gpu:2}"], {"mem_mb": 9000, "runtime": 120, "gpu": 2}, True),
    ],
)
@pytest.mark.slow
def test_what_a_method_asks_of_a_cluster(overrides, resources, sees_a_card):
    method = Experiment.from_config(compose(overrides)).methods["cdl_ld"]
    assert (method.resources_on("sja_c"), method.may_use_gpu("sja_c")) == (resources, sees_a_card)
    assert "resources" not in method.spec.settings
