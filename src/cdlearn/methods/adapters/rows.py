"""The rows that a LightningModule is shown, as a PyTorch Dataset, and the usual loaders of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from PIL.Image import Image
from torch import Tensor
from torch.utils.data import BatchSampler, DataLoader, Dataset, RandomSampler, SequentialSampler
from torch.utils.data._utils.collate import collate, default_collate_fn_map

from cdlearn._utils.arrays import Array


@dataclass(frozen=True, eq=False)
class Rows(Dataset[Any]):
    """A Dataset whose rows are (x, d), or (x, d, background). Rows to predict are x alone.

    x is a row of `features`, or one of the `items`, or a pair of an item and its features.
    """

    features: Tensor | None
    items: Array | None  # texts, or the paths of pictures
    targets: tuple[Tensor, ...] = ()
    transforms: tuple[Callable[[Any], Any], ...] = ()

    @classmethod
    def of(
        cls,
        features: Array | None,
        items: Array | None,
        targets: Sequence[Array],
        dtype: torch.dtype,
    ) -> Self:
        """Make them from arrays."""
        return cls(
            None if features is None else torch.tensor(features, dtype=dtype),
            items,
            tuple(torch.tensor(column, dtype=dtype) for column in targets),
        )

    def map(self, transform: Callable[[Any], Any]) -> Self:
        """Return rows whose item, or else whose features, go through this as they are read."""
        return replace(self, transforms=(*self.transforms, transform))

    def take(self, rows: Array) -> Self:
        """Return a copy of some rows, which holds nothing of the others."""
        return replace(
            self,
            features=None if self.features is None else self.features[rows],
            items=None if self.items is None else self.items[rows],
            targets=tuple(column[rows] for column in self.targets),
        )

    @property
    def _inputs(self) -> Any:
        return self.features if self.items is None else self.items

    def __len__(self) -> int:
        return len(self._inputs)

    def __getitem__(self, row: Any) -> Any:
        x = self._inputs[row]
        for transform in self.transforms:
            x = transform(x)
        if self.items is not None and self.features is not None:
            x = x, self.features[row]
        return (x, *(column[row] for column in self.targets)) if self.targets else x


def loader_of(rows: Rows, batch_size: int, shuffle: bool = False) -> DataLoader[Any]:
    """Return a loader in whose batches tensors are stacked, and texts and pictures are lists."""
    # Batch normalisation refuses a batch of one row.
    lone_row = shuffle and len(rows) > batch_size and len(rows) % batch_size == 1
    order = RandomSampler(rows) if shuffle else SequentialSampler(rows)
    batches = BatchSampler(order, batch_size, drop_last=lone_row)
    if rows.items is None:
        # Collating single rows takes longer than a small network's step, so index whole batches.
        return DataLoader(rows, sampler=batches, batch_size=None)
    return DataLoader(rows, batch_sampler=batches, collate_fn=_collated)


def _collated(batch: list[Any]) -> Any:
    def as_list(values: Sequence[Any], **more: Any) -> list[Any]:
        return list(values)

    return collate(batch, collate_fn_map=default_collate_fn_map | {str: as_list, Image: as_list})


def loader_by_recipe(rows: Rows, module: Any) -> DataLoader[Any]:
    """Return a loader that asks an `EvidenceNetwork` for each epoch's batches."""
    return DataLoader(rows, sampler=_OwnBatches(module, len(rows)), batch_size=None)


class _OwnBatches:
    def __init__(self, module: Any, n_rows: int) -> None:
        self.module = module
        self.n_rows = n_rows

    def __iter__(self) -> Iterator[list[int]]:
        yield from self.module.shuffled_batches(self.n_rows).tolist()

    def __len__(self) -> int:
        return max(self.n_rows // self.module.batch_size, 1)
