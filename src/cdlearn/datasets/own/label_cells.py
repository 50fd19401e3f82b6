"""The cells of the label columns, and the checks on them that can point at a row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array, Scale
from cdlearn.datasets.ratings import (
    off_scale,
)
from cdlearn.errors import InputError, counted, listing
from cdlearn.io.file_table import FileTable
from cdlearn.notes import Note

TOTALS = {"distributions": 1, "percentages": 100}


ROUNDING = 0.0301  # how far from its total a row of rounded shares may be


@dataclass(frozen=True)
class Labels:
    """Label columns, with their table so that a message can point at a cell."""

    table: FileTable
    columns: list[int]
    values: Array

    @property
    def names(self) -> list[str]:
        """The names of the label columns."""
        return [self.table.names[column] for column in self.columns]

    def take(self, rows: Array) -> Self:
        """Return the labels of these rows."""
        return replace(self, table=self.table.take(rows), values=self.values[rows])

    def sum_to(self, total: float) -> Array:
        """Mark the rows that sum to this total, allowing for rounding."""
        return np.abs(self.values.sum(axis=1) / total - 1) <= ROUNDING

    def refuse_cells(self, bad: Array, complaint: str) -> None:
        """Raise for the first marked cell that is not empty. The complaint follows its value."""
        if (bad := bad & ~np.isnan(self.values)).any():
            row, place = np.argwhere(bad)[0]
            raise InputError(
                f"{self.table.where(row, self.columns[place])}: {self.values[row, place]:g} "
                f"{complaint}."
            )

    def refuse_rows(self, bad: Array, complaint: str) -> None:
        """The complaint may name the row's {sum}."""
        if bad.any():
            row = int(bad.argmax())
            names = listing((f"'{name}'" for name in self.names), 4)
            said = complaint.replace("{sum}", f"{self.values[row].sum():g}")
            raise InputError(f"{self.table.where(row)}, columns {names}: {said}")


def rows_of_shares(labels: Labels) -> Array:
    """Mark the rows that sum to 1 or, if those are more, to 100."""
    return max(map(labels.sum_to, TOTALS.values()), key=np.sum)


def fractional_shares(labels: Labels) -> float:
    """How many of the rows look like shares.

    Sparse ratings such as (1, 0, 0) sum to 1 as well, but are whole.
    """
    return float(np.mean(labels.sum_to(1) & (labels.values % 1).any(axis=1) | labels.sum_to(100)))


def refuse_off_scale(cells: Labels, scales: Sequence[Scale]) -> None:
    """Single answers may all be in one column, which is then held to the widest ends."""
    if len(cells.columns) != len(scales):
        scales = [(min(low for low, _ in scales), max(high for _, high in scales))]
    for low, high in dict.fromkeys(scales):
        has_it = np.array([scale == (low, high) for scale in scales])
        cells.refuse_cells(
            off_scale(cells.values, (low, high)) & has_it,
            f"is off the scale {low:g} to {high:g}. If it is a code for no answer, name it with "
            f"{option('na')}. If these are votes, give the ratings of some items with "
            f"{option('anchors')}",
        )


def remainder(labels: Labels, wholes: Array) -> Array:
    """Return the share of each whole that the labels leave."""
    labels.refuse_rows(~(wholes > 0), "the whole of these is missing, or not above 0.")
    used = labels.values.sum(axis=1) / wholes
    labels.refuse_rows(
        used > 1 + ROUNDING, "the labels sum to {sum}, which is more than the whole."
    )
    if (over := used > 1 + 1e-9).any():
        labels.table.notes.append(
            Note(
                "above-whole",
                f"{counted(over.sum(), 'row')} exceeded the whole by up to {used.max() - 1:.1%} "
                "and were scaled down.",
                rows=labels.table.row_numbers[over],
            )
        )
    if used.min() > 1 - ROUNDING:
        labels.table.notes.append(
            Note(
                "whole-is-filled",
                "The labels fill the whole in every row. Leave the neutral one out of "
                f"{option('labels')}.",
                option="labels",
            )
        )
    return np.maximum(1 - used, 0)


def check_zero_rows(labels: Labels, kind: str, background: Array | None) -> None:
    """Refuse a row of zeros, unless it can be an observation."""
    zero = labels.values.sum(axis=1) == 0
    others = labels.values[~zero]
    # Among sparse intensities, "nothing at all" is an observation. Anywhere else it is a gap in the
    # data.
    is_sparse = others.size > 0 and np.mean(others == 0) > 0.4
    are_intensities = kind == "counts" and is_sparse and np.ptp(others.sum(axis=1)) > 0
    if not are_intensities:
        labels.refuse_rows(
            zero if background is None else zero & (background != 1),
            "every label is zero, so the row has no distribution. Remove it or, for ratings that "
            f"start at 0, give {option('scale', like='0 HIGH')}.",
        )


def check_totals(labels: Labels, kind: str, background: Array | None) -> None:
    """Refuse shares that miss their total by more than rounding."""
    shares = labels.values.sum(axis=1) / TOTALS[kind]
    if background is None:
        gap = np.abs(shares - 1)
    else:
        gap = np.fmin(np.abs(shares - 1), np.abs(shares + background - 1))
    labels.refuse_rows(
        gap > ROUNDING,
        f"the labels sum to {{sum}}, but {kind} sum to {TOTALS[kind]}. Correct the row, or give "
        f"{option('kind', 'counts')} to rescale every row. If some rows hold ratings, give "
        f"{option('kind', 'mixed')} and {option('scale')}.",
    )
    if (gap > 1e-5).any():
        labels.table.notes.append(
            Note(
                "renormalised",
                f"{counted((gap > 1e-5).sum(), 'row')} missed the sum by up to {gap.max():.1%} and "
                "were renormalised.",
                rows=labels.table.row_numbers[gap > 1e-5],
            )
        )


def trailing_distribution(values: Array) -> int | None:
    """How many of the last columns sum to 1, or to 100, in every row."""
    sums = values[:, ::-1].cumsum(axis=1)
    for total in TOTALS.values():
        gaps = np.fmax.reduce(np.abs(sums / total - 1))  # rows with gaps have no say
        count = int(np.nan_to_num(gaps, nan=np.inf).argmin()) + 1
        if count > 1 and gaps[count - 1] <= ROUNDING and not (values[:, -count:] < 0).any():
            return count
    return None
