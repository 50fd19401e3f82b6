"""How one model is checked: the folds, and what holds rows together in them."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

from cdlearn._utils.spelling import option
from cdlearn._utils.types import Array
from cdlearn.datasets.dataset import Dataset, blank_marks, known_backgrounds, twins_among
from cdlearn.errors import InputError, counted
from cdlearn.features.near_copies import near_copies
from cdlearn.features.twins import joined
from cdlearn.notes import Note, warning
from cdlearn.selection.specification import MethodSpec
from cdlearn.selection.splits import Split

USUAL_FOLDS = 5
FEWEST_ROWS = 10
OWN_SPLIT = "the file's own split"
# Beyond these, five fits take minutes. A clock would decide otherwise on another computer.
_MOST_ROWS = 50_000
_MOST_CELLS = 40_000_000
_TELLING_SHARE = 0.15  # of the rows. Fewer twins hardly move a score


class FoldPlan(NamedTuple):
    """The splits that check a model, with what there is to say about them."""

    splits: list[Split]  # none if the model is not checked
    scheme: str  # such as "5-fold cross-validation"
    notes: list[Note]


class Grouping(NamedTuple):
    """What keeps rows on one side of every split."""

    groups: Array | None
    are_twins: bool  # and not the user's own groups
    notes: Sequence[Note] = ()

    @classmethod
    def of(cls, data: Dataset) -> "Grouping":
        """Take the data set's groups, its twins, or both where the groups would part the twins."""
        twins = twins_and_near_copies(data)
        if data.groups is None or len(np.unique(data.groups)) == 1:
            return cls(twins, twins is not None, [] if twins is None else [_on_twins(twins)])
        own = np.unique(data.groups, return_inverse=True)[1]
        if twins is None or (share := _parted_share(twins, own)) <= _TELLING_SHARE:
            return cls(data.groups, are_twins=False)
        opening = (
            f"{share:.0%} of the rows have the same features, text or picture as a row of another "
            "group, or nearly."
        )
        both = joined([own, twins])
        if both is not None and np.bincount(both).max() <= len(both) / 2:
            text = f"{opening} Such groups are held out together, which leaves {both.max() + 1}."
            return cls(both, False, [Note("groups-joined", text, option="group")])
        text = (
            f"{opening} So the scores and intervals are for new groups on known items. For new "
            f"items, leave out {option('group')}."
        )
        return cls(data.groups, False, [warning("groups-share-items", text, option="group")])

    def units(self, n_rows: int) -> Array:
        """Number the groups from 0. A row without one is a unit by itself."""
        if self.groups is None:
            return np.arange(n_rows)
        return np.unique(self.groups, return_inverse=True)[1]


def _on_twins(twins: Array) -> Note:
    sizes = np.bincount(twins)
    return Note(
        "twins",
        f"{counted(sizes[sizes > 1].sum(), 'row')} have the same features, text or picture as "
        "another, or nearly. Such twins are held out together, which leaves "
        f"{counted(len(sizes), 'item')}. To group rows otherwise, give {option('group')}.",
        option="group",
    )


def _parted_share(twins: Array, groups: Array) -> float:
    """Return the share of the rows that have a twin in another group."""
    pairs = np.unique(np.column_stack([twins, groups]), axis=0)
    return float(np.mean(np.bincount(pairs[:, 0])[twins] > 1))


def twins_and_near_copies(data: Dataset) -> Array | None:
    """Return a group for each row, shared by those that are the same item or all but the same."""
    twins = twins_among(data)
    copies = near_copies(data.X, [column.width for column in data.raw_columns])
    return joined(copies if twins is None else [twins, *copies]) if copies else twins


def check_folds(folds: int | None) -> None:
    """Refuse a number of folds that could never do."""
    if folds is not None and not (isinstance(folds, Integral) and folds >= 0):
        raise InputError(f"{option('folds')} must be a whole number from 0; got {folds!r}.")


def folds_of_all_rows(data: Dataset) -> int:
    """Return the usual number of folds that hold out every item, however slow that is."""
    return min(USUAL_FOLDS, int(Grouping.of(data).units(len(data.X)).max()) + 1)


def is_slow(spec: MethodSpec, data: Dataset) -> bool:
    """Tell whether cross-validating this method on this data set would take minutes."""
    n_fits = 1 + spec.most_trials
    is_large = len(data.X) * n_fits > _MOST_ROWS or data.X.size * n_fits > _MOST_CELLS
    return is_large or spec.abilities.takes_raw_inputs


def plan_folds(
    data: Dataset, grouping: Grouping, seed: int, folds: int | None, would_be_slow: bool
) -> FoldPlan:
    """Choose the splits. With `folds` of 1 there is one hold-out, and with 0 none."""
    if folds == 0:
        return FoldPlan(
            [],
            "",
            [Note("unchecked", "The model was not checked on held-out rows.", option="folds")],
        )
    too_few = FoldPlan(
        [],
        "",
        [Note("too-few-rows", "There are too few rows to hold any out and check the model.")],
    )
    if len(data.X) < FEWEST_ROWS:
        return too_few
    plan = _plan(data, grouping, seed, folds, would_be_slow)
    is_blank = blank_marks(data)
    if any(is_blank[split.train].all() or not len(split.test) for split in plan.splits):
        return too_few
    return plan


def _plan(
    data: Dataset, grouping: Grouping, seed: int, folds: int | None, would_be_slow: bool
) -> FoldPlan:
    units = grouping.units(len(data.X))
    n_units = units.max() + 1
    to_get_folds = f"{option('folds', USUAL_FOLDS)} cross-validates instead."
    if folds is None and data.test_rows is not None:
        split = Split.from_mask(data.test_rows)
        if grouping.are_twins:
            split = Split(split.train, split.test[~np.isin(units[split.test], units[split.train])])
        return FoldPlan(
            [split],
            OWN_SPLIT,
            [Note("own-split", f"The file came split. {to_get_folds}", option="folds")],
        )
    if folds is not None and folds > n_units:
        noun = "row" if grouping.groups is None else "group"
        raise InputError(f"{counted(n_units, noun)} are too few for {folds} folds.")
    is_single = folds == 1 or (folds is None and would_be_slow)
    count = min(USUAL_FOLDS, n_units) if folds is None or is_single else folds
    fold_of_row = deal(units, known_backgrounds(data) < 1, count, seed)
    splits = [Split.from_mask(fold_of_row == fold) for fold in range(count)]
    if not is_single:
        return FoldPlan(splits, f"{count}-fold cross-validation", [])
    why = f"Folds would take minutes, so there is a single hold-out. {to_get_folds}"
    return FoldPlan(
        splits[:1],
        "a single hold-out",
        [] if folds else [Note("single-hold-out", why, option="folds")],
    )


def deal(units: Array, is_anchor: Array, n_folds: int, seed: int) -> Array:
    """Return each row's fold. Units stay whole, and the folds get like numbers of anchors and rows.

    Left to chance, a few anchors could all fall into one fold.
    """
    sizes = np.bincount(units)
    n_anchors = np.bincount(units, is_anchor)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    anchors_in, rows_in = np.zeros((2, n_folds))
    fold_of_unit = np.empty(len(sizes), dtype=int)
    for unit in shuffled[np.argsort(n_anchors[shuffled] == 0, kind="stable")]:
        fold = np.lexsort((rows_in, anchors_in))[0] if n_anchors[unit] else rows_in.argmin()
        fold_of_unit[unit] = fold
        anchors_in[fold] += n_anchors[unit]
        rows_in[fold] += sizes[unit]
    return fold_of_unit[units]
