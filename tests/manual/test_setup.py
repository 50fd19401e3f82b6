"""`make setup`, with a stand-in for Python that installs nothing."""

import shutil
import subprocess

import pytest

from cdlearn._utils.files import workflow_home

PYTHON = """#!/bin/sh
case "$*" in
  "-m venv"*)
    mkdir -p .venv/bin; echo "command = $(pwd -P)/.venv" > .venv/pyvenv.cfg; cp "$0" .venv/bin/python
    test ! -e no_ensurepip && touch .venv/pip ;;
  "-m pip"*--constraint*--editable*) test -e .venv/pip && test ! -e no_wheel && touch .venv/pinned ;;
  "-m pip install"*transformers) touch .venv/encoders ;;
  "-m pip"*) test -e .venv/pip ;;
esac
"""


@pytest.fixture
def setup(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(workflow_home() / name, tmp_path)
    (tmp_path / "python").write_text(PYTHON)
    (tmp_path / "python").chmod(0o755)
    return lambda: subprocess.run(["make", "setup", "PYTHON=./python"], cwd=tmp_path, capture_output=True, text=True)


def test_it_starts_afresh_after_venv_failed(setup, tmp_path):
    (tmp_path / "no_ensurepip").touch()
    assert setup().returncode != 0
    (tmp_path / "no_ensurepip").unlink()
    assert setup().returncode == 0
    assert (tmp_path / ".venv/pinned").exists()


def test_it_falls_back_to_the_loose_bounds_and_says_so(setup, tmp_path):
    (tmp_path / "no_wheel").touch()
    done = setup()
    assert (done.returncode, "loose bounds" in done.stdout) == (0, True)


def test_make_installs_the_encoders_only_when_the_experiment_asks(setup, tmp_path):
    assert setup().returncode == 0
    snakemake = tmp_path / ".venv/bin/snakemake"
    snakemake.write_text(
        '#!/bin/sh\ncase "$*" in *ratings*) test -e .venv/encoders || exit 3 ;; *bad*) exit 2 ;; esac\n'
    )
    snakemake.chmod(0o755)
    for experiment, succeeds, installs in (("paper", True, False), ("bad", False, False), ("ratings", True, True)):
        done = subprocess.run(["make", f"HYDRA=experiment={experiment}"], cwd=tmp_path, capture_output=True)
        assert (done.returncode == 0, (tmp_path / ".venv/encoders").exists()) == (succeeds, installs)
