"""CDL-LD's network and loss, as a LightningModule that trains a stack of independent networks."""

import math
from collections.abc import Callable, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from cdlearn._utils.types import Array
from cdlearn.methods._sparse import Matrix
from cdlearn.methods.neural._stacked_inputs import Batch, DenseBatch, stacked_inputs

_BATCHES_PER_STEP = 50


def _softplus(z: Tensor) -> tuple[Tensor, Tensor]:
    """Return softplus(z) and its derivative from one exponential. Above 40, softplus(z) is z to the
    last bit.
    """
    odds = z.clamp(max=40).exp_()
    total = odds + 1
    return torch.maximum(total.log(), z), odds.div_(total)


# Each gives the evidence and its derivative.
ACTIVATIONS: dict[str, Callable[[Tensor], tuple[Tensor, Tensor]]] = {
    "softplus": _softplus,
    "relu": lambda z: (z.relu(), z > 0),
    "exp": lambda z: (evidence := z.clamp(max=30).exp(), evidence * (z <= 30)),
}


def amse(alpha: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """E|target - p|^2 for p ~ Dirichlet(alpha), and its derivative in alpha. Labels are the last
    axis but one.

    The loss is an error term, |target - m|^2, plus a variance term, (1 - |m|^2) / (S + 1), where
    S = sum(alpha) and m = alpha / S.
    """
    strength = alpha.sum(dim=-2, keepdim=True)
    mean = alpha / strength
    miss = mean - target
    shrink = (strength + 1).reciprocal_()
    variance = (1 - (mean * mean).sum(dim=-2, keepdim=True)).mul_(shrink)
    in_mean = torch.addcmul(miss, mean, shrink, value=-1)  # half the derivative in m
    in_mean -= (in_mean * mean).sum(dim=-2, keepdim=True)
    derivative = torch.addcdiv(-variance * shrink, in_mean, strength, value=2)
    return (miss * miss).sum(dim=-2, keepdim=True) + variance, derivative


class EvidenceNetworks(LightningModule):
    """Networks of one shape, each with its own rows, initial weights and order of batches.

    Adam treats every weight separately, so training them as one model changes no result, and shares
    the overhead of an update. A Lightning step is one epoch, or several short ones. Gradients are
    written out, since at these sizes autograd's bookkeeping would outweigh them. Signals are
    (networks, units, rows).
    """

    targets: Tensor
    decays: Tensor

    def __init__(
        self,
        features: Sequence[Matrix],
        targets: Sequence[Array],
        seeds: Sequence[int | None],
        *,
        hidden_layers: Sequence[int],
        activation: str,
        init: str,
        learning_rate: float,
        weight_decays: Sequence[float],
        batch_size: int,
        epochs: int,
        after_epoch: Callable[[int, Array, Array], None],
    ) -> None:
        """`after_epoch` gets the epoch, and each network's mean loss and mean background on its
        batches.
        """
        super().__init__()
        self.after_epoch = after_epoch
        self.automatic_optimization = False
        self.inputs = stacked_inputs(features, seeds)
        self.register_buffer("targets", torch.from_numpy(np.concatenate(targets)), persistent=False)
        self.n_rows = len(features[0])
        self.batch_size = min(batch_size, self.n_rows)
        self.epochs = epochs
        self.epochs_per_step = math.ceil(_BATCHES_PER_STEP / (self.n_rows // self.batch_size))
        self.activation = ACTIVATIONS[activation]
        self.adam: dict[str, Any] = {"lr": learning_rate, "weight_decay": weight_decays[0]}
        # Adam takes one decay for all, so unequal ones are added to the gradients, as it would add
        # them.
        self.decays_differ = len(set(weight_decays)) > 1
        self.register_buffer(
            "decays",
            torch.tensor(weight_decays, dtype=torch.float64)[:, None, None],
            persistent=False,
        )
        if self.decays_differ:
            self.adam["weight_decay"] = 0
        self.generators = [np.random.default_rng(seed) for seed in seeds]
        self.weights = nn.ParameterList()
        self.biases = nn.ParameterList()
        for inputs, outputs in pairwise(
            [features[0].shape[1], *hidden_layers, targets[0].shape[1]]
        ):
            spread = {"normal": 1.0, "scaled": inputs**-0.5, "zeros": 0.0}[init]
            draws = [spread * rng.standard_normal((outputs, inputs)) for rng in self.generators]
            self.weights.append(torch.from_numpy(np.stack(draws)))
            self.biases.append(torch.zeros(len(seeds), outputs, 1, dtype=torch.float64))
        self.weights[0] = self.inputs.arrange(self.weights[0].detach())
        self.losses: list[Array] = []

    def learned(self) -> tuple[list[Array], list[Array]]:
        """Return each layer's weights (networks, outputs, inputs) and biases (networks,
        outputs).
        """
        first, *others = (weight.detach().cpu() for weight in self.weights)
        weights = [weight.numpy() for weight in (self.inputs.arrange(first), *others)]
        return weights, [bias.detach().cpu().numpy()[:, :, 0] for bias in self.biases]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """Return one Adam for all networks."""
        return torch.optim.Adam(self.parameters(), **self.adam, fused=True)

    @property
    def n_steps(self) -> int:
        """How many Lightning steps all epochs take."""
        return math.ceil(self.epochs / self.epochs_per_step)

    @torch.inference_mode()
    def training_step(self, step: int) -> None:
        """Run one epoch, or several short ones."""
        optimizer = self.trainer.optimizers[0]
        layers = list(zip(self.weights, self.biases, strict=True))
        for _ in range(min(self.epochs_per_step, self.epochs - len(self.losses))):
            order = self._shuffled_batches()
            outcomes = []
            for batch, rows in zip(self.inputs.batches(order), order, strict=True):
                target = nn.functional.embedding(rows, self.targets).mT
                outcomes.append(self._set_gradients(layers, batch, target))
                optimizer.step()
            losses, strengths = zip(*outcomes, strict=True)
            backgrounds = self.targets.shape[1] / torch.stack(strengths)
            self.losses.append(torch.cat(losses, dim=1).mean(dim=(1, 2)).cpu().numpy())
            self.after_epoch(
                len(self.losses) - 1, self.losses[-1], backgrounds.mean(dim=(0, 2)).cpu().numpy()
            )

    def _set_gradients(
        self, layers: list[tuple[Tensor, Tensor]], batch: Batch, target: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Backpropagate the mean loss of each network's batch.

        Return each row's loss and Dirichlet strength.
        """
        signal = batch.forward(*layers[0])
        hidden = []
        for layer in layers[1:]:
            hidden.append(DenseBatch(signal.relu().mT))
            signal = hidden[-1].forward(*layer)
        evidence, slope = self.activation(signal)
        alpha = evidence.add_(1)
        loss, upstream = amse(alpha, target)
        upstream.mul_(slope).div_(self.batch_size)
        for (weight, bias), inputs in zip(layers[:0:-1], reversed(hidden), strict=True):
            weight.grad, bias.grad = inputs.gradients(upstream)
            upstream = (weight.mT @ upstream) * (inputs.rows.mT > 0)
        first_weight, first_bias = layers[0]
        first_weight.grad, first_bias.grad = batch.gradients(upstream)
        if self.decays_differ:
            for parameter in chain(*layers):
                parameter.grad.addcmul_(parameter, self.decays)  # type: ignore[union-attr]
        return loss, alpha.sum(dim=1)

    def _shuffled_batches(self) -> Tensor:
        """Row numbers, as (steps, networks, rows).

        The last short batch is dropped, as in the released program.
        """
        n_batches = self.n_rows // self.batch_size
        orders = [
            rng.permutation(self.n_rows)[: n_batches * self.batch_size].reshape(n_batches, -1)
            + k * self.n_rows
            for k, rng in enumerate(self.generators)
        ]
        return torch.from_numpy(np.stack(orders, axis=1)).to(self.device)
