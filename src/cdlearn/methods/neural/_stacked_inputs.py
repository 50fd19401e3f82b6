"""The training rows of a stack of networks, and a linear layer's products with a batch of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from cdlearn._utils.types import Array
from cdlearn.methods._sparse import Matrix, ShiftedSparse


class DenseBatch(NamedTuple):
    """A batch in which each network has rows of its own."""

    rows: Tensor  # (networks, rows, inputs)

    def forward(self, weight: Tensor, bias: Tensor) -> Tensor:
        """Return a linear layer's output, of shape (networks, units, rows)."""
        return torch.baddbmm(bias, weight, self.rows.mT)

    def gradients(self, upstream: Tensor) -> tuple[Tensor, Tensor]:
        """Return the gradients in the weight and the bias, given that in the output of
        `forward`.
        """
        return torch.bmm(upstream, self.rows), upstream.sum(dim=2, keepdim=True)


class SharedBatch(NamedTuple):
    """A batch in which neighbouring networks have the same rows, so that one product serves them
    all.
    """

    rows: Tensor  # (teams, rows, inputs)
    sizes: list[int]  # how many networks each team has

    def forward(self, weight: Tensor, bias: Tensor) -> Tensor:
        """Return a linear layer's output, of shape (networks, units, rows)."""
        return self._products(weight, self.rows.mT).add_(bias)

    def gradients(self, upstream: Tensor) -> tuple[Tensor, Tensor]:
        """Return the gradients in the weight and the bias, given that in the output of
        `forward`.
        """
        return self._products(upstream, self.rows), upstream.sum(dim=2, keepdim=True)

    def _products(self, by_network: Tensor, by_team: Tensor) -> Tensor:
        n_networks, n_units, _ = by_network.shape
        heights = [n_units * size for size in self.sizes]
        products = by_network.new_empty((n_networks * n_units, by_team.shape[2]))
        parts = zip(
            by_network.flatten(0, 1).split(heights), by_team, products.split(heights), strict=True
        )
        for left, right, product in parts:
            torch.mm(left, right, out=product)
        return products.view(n_networks, n_units, -1)


class SparseBatch(NamedTuple):
    """A batch of sparse rows on the CPU, through SciPy.

    It wants the weight as (networks, inputs, outputs).
    """

    departures: sparse.csr_array  # (networks x rows, networks x inputs), a block for each network
    usual: Tensor | None  # (networks, inputs, 1), unless it is all zeros

    def forward(self, weight: Tensor, bias: Tensor) -> Tensor:
        """Return a linear layer's output, of shape (networks, units, rows)."""
        if self.usual is not None:
            bias = torch.baddbmm(bias, weight.mT, self.usual)
        return _blockwise(self.departures, weight).mT.contiguous() + bias

    def gradients(self, upstream: Tensor) -> tuple[Tensor, Tensor]:
        """Return the gradients in the weight and the bias, given that in the output of
        `forward`.
        """
        in_weight = _blockwise(self.departures.T, upstream.mT)
        in_bias = upstream.sum(dim=2, keepdim=True)
        if self.usual is not None:
            in_weight.baddbmm_(self.usual, in_bias.mT)
        return in_weight, in_bias


def _blockwise(diagonal: sparse.sparray, blocks: Tensor) -> Tensor:
    n_blocks, _, n_columns = blocks.shape
    return torch.from_numpy(diagonal @ blocks.detach().reshape(-1, n_columns).numpy()).view(
        n_blocks, -1, n_columns
    )


Batch = DenseBatch | SharedBatch | SparseBatch


class DenseInputs(nn.Module):
    """Neighbours with the same array of features and the same seed are a team: they draw the same
    batches.
    """

    features: Tensor

    def __init__(self, features: Sequence[Array], seeds: Sequence[int | None]) -> None:
        super().__init__()
        self.leaders = [
            k
            for k, seed in enumerate(seeds)
            if k == 0 or seed is None or seed != seeds[k - 1] or features[k] is not features[k - 1]
        ]
        self.sizes = np.diff([*self.leaders, len(seeds)]).tolist()
        self.n_rows = len(features[0])
        distinct = np.concatenate([features[k] for k in self.leaders])
        self.register_buffer("features", torch.from_numpy(distinct), persistent=False)

    def arrange(self, weight: Tensor) -> Tensor:
        """The weight as these batches want it, or back again."""
        return weight

    def batches(self, order: Tensor) -> Iterator[Batch]:
        """Yield each step's batch.

        `order` is (steps, networks, rows), and counts through all networks' rows.
        """
        if max(self.sizes) == 1:
            return (DenseBatch(nn.functional.embedding(rows, self.features)) for rows in order)
        starts = self.n_rows * torch.arange(len(self.leaders), device=order.device)
        by_team = order[:, self.leaders] % self.n_rows + starts[:, None]
        return (
            SharedBatch(nn.functional.embedding(rows, self.features), self.sizes)
            for rows in by_team
        )


class SparseInputs:
    """The sparse training rows of all networks, as one block-diagonal matrix."""

    def __init__(self, features: Sequence[ShiftedSparse]) -> None:
        self.departures = sparse.block_diag(
            [matrix.departures for matrix in features], format="csr"
        )
        usual = np.stack([matrix.right for matrix in features])[:, :, None]
        self.usual = torch.from_numpy(usual) if usual.any() else None

    def arrange(self, weight: Tensor) -> Tensor:
        """Transpose a weight into the form that these batches want, or back again."""
        return weight.mT.contiguous()

    def batches(self, order: Tensor) -> Iterator[Batch]:
        """Yield each step's batch. `order` has the row numbers, as (steps, networks, rows)."""
        return (SparseBatch(self.departures[rows], self.usual) for rows in order.flatten(1).numpy())


def stacked_inputs(
    features: Sequence[Matrix], seeds: Sequence[int | None]
) -> DenseInputs | SparseInputs:
    """The matrices are all of one kind."""
    dense = [matrix for matrix in features if isinstance(matrix, np.ndarray)]
    if dense:
        return DenseInputs(dense, seeds)
    return SparseInputs([m for m in features if isinstance(m, ShiftedSparse)])
