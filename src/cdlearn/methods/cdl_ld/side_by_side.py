"""Train several of the definition's networks at once.

At these sizes a step is mostly overhead, which they then share. Each linear layer gets a first axis
for the networks, and `torch.vmap` runs the definition's own `loss` on each one's batch. Adam treats
each weight separately, so every network takes the steps that it would take alone.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from pytorch_lightning import LightningModule
from scipy import sparse
from torch import Tensor, nn

from cdlearn._utils.arrays import Array
from cdlearn._utils.devices import device_for
from cdlearn.methods._lightning import gradients_on, train
from cdlearn.methods._sparse import ShiftedSparse, compact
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
        stack = _Stack(networks, features, degrees, after_epoch, device_for(accelerator) == "cpu")
        train(stack, stack.n_steps, accelerator)
    layers = [layer for layer in stack.modules() if isinstance(layer, _Linears)]
    return [
        [values for layer in layers for values in layer.of_network(place)]
        for place in range(len(networks))
    ]


class _SparseBatch(NamedTuple):
    """A batch for each network, as each feature's usual value and the rows' departures from it."""

    usual: Tensor | None  # (networks, 1, features), unless it is all zeros
    departures: sparse.csr_array  # a block on the diagonal for each network


class _SparseProduct(torch.autograd.Function):
    """Let autograd follow SciPy's product, which is several times as fast as PyTorch's own."""

    @staticmethod
    def forward(context: Any, matrix: sparse.csr_array, weight: Tensor) -> Tensor:
        context.matrix = matrix
        return torch.from_numpy(matrix @ weight.detach().numpy())

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[None, Tensor]:
        return None, torch.from_numpy(context.matrix.T @ upstream.numpy())


class _Linears(nn.Module):
    """The same linear layer of every network, for their batches one below the other."""

    def __init__(self, layers: Sequence[nn.Linear]) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.stack([layer.weight.detach().T for layer in layers]))
        self.bias = nn.Parameter(torch.stack([layer.bias.detach()[None] for layer in layers]))

    def forward(self, x: Tensor | _SparseBatch) -> Tensor:
        by_network = (len(self.weight), -1)
        if isinstance(x, Tensor):
            outputs = torch.baddbmm(self.bias, x.unflatten(0, by_network), self.weight)
        else:
            products = _SparseProduct.apply(x.departures, self.weight.flatten(end_dim=1))
            usual = self.bias if x.usual is None else torch.baddbmm(self.bias, x.usual, self.weight)
            outputs = usual + products.unflatten(0, by_network)
        return outputs.flatten(end_dim=1)

    def of_network(self, place: int) -> list[Array]:
        """Return one network's weight and bias, as `nn.Linear` has them."""
        parts = self.weight[place].T, self.bias[place, 0]
        return [part.detach().cpu().numpy().copy() for part in parts]


class _Stack(LightningModule):
    """The first network, with every network's layers in place of its own."""

    features: Tensor
    shifts: Tensor
    degrees: Tensor
    decays: Tensor

    def __init__(
        self,
        networks: Sequence[EvidenceNetwork],
        features: Sequence[Array],
        degrees: Sequence[Array],
        after_epoch: AfterEpoch,
        is_on_cpu: bool,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.after_epoch = after_epoch
        self.shufflers = [network.shuffled_batches for network in networks]
        self.network = networks[0]
        self.n_rows = len(features[0])
        self.first_rows = self.n_rows * np.arange(len(networks))
        self.register_buffer("degrees", self.network.aims(torch.tensor(np.concatenate(degrees))))
        self.sparse_rows = _as_sparse(features) if is_on_cpu else None
        if self.sparse_rows is None:
            self._hold_once(features)
        decays = [network.weight_decay for network in networks]
        self.register_buffer("decays", torch.tensor(decays, dtype=torch.float64).view(-1, 1, 1))
        self.decays_differ = len(set(decays)) > 1
        if self.decays_differ:  # Adam takes one for all, so `_descend` adds them as it would
            self.network.weight_decay = 0
        alike = zip(*(network.network.children() for network in networks), strict=True)
        self.network.network = nn.Sequential(
            *(_Linears(same) if isinstance(same[0], nn.Linear) else same[0] for same in alike)
        )
        n_batches = max(self.n_rows // self.network.batch_size, 1)
        self.epochs_per_step = math.ceil(_BATCHES_PER_STEP / n_batches)
        self.n_steps = math.ceil(self.network.epochs / self.epochs_per_step)

    def _hold_once(self, features: Sequence[Array]) -> None:
        """Keep each distinct array once, with the shift from each network's rows to those."""
        distinct = {id(X): X for X in features}
        starts = self.n_rows * np.array([list(distinct).index(id(X)) for X in features])
        self.register_buffer("features", torch.from_numpy(np.concatenate([*distinct.values()])))
        self.register_buffer("shifts", torch.from_numpy(starts - self.first_rows)[:, None])

    def configure_optimizers(self) -> Any:
        return self.network.configure_optimizers()

    def training_step(self, step: int) -> None:
        """Run one epoch, or several short ones."""
        start = step * self.epochs_per_step
        for epoch in range(start, min(start + self.epochs_per_step, self.network.epochs)):
            shuffled = np.stack([shuffle(self.n_rows) for shuffle in self.shufflers], axis=1)
            rows = shuffled + self.first_rows[:, None]
            with torch.no_grad():
                concentrations = self.network(next(self._features_of(rows[:1])))
            backgrounds = self._by_network(concentrations[:, -1]).mean(dim=1)
            degrees = self.degrees[torch.from_numpy(rows).to(self.device)]
            losses = torch.stack(list(map(self._descend, self._features_of(rows), degrees)))
            self.after_epoch(epoch, losses.mean(dim=0).cpu().numpy(), backgrounds.cpu().numpy())

    def _descend(self, x: Any, d: Tensor) -> Tensor:
        """Take one step of Adam, and return each network's loss before it."""
        alpha = self.network.evidence(x) + 1
        if len(d) == 1:  # one network needs no vmap, which adds to every step
            losses = self.network.loss(alpha, d[0]).mean()[None]
        else:
            losses = torch.vmap(self.network.loss)(self._by_network(alpha), d).mean(dim=1)
        optimizer = self.trainer.optimizers[0]
        weights = optimizer.param_groups[0]["params"]
        gradients = torch.autograd.grad(losses.sum(), weights)
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = gradient.contiguous()
            if self.decays_differ:
                weight.grad.addcmul_(weight.detach(), self.decays)
        optimizer.step()
        return losses.detach()

    def _by_network(self, values: Tensor) -> Tensor:
        return values.unflatten(0, (len(self.first_rows), -1))

    def _features_of(self, rows: Array) -> Iterator[Any]:
        """Yield each step's features. `rows` has their numbers, as (steps, networks, rows)."""
        if self.sparse_rows is None:
            for of_step in torch.from_numpy(rows).to(self.device) + self.shifts:
                yield self.features.index_select(0, of_step.flatten())
            return
        usual, departures = self.sparse_rows
        epoch = departures[rows.ravel()]  # SciPy's indexing is slow to start, so it is used once
        size = rows[0].size
        for first in range(0, rows.size, size):
            starts = epoch.indptr[first : first + size + 1]
            cells = slice(starts[0], starts[-1])
            parts = epoch.data[cells], epoch.indices[cells], starts - starts[0]
            yield _SparseBatch(usual, sparse.csr_array(parts, shape=(size, epoch.shape[1])))


def _as_sparse(features: Sequence[Array]) -> _SparseBatch | None:
    """Return all rows of all networks as one batch, if the features are such as word counts."""
    distinct = {id(X): X for X in features}
    compacted = {key: compact(X) for key, X in distinct.items()}
    shifted = [matrix for X in features if isinstance(matrix := compacted[id(X)], ShiftedSparse)]
    if len(shifted) < len(features):
        return None
    usual = torch.from_numpy(np.stack([matrix.right for matrix in shifted]))[:, None]
    departures = sparse.block_diag([matrix.departures for matrix in shifted], format="csr")
    return _SparseBatch(usual if usual.any() else None, departures)
