"""CDL-LD's network and loss, as a LightningModule that trains a stack of independent networks."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.nn import functional

from cdlearn._types import Array

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "softplus": lambda z: functional.softplus(z, threshold=40),
    "relu": functional.relu,
    "exp": lambda z: z.clamp(max=30).exp(),
}


def amse(alpha: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """E|target - p|^2 for p ~ Dirichlet(alpha), and its derivative in alpha. Labels are the last axis but one.

    The loss is an error term, |target - m|^2, plus a variance term, (1 - |m|^2) / (S + 1), where
    S = sum(alpha) and m = alpha / S.
    """
    strength = alpha.sum(dim=-2, keepdim=True)
    mean = alpha / strength
    miss = mean - target
    shrink = (strength + 1).reciprocal()
    variance = (1 - (mean * mean).sum(dim=-2, keepdim=True)) * shrink
    in_mean = torch.addcmul(miss, mean, shrink, value=-1)  # half the derivative in m
    in_mean -= (in_mean * mean).sum(dim=-2, keepdim=True)
    derivative = torch.addcdiv(-variance * shrink, in_mean, strength, value=2)
    return (miss * miss).sum(dim=-2, keepdim=True) + variance, derivative


class EvidenceNetworks(LightningModule):
    """Networks of one shape, each with its own rows, initial weights and order of batches.

    Adam treats every weight separately, so training them as one model changes no result, and shares
    the overhead of a step. A Lightning step is one epoch.
    """

    features: Tensor
    targets: Tensor

    def __init__(
        self,
        features: Sequence[Array],
        targets: Sequence[Array],
        seeds: Sequence[int | None],
        *,
        hidden_layers: Sequence[int],
        activation: str,
        init: str,
        learning_rate: float,
        weight_decay: float,
        batch_size: int,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.register_buffer("features", torch.from_numpy(np.concatenate(features)), persistent=False)
        self.register_buffer("targets", torch.from_numpy(np.concatenate(targets)), persistent=False)
        self.n_rows = len(features[0])
        self.batch_size = min(batch_size, self.n_rows)
        self.activation = ACTIVATIONS[activation]
        self.adam: dict[str, Any] = {"lr": learning_rate, "weight_decay": weight_decay}
        self.generators = [np.random.default_rng(seed) for seed in seeds]
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for inputs, outputs in pairwise([features[0].shape[1], *hidden_layers, targets[0].shape[1]]):
            spread = {"normal": 1.0, "scaled": inputs**-0.5, "zeros": 0.0}[init]
            draws = [spread * rng.standard_normal((outputs, inputs)) for rng in self.generators]
            self.weights.append(torch.from_numpy(np.stack(draws)))
            self.biases.append(torch.zeros(len(seeds), outputs, 1, dtype=torch.float64))
        self.losses: list[Array] = []

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), **self.adam, fused=True)

    def forward(self, features: Tensor) -> Tensor:
        """Evidence (networks, labels, rows) from features (networks, rows, features)."""
        signal = features.mT
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            signal = torch.baddbmm(bias, weight, signal.relu() if layer else signal)
        return self.activation(signal)

    def training_step(self, epoch: int) -> None:
        optimizer, parameters = self.trainer.optimizers[0], list(self.parameters())
        shape = (len(self.generators), self.batch_size, -1)
        losses = []
        for rows in self._shuffled_batches():
            evidence = self.forward(self.features.index_select(0, rows).view(shape))
            target = self.targets.index_select(0, rows).view(shape).mT
            loss, derivative = amse(evidence.detach() + 1, target)
            gradients = torch.autograd.grad(evidence, parameters, derivative / self.batch_size)
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.grad = gradient.contiguous()
            optimizer.step()
            losses.append(loss)
        self.losses.append(torch.cat(losses, dim=1).mean(dim=(1, 2)).cpu().numpy())

    def _shuffled_batches(self) -> Tensor:
        """Row numbers, a line a step. The last short batch is dropped, as in the released program."""
        n_batches = self.n_rows // self.batch_size
        orders = [
            rng.permutation(self.n_rows)[: n_batches * self.batch_size].reshape(n_batches, -1) + k * self.n_rows
            for k, rng in enumerate(self.generators)
        ]
        return torch.from_numpy(np.hstack(orders)).to(self.device)
