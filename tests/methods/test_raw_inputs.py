"""A LightningModule on texts and pictures, with a DataModule, callbacks and checkpoints."""

import random
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader

import cdlearn
from cdlearn import InputError, Network
from cdlearn.datasets.own.reading import read_unencoded
from cdlearn.methods._context import Checkpoints
from cdlearn.methods.adapters import callbacks
from cdlearn.training.fitting import fit_one
from cdlearn.training.specification import MethodSpec
from cdlearn.training.views import TrainingView, seeded_splits


def colour(picture):
    return torch.tensor(picture.getpixel((0, 0))) / 255


class Linear(pl.LightningModule):
    def __init__(self, n_labels, width=3):
        super().__init__()
        self.layers = nn.Sequential(nn.Dropout(0.01), nn.Linear(width, n_labels))

    def forward(self, x):
        return self.layers(x).softmax(dim=1)

    def training_step(self, batch):
        return (self(batch[0]) - batch[1]).square().sum(dim=1).mean()

    def validation_step(self, batch):
        self.log("val_loss", self.training_step(batch))

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), 0.2)
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)]


class OfPictures(Linear):
    modes: ClassVar = set()

    def transform(self, picture, training):
        self.modes.add((training, self.training))
        return colour(picture)


class OfTextsAndNumbers(Linear):
    def forward(self, x):
        texts, numbers = x
        counts = torch.tensor([[text.count("r"), text.count("g")] for text in texts]) / 10
        return super().forward(torch.cat([counts, numbers], dim=1))


class Centring(pl.LightningDataModule):
    """It learns from its training rows, and changes the batches in a hook."""

    given: ClassVar = []

    def __init__(self, train, validation, new, shuffles=False):
        super().__init__()
        self.rows = [rows.map(colour) for rows in (train, validation, new)]
        self.given.append(self.rows)
        self.shuffles = shuffles
        self.centre = torch.stack([x for x, _ in self.rows[0]]).mean(dim=0) if len(train) else None

    def state_dict(self):
        return {"centre": self.centre}

    def load_state_dict(self, state):
        self.centre = state["centre"]

    def on_after_batch_transfer(self, batch, dataloader_idx):
        return batch - self.centre if self.trainer.predicting else (batch[0] - self.centre, batch[1])

    def train_dataloader(self):
        return DataLoader(self.rows[0], 8, shuffle=True)

    def val_dataloader(self):
        return DataLoader(self.rows[1], 8)

    def predict_dataloader(self):
        return DataLoader(self.rows[2], 8, shuffle=self.shuffles)


@pytest.fixture
def swatches(tmp_path):
    """Pictures of one colour, whose labels are its shares."""
    colours = np.random.default_rng(0).integers(60, 256, (40, 3))
    paths = [str(tmp_path / f"{number}.png") for number in range(40)]
    for path, values in zip(paths, colours, strict=True):
        Image.new("RGB", (2, 2), tuple(values)).save(path)
    return paths, colours / colours.sum(axis=1, keepdims=True)


RAW = {"inputs": "raw", "item_kind": "image", "trainer": {"max_epochs": 12}, "random_state": 0}


@pytest.mark.parametrize("how", [{"module": OfPictures, "batch_size": 8}, {"module": Linear, "datamodule": Centring}])
def test_it_learns_from_pictures_and_predicts_from_paths_once_saved(swatches, tmp_path, how):
    paths, D = swatches
    model = Network(**how, **RAW).fit(paths[:30], D[:30])
    predicted = model.predict(paths[30:])
    assert np.abs(predicted - D[30:]).mean() < np.abs(D[:30].mean(axis=0) - D[30:]).mean() / 2
    cdlearn.save_model(model, tmp_path / "net.cdl")
    np.testing.assert_array_equal(
        cdlearn.load_model(tmp_path / "net.cdl", how["module"]).predict(paths[30:]), predicted
    )
    answer = cdlearn.Model.load(tmp_path / "net.cdl", f"{__name__}.{how['module'].__name__}").predict([paths[30]])
    np.testing.assert_allclose(answer.filter(like="label") / 0.75, predicted[:1], atol=1e-6)


def test_a_transform_is_told_when_to_augment(swatches):
    OfPictures.modes.clear()
    Network(OfPictures, **RAW | {"trainer": {"max_epochs": 2}}).fit(*swatches)
    assert OfPictures.modes == {(True, True), (False, False)}


def test_a_datamodule_gets_disjoint_training_rows_and_new_rows_without_labels(swatches):
    paths, D = swatches
    Centring.given.clear()
    Network(Linear, datamodule=Centring, **RAW | {"trainer": {"max_epochs": 1}}).fit(paths[:30], D[:30]).predict(
        paths[30:]
    )
    (train, validation, none), *_, (*empty, new) = Centring.given
    assert sorted([*train.items, *validation.items]) == sorted(paths[:30])
    assert (len(none), list(map(len, empty)), list(new.items), new.targets) == (0, [0, 0], paths[30:], ())


def test_texts_beside_numbers():
    counts = np.random.default_rng(0).integers(2, 10, (60, 3))
    table = pd.DataFrame({"blue": 1000.0 * counts[:, 2], "text": ["r" * r + "g" * g for r, g, _ in counts]})
    D = counts / counts.sum(axis=1, keepdims=True)
    model = Network(OfTextsAndNumbers, **RAW | {"inputs": "both", "item_kind": "text"}, batch_size=8).fit(table, D)
    assert np.abs(model.predict(table[["text", "blue"]]) - D).mean() < 0.04  # the mean is off by 0.1


def spec_of(module, **settings):
    return MethodSpec({"_target_": f"{__name__}.{module}", **settings})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"datamodule": "Centring"}, "needs a `_target_`"),
        ({"datamodule": {"_target_": f"{__name__}.Centring", "shufles": True}}, "Did you mean 'shuffles'"),
        ({"datamodule": {"_target_": "pytorch_lightning.LightningDataModule"}}, "must take the arguments train"),
        ({"datamodule": {"_target_": f"{__name__}.Centring"}, "batch_size": 4}, "batch_size has no effect"),
        ({"inputs": "raw", "scaling": "common"}, "`scaling` has no effect"),
        ({"inputs": "pictures"}, "inputs must be"),
    ],
)
def test_bad_settings_are_refused_before_any_fit(settings, message):
    with pytest.raises(InputError, match=message):
        spec_of("Linear", **settings).check()


def test_shuffled_predictions_are_refused(swatches):
    model = Network(
        Linear, datamodule=Centring, datamodule_arguments={"shuffles": True}, **RAW | {"trainer": {"max_epochs": 1}}
    )
    with pytest.raises(InputError, match="must not shuffle"):
        model.fit(*swatches)


def test_copies_of_a_picture_stay_on_one_side_though_nothing_is_encoded(swatches, tmp_path):
    paths, D = swatches
    for path in paths:
        Image.open(path).save(f"{path}.copy.png")
    table = pd.DataFrame(np.vstack([D, D]), columns=list("abc")).assign(file=paths + [f"{p}.copy.png" for p in paths])
    table.to_csv(tmp_path / "all.csv", index=False)
    data = read_unencoded(file=str(tmp_path / "all.csv"), labels="a,b,c", image="file")
    (split,) = seeded_splits(data, 1, 0.2, None)
    assert set(split.train % 40).isdisjoint(split.test % 40)


class Killed(Exception):
    pass


class Noisy(Linear):
    """It draws from every generator, and can be killed."""

    epochs: ClassVar = []
    dies_after = None

    def training_step(self, batch):
        noise = random.random() + np.random.random()  # noqa: NPY002
        return super().training_step((batch[0] + noise / 10, batch[1]))

    def on_train_epoch_start(self):
        if len(self.epochs) == self.dies_after:
            raise Killed
        self.epochs.append(self.current_epoch)
        self.logger.log_metrics({"mine": self.current_epoch})


@pytest.mark.parametrize("dies_after", [3, 13], ids=["in a trial", "in the final fit"])
def test_a_killed_fit_ends_exactly_as_an_undisturbed_one(toy, tmp_path, monkeypatch, dies_after):
    monkeypatch.setattr(callbacks, "_LEAST_PAUSE", 0)
    monkeypatch.setattr(callbacks, "_PAUSE_PER_SECOND", 0)
    spec = spec_of("Noisy", width=4, batch_size={"tune": [8, 16]}, trainer={"max_epochs": 5})
    view = TrainingView(*toy, np.full(60, np.nan), None, None)
    expected = fit_one(spec, view, 0)
    checkpoints = Checkpoints(tmp_path / "last.ckpt", tuple)
    Noisy.epochs.clear()
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Noisy, "dies_after", dies_after)
        fit_one(spec, view, 0, checkpoints=checkpoints)
    Noisy.epochs.clear()
    found = fit_one(spec, view, 0, checkpoints=checkpoints)
    assert Noisy.epochs == {3: [3, 4, *range(5), *range(5)], 13: [4, 4, 3, 4]}[dies_after]
    np.testing.assert_array_equal(found.estimator.predict(toy[0]), expected.estimator.predict(toy[0]))
    assert (found.trace.trials, found.trace.reported) == (expected.trace.trials, expected.trace.reported)
    assert found.estimator.best_epoch_ == expected.estimator.best_epoch_


@pytest.mark.parametrize("precision", ["bf16-mixed", "bf16-true"])
def test_callbacks_loggers_and_mixed_precision_work_and_the_model_is_kept(toy, tmp_path, precision):
    own = [{"_target_": f"pytorch_lightning.callbacks.{name}"} for name in ("ModelCheckpoint", "LearningRateMonitor")]
    logger = {"_target_": "pytorch_lightning.loggers.CSVLogger", "save_dir": str(tmp_path)}
    trainer = {"max_epochs": 3, "precision": precision, "callbacks": own, "logger": logger}
    checkpoints = Checkpoints(tmp_path / "last.ckpt", tuple, tmp_path / "mine")
    view = TrainingView(*toy, np.full(60, np.nan), None, None)
    fit = fit_one(spec_of("Linear", width=4, trainer=trainer), view, 0, checkpoints=checkpoints)
    assert [rate for _, rate in fit.trace.reported["lr-Adam"]] == pytest.approx([0.2, 0.18, 0.162], rel=1e-2)
    assert "val_loss" in pd.read_csv(next(tmp_path.glob("**/metrics.csv")))
    assert len(list(tmp_path.glob("**/epoch=2*.ckpt"))) == 1
    assert fit.estimator.summary_ == (
        "Dropout 0.01, Linear 4×3 (15 trained weights); Adam at a learning rate of 0.2, ExponentialLR"
    )
    cdlearn.save_model(fit.estimator, tmp_path / "net.cdl")
    assert str(tmp_path).encode() not in (tmp_path / "net.cdl").read_bytes()
    loaded = cdlearn.load_model(tmp_path / "net.cdl", Linear)
    np.testing.assert_array_equal(loaded.predict(toy[0]), fit.estimator.predict(toy[0]))
