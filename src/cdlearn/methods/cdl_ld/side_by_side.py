"""Train several of the definition's networks at once.

At these sizes a step is mostly overhead, which they then share. `torch.vmap` runs the definition's
own `training_step` for each network, and Adam treats each weight separately, so every network takes
the steps that it would take alone.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state

from cdlearn._utils.types import Array
from cdlearn.methods._lightning import gradients_on, train
from cdlearn.methods.cdl_ld.definition import EvidenceNetwork

_BATCHES_PER_STEP = 50  # a step of Lightning's costs more than a batch

# It gets the epoch, each network's mean loss, and its mean background on the epoch's first batch.
AfterEpoch = Callable[[int, Array, Array], None]


def train_side_by_side(
    arguments: Sequence[Mapping[str, Any]],
    features: Sequence[Array],
    degrees: Sequence[Array],
    accelerator: str,
    after_epoch: AfterEpoch,
) -> list[list[Array]]:
    """Train an `EvidenceNetwork` with each set of arguments, on its own features and degrees.

    The arguments differ only in seed and weight decay, and the arrays are of one shape. For each
    network, return the first layer's weight and bias, then the second's, and so on.
    """
    sizes = features[0].shape[1], degrees[0].shape[1]
    with gradients_on():
        with torch.random.fork_rng(devices=[]):  # a new layer draws from the caller's generator
            networks = [EvidenceNetwork(*sizes, **own, dtype=torch.float64) for own in arguments]
        stack = _Stack(networks, features, degrees, after_epoch)
        train(stack, stack.n_steps, accelerator)
    stacked = [parameter.detach().cpu().numpy() for parameter in stack.parameters()]
    return [[values[place].copy() for values in stacked] for place in range(len(networks))]


class _Stack(LightningModule):
    """The first network, with every network's weights stacked along a new first axis."""

    features: Tensor
    degrees: Tensor
    decays: Tensor

    def __init__(
        self,
        networks: Sequence[EvidenceNetwork],
        features: Sequence[Array],
        degrees: Sequence[Array],
        after_epoch: AfterEpoch,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.after_epoch = after_epoch
        self.shufflers = [network.shuffled_batches for network in networks]
        self.n_rows = len(features[0])
        self.first_rows = self._hold(features, degrees)
        decays = [network.weight_decay for network in networks]
        self.register_buffer("decays", torch.tensor(decays, dtype=torch.float64))
        self.decays_differ = len(set(decays)) > 1

        self.network = networks[0]
        for name, stacked in stack_module_state(list(networks))[0].items():
            layer, _, kind = name.rpartition(".")
            setattr(self.network.get_submodule(layer), kind, nn.Parameter(stacked))
        if self.decays_differ:  # Adam takes one for all, so `_descend` adds them as it would
            self.network.weight_decay = 0

        n_batches = max(self.n_rows // self.network.batch_size, 1)
        self.epochs_per_step = math.ceil(_BATCHES_PER_STEP / n_batches)
        self.n_steps = math.ceil(self.network.epochs / self.epochs_per_step)

    def _hold(self, features: Sequence[Array], degrees: Sequence[Array]) -> Array:
        """Keep each distinct training set once, and return where each network's set starts."""
        keys = [(id(X), id(D)) for X, D in zip(features, degrees, strict=True)]
        distinct = list(dict.fromkeys(keys))
        for name, arrays in (("features", features), ("degrees", degrees)):
            rows = np.concatenate([arrays[keys.index(key)] for key in distinct])
            self.register_buffer(name, torch.from_numpy(rows))
        return self.n_rows * np.array([distinct.index(key) for key in keys])

    def configure_optimizers(self) -> Any:
        return self.network.configure_optimizers()

    def training_step(self, step: int) -> None:
        """Run one epoch, or several short ones."""
        start = step * self.epochs_per_step
        for epoch in range(start, min(start + self.epochs_per_step, self.network.epochs)):
            shuffled = np.stack([shuffle(self.n_rows) for shuffle in self.shufflers], axis=1)
            batches = torch.from_numpy(shuffled + self.first_rows[:, None]).to(self.device)
            with torch.no_grad():
                backgrounds = self._of_each_network("background", batches[0])
            losses = torch.stack([self._descend(rows) for rows in batches]).mean(dim=0)
            self.after_epoch(epoch, losses.cpu().numpy(), backgrounds.cpu().numpy())

    def _descend(self, rows: Tensor) -> Tensor:
        """Take one step of Adam, and return each network's loss before it."""
        optimizer = self.trainer.optimizers[0]
        losses = self._of_each_network("loss", rows)
        weights = list(self.parameters())
        gradients = torch.autograd.grad(losses.sum(), weights)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient.contiguous()
            if self.decays_differ:
                decays = self.decays.view(-1, *[1] * (weight.ndim - 1))
                weight.grad.addcmul_(weight.detach(), decays)
        optimizer.step()
        return losses.detach()

    def _of_each_network(self, quantity: str, rows: Tensor) -> Tensor:
        """Return each network's mean loss, or mean background, on its own line of row numbers."""

        def of_one(weights: dict[str, Tensor], x: Tensor, d: Tensor) -> Tensor:
            return functional_call(self, weights, (quantity, x, d), tie_weights=False)

        weights: dict[str, Tensor] = dict(self.named_parameters())
        x = nn.functional.embedding(rows, self.features)  # faster than indexing
        d = nn.functional.embedding(rows, self.degrees)
        if len(rows) == 1:  # vmap would take as long as the step itself
            return of_one({name: weight[0] for name, weight in weights.items()}, x[0], d[0])[None]
        return torch.vmap(of_one)(weights, x, d)

    def forward(self, quantity: str, x: Tensor, d: Tensor) -> Tensor:
        """Return one network's value, while `functional_call` has put its weights in place."""
        if quantity == "loss":
            return self.network.training_step((x, d))
        return self.network(x)[:, -1].mean()
