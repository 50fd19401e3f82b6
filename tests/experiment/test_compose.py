"""Composing an experiment, and which code its steps depend on."""

import os
from dataclasses import FrozenInstanceError
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest

from cdlearn import InputError, conf
from cdlearn._utils.files import atomic, workflow_home, write_text
from cdlearn.benchmark.code_digest import reached_from, source_file, target_modules
from cdlearn.benchmark.preflight import check_code
from cdlearn.benchmark.targets import Targets
from cdlearn.experiment.compose import compose, what_is_available
from cdlearn.experiment.settings import Experiment, UserMetric
from cdlearn.training.specification import MethodSpec


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def experiment(*overrides):
    return Experiment.from_config(compose(overrides))


@pytest.mark.parametrize("name", sorted(path.stem for path in (workflow_home() / "conf/experiment").glob("*.yaml")))
@pytest.mark.slow
def test_every_experiment_composes_and_builds(name):
    found = experiment(f"experiment={name}")
    assert found.name == name
    for method in found.methods.values():
        method.spec.on_dataset(found.design.datasets[0]).with_data().check()
    assert all(callable(resolve_name(f"cdlearn.{item.function}")) for item in Targets(found).exhibits.values())
    with pytest.raises(FrozenInstanceError):
        found.seeds = 3


@pytest.mark.slow
def test_paper_uses_the_released_recipe_and_an_override_always_wins():
    paper = experiment()
    assert (len(paper.datasets), len(paper.design.ranked), paper.seeds) == (12, 7, 10)
    settings = [paper.methods["cdl_ld"].settings_on(name) for name in ("sja_c", "sjaffe")]
    assert [(each["weight_decay"], each["targets"]) for each in settings] == [(1, "softmax"), (1e-5, "softmax")]
    methods = experiment("method.cdl_ld.weight_decay=0.5", "method.ldllc.ridge=3").methods
    assert (methods["cdl_ld"].spec.settings["weight_decay"], methods["ldllc"].spec.settings["ridge"]) == (0.5, 3)
    searched = experiment("+method.cdl_ld.weight_decay.tune=[1,2]").methods["cdl_ld"]
    assert MethodSpec(searched.settings_on("sja_c")).grid == {"weight_decay": [1, 2]}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("sedes=3", "sedes"),
        ("+sedes=3", "sedes"),
        ("seeds=0", "at seeds"),
        ("method.cdl_ld.weight_decy=1", "weight_decy"),
        ("methods=[cdlld]", "Did you mean 'cdl_ld'"),
        ("datasets=[sjac]", "Did you mean 'sja_c'"),
        ("add_metrics=[klx]", "Did you mean 'kl'"),
        ("protocol.name=fare", "Did you mean 'fair'"),
        ("method.cdl_ld.epochs=1,2", r"write \"\+sweep="),
        ("method.cdl_ld.epochs=range(1,5)", r"write \"\+sweep="),
        ("+sweep={method:cdl_ld,values:[1]}", "'setting' is a required"),
        ("+sweep={method:cdlld,setting:epochs,values:[1]}", "Did you mean 'cdl_ld'"),
        ("+sweep={method:anchored_0,setting:anchors,values:[some]}", "a whole number, or all"),
        ("experiment=nope", "nope"),
        ("name='../up'", "letters, digits"),
        ("name=published", "kept for `make publish`, so choose another name"),
        ("statistics.control=uniform", "not a ranked method"),
        ("+dataset.mine={file:absent.csv}", "does not exist"),
        ("+dataset.mine={file:a.csv,labels:[süß,sauer]}", "accents or signs in single quotes"),
        ("+metric.mine={_target_:a.b}", "'higher_is_better' is a required"),
        ("+metric.kl={_target_:a.b,higher_is_better:true}", "id of a built-in metric"),
        ("+metric.loss={_target_:a.b,higher_is_better:true}", "id is taken"),
    ],
)
@pytest.mark.slow
def test_mistakes_are_refused(override, message):
    with pytest.raises(InputError, match=message):
        compose([override])


def write(name, text):
    Path("conf", name).parent.mkdir(parents=True, exist_ok=True)
    Path("conf", name).write_text(text if "experiment" not in name else f"# @package _global_\n{text}")


MINE = "+method.mine={_target_:cdlearn.methods.mlp.MLP}"


@pytest.mark.parametrize(
    "overrides",
    [
        "ldl protocol.noise=0.5",
        "ldl protocol.append=scale",
        "ldl protocol.anchors=5",
        "fair protocol.append=scale",
        "fair protocol.noise=0",
        "fair +method.ldllc.append=scale",
        "ldl test_fraction=0.3",
        f"ldl {MINE} +method.mine.anchors=10",
        f"ldl {MINE} +method.mine.anchors=all",
        f"ldl {MINE} +method.mine.with_background=true",
        "ldl +method.gp.anchors=10",
        "ldl add_methods=[anchored_10]",
        "ldl +ablation={method:gp,variants:{few:{anchors:5}}}",
        "ldl +sweep={method:mlp,setting:with_background,values:[true,false]}",
        "ldl sections=[audit]",
        "ldl statistics.metrics=[kl,background_mae]",
        "paper method.gp.n_steps=3",
        "paper +dataset.movie.title=Films",
    ],
)
@pytest.mark.slow
def test_a_setting_that_can_have_no_effect_is_refused(overrides):
    with pytest.raises(InputError, match="has no effect"):
        compose(f"experiment={overrides}".split())


@pytest.mark.parametrize("override", ["+method.gp.anchors=5", "+method.cdl_ld.append=scale"])
@pytest.mark.slow
def test_so_is_one_that_the_class_would_not_look_at(override):
    found = experiment("methods=[gp,cdl_ld]", override)
    with pytest.raises(InputError, match="has no effect"):
        check_code(found, found.methods, [("sja_c", "gp"), ("sja_c", "cdl_ld")])


def test_each_id_that_counts_as_built_in_has_its_file():
    assert {path.stem for path in workflow_home().glob("conf/method/*")} >= conf.BUILT_IN_METHODS
    assert {path.stem for path in workflow_home().glob("conf/experiment/*")} >= set(conf.BUILT_IN_EXPERIMENTS)


@pytest.mark.parametrize(
    ("overrides", "control"),
    [
        ("experiment=paper", "cdl_ld"),
        ("experiment=paper add_methods=[sa_bfgs]", "cdl_ld"),
        ("experiment=paper add_methods=[mine]", "mine"),
        ("experiment=fair add_methods=[sa_bfgs,forest,mine]", "mine"),
        ("experiment=ldl methods=[aa_knn,mine,gp]", "mine"),
        ("experiment=ldl methods=[aa_knn,gp]", "gp"),
        ("experiment=ldl add_methods=[mine] statistics.control=gp", "gp"),
        ("experiment=listed", "mine"),
        ("experiment=told", "gp"),
    ],
)
@pytest.mark.slow
def test_ones_own_method_is_the_control_unless_another_is_given(overrides, control):
    write("method/mine.yaml", "like: cdl_ld")
    write("method/forest.yaml", "_target_: sklearn.ensemble.RandomForestRegressor")
    write("experiment/listed.yaml", "defaults: [ldl, _self_]\nmethods: [gp, mine]")
    write("experiment/told.yaml", "defaults: [listed, _self_]\nstatistics: {control: gp}")
    assert experiment(*overrides.split()).design.control == control


@pytest.mark.slow
def test_an_inherited_key_is_overridden_like_any_other():
    write("method/mine.yaml", "like: mlp")
    changes = "method.mine.dropout=0.5", "+method.mine.patience=3", "+method.mine.trainer.min_epochs=2"
    methods = experiment("methods=[mine,mlp]", "method.mlp.batch_size=7", *changes).methods
    theirs = methods["mlp"].spec.settings
    assert (theirs["batch_size"], theirs["trainer"]) == (7, {"max_epochs": 200})
    changed = {"dropout": 0.5, "patience": 3, "trainer": {"max_epochs": 200, "min_epochs": 2}}
    assert methods["mine"].spec.settings == theirs | changed
    with pytest.raises(InputError, match="dropuot"):
        compose(["methods=[mine]", "method.mine.dropuot=0.5"])


@pytest.mark.parametrize(
    ("overrides", "stops_early"),
    [
        ("experiment=ldl", {"ldllc", "cdl_ld", "mine"}),
        ("experiment=ldl method.ldllc.ridge={tune:[1,2,3]}", {"cdl_ld"}),
        ("experiment=ldl method.cdl_ld.weight_decay.tune=[1,2,3]", {"ldllc", "mine"}),
        ("experiment=ldl +method.mine.ridge.jointly=true", {"ldllc", "cdl_ld"}),
        ("experiment=ldl method.mine.ridge={tune:[1,2,3],stop_early:true}", {"ldllc", "cdl_ld", "mine"}),
        ("experiment=wider", {"cdl_ld"}),
    ],
)
@pytest.mark.slow
def test_a_new_list_does_not_inherit_the_early_stop(overrides, stops_early):
    write("method/mine.yaml", "like: ldllc")
    searches = "{ldllc: {ridge: {tune: [1, 2, 3]}}, cdl_ld: {weight_decay: {tune: [4, 5, 6], stop_early: true}}}"
    write("experiment/wider.yaml", f"defaults: [ldl, _self_]\nmethod: {searches}")
    methods = experiment(*overrides.split(), "methods=[ldllc,cdl_ld,mine]").methods
    assert {name for name, method in methods.items() if method.spec.stopping_early} == stops_early


@pytest.mark.slow
def test_a_name_of_digits():
    assert (experiment("name=2024_01").name, experiment("title=1.50").title) == ("2024_01", "1.50")
    write("experiment/dated.yaml", "defaults: [demo, _self_]\nname: 2024")
    with pytest.raises(InputError, match="single quotes"):
        compose(["experiment=dated"])


@pytest.mark.slow
def test_the_description_is_true_of_the_run():
    mine = experiment("name=mine", "datasets=[digits]")
    assert (mine.title, mine.about) == ("mine", "The settings of the experiment 'paper', changed by datasets=[digits].")
    assert not any(name.startswith("printed") for _, name in Targets(mine).exhibits)
    assert experiment("add_methods=[aa_knn]").title.endswith("Label Distributions (modified)")
    assert experiment("datasets=[digits]", "title=Mine", "about=Digits").about == "Digits"
    assert "twelve data sets" in experiment("seeds=3").about


def test_each_point_of_a_sweep_is_a_method():
    def points(method, setting, values):
        targets = Targets(experiment(f"+sweep={{method:{method},setting:{setting},values:{values}}}"))
        return [point for name, point in targets.methods.items() if "." in name]

    assert [m.spec.settings["trainer"] for m in points("mlp", "trainer.max_epochs", [1, 2])] == [
        {"max_epochs": n} for n in (1, 2)
    ]
    assert [m.spec.settings["hidden_layers"] for m in points("mlp", "hidden_layers", [[], [8], [8, 8]])] == [
        [],
        [8],
        [8, 8],
    ]
    assert [m.protocol.anchors for m in points("anchored_0", "anchors", "[5,all]")] == [5, "all"]
    assert list(points("ldllc", "ridge", [1])[0].spec.grid) == ["scaling"]


def test_a_users_metric_is_checked():
    truth, prediction = np.array([[1.0, 0]]), np.array([[0.5, 0.5]])
    assert experiment("add_metrics=[squared_error]").metrics["squared_error"].function(truth, prediction) == 0.25
    with pytest.raises(InputError, match=r"'mine' must turn .* into one number"):
        UserMetric("mine", {"_target_": "numpy.subtract"})(truth, prediction)
    with pytest.raises(InputError, match="'mine' gave nan"):
        UserMetric("mine", {"_target_": "numpy.vdot"})(truth, prediction * np.nan)


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("methods.baselines.ldllc", {"ldllc"}),
        ("methods.cdl_ld.definition", {"cdl_ld"}),
        ("methods.baselines.neighbours", {"aa_knn", "dldl"}),
        *((module, set()) for module in ("metrics", "render.table", "comparison.contents", "comparison.ranks")),
        *((module, set()) for module in ("datasets.public.registry", "io.delimited", "io.options")),
        *((module, set()) for module in ("experiment.protocols.paper", "model.validation", "model.prediction")),
    ],
)
@pytest.mark.slow
def test_an_edit_refits_only_what_imports_it(module, expected):
    assert source_file(f"cdlearn.{module}"), module
    steps = ["cdlearn.workflow.steps.data", "cdlearn.workflow.steps.training"]
    refitted = {
        name
        for name, method in experiment("experiment=demo").methods.items()
        if f"cdlearn.{module}"
        in reached_from(*steps, "cdlearn.datasets.public.synthetic", *target_modules(method.spec.settings))
    }
    assert refitted == expected


@pytest.mark.slow
def test_offline(capsys):
    config = what_is_available(["seeds=3"]).config
    assert (config["name"], config["seeds"], config["missing"]) == ("demo", 3, [])
    assert "CDLEARN_MIRROR" in capsys.readouterr().err
    assert len(what_is_available(["add_datasets=[digits]"]).config["missing"]) == 12
    for overrides in (
        ["strict=true"],
        ["experiment=fair"],
        ["datasets=[digits,sja_c]"],
        ["experiment=demo", "add_datasets=[sja_c]"],
        ["add_datasets=[digits]", "+robustness={noise:[0.1],datasets:[digits,sja_c]}"],
    ):
        with pytest.raises(InputError, match="cannot be reached"):
            what_is_available(overrides)
    assert not list(Path().iterdir())


def test_a_full_disk_leaves_the_old_file_whole(monkeypatch):
    path = write_text(Path("scores.csv"), "whole")

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"), atomic(path) as scratch:
        scratch.write_text("par")
    assert [file.read_text() for file in Path().iterdir()] == ["whole"]
