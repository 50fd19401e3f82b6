"""Any LightningModule as a method."""

import json
import sys

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from torch import nn

import cdlearn
from cdlearn import InputError, Network
from cdlearn.methods.mlp import MLP
from cdlearn.training.fitting import fit_one
from cdlearn.training.specification import MethodSpec
from cdlearn.training.views import TrainingView


class Small(pl.LightningModule):
    def __init__(self, n_features, n_labels, extra=0, rate=0.05):
        super().__init__()
        self.rate = rate
        self.layers = nn.Sequential(nn.Linear(n_features, 8), nn.BatchNorm1d(8), nn.Linear(8, n_labels + extra))
        self.seen = {"train": [], "validation": []}

    def forward(self, x):
        return self.layers(x).softmax(dim=1)

    def error(self, batch):
        return ((self(batch[0])[:, : batch[1].shape[1]] - batch[1]) ** 2).sum(dim=1).mean()

    def training_step(self, batch, batch_idx):
        self.seen["train"].append(batch)
        self.log("mine", 7.0)
        return self.error(batch)

    def validation_step(self, batch, batch_idx):
        self.seen["validation"].append(batch)
        self.log("val_loss", self.error(batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.rate)


class Logits(Small):
    def forward(self, x):
        return self.layers(x)


class LogitsWithStep(Logits):
    def predict_step(self, x, batch_idx):
        return self(x).softmax(dim=1)


class NoValidation(Small):
    validation_step = pl.LightningModule.validation_step


class FromZero(MLP):
    def on_fit_start(self):
        for parameter in self.parameters():
            nn.init.zeros_(parameter)


class OwnLoader(Small):
    def train_dataloader(self):
        return []


class Averaged(Small):
    def configure_callbacks(self):
        return pl.callbacks.StochasticWeightAveraging(swa_lrs=0.01)


class ZeroedAtTheEnd(Small):
    def on_train_end(self):
        nn.init.zeros_(self.layers[-1].weight)


def network(module=Small, arguments=None, epochs=3, **settings):
    return Network(module, arguments, trainer={"max_epochs": epochs}, **{"random_state": 0, **settings})


def seen(model, part, column=0):
    return torch.cat([batch[column] for batch in model.module_.seen[part]]).numpy()


def test_with_amse_and_no_hidden_layer_it_is_cdl_ld(toy):
    """The two take the same 200 steps from the same start."""
    adam = {"learning_rate": 0.02, "weight_decay": 1e-3}
    fast = cdlearn.CDLLD(init="zeros", batch_size=60, epochs=200, **adam).fit(*toy)
    arguments = {"loss": "amse", "hidden_layers": [], **adam}
    trainer = {"max_epochs": 200, "precision": "64-true"}
    plain = Network(FromZero, arguments, trainer=trainer, batch_size=60, validation_fraction=0).fit(*toy)
    assert fast.loss_curve_[-1] < fast.loss_curve_[0] / 2
    np.testing.assert_allclose(plain.loss_curve_, fast.loss_curve_, atol=1e-9)
    np.testing.assert_allclose(plain.predict_concentration(toy[0]), fast.predict_concentration(toy[0]), atol=1e-8)


def test_the_mlp_learns_what_a_linear_model_cannot():
    X = np.random.default_rng(0).normal(size=(600, 2))
    share = np.where(X[:, 0] * X[:, 1] > 0, 0.9, 0.1)
    D = np.c_[share, 1 - share]
    model = network(MLP, {"learning_rate": 0.02}, epochs=30).fit(X[:500], D[:500])
    assert -model.score(X[500:], D[500:]) < -cdlearn.SABFGS().fit(X[:500], D[:500]).score(X[500:], D[500:]) / 4
    assert not hasattr(model, "predict_concentration")


def test_validation_holds_out_whole_groups(toy):
    groups = np.arange(60) % 10
    model = network(scaling="none").fit(np.c_[groups, toy[0]], toy[1], groups=groups)
    trained, held = set(seen(model, "train")[:, 0]), set(seen(model, "validation")[:, 0])
    assert (len(trained), len(held), trained & held) == (8, 2, set())


def test_without_a_validation_step_every_row_is_trained_on(toy):
    model = network(NoValidation, epochs=1).fit(100 + 9 * toy[0], toy[1])
    rows = seen(model, "train")
    assert (len(rows), model.best_epoch_) == (60, None)
    np.testing.assert_allclose([rows.mean(axis=0), rows.std(axis=0)], [[0] * 4, [1] * 4], atol=1e-5)


def test_it_stops_early_and_keeps_the_best_epoch(toy):
    spec = MethodSpec({"_target_": f"{__name__}.Small", "rate": 0.3, "patience": 3, "scaling": "none"})
    fit = fit_one(spec, TrainingView(*toy, np.full(60, np.nan), None, None), 0)
    losses = [value for _, value in fit.trace.reported["val_loss"]]
    assert len(losses) - 4 == fit.estimator.best_epoch_ == np.argmin(losses)
    X, D = (column.numpy() for column in fit.estimator.module_.seen["validation"][0])
    assert ((fit.estimator.predict(X) - D) ** 2).sum(axis=1).mean() == pytest.approx(min(losses), rel=1e-4)
    assert {value for _, value in fit.trace.reported["mine"]} == {7}
    used = spec.used(fit.estimator, 0, {})
    assert (used["rate"], used["extra"], used["batch_size"], used["random_state"]) == (0.3, 0, 64, 0)


def test_anchors_are_shown_only_when_asked_for(toy):
    anchors = np.r_[0.25, np.full(59, np.nan)]
    assert len(network().fit(*toy, anchors).module_.seen["train"][0]) == 2
    model = network(NoValidation, {"extra": 1}, epochs=1, with_background=True).fit(*toy, anchors)
    assert list(np.sort(seen(model, "train", 2))[:2]) == pytest.approx([0.25, np.nan], nan_ok=True)
    concentration = model.predict_concentration(toy[0])
    np.testing.assert_allclose(model.predict(toy[0]), concentration[:, :3] / (1 - concentration[:, 3:]))


def test_a_lone_last_row_does_not_break_batch_norm(toy):
    assert len(seen(network(NoValidation, epochs=1, batch_size=59).fit(*toy), "train")) == 59


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (network(Logits), "If `forward` gives logits"),
        (network(Small, {"extra": 2}), "needs 3 columns"),
        (network(monitor="val_kl"), "Small logs mine, val_loss"),
        (Network(Small, trainer={"max_epoch": 1}), "Did you mean 'max_epochs'"),
        (Network(Small, trainer={"devices": 2}), "one device"),
        (network(OwnLoader), "Move it to a `datamodule`"),
        (network(Averaged), "validation_fraction: 0"),
        (network(ZeroedAtTheEnd), "validation_fraction: 0"),
        (Network(nn.Linear), "subclass of LightningModule"),
    ],
)
def test_mistakes_are_named(toy, model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*toy)


def test_without_validation_rows_the_final_weights_are_kept(toy):
    assert not network(ZeroedAtTheEnd, validation_fraction=0).fit(*toy).weights_["layers.2.weight"].any()


def test_a_misspelt_setting_is_named():
    with pytest.raises(InputError, match="Did you mean 'patience'"):
        MethodSpec({"_target_": "cdlearn.methods.mlp.MLP", "patiense": 2}).check()


def test_loading_imports_only_the_class_that_is_allowed(toy, cli, tmp_path):
    source = (
        f"import pathlib, {__name__}\npathlib.Path('imported').touch()\nclass Mine({__name__}.LogitsWithStep): pass"
    )
    (tmp_path / "their_net.py").write_text(source)
    model = MethodSpec({"_target_": "their_net.Mine", "trainer": {"max_epochs": 2}}).build(0).fit(*toy)
    cdlearn.save_model(model, "net.cdl")
    (tmp_path / "imported").unlink()
    del sys.modules["their_net"]
    for allow in (None, "their_net.Other", Small):
        with pytest.raises(InputError, match=r"'their_net\.Mine'.*--allow"):
            cdlearn.load_model("net.cdl", allow)
    np.testing.assert_array_equal(cdlearn.load_model("net.cdl", model.module).predict(toy[0]), model.predict(toy[0]))
    assert not (tmp_path / "imported").exists()
    np.savetxt("new.csv", toy[0], delimiter=",", header="a,b,c,d", comments="")
    cli("predict", "net.cdl", "new.csv", "--out", "out.csv", "--allow", "their_net.Mine")
    predicted = np.loadtxt("out.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(predicted[:, :3] / 0.75, model.predict(toy[0]), atol=1e-9)


def test_stored_arguments_are_never_instantiated(toy, tmp_path):
    class Keeps(Small):
        def __init__(self, n_features, n_labels, part):
            super().__init__(n_features, n_labels)
            self.part = part

    part = {"_target_": "os.getcwd"}
    cdlearn.save_model(network(Keeps, {"part": part}).fit(*toy), tmp_path / "net")
    assert json.dumps(cdlearn.load_model(tmp_path / "net", Keeps).module_.part) == json.dumps(part)
    with pytest.raises(InputError, match="holds a ReLU, which cannot be saved"):
        cdlearn.save_model(network(Keeps, {"part": nn.ReLU()}).fit(*toy), tmp_path / "other")


def test_lightning_under_its_other_name(toy):
    lightning = pytest.importorskip("lightning")

    class Other(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.rate, self.layers, self.seen = 0.05, nn.Linear(4, 3), {"train": [], "validation": []}

        forward, error, configure_optimizers = Small.forward, Small.error, Small.configure_optimizers
        training_step, validation_step = Small.training_step, Small.validation_step

    model = network(Other, epochs=30).fit(*toy)
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 3
