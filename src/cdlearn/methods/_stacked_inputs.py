"""The training rows of a stack of networks, and a linear layer's products with a batch of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from cdlearn._types import Array
from cdlearn.methods._sparse import Matrix, ShiftedSparse


class DenseBatch(NamedTuple):
    rows: Tensor  # (networks, rows, inputs)

    def forward(self, weight: Tensor, bias: Tensor) -> Tensor:
        return torch.baddbmm(bias, weight, self.rows.mT)

    def gradients(self, upstream: Tensor) -> tuple[Tensor, Tensor]:
        """In the weight and the bias, given that in the output of `forward`."""
        return torch.bmm(upstream, self.rows), upstream.sum(dim=2, keepdim=True)


class SparseBatch(NamedTuple):
    """The same on the CPU, through SciPy. It wants the weight transposed: (networks, inputs, outputs)."""

    departures: sparse.csr_array  # (networks x rows, networks x inputs), a block for each network
    usual: Tensor | None  # (networks, inputs, 1), unless it is all zeros

    def forward(self, weight: Tensor, bias: Tensor) -> Tensor:
        if self.usual is not None:
            bias = torch.baddbmm(bias, weight.mT, self.usual)
        return _blockwise(self.departures, weight).mT.contiguous() + bias

    def gradients(self, upstream: Tensor) -> tuple[Tensor, Tensor]:
        in_weight, in_bias = _blockwise(self.departures.T, upstream.mT), upstream.sum(dim=2, keepdim=True)
        if self.usual is not None:
            in_weight.baddbmm_(self.usual, in_bias.mT)
        return in_weight, in_bias


def _blockwise(diagonal: sparse.sparray, blocks: Tensor) -> Tensor:
    n_blocks, _, n_columns = blocks.shape
    return torch.from_numpy(diagonal @ blocks.detach().reshape(-1, n_columns).numpy()).view(n_blocks, -1, n_columns)


Batch = DenseBatch | SparseBatch


class DenseInputs(nn.Module):
    features: Tensor

    def __init__(self, features: Sequence[Array]) -> None:
        super().__init__()
        self.register_buffer("features", torch.from_numpy(np.concatenate(features)), persistent=False)

    def arrange(self, weight: Tensor) -> Tensor:
        """The weight as these batches want it, or back again."""
        return weight

    def batches(self, order: Tensor) -> Iterator[Batch]:
        """`order` is (steps, networks, rows), and counts through the rows of all networks."""
        return (DenseBatch(nn.functional.embedding(rows, self.features)) for rows in order)


class SparseInputs:
    def __init__(self, features: Sequence[ShiftedSparse]) -> None:
        self.departures = sparse.block_diag([matrix.departures for matrix in features], format="csr")
        usual = np.stack([matrix.right for matrix in features])[:, :, None]
        self.usual = torch.from_numpy(usual) if usual.any() else None

    def arrange(self, weight: Tensor) -> Tensor:
        return weight.mT.contiguous()

    def batches(self, order: Tensor) -> Iterator[Batch]:
        return (SparseBatch(self.departures[rows], self.usual) for rows in order.flatten(1).numpy())


def stacked_inputs(features: Sequence[Matrix]) -> DenseInputs | SparseInputs:
    """The matrices are all of one kind."""
    dense = [matrix for matrix in features if isinstance(matrix, np.ndarray)]
    return DenseInputs(dense) if dense else SparseInputs([m for m in features if isinstance(m, ShiftedSparse)])
