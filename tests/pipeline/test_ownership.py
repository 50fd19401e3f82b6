"""A run replaces only what cdlearn wrote."""

from pathlib import Path

import numpy as np
import pytest

from cdlearn import InputError
from cdlearn._utils.files import write_text
from cdlearn.benchmark import checksums
from cdlearn.experiment.layout import Layout
from cdlearn.workflow.ownership import claim_outputs

LAYOUT = Layout("mine")
OUTPUTS = [LAYOUT.scores, LAYOUT.report, LAYOUT.settings, LAYOUT.dataset("teas"), LAYOUT.root / "tables/sweep.csv"]
LOG, MODEL = LAYOUT.root / "logs/score.log", LAYOUT.model("teas", "gp")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("path", [*OUTPUTS, LOG, MODEL], ids=str)
def test_a_users_file_is_refused_again_and_again(path):
    write_text(path, '{"mine": true}')
    for _ in range(2):
        with pytest.raises(InputError, match=f"did not write: {path}"):
            claim_outputs(LAYOUT, OUTPUTS, [LOG], [MODEL])


def test_what_a_killed_run_left_is_ours_but_a_later_file_of_the_users_is_not():
    claim_outputs(LAYOUT, OUTPUTS[:-1], [LOG], [])
    for path in (*OUTPUTS, LOG):
        write_text(path, '{"format_version": 3, "config": {}}')
    claim_outputs(LAYOUT, OUTPUTS[:-1], [LOG], [])
    assert not checksums.is_intact(LAYOUT.scores)
    with pytest.raises(InputError, match=r"sweep\.csv"):
        claim_outputs(LAYOUT, OUTPUTS, [LOG], [])


def test_our_folder_is_known_without_its_records():
    for path in (LAYOUT.scores, LOG, LAYOUT.experiment):
        write_text(path, '{"format_version": 1, "config": {}}')
    claim_outputs(LAYOUT, OUTPUTS, [LOG], [])
    assert checksums.is_claimed(LAYOUT.scores)


def test_a_data_set_is_known_by_its_content():
    Path(LAYOUT.processed).mkdir(parents=True)
    np.savez(LAYOUT.dataset("teas"), X=np.zeros(1))
    with pytest.raises(InputError, match=r"teas\.npz"):
        claim_outputs(LAYOUT, OUTPUTS, [], [])
    np.savez(LAYOUT.dataset("teas"), X=np.zeros(1), about="{}")
    claim_outputs(LAYOUT, OUTPUTS, [], [])
