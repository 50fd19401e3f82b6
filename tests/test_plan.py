"""The configuration, and which jobs a change makes stale."""

import os
import shutil
from pathlib import Path

import pytest

from cdlearn import InputError
from cdlearn._files import atomic, workflow_home, write_text
from cdlearn.pipeline import fingerprint
from cdlearn.pipeline.availability import available_config
from cdlearn.pipeline.building import Recipe
from cdlearn.pipeline.config import load_config
from cdlearn.pipeline.plan import Plan, method_settings


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def forget_sources():
    for cached in (
        fingerprint.code_digest,
        fingerprint._read,
        fingerprint._source,
        fingerprint._own_package,
        fingerprint._imports,
    ):
        cached.cache_clear()


def arguments(*overrides):
    forget_sources()
    return {key: job.argument() for key, job in Plan(load_config(["experiment=demo", *overrides])).jobs.items()}


def refitted(before, after):
    return {key[-1] for key in before if key[0] in ("construct", "split", "fit") and before[key] != after[key]}


@pytest.mark.parametrize(
    "path", sorted((workflow_home() / "conf/experiment").glob("*.yaml")), ids=lambda path: path.stem
)
def test_every_experiment_composes_and_builds(path):
    config = load_config([f"experiment={path.stem}"])
    assert config["name"] == path.stem
    for entry in config["method"].values():
        Recipe(method_settings(entry, config["datasets"][0])).check()


def test_paper_uses_the_released_recipe_and_an_override_always_wins():
    config = load_config([])
    assert (len(config["datasets"]), len(config["methods"]), config["seeds"]) == (12, 7, 10)
    decays = [method_settings(config["method"]["cdl_ld"], name)["weight_decay"] for name in ("sja_c", "sjaffe")]
    assert (decays, config["method"]["cdl_ld"]["targets"]) == ([1, 1e-5], "softmax")
    methods = load_config(["method.cdl_ld.weight_decay=0.5", "method.ldllc.ridge=3"])["method"]
    assert (methods["cdl_ld"]["weight_decay"], methods["ldllc"]["ridge"]) == (0.5, 3)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("sedes=3", "sedes"),
        ("+sedes=3", "sedes"),
        ("seeds=0", "at seeds"),
        ("method.cdl_ld.weight_decy=1", "weight_decy"),
        ("methods=[cdlld]", "Did you mean 'cdl_ld'"),
        ("datasets=[sjac]", "Did you mean 'sja_c'"),
        ("experiment=nope", "nope"),
        ("name='../up'", "letters, digits"),
        ("name=published", "at name"),
        ("statistics.control=uniform", "not a ranked method"),
        ("+dataset.mine={file:absent.csv}", "does not exist"),
    ],
)
def test_mistakes_are_refused(override, message):
    with pytest.raises(InputError, match=message):
        load_config([override])


def test_a_setting_refits_only_its_method():
    before = arguments()
    assert refitted(before, arguments("method.cdl_ld.weight_decay=0.1")) == {"cdl_ld"}
    assert (
        refitted(before, arguments("method.cdl_ld.title=Other", "statistics.test=nemenyi", "protocol.append=scale"))
        == set()
    )


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("methods/ldllc.py", {"ldllc"}),
        ("methods/_evidence_network.py", {"cdl_ld"}),
        ("methods/_neighbours.py", {"aa_knn", "dldl"}),
        ("reporting/diagrams.py", set()),
        ("evaluation/ranks.py", set()),
        ("datasets/readers/text.py", set()),
    ],
)
def test_an_edit_refits_only_what_imports_it(tmp_path, monkeypatch, file, expected):
    copy = shutil.copytree(fingerprint._PACKAGE, tmp_path / "copy")
    monkeypatch.setattr(fingerprint, "_PACKAGE", copy)
    before = arguments()
    with (copy / file).open("a") as source:
        source.write("EDITED = True\n")
    after = arguments()
    forget_sources()
    assert refitted(before, after) == expected
    assert (before["present",] != after["present",]) == file.startswith(("reporting", "evaluation"))


def test_offline(capsys):
    config = available_config(["seeds=3"], in_charge=True)
    assert (config["name"], config["seeds"], config["missing"]) == ("demo", 3, [])
    assert "CDLEARN_MIRROR" in capsys.readouterr().err
    assert available_config(["datasets=[digits,sja_c]"], in_charge=True)["missing"] == ["SJA_c"]
    for overrides in (["strict=true"], ["experiment=fair"], ["datasets=[digits,sja_c]", "strict=true"]):
        with pytest.raises(InputError, match="cannot be reached"):
            available_config(overrides, in_charge=True)


def test_a_full_disk_leaves_the_old_file_whole(monkeypatch):
    path = write_text(Path("scores.csv"), "whole")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"), atomic(path) as scratch:
        scratch.write_text("par")
    assert [file.read_text() for file in Path().iterdir()] == ["whole"]
