from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy.special import softmax

from cdlearn import CDLLD, BackgroundWarning, EvidenceNetwork, InputError, Network, amse, load_model, save_model
from cdlearn.experiment.compose import compose
from cdlearn.experiment.settings import Experiment
from cdlearn.methods._context import listening
from cdlearn.methods.cdl_ld import definition, estimator
from cdlearn.methods.mlp import MLP
from cdlearn.methods.references import Untrained
from cdlearn.paper import audit
from cdlearn.training.fitting import fit_one
from cdlearn.training.specification import MethodSpec
from cdlearn.training.views import TrainingView

pytestmark = pytest.mark.filterwarnings("ignore::cdlearn.BackgroundWarning")


def row(values):
    return torch.tensor([values], dtype=torch.float64)


@pytest.mark.parametrize(
    ("target", "alpha", "value"),
    [
        ([0.2, 0.3, 0.5], [2, 3, 5], 0.056364),
        ([1, 0, 0], [1, 1, 1], 0.833333),
        ([0.2, 0.32, 0.08, 0.14, 0.16, 0.1], [2.2, 2.92, 1.48, 1.84, 1.96, 1.6], 0.072718),
        ([1, 0], [1, 99], 1.960396),
        ([0.7, 0.2, 0.1], [1, 1, 1], 0.373333),
    ],
)
def test_loss_against_monte_carlo_and_finite_differences(target, alpha, value):
    draws = ((np.random.default_rng(0).dirichlet(alpha, 200_000) - target) ** 2).sum(axis=1)
    loss = amse(row(alpha), row(target))
    assert loss.item() == pytest.approx(draws.mean(), abs=4 * draws.std() / len(draws) ** 0.5)
    assert loss.item() == pytest.approx(value, abs=1e-6)
    assert audit.expected_loss(np.array(alpha), np.array(target)).total == pytest.approx(value, abs=1e-6)
    assert torch.autograd.gradcheck(amse, (row(alpha).requires_grad_(), row(target)))


@pytest.mark.parametrize("hidden", [(), (5, 4)])
@pytest.mark.parametrize("activation", ["softplus", "relu", "exp"])
@pytest.mark.slow
def test_training_equals_a_plain_pytorch_loop(toy, activation, hidden):
    X, D = toy
    rng, layers = np.random.default_rng(3), []
    for inputs, outputs in pairwise([X.shape[1], *hidden, 3]):
        layer = torch.nn.Linear(inputs, outputs).double()
        layer.weight.data = torch.tensor(rng.standard_normal((outputs, inputs)))
        layer.bias.data.zero_()
        layers += [layer, torch.nn.ReLU()]
    network = torch.nn.Sequential(*layers[:-1])
    finish = {"softplus": torch.nn.Softplus(threshold=40), "relu": torch.relu, "exp": lambda z: z.clamp(max=30).exp()}
    optimizer, curve = torch.optim.Adam(network.parameters(), lr=0.01, weight_decay=0.1), []
    for _ in range(30):
        for rows in rng.permutation(60)[:50].reshape(2, 25):
            alpha = finish[activation](network(torch.tensor(X[rows]))) + 1
            S = alpha.sum(dim=1, keepdim=True)
            terms = (torch.tensor(softmax(D[rows], axis=1)) - alpha / S) ** 2 + alpha * (S - alpha) / (S**2 * (S + 1))
            optimizer.zero_grad()
            terms.sum(dim=1).mean().backward()
            optimizer.step()
            curve.append(terms.sum().item() / 25)
    recipe = {"targets": "softmax", "init": "normal", "scaling": "none", "weight_decay": 0.1, "batch_size": 25}
    model = CDLLD(**recipe, activation=activation, hidden_layers=hidden, epochs=30, random_state=3).fit(X, D)
    for weight, bias, layer in zip(model.weights_, model.biases_, layers[::2], strict=True):
        np.testing.assert_allclose(weight, layer.weight.detach(), atol=1e-9)
        np.testing.assert_allclose(bias, layer.bias.detach(), atol=1e-9)
    np.testing.assert_allclose(model.loss_curve_, np.reshape(curve, (30, 2)).mean(axis=1))


@pytest.mark.parametrize("activation", ["softplus", "relu", "exp"])
def test_outputs_follow_the_slides(toy, activation):
    X, D = toy
    model = CDLLD(activation=activation, hidden_layers=(8,), epochs=100, batch_size=60, random_state=0).fit(X, D)
    evidence, concentration = model.predict_evidence(X), model.predict_concentration(X)
    strength = evidence.sum(axis=1, keepdims=True) + 3
    assert evidence.min() >= 0
    np.testing.assert_allclose(concentration, np.c_[evidence, np.full(60, 3)] / strength)
    np.testing.assert_allclose(model.predict(X), concentration[:, :3] + concentration[:, 3:] / 3)
    assert audit.expected_loss(evidence + 1, D).total.mean() == pytest.approx(model.loss_curve_[-1], rel=0.05)
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 2


@pytest.mark.parametrize("room", [1e9, 1e4])
@pytest.mark.slow
def test_a_stack_equals_separate_fits(toy, words, monkeypatch, room):
    """The models differ in their number of rows."""
    monkeypatch.setattr(estimator, "_STACK_BYTES", room)
    dense = np.tile(toy[0], 50)
    parts = [slice(0, 50), slice(1, 51), slice(2, 50), slice(3, 53)]
    data = [(X[rows], toy[1][rows]) for rows in parts for X in (words, dense)]
    models = [CDLLD(hidden_layers=(5,), batch_size=16, random_state=seed) for seed in range(8)]
    CDLLD._fit_stack(models, data)
    for model, (X, D) in zip(models, data, strict=True):
        alone = CDLLD(**model.get_params()).fit(X, D)
        np.testing.assert_allclose(model.predict_concentration(X), alone.predict_concentration(X), atol=1e-12)


@pytest.mark.parametrize("scaling", ["none", "standard"])
def test_sparse_features_take_the_definitions_steps(toy, words, scaling):
    settings = {"batch_size": 16, "scaling": scaling}
    models = [CDLLD(**settings, random_state=seed) for seed in range(3)]
    data = [(words[seed : seed + 50], toy[1][seed : seed + 50]) for seed in range(3)]
    CDLLD._fit_stack(models, data)
    plain = Network(EvidenceNetwork, **settings, random_state=2).fit(*data[2])
    np.testing.assert_allclose(models[2].predict_concentration(words), plain.predict_concentration(words), atol=1e-4)


def test_models_that_share_their_rows_equal_separate_fits(toy):
    first, second = toy, (toy[0][::-1].copy(), toy[1])
    members = [(first, 0, 0.1), (first, 0, 0.0), (first, 1, 0.1), (second, 1, 0.1), (second, 1, 0.3), (second, 1, 0.0)]
    models = [CDLLD(hidden_layers=(5,), batch_size=16, random_state=s, weight_decay=decay) for _, s, decay in members]
    CDLLD._fit_stack(models, [data for data, _, _ in members])
    for model, ((X, D), _, _) in zip(models, members, strict=True):
        np.testing.assert_allclose(model.predict(X), CDLLD(**model.get_params()).fit(X, D).predict(X), atol=1e-12)


@pytest.mark.parametrize(("activation", "background"), [("softplus", 0.590616), ("relu", 1)])
def test_collapsed_evidence_warns(toy, activation, background):
    with pytest.warns(BackgroundWarning, match="constant"):
        model = CDLLD(init="zeros", epochs=0, activation=activation).fit(*toy)
    np.testing.assert_allclose(model.predict_concentration(toy[0])[:, -1], background, atol=1e-6)
    np.testing.assert_allclose(Untrained().fit(*toy).predict_concentration(toy[0])[:, -1], 0.590616, atol=1e-6)


@pytest.mark.filterwarnings("error::cdlearn.BackgroundWarning")
@pytest.mark.parametrize(
    "change", [{"weight_decay": 0.1}, {"learning_rate": 0.1}, {"targets": "softmax"}, {"random_state": 1}]
)
def test_settings_have_an_effect(toy, change):
    base = CDLLD(weight_decay=0, random_state=0)
    before = base.fit(*toy).weights_[0]
    assert np.abs(base.set_params(**change).fit(*toy).weights_[0] - before).max() > 1e-3


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_missing_gpu_is_named(toy):
    with pytest.raises(InputError, match="no CUDA device"):
        CDLLD(accelerator="gpu").fit(*toy)


def test_counter_examples_to_the_bound():
    claimed, actual = zip(*(example[1:] for example in audit.violations()), strict=True)
    assert claimed == pytest.approx([1, 0.005952, 1.041667], abs=1e-6)
    assert actual == pytest.approx([1.9602, 5 / 42, 1.96], abs=1e-6)
    assert audit.confidence_term(171) == pytest.approx(0.312, abs=5e-4)


def test_the_loss_always_favours_a_smaller_background():
    y = np.array([0.2, 0.32, 0.08, 0.14, 0.16, 0.1])
    losses = [audit.expected_loss(y * 6 / background, y).total for background in (0.4, 0.1, 0.01)]
    assert losses == pytest.approx([0.04975, 0.01305, 0.00132], abs=1e-5)


def test_the_reported_background_is_that_of_the_weights_so_far(toy):
    """With one batch an epoch, the third epoch's batch meets the weights that two epochs leave."""
    reported = []
    with listening(lambda step, values, model: reported.append(values["mean_background"])):
        CDLLD(epochs=3, batch_size=60, random_state=0).fit(*toy)
    after_two = CDLLD(epochs=2, batch_size=60, random_state=0).fit(*toy).predict_concentration(toy[0])
    assert reported[2] == pytest.approx(after_two[:, -1].mean())


class Unchanged(EvidenceNetwork):
    def __init__(self, *sizes, weight=0.0, **recipe):
        super().__init__(*sizes, **recipe)
        self.weight = weight

    def loss(self, alpha, d):
        return amse(alpha, d) + self.weight * alpha.sum(dim=1).log()


class Anchored(EvidenceNetwork):
    def loss(self, alpha, d, background):
        known = ~background.isnan()
        miss = alpha.shape[1] / alpha.sum(dim=1) - background.nan_to_num()
        return amse(alpha, d) + 100 * known * miss**2


class OtherReadOut(EvidenceNetwork):
    def forward(self, x):
        return torch.tensor([[0.1, 0.2, 0.4, 0.3]]).expand(len(x), 4)


class OtherNetwork(EvidenceNetwork):
    def __init__(self, n_features, n_labels):
        super().__init__(n_features, n_labels, epochs=60)
        self.network = torch.nn.Sequential(
            torch.nn.Linear(n_features, 16), torch.nn.Tanh(), torch.nn.Linear(16, n_labels)
        )


@pytest.mark.parametrize("name", ["paper", "ldl"])
@pytest.mark.slow
def test_a_subclass_that_changes_nothing_predicts_as_cdl_ld(toy, name):
    """Lightning's own loop takes the steps of the stack: under the released recipe, and after a search."""
    mine = f"+method.mine={{like:cdl_ld,_target_:{__name__}.Unchanged}}"
    methods = Experiment.from_config(compose([f"experiment={name}", mine, "method.cdl_ld.batch_size=16"])).methods
    view = TrainingView(*toy, np.full(60, np.nan), None, None)
    ours, theirs = (fit_one(methods[id].spec.on_dataset("sja_c"), view, 3) for id in ("cdl_ld", "mine"))
    assert ours.chosen == theirs.chosen
    np.testing.assert_allclose(theirs.estimator.loss_curve_, ours.estimator.loss_curve_, atol=1e-5)
    for read_out in ("predict", "predict_concentration"):
        np.testing.assert_allclose(*(getattr(fit.estimator, read_out)(toy[0]) for fit in (ours, theirs)), atol=1e-5)


def test_the_loss_that_one_reads_is_the_loss_that_trains(toy, monkeypatch):
    """Also in a stack, and for a term that looks across the rows of a batch."""

    def backgrounds():
        models = [CDLLD(batch_size=20, random_state=seed) for seed in (0, 1)]
        CDLLD._fit_stack(models, [toy, toy])
        plain = Network(EvidenceNetwork, batch_size=20, random_state=1).fit(*toy)
        stacked, alone = (model.predict_concentration(toy[0])[:, -1] for model in (models[1], plain))
        np.testing.assert_allclose(stacked, alone, atol=1e-5)
        return stacked.mean()

    before = backgrounds()
    monkeypatch.setattr(definition, "amse", lambda alpha, d: amse(alpha, d) + alpha.mean() ** 2)
    assert backgrounds() > before + 0.1


def test_a_subclass_changes_the_loss_and_is_kept(toy, tmp_path):
    plain, doubting = (Network(Unchanged, {"weight": weight}, random_state=0).fit(*toy) for weight in (0, 1))
    assert (
        doubting.predict_concentration(toy[0])[:, -1].mean() > plain.predict_concentration(toy[0])[:, -1].mean() + 0.02
    )
    for model, allow in ((doubting, Unchanged), (Network(EvidenceNetwork).fit(*toy), None)):
        save_model(model, tmp_path / "model.cdl")
        np.testing.assert_array_equal(load_model(tmp_path / "model.cdl", allow).predict(toy[0]), model.predict(toy[0]))


@pytest.mark.parametrize("level", [0.2, 0.8])
def test_a_subclass_learns_the_background_from_anchors(toy, level):
    anchors = np.where(np.arange(60) % 3, np.nan, level)
    spec = MethodSpec({"_target_": f"{__name__}.Anchored", "epochs": 100, "learning_rate": 0.1})
    model = fit_one(spec, TrainingView(*toy, anchors, None, None), 0).estimator
    assert model.predict_concentration(toy[0])[::3, -1].mean() == pytest.approx(level, abs=0.03)


def test_a_subclass_changes_the_read_out_or_the_network(toy):
    np.testing.assert_allclose(Network(OtherReadOut).fit(*toy).predict(toy[0])[0], [0.2, 0.3, 0.5], atol=1e-6)
    model = Network(OtherNetwork, random_state=0).fit(*toy)
    assert (len(model.loss_curve_), model.weights_["network.0.weight"].shape) == (60, (16, 4))
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 2


def test_an_evidential_mlp_is_read_as_the_dirichlets_mean(toy):
    model = Network(MLP, {"loss": "amse"}, scaling="none", trainer={"max_epochs": 2}).fit(*toy)
    alpha = torch.nn.functional.softplus(model.module_.layers(torch.tensor(toy[0]).float())).detach() + 1
    np.testing.assert_allclose(model.predict(toy[0]), alpha / alpha.sum(dim=1, keepdim=True), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"targets": "sofmax"}, "targets must be"),
        ({"wieght": 1}, "Did you mean 'weight'"),
        ({"with_background": True}, "no effect"),
        ({"patience": 3}, "no effect"),
        ({"epochs": 3, "trainer": {"max_epochs": 5}}, "no effect"),
    ],
)
def test_a_subclass_is_checked_before_it_trains(settings, message):
    with pytest.raises(InputError, match=message):
        MethodSpec({"_target_": f"{__name__}.Unchanged", **settings}).check()
