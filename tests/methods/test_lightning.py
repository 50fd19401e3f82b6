"""Lightning stays out of the caller's signals and files."""

import signal
import subprocess
import sys

import pytest

from cdlearn import CDLLD
from cdlearn.methods._lightning import run_rounds


def test_ctrl_c_is_a_keyboard_interrupt_and_works_again_afterwards():
    def rounds():
        yield 1.0
        raise KeyboardInterrupt

    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        run_rounds(rounds(), 10)
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.slow
def test_sigterm_ends_the_process():
    program = """
import signal
from cdlearn.methods._lightning import run_rounds
run_rounds((signal.raise_signal(signal.SIGTERM) or 1.0 for _ in range(500)), 500)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGTERM


@pytest.mark.slow
def test_a_stray_checkpoint_under_slurm(tmp_path):
    (tmp_path / "hpc_ckpt_1.ckpt").write_text("somebody else's")
    program = "import cdlearn; print(cdlearn.CDLLD(random_state=0).fit([[0], [1]], [[1, 0], [0, 1]]).loss_curve_[0])"
    slurm = ["env", "SLURM_NTASKS=1", "SLURM_JOB_NAME=fit", sys.executable, "-c", program]
    expected = CDLLD(random_state=0).fit([[0], [1]], [[1, 0], [0, 1]]).loss_curve_[0]
    assert float(subprocess.check_output(slurm, cwd=tmp_path)) == expected
