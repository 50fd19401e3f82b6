"""How one model is checked: the folds, and what holds rows together in them."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import NearestNeighbors

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn._utils.splitting import Split
from cdlearn.datasets.dataset import Dataset, blank_marks, known_backgrounds, twins_among
from cdlearn.errors import InputError, counted
from cdlearn.features.embeddings.pictures import thumbnails
from cdlearn.features.scaling import standardised
from cdlearn.features.twins import FEWEST_ITEMS, MOST_LEVELS, joined, linked_groups, number_rows
from cdlearn.notes import Note, warning
from cdlearn.training.specification import MethodSpec

# Rows that are all but one item, such as a post and its repost.
#
# They are known by a gap: a row's copies lie much nearer to it than its next neighbour does.

_MOST_COPIES = 100  # of one item
_ROWS_TRIED = 300
_SHARE_WITH_COPIES = 0.1  # of the rows. Fewer copies hardly move a score
_BY_CHANCE = 0.01
# The last copy's distance, over the next neighbour's. In an encoder's many dimensions, unrelated
# items are all about equally far apart, so a smaller gap tells.
_GAP_OF_NUMBERS = 0.25
_GAP_OF_PIXELS = 0.5
_GAP_OF_EMBEDDINGS = 0.7


def near_copies(X: Array, embedding_widths: Sequence[int] = ()) -> list[Array]:
    """Number the rows, with one number for near copies, in each way in which many have some.

    The embeddings are the last columns of X, and each is one way. Without any, the columns that
    measure something are taken together.
    """
    if embedding_widths:
        starts = X.shape[1] - np.cumsum(embedding_widths[::-1])[::-1]
        found = [_copies(block, _GAP_OF_EMBEDDINGS) for block in np.hsplit(X, starts)[1:]]
    else:
        measures = [len(np.unique(column)) > MOST_LEVELS for column in X.T]
        found = [_copies(standardised(X[:, measures]), _GAP_OF_NUMBERS)] if any(measures) else []
    return [numbers for numbers in found if numbers is not None]


def _copies(X: Array, widest_gap: float) -> Array | None:
    numbers = number_rows(X)
    points = X[np.unique(numbers, return_index=True)[1]]
    most = min(_MOST_COPIES, len(points) // FEWEST_ITEMS)
    if most < 2:
        return None
    # Among points that are scattered in d dimensions, the m-th neighbour lies within t times the
    # distance of the next with a probability of t^(m d).
    gaps = np.minimum(widest_gap, _BY_CHANCE ** (1 / (np.arange(1, most + 1) * X.shape[1])))
    search = NearestNeighbors(n_neighbors=most + 2).fit(points)

    def links(rows: Array) -> tuple[Array, Array]:
        distances, neighbours = (found[:, 1:] for found in search.kneighbors(points[rows]))
        is_gap = distances[:, :-1] < gaps * distances[:, 1:]
        is_before_a_gap = np.logical_or.accumulate(is_gap[:, ::-1], axis=1)[:, ::-1]
        return rows[is_before_a_gap.nonzero()[0]], neighbours[:, :-1][is_before_a_gap]

    tried = np.random.default_rng(0).permutation(len(points))[:_ROWS_TRIED]
    if len(np.unique(links(tried)[0])) < _SHARE_WITH_COPIES * len(tried):
        return None
    rows, copies = links(np.arange(len(points)))
    n_items, items = linked_groups(rows, copies, len(points))
    return items[numbers] if n_items >= FEWEST_ITEMS else None


def _copies_by_pixels(data: Dataset) -> list[Array]:
    """An encoder may find unrelated patterns as alike as a picture and its cropped copy."""
    if data.raw is None:
        return []
    columns = zip(data.raw_columns, data.raw.T, strict=True)
    pictures = [thumbnails(paths) for column, paths in columns if column.kind == "image"]
    found = [_copies(pixels, _GAP_OF_PIXELS) for pixels in pictures]
    return [numbers for numbers in found if numbers is not None]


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

    def numbers(self, n_rows: int) -> Array:
        """Number the groups from 0. A row without one is a group by itself."""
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
    copies += _copies_by_pixels(data)
    return joined(copies if twins is None else [twins, *copies]) if copies else twins


def check_folds(folds: int | None) -> None:
    """Refuse a number of folds that could never do."""
    if folds is not None and not (isinstance(folds, Integral) and folds >= 0):
        raise InputError(f"{option('folds')} must be a whole number from 0; got {folds!r}.")


def folds_of_all_rows(data: Dataset) -> int:
    """Return the usual number of folds that hold out every item, however slow that is."""
    return min(USUAL_FOLDS, int(Grouping.of(data).numbers(len(data.X)).max()) + 1)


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
    groups = grouping.numbers(len(data.X))
    n_groups = groups.max() + 1
    to_get_folds = f"{option('folds', USUAL_FOLDS)} cross-validates instead."
    if folds is None and data.test_rows is not None:
        split = Split.from_mask(data.test_rows)
        if grouping.are_twins:
            split = Split(
                split.train, split.test[~np.isin(groups[split.test], groups[split.train])]
            )
        return FoldPlan(
            [split],
            OWN_SPLIT,
            [Note("own-split", f"The file came split. {to_get_folds}", option="folds")],
        )
    if folds is not None and folds > n_groups:
        noun = "row" if grouping.groups is None else "group"
        raise InputError(f"{counted(n_groups, noun)} are too few for {folds} folds.")
    is_single = folds == 1 or (folds is None and would_be_slow)
    count = min(USUAL_FOLDS, n_groups) if folds is None or is_single else folds
    fold_of_row = deal(groups, known_backgrounds(data) < 1, count, seed)
    splits = [Split.from_mask(fold_of_row == fold) for fold in range(count)]
    if not is_single:
        return FoldPlan(splits, f"{count}-fold cross-validation", [])
    why = f"Folds would take minutes, so there is a single hold-out. {to_get_folds}"
    return FoldPlan(
        splits[:1],
        "a single hold-out",
        [] if folds else [Note("single-hold-out", why, option="folds")],
    )


def folds_of_unrated(data: Dataset, plan: FoldPlan) -> Array | None:
    """Deal the unrated items among the folds, so that they are predicted just as the rated are.

    An item goes to the fold that holds its group out, if there is one.
    """
    if data.unrated is None or len(plan.splits) < 2:
        return None
    folds = np.arange(len(data.unrated.X)) % len(plan.splits)
    if data.groups is not None and data.unrated.groups is not None:
        for fold, split in enumerate(plan.splits):
            folds[np.isin(data.unrated.groups, data.groups[split.test])] = fold
    return folds


def deal(groups: Array, is_anchor: Array, n_folds: int, seed: int) -> Array:
    """Return each row's fold. Groups stay whole, and folds get like numbers of anchors and rows.

    Left to chance, a few anchors could all fall into one fold.
    """
    sizes = np.bincount(groups)
    n_anchors = np.bincount(groups, is_anchor)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    anchors_in, rows_in = np.zeros((2, n_folds))
    fold_of_group = np.empty(len(sizes), dtype=int)
    for group in shuffled[np.argsort(n_anchors[shuffled] == 0, kind="stable")]:
        fold = np.lexsort((rows_in, anchors_in))[0] if n_anchors[group] else rows_in.argmin()
        fold_of_group[group] = fold
        anchors_in[fold] += n_anchors[group]
        rows_in[fold] += sizes[group]
    return fold_of_group[groups]
