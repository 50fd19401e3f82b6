"""Build a data set from a user's table: load it, average the raters, assign roles, and join."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Array
from cdlearn._utils.spelling import option
from cdlearn.datasets.dataset import Dataset, feature_schema, known_backgrounds, known_means
from cdlearn.datasets.embedded import with_embeddings
from cdlearn.datasets.own.doubts import refuse_doubtful_features, refuse_doubtful_labels
from cdlearn.datasets.own.exports import (
    as_items,
    fitting_layout,
    read_anchor_file,
    read_tables,
    with_anchors,
)
from cdlearn.datasets.own.labels import Labels, LabelSpec
from cdlearn.datasets.own.raters import AveragedItems, refuse_ticks
from cdlearn.datasets.own.reshaping import ReadTable, raw_names
from cdlearn.datasets.own.roles import Roles, id_names, join, shared_id
from cdlearn.errors import InputError, counted, listing, suggestion
from cdlearn.features.columns import FeatureColumns, Gaps, RawCells, complete_rows
from cdlearn.features.scaling import dead_features, feature_range
from cdlearn.features.schema import RawColumn, for_own_texts, new_column, split_encoders
from cdlearn.io.options import ReadOptions, as_names, takes_reading_options
from cdlearn.io.readers import read_table
from cdlearn.io.table import DATA_FRAME, FileTable, Hints
from cdlearn.notes import Note

Source: TypeAlias = str | Path | pd.DataFrame
_MOST_LISTED = 12  # features. More are given as a run


@takes_reading_options()
def read(
    file: Source | Sequence[Source],
    *,
    encode: bool = True,
    need_features: bool = True,
    keep_unrated: bool = False,
    **options: Any,
) -> Dataset:
    """Read a data set from a table of your own.

    The keywords are the options of `cdlearn inspect`. `use`, `text`, `image` and `features` name
    the features. With none of them, they are the numeric columns that have no other role.

    Parameters
    ----------
    file : path or DataFrame, or a list with one for each rater
        A CSV, TSV, xlsx, JSON, JSON Lines, SPSS, Stata, .mat, .npz, .npy, ARFF or Parquet file.
    encode : bool, default=True
        Whether texts and pictures are turned into features. If not, they are only checked and kept
        in `raw`.
    need_features : bool, default=True
        Whether a table that gives no features is refused. Votes never are.
    keep_unrated : bool, default=False
        Whether items with no rating at all are kept apart, for `Model.item_ratings` to estimate.
        Otherwise they are rows with gaps.
    **options

    Returns
    -------
    Dataset
        Its `notes` say what was assumed.

    Raises
    ------
    InputError
        If the table is ambiguous or holds a value that cannot be right. The message names the cell.

    Examples
    --------
    >>> import cdlearn, pandas as pd
    >>> teas = pd.DataFrame({"sugar": [0, 5, 9], "sweet": [1, 4, 5], "sour": [4, 2, 1]})
    >>> cdlearn.datasets.read(teas, labels=["sweet", "sour"], scale=(1, 5))
    <Dataset: 3 rows, 1 feature, 2 labels (sweet, sour), scale 1 to 5, 3 anchors>
    """
    given = ReadOptions.from_keywords(options)
    spec = _spec_of_main_table(given)
    loaded, second = _load(file, given, spec)
    anchor_file = None
    if given.anchors is not None:
        is_workbook = loaded.table.path.suffix.lower().startswith(".xls")
        anchor_file = read_anchor_file(given, sheet=None if is_workbook else given.sheet)
        loaded = ReadTable(loaded.table, _main_layout(loaded, anchor_file))
    raw_columns = _asked_columns(given, [loaded.table, *([second.table] if second else [])])
    per_item = [
        *_never_ids(given),
        given.background or "background",
        *filter(None, [spec.whole_column]),
        *given.use,
    ]
    main, applying, averaged = as_items(loaded, per_item, spec.percent)
    assigned = _assign_roles(main, raw_columns, applying, spec, has_second_table=second is not None)
    if second is None:
        sources = _sources_in_one_table(main, assigned, raw_columns, applying)
    else:
        sources = _sources_in_two_tables(main, second, assigned, raw_columns, applying)
    unrated = None
    has_rating = np.isfinite(assigned.labels.values[sources.rows]).sum(axis=1) > 0
    has_features = raw_columns or any(block.features.names for block in sources.blocks)
    if keep_unrated and has_features and has_rating.any() and not has_rating.all():
        unrated = sources.take(~has_rating)
        sources = sources.take(has_rating)
    data = _dataset(main, assigned, sources, averaged, applying, spec)
    data = replace(data, reading=given.to_remember())
    if unrated:
        data = _with_unrated(data, main, unrated, applying.missing)
    # Votes can be turned into ratings for their own items without any feature.
    if not (data.X.shape[1] or raw_columns or spec.are_votes or applying.kind == "counts"):
        roles = second or main
        if need_features:
            raise InputError(f"{roles.table.path}: there are {roles.why_no_features()}")
        data = replace(
            data, notes=(*data.notes, Note("no-features", f"There are {roles.why_no_features()}"))
        )
    unknown_raters = set(applying.drop_raters)
    if anchor_file is not None:
        data, not_among_anchors = with_anchors(data, anchor_file)
        unknown_raters.intersection_update(not_among_anchors)
    if unknown_raters:
        raise _no_such_rater(min(unknown_raters), data, loaded.table)
    if data.raw is not None:
        columns = [
            for_own_texts(column, list(items), given.encoder)
            for column, items in zip(data.raw_columns, data.raw.T, strict=True)
        ]
        data = replace(data, raw_columns=tuple(columns))
    # A layout that was found for one file would be wrong for the others.
    is_alone = second is None and anchor_file is None and loaded.table.row_paths is None
    found = loaded.table.found if is_alone else {}
    data = replace(data, flags=_decisions(given, found, data).as_flags())
    return with_embeddings(data, given.accelerator) if encode else data


read_unencoded = partial(read, encode=False)  # the workflow encodes in a rule of its own


def expected_names(labels: Sequence[str]) -> list[str]:
    """Return the names that a header must hold for these labels. FIRST:LAST stands for two."""
    return [name for label in labels for name in label.split(":")]


@dataclass(frozen=True)
class _Assigned:
    """The main table's columns that have a role of their own, with a value for each row."""

    labels: Labels
    backgrounds: Array | None
    wholes: Array | None
    groups: Array | None
    levels: dict[int, list[str]]  # of each column of categories
    raw_columns: list[RawColumn]


class _FeatureBlock(NamedTuple):
    """The features that one table supplies."""

    features: FeatureColumns
    rows: Array | None = None  # the table's row for each item, if that is not simply every row

    def values(self) -> Array:
        values = self.features.values()
        return values if self.rows is None else values[self.rows]


@dataclass(frozen=True)
class _Sources:
    """Where the items' features come from."""

    rows: Array  # the rows of the main table that have features
    blocks: list[_FeatureBlock]
    cells: list[RawCells]
    groups: Array | None  # for each row of the main table
    notes: Sequence[Note] = ()  # of the second table

    def take(self, marks: Array) -> "_Sources":
        """Return those of the marked items."""
        blocks = [
            _FeatureBlock(features, np.flatnonzero(marks) if rows is None else rows[marks])
            for features, rows in self.blocks
        ]
        cells = [column.take(marks) for column in self.cells]
        return replace(self, rows=self.rows[marks], blocks=blocks, cells=cells)


def _decisions(given: ReadOptions, applying: Mapping[str, Any], data: Dataset) -> ReadOptions:
    """Return the user's options, with all else that reading has settled."""
    found = dict(applying)
    guessed = {note.code for note in data.notes}
    if "id" in guessed:
        found["id"] = data.id_column
    if "labels" in guessed:
        found["labels"] = list(data.label_names or ())
    found |= {role: role for role in ("group", "background") if role in guessed}
    if applying and not given.names_the_features:
        numeric = feature_schema(data).numeric_names
        found["use"] = numeric if len(numeric) <= _MOST_LISTED else [f"{numeric[0]}:{numeric[-1]}"]
    encoders = ["+".join(part.encoder for part in column.by_encoder) for column in data.raw_columns]
    if encoders:
        found["encoder"] = ",".join(dict.fromkeys(encoders))
    return ReadOptions(**found | given.given())


def _asked_columns(options: ReadOptions, tables: Sequence[FileTable]) -> list[RawColumn]:
    """Return the raw columns that the options `text` and `image` ask for."""
    texts = as_names(options.text)
    if options.text and any(table.find(options.text) is not None for table in tables):
        texts = [options.text]  # its own name holds a comma
    named = [(name, "text") for name in texts] + [
        (name, "image") for name in filter(None, [options.image])
    ]
    for setting in ("encoder", "layers", "precision"):
        if getattr(options, setting) is not None and not named:
            raise InputError(
                f"{option(setting)} needs something to encode: name a column with "
                f"{option('text')} or {option('image')}."
            )
    for name, _ in named:
        is_in_headings = "{item}" in (options.wide or "") and name == (options.id or "item")
        if not is_in_headings and all(table.find(name) is None for table in tables):
            tables[-1].column(name)  # raises, naming the columns there are
    encoders = split_encoders(options.encoder, [kind for _, kind in named])
    return [
        new_column(name, kind, encoder, options.layers, options.precision)
        for (name, kind), encoder in zip(named, encoders, strict=True)
    ]


def _spec_of_main_table(options: ReadOptions) -> LabelSpec:
    """With a file of anchors, the scale is theirs and not the votes'."""
    if options.votes and options.kind not in (None, "counts"):
        raise InputError(f"{option('votes')} gives counts, so it goes without {option('kind')}.")
    kind = "counts" if options.votes else options.kind
    if options.anchors is not None:
        return LabelSpec(kind, are_votes=True)
    if options.recode and options.scale and kind is None:  # shares are never written in words
        return LabelSpec.from_options(replace(options, kind="ratings"))
    if options.whole is not None or kind != "counts":
        return LabelSpec.from_options(options)
    spec = LabelSpec.from_options(replace(options, kind=kind))
    return replace(spec, are_votes=bool(options.votes or options.scale))


def _main_layout(loaded: ReadTable, anchor_file: ReadTable) -> ReadOptions:
    """Leave to the file of anchors the options of layout that only it has the columns for."""
    fitting = fitting_layout(*loaded)
    theirs: dict[str, Any] = {
        name: None
        for name in ("rater", "long", "wide")
        if getattr(fitting, name) is None and getattr(anchor_file.options, name) is not None
    }
    return replace(loaded.options, **theirs)


def _no_such_rater(name: str, data: Dataset, table: FileTable) -> InputError:
    known = [rater["rater"] for rater in data.raters]
    advice = suggestion(name, known) if known else f"Name their column with {option('rater')}."
    return InputError(f"{table.path}: no rater is named '{name}'. {advice}")


def _never_ids(options: ReadOptions) -> list[str]:
    """Return the columns that have another role, so that none is guessed to be the id."""
    return [options.group or "group", *options.categorical, *raw_names(options)]


def _load(file: Any, options: ReadOptions, spec: LabelSpec) -> tuple[ReadTable, Roles | None]:
    """Read the table of labels, and that of the features if there is a second one."""
    ids = id_names(options.id)
    named = [*ids, options.rater, options.background, spec.whole_column]
    if options.features is None:
        named += [options.group, *raw_names(options)]
    answers = expected_names(options.votes or options.long or options.labels)
    expected = [] if options.wide else [*answers, *filter(None, named)]
    texts = [*filter(None, [options.id, options.text]), *ids, *_never_ids(options)]
    loaded = read_tables(file, options, expected, texts)
    tables = [Roles(loaded.table)]
    second = None
    if options.features is not None:
        hints = Hints(
            replace(options, header_row=None, data_rows=None), ids, texts, features_only=True
        )
        second = Roles(read_table(options.features, hints), options.ignore)
        tables.append(second)
    _refuse_unknown_columns(tables, loaded.options)
    return loaded, second


def _refuse_unknown_columns(tables: list[Roles], options: ReadOptions) -> None:
    unknown = [
        name for name in options.ignore if not any(roles.can_ignore(name) for roles in tables)
    ]
    for name in options.categorical:
        if all(roles.table.find(name) is None for roles in tables):
            unknown.append(name)
    if unknown:
        tables[0].table.column(unknown[0])  # raises, naming the columns there are


def _assign_roles(
    main: Roles,
    raw_columns: list[RawColumn],
    options: ReadOptions,
    spec: LabelSpec,
    has_second_table: bool,
) -> _Assigned:
    """Hand out the main table's columns.

    Labels that were not named are guessed last, from what is left.
    """
    main.take_ids(options.id, _never_ids(options))
    main.refuse_repeated_ids()
    labels = None
    if options.labels or main.table.label_columns:
        labels = main.take_labels(options.labels, spec.percent)
        if options.missing is not None:
            refuse_ticks(main.table, labels.values)
    # Columns that the user has named come before those that are known only by what they are called.
    levels = main.take_categories(options.categorical)
    own_raw_columns = main.take_raw(raw_columns)
    backgrounds = main.take_background(options.background, spec.most_background)
    wholes = None if spec.whole_column is None else main.take_numbers(spec.whole_column)
    groups = main.take_texts(options.group, "group", required=not has_second_table)
    labels = labels or main.guess_labels(all_of_them=has_second_table, percent=spec.percent)
    return _Assigned(labels, backgrounds, wholes, groups, levels, own_raw_columns)


def _sources_in_one_table(
    main: Roles,
    assigned: _Assigned,
    raw_columns: list[RawColumn],
    options: ReadOptions,
) -> _Sources:
    rows = np.arange(len(main.table))
    numeric = main.take_numeric(options.use) if options.names_the_features else main.take_numeric()
    features = FeatureColumns(main.table, numeric, assigned.levels)
    # A format such as .mat says by itself which variable holds the features.
    if not (options.names_the_features or main.table.label_columns):
        labels = assigned.labels
        has_ids = main.ids is not None and main.table.find("") is None
        refuse_doubtful_features(features, labels.values, labels.names, has_ids)
    main.note_left_out(main.free, "they were given no role")
    cells = [RawCells.read(main.table, column, options.missing, rows) for column in raw_columns]
    return _Sources(rows, [_FeatureBlock(features)], cells, assigned.groups)


def _sources_in_two_tables(
    main: Roles,
    second: Roles,
    assigned: _Assigned,
    raw_columns: list[RawColumn],
    options: ReadOptions,
) -> _Sources:
    """Join the tables.

    Any column may be in either. Unless some are named, the second's numbers are all features.
    """
    second.take_ids(shared_id(main.ids, options.id, second.table), _never_ids(options))
    second.refuse_repeated_ids()
    partners = join(main, second, drop=options.missing is not None)
    rows = np.flatnonzero(partners >= 0)
    groups = assigned.groups
    if (
        groups is None
        and (their_groups := second.take_texts(options.group, "group", required=True)) is not None
    ):
        groups = their_groups[partners]
    their_levels = second.take_categories(
        [name for name in options.categorical if main.table.find(name) is None]
    )
    second.take_raw([column for column in raw_columns if column not in assigned.raw_columns])
    own = [name for name in options.use if not second.has(name)]
    theirs = [name for name in options.use if name not in own]
    their_numbers = second.take_numeric(theirs) if theirs else second.take_numeric()
    blocks = [
        _FeatureBlock(FeatureColumns(second.table, their_numbers, their_levels), partners[rows])
    ]
    if assigned.levels or own:
        features = FeatureColumns(main.table, main.take_numeric(own), assigned.levels)
        blocks.append(_FeatureBlock(features, rows))
    main.note_left_out(main.free, "the features come from the other file")
    cells = []
    for column in raw_columns:
        if column in assigned.raw_columns:
            cells.append(RawCells.read(main.table, column, options.missing, rows))
        else:
            cells.append(RawCells.read(second.table, column, options.missing, partners[rows]))
    return _Sources(rows, blocks, cells, groups, second.table.notes)


def _dataset(
    main: Roles,
    assigned: _Assigned,
    sources: _Sources,
    averaged: AveragedItems | None,
    options: ReadOptions,
    spec: LabelSpec,
) -> Dataset:
    """Put the parts together, for the items that are complete enough to keep."""
    labels = assigned.labels.take(sources.rows)
    fills_labels = (
        options.missing == "impute" and assigned.backgrounds is None and spec.can_fill(labels)
    )
    of_labels = Gaps(
        np.isnan(labels.values),
        labels.table,
        labels.columns,
        can_be_filled=fills_labels,
        are_labels=True,
    )
    X, is_kept = _features_of_complete_items(of_labels, sources, options.missing)
    gaps = None
    if options.missing == "impute":
        gaps = np.isnan(X)
        X = np.where(gaps, known_means(X, gaps), X)
    rows = sources.rows[is_kept]
    labels = assigned.labels.take(rows)

    def of_kept_rows(values: Array | Sequence[str] | None) -> Array | None:
        return None if values is None else np.asarray(values)[rows]

    answers = averaged.answers if averaged else None
    if options.anchors is not None and not (options.votes or options.kind):
        _refuse_ratings_as_votes(labels, answers if options.rater else None)
    data = spec.dataset(
        X, labels, of_kept_rows(assigned.backgrounds), of_kept_rows(assigned.wholes), answers
    )
    are_absolute = assigned.backgrounds is None and not np.isnan(known_backgrounds(data)).any()
    if options.kind is None and not (options.votes or options.recode):
        refuse_doubtful_labels(labels, are_absolute and data.scale is not None)
    feature_names = [name for block in sources.blocks for name in block.features.names]
    notes = [*data.notes, *main.table.notes, *sources.notes]
    if (dead := dead_features(feature_range(X, feature_names))).any():
        notes.append(
            Note(
                "dead-features",
                f"No method uses {listing(np.array(feature_names)[dead])}: beside the other "
                "features, they are all but zero.",
            )
        )
    notes += _on_blank_rows(data, labels)
    categories = {
        name: levels
        for block in sources.blocks
        for name, levels in block.features.categories.items()
    }
    if averaged and averaged.agreement is not None and are_absolute and assigned.wholes is None:
        cells = np.ix_(rows, pd.Index(averaged.label_names).get_indexer(labels.names))
        data = replace(data, n_raters=averaged.n_raters[cells], rater_sd=averaged.rater_sd[cells])
    return replace(
        data,
        groups=of_kept_rows(sources.groups),
        test_rows=labels.table.test_rows,
        label_names=tuple(labels.names),
        feature_names=tuple(feature_names),
        id_column=main.ids.name if main.ids else None,
        notes=tuple(dict.fromkeys(notes)),
        ids=of_kept_rows(main.ids.values if main.ids else None),
        gaps=gaps,
        categories=categories or None,
        agreement=averaged.agreement if averaged else None,
        raw=_raw_items(sources, is_kept),
        row_numbers=np.asarray(labels.table.row_numbers),
        raw_columns=tuple(cells.column for cells in sources.cells),
        raters=averaged.raters if averaged else (),
        source=None if main.table.path == DATA_FRAME else main.table.path.name,
    )


def _raw_items(sources: _Sources, is_kept: Array) -> Array | None:
    columns = [cells.items[is_kept] for cells in sources.cells]
    return np.column_stack(columns) if columns else None


def _with_unrated(data: Dataset, main: Roles, sources: _Sources, missing: str | None) -> Dataset:
    """Attach the items that nobody rated. Gaps in their features get the rated items' means."""
    table = main.table.take(sources.rows)
    n_earlier_notes = len(table.notes)
    no_labels = Gaps(np.zeros((len(table), 0), dtype=bool), table, [])
    X, is_kept = _features_of_complete_items(no_labels, sources, missing)
    rows = sources.rows[is_kept]
    unrated = Dataset(
        np.where(np.isnan(X), known_means(data.X, data.gaps), X),
        np.full((len(rows), data.D.shape[1]), 1 / data.D.shape[1]),
        groups=None if sources.groups is None else np.asarray(sources.groups)[rows],
        id_column=data.id_column,
        ids=np.asarray(main.ids.values)[rows] if main.ids else None,
        raw=_raw_items(sources, is_kept),
        row_numbers=np.asarray(main.table.row_numbers)[rows],
    )
    text = (
        f"{counted(len(rows), 'item')} with no rating will be estimated. If an empty cell means 0, "
        f"give {option('recode', '=0')}."
    )
    notes = (*data.notes, *table.notes[n_earlier_notes:], Note("unrated-items", text))
    return replace(data, unrated=unrated, notes=notes)


def _refuse_ratings_as_votes(labels: Labels, of_raters: Labels | None) -> None:
    """Votes are whole numbers or shares, and one rater has at most one for a label."""
    are_shares = max(labels.sum_to(total).mean() for total in (1, 100)) > 0.5
    are_means = not are_shares and (np.nan_to_num(labels.values) % 1).any()
    if are_means or (of_raters is not None and np.nanmax(of_raters.values) > 1):
        raise InputError(
            f"{labels.table.path}: these look like ratings, but with {option('anchors')} the main "
            f"file holds votes. Ratings need no anchors, so leave {option('anchors')} out. If they "
            f"are votes after all, give {option('kind', 'counts')}."
        )


def _features_of_complete_items(
    of_labels: Gaps, sources: _Sources, missing: str | None
) -> tuple[Array, Array]:
    """Return the kept items' features, with NaN where they are to be filled, and their marks."""
    values = [block.values() for block in sources.blocks]
    gaps = [of_labels]
    for (features, rows), block_values in zip(sources.blocks, values, strict=True):
        gaps.append(
            Gaps(np.isnan(block_values), features.table, features.columns, rows, can_be_filled=True)
        )
    gaps += [cells.gaps for cells in sources.cells]
    is_kept = complete_rows(gaps, missing)
    # A large table is not copied without need.
    X = values[0] if len(values) == 1 else np.hstack(values)
    return (X if is_kept.all() else X[is_kept]), is_kept


def _on_blank_rows(data: Dataset, labels: Labels) -> list[Note]:
    if data.blank is None or not data.blank.any() or data.label_scales or len(labels.columns) == 1:
        return []
    rows = labels.table.row_numbers[data.blank]
    text = (
        f"All labels are zero in {counted(len(rows), 'row')}: {listing(rows)}. Such a row has no "
        "distribution, and teaches a background of 1."
    )
    return [Note("blank-rows", text, rows=rows)]
