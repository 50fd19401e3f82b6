"""What the label columns are, such as ratings, shares or counts, and the checks on their cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from cdlearn._utils.arrays import Array, Scale, normalise
from cdlearn._utils.spelling import option
from cdlearn.datasets.dataset import Dataset, blank_marks, known_backgrounds, labels_filled_from
from cdlearn.datasets.ratings import (
    background_of,
    check_any_scale,
    check_scale,
    from_ratings,
    off_scale,
)
from cdlearn.errors import InputError, counted, listing, suggestion
from cdlearn.io.options import ReadOptions
from cdlearn.io.table import FileTable, name_key
from cdlearn.notes import Note

# The cells of the label columns, and the checks on them that can point at a row.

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


# Decide what a table's label columns are, and turn them into distributions and backgrounds.


@dataclass(frozen=True)
class LabelSpec:
    """What the user says that the labels are."""

    kind: str | None = None
    scale: Scale | None = None
    whole: float | None = None
    whole_column: str | None = None
    scale_of: Mapping[str, Scale] = field(default_factory=dict)  # where a label has its own
    are_votes: bool = False  # then a row of zeros is an item that got none

    @classmethod
    def from_options(cls, options: ReadOptions) -> Self:
        """Check that the kind, the scale and the whole fit together."""
        kind = options.kind
        scale = options.scale
        whole = options.whole
        if options.scale_of or (scale is not None and check_any_scale(scale)[0] < 0):
            return cls._of_moved_ratings(options)
        if kind in ("ratings", "mixed") and scale is None:
            raise InputError(f"Ratings need their scale: give {option('scale', like='LOW HIGH')}.")
        if whole is None:
            return cls(kind, None if scale is None else check_scale(scale))
        if scale is not None or kind is not None:
            raise InputError(
                f"{option('whole')} says what the labels are, so it goes without "
                f"{option('scale')} and {option('kind')}."
            )
        try:
            total = float(whole)
        except ValueError:
            return cls(whole=1.0, whole_column=str(whole))
        if not 0 < total < np.inf:
            raise InputError(
                f"{option('whole')} must be a number above 0, or a column; got {whole}."
            )
        return cls(whole=total)

    @classmethod
    def _of_moved_ratings(cls, options: ReadOptions) -> Self:
        if options.whole is not None or options.kind not in (None, "ratings"):
            raise InputError(
                f"A scale below zero and {option('scale_of')} are for labels that are all ratings, "
                f"so they go without {option('whole')} and any other {option('kind')}."
            )
        scale = None if options.scale is None else check_any_scale(options.scale)
        scale_of = {name: check_any_scale(own) for name, own in (options.scale_of or {}).items()}
        return cls("ratings", scale, scale_of=scale_of)

    def scales(self, labels: Labels) -> tuple[Scale, ...]:
        """Return the scale of each label."""
        own = {name_key(name): scale for name, scale in self.scale_of.items()}
        for name in self.scale_of:
            if name_key(name) not in map(name_key, labels.names):
                raise InputError(
                    f"{option('scale_of')} names '{name}', which is no label. "
                    f"{suggestion(name, labels.names)}"
                )
        scales = []
        for name in labels.names:
            if (scale := own.get(name_key(name), self.scale)) is None:
                raise InputError(
                    f"'{name}' has no scale. Give {option('scale')} for the labels that "
                    f"{option('scale_of')} does not name."
                )
            scales.append(scale)
        return tuple(scales)

    def can_fill(self, labels: Labels) -> bool:
        """Tell whether the labels are absolute, so that one of them means something by itself."""
        if self.whole or self.kind:
            return self.kind in (None, "ratings")
        complete = labels.take(np.flatnonzero(~np.isnan(labels.values).any(axis=1)))
        if self.scale is None or len(complete.values) < 2:
            return self.scale is not None
        return self._guess_kind(complete) == "ratings"

    @property
    def percent(self) -> float:
        """The value of 1%. Where the labels run beyond 1, 45% is 45."""
        scales = [*filter(None, [self.scale]), *self.scale_of.values()]
        highest = max((high for _, high in scales), default=self.whole or 1)
        runs_beyond_1 = highest > 1 and self.kind != "distributions"
        return 1 if self.kind == "percentages" or runs_beyond_1 else 0.01

    @property
    def most_background(self) -> float:
        """The largest background that the scale allows."""
        if self.scale is None or self.scale_of or self.scale[0] <= 0:
            return 1
        return 1 - self.scale[0] / self.scale[1]

    def dataset(
        self,
        X: Array,
        labels: Labels,
        known: Array | None,
        wholes: Array | None,
        answers: Labels | None,
    ) -> Dataset:
        """Turn the labels into distributions and backgrounds.

        `known` holds the given backgrounds, and `answers` the single values if the labels are
        means.
        """
        gaps = np.isnan(labels.values)
        spec = replace(self, kind="ratings") if gaps.any() and not self.whole else self
        data = spec._unfilled_dataset(X, labels, known, wholes, answers)
        if not gaps.any():
            return data
        if (is_empty := gaps.all(axis=0)).any():
            raise InputError(
                f"{labels.table.path}: the label '{labels.names[is_empty.argmax()]}' has no value."
            )
        return labels_filled_from(replace(data, label_gaps=gaps), np.arange(len(X)))

    def _unfilled_dataset(
        self,
        X: Array,
        labels: Labels,
        known: Array | None,
        wholes: Array | None,
        answers: Labels | None,
    ) -> Dataset:
        """Any gap gets the lowest value for now."""
        kind = self.check(labels, known, answers)
        notes = [Note("kind", f"The labels were read as {kind}.", option="kind")]
        if kind == "ratings":
            scales = self.scales(labels)
            ratings = np.where(np.isnan(labels.values), np.transpose(scales)[0], labels.values)
            data = from_ratings(X, ratings, scales)
            if data.label_scales:
                notes.append(_on_shifted_scale(data))
            background = data.background if known is None else known
            return replace(data, background=background, notes=tuple(notes))
        labels = replace(labels, values=np.nan_to_num(labels.values))
        values = labels.values
        background = known
        if kind == "mixed" and self.scale:
            derived = np.where(rows_of_shares(labels), np.nan, background_of(values, self.scale))
            background = derived if known is None else np.where(np.isnan(known), derived, known)
            notes.append(
                Note(
                    "anchors-among-shares",
                    f"{counted((~np.isnan(derived)).sum(), 'row')} of ratings among the shares are "
                    "the anchors.",
                )
            )
        elif kind == "counts" and not (self.are_votes or self.scale):
            notes.append(
                Note(
                    "divided-by-sum",
                    "Each row was divided by its sum. If these are ratings, give "
                    f"{option('scale')} to learn their intensity.",
                    option="scale",
                )
            )
        elif self.whole:
            background = remainder(
                labels, np.full(len(values), self.whole) if wholes is None else wholes
            )
        D, blank = normalise(values)
        data = Dataset(
            X, D, background, scale=self.scale, blank=blank, notes=tuple(notes), whole=self.whole
        )
        return data if self.whole else self._with_votes(data, labels, kind)

    def _with_votes(self, data: Dataset, labels: Labels, kind: str) -> Dataset:
        """Keep the labels as votes if they are counts, or cannot come from the scale."""
        values = labels.values
        are_counts = kind == "counts" and not (values % 1).any()
        votes = values if are_counts else data.D * ~blank_marks(data)[:, None]
        if self.are_votes:
            return replace(data, votes=votes, blank=np.zeros(len(votes), dtype=bool))
        is_unrated = np.isnan(known_backgrounds(data))
        if self.scale is None or not is_unrated.any():
            return replace(data, votes=votes) if are_counts and data.background is None else data
        low, high = self.scale
        is_beyond = is_unrated & (low * data.D.max(axis=1) > 1.1 * high * data.D.min(axis=1))
        if not (are_counts or is_beyond.any()):
            return data
        notes = list(data.notes)
        if not are_counts:
            notes.append(
                Note(
                    "shares-as-votes",
                    f"The shares in row {listing(labels.table.row_numbers[is_beyond])} are too "
                    f"unequal for ratings from {low:g} to {high:g}, so all shares were taken as "
                    "votes.",
                    rows=labels.table.row_numbers[is_beyond],
                )
            )
        # Among shares, a row of ratings has no votes of its own.
        return replace(data, votes=votes * is_unrated[:, None], notes=tuple(notes))

    def check(
        self, labels: Labels, known: Array | None = None, answers: Labels | None = None
    ) -> str:
        """Refuse values that are not of their kind, and return the kind."""
        cells = answers or labels
        if self.kind != "ratings" and np.isin(labels.values, (-1, 1)).all():
            size = (
                f"{len(labels.table)} rows x {len(labels.table.names) - len(labels.columns)} "
                "other columns"
            )
            cells.refuse_cells(
                cells.values < 0,
                f"is negative. The labels are -1/+1 classes, not distributions (read {size})",
            )
        kind = "parts of a whole" if self.whole else self.kind or self._guess_kind(labels)
        if len(labels.columns) < 2 and kind not in ("ratings", "parts of a whole"):
            raise InputError(
                f"{labels.table.path}: a distribution needs at least two label columns. If this "
                f"one holds ratings, give {option('scale', like='LOW HIGH')}; if chosen labels, "
                f"{option('votes')}."
            )
        if kind == "mixed":
            cells = labels.take(np.flatnonzero(~rows_of_shares(labels)))
        if kind in ("ratings", "mixed"):
            refuse_off_scale(cells, self.scales(labels))
        if kind == "ratings":
            refuse_off_scale(labels, self.scales(labels))
        if kind != "ratings":
            for part in (cells, labels):
                part.refuse_cells(part.values < 0, "is negative, and a label's degree cannot be")
        if self.are_votes:
            labels = labels.take(np.flatnonzero(labels.values.sum(axis=1) > 0))
            if not len(labels.values):
                raise InputError(f"{labels.table.path}: there is no vote.")
        elif kind in (*TOTALS, "counts"):
            check_zero_rows(labels, kind, known)
        if kind in TOTALS:
            check_totals(labels, kind, known)
        return kind

    def _guess_kind(self, labels: Labels) -> str:
        if self.scale and len(labels.columns) == 1:
            return "ratings"
        for kind, total in TOTALS.items():
            shares = labels.sum_to(total)
            if shares.mean() <= 0.5:
                continue
            if self.scale is None:
                return kind
            on_scale = off_scale(labels.values, self.scale).sum(axis=1) == 0
            if not on_scale.all():
                low, high = len(labels.columns) * np.array(self.scale)
                are_ratings = on_scale[~shares].all() and not low <= total <= high
                return "mixed" if are_ratings and not shares.all() else kind
            if np.ptp(labels.values.sum(axis=1)) > 2 * ROUNDING * total:
                if fractional_shares(labels) <= 0.5:
                    return "ratings"
                raise InputError(
                    f"{labels.table.path}: most rows sum to {total}, as shares do, but not all. "
                    f"If the others hold ratings, give {option('kind', 'mixed')}. If every row "
                    f"does, give {option('kind', 'ratings')}."
                )
            if self.scale[1] == total:
                raise InputError(
                    f"{labels.table.path}: the labels could be {kind}, as each row sums to "
                    f"{total}, or ratings from {self.scale[0]:g} to {self.scale[1]:g}. Choose "
                    f"with {option('kind', kind)} or {option('kind', 'ratings')}."
                )
            return kind
        return "counts" if self.scale is None else "ratings"


def _on_shifted_scale(data: Dataset) -> Note:
    assert data.scale
    return Note(
        "scale-shifted",
        f"The ratings were shifted to a scale from 0 to {data.scale[1]:g}, to which shares and "
        "backgrounds refer. Predicted ratings come back on your own scale.",
    )
