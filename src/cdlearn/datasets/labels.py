"""Decide what a table's label columns are, and turn them into distributions."""

from dataclasses import dataclass

import numpy as np

from cdlearn._types import Array, Scale
from cdlearn.datasets.ratings import off_scale
from cdlearn.datasets.readers.table import FileTable
from cdlearn.errors import InputError, listing

KINDS = ("distributions", "percentages", "counts", "ratings")
_TOTALS = {"distributions": 1, "percentages": 100}
_ROUNDING = 0.0301  # how far from its total a row of rounded shares may be


@dataclass(frozen=True)
class Labels:
    """Label columns, with their table so that a message can point at a cell."""

    table: FileTable
    columns: list[int]
    values: Array

    def check(self, kind: str | None, scale: Scale | None, background: Array | None) -> str:
        """Refuse values that are not of their kind, and return the kind."""
        if kind not in (None, *KINDS):
            raise InputError(f"--kind must be one of {listing(KINDS)}; got '{kind}'.")
        if np.isin(self.values, (-1, 1)).all():
            size = f"{len(self.table)} rows x {len(self.table.names) - len(self.columns)} other columns"
            self._refuse(self.values < 0, f"is negative. The labels are -1/+1 classes, not distributions (read {size})")
        kind = kind or self._guess_kind(scale)
        if kind == "ratings":
            if scale is None:
                raise InputError("Ratings need their scale: give --scale LOW HIGH.")
            self._refuse(off_scale(self.values, scale), f"is off the scale {scale[0]:g} to {scale[1]:g}")
        else:
            self._refuse(self.values < 0, "is negative, and a label's degree cannot be")
            self._check_zero_rows(kind, background)
        if kind in _TOTALS:
            self._check_totals(kind, background)
        return kind

    def _guess_kind(self, scale: Scale | None) -> str:
        for kind, total in _TOTALS.items():
            sums = self.values.sum(axis=1)
            if np.mean(np.abs(sums / total - 1) <= _ROUNDING) <= 0.5:
                continue
            if scale is not None and not off_scale(self.values, scale).any():
                if np.ptp(sums) > 2 * _ROUNDING * total:
                    return "ratings"
                if scale[1] == total:
                    raise InputError(
                        f"{self.table.path}: the labels could be {kind}, as each row sums to {total}, or ratings "
                        f"from {scale[0]:g} to {scale[1]:g}. Choose with --kind {kind} or --kind ratings."
                    )
            return kind
        return "counts" if scale is None else "ratings"

    def _check_zero_rows(self, kind: str, background: Array | None) -> None:
        zero = ~self.values.any(axis=1)
        unexplained = zero if background is None else zero & (background != 1)
        if not unexplained.any():
            return
        others = self.values[~zero]
        # Among sparse intensities, "nothing at all" is an observation. Anywhere else it is a gap in the data.
        if kind == "counts" and others.size and np.mean(others == 0) > 0.4 and np.ptp(others.sum(axis=1)) > 0:
            return
        raise InputError(
            f"{self.table.where(int(unexplained.argmax()))}, columns {self._names()}: every label is zero, so the row "
            "has no distribution. Remove it or, for ratings that start at 0, give --scale 0 HIGH."
        )

    def _check_totals(self, kind: str, background: Array | None) -> None:
        shares = self.values.sum(axis=1) / _TOTALS[kind]
        gap = np.abs(shares - 1) if background is None else np.fmin(np.abs(shares - 1), np.abs(shares + background - 1))
        if (gap > _ROUNDING).any():
            row = int((gap > _ROUNDING).argmax())
            raise InputError(
                f"{self.table.where(row)}, columns {self._names()}: the labels sum to {self.values[row].sum():g}, but "
                f"{kind} sum to {_TOTALS[kind]}. Correct the row, or give --kind counts to rescale every row."
            )
        if (gap > 1e-5).any():
            self.table.notes.append(
                f"{(gap > 1e-5).sum()} rows were off by up to {gap.max():.1%} and were renormalised."
            )

    def _refuse(self, bad: Array, complaint: str) -> None:
        if bad.any():
            row, place = np.argwhere(bad)[0]
            raise InputError(f"{self.table.where(row, self.columns[place])}: {self.values[row, place]:g} {complaint}.")

    def _names(self) -> str:
        return listing((f"'{self.table.names[column]}'" for column in self.columns), 4)


def trailing_distribution(values: Array) -> int | None:
    """How many of the last columns sum to 1, or to 100, in every row."""
    sums = values[:, ::-1].cumsum(axis=1)
    for total in _TOTALS.values():
        gaps = np.abs(sums / total - 1).max(axis=0)
        count = int(gaps.argmin()) + 1
        if count > 1 and gaps[count - 1] <= _ROUNDING and (values[:, -count:] >= 0).all():
            return count
    return None
