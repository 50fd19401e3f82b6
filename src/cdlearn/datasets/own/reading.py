"""Build a data set from a user's own files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from cdlearn._utils.types import Array, Scale
from cdlearn.datasets.dataset import Dataset, known_means
from cdlearn.datasets.embedded import encoded
from cdlearn.datasets.own.doubts import doubts
from cdlearn.datasets.own.joining import join, shared_id
from cdlearn.datasets.own.labels import Labels, Meaning
from cdlearn.datasets.own.raters import average_by_item
from cdlearn.datasets.own.roles import Roles, id_names
from cdlearn.errors import listing
from cdlearn.features.gaps import Gaps, complete_rows
from cdlearn.features.matrix import Features
from cdlearn.features.raw_cells import RawCells
from cdlearn.features.raw_columns import asked_columns
from cdlearn.io.file_table import Hints
from cdlearn.io.readers import read_table


class _Part(NamedTuple):
    """The features from one table, and its row for each item if that is not simply every row."""

    features: Features
    rows: Array | None = None


def read(
    file: str | Path | pd.DataFrame,
    *,
    labels: Sequence[str] = (),
    scale: Scale | None = None,
    kind: str | None = None,
    id: str | None = None,
    group: str | None = None,
    background: str | None = None,
    features: str | Path | pd.DataFrame | None = None,
    ignore: Sequence[str] = (),
    sheet: str | None = None,
    header_row: int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    rater: str | None = None,
    long: Sequence[str] | None = None,
    missing: str | None = None,
    categorical: Sequence[str] = (),
    whole: float | str | None = None,
    text: str | None = None,
    image: str | None = None,
    encoder: str | None = None,
    accelerator: str | None = None,
    encode: bool = True,
) -> Dataset:
    """Read a data set from a DataFrame, or from CSV, TSV, xlsx, .mat, .npz, .npy, ARFF or Parquet.

    The arguments are the options of `cdlearn inspect`. Numeric columns without another role are the
    features, unless `features` is a second table. The result's `notes` say what was assumed.
    With `encode=False`, texts and pictures are checked and kept in `raw`, but give no features.
    """
    labels, ignore, categorical = (as_names(names) for names in (labels, ignore, categorical))
    long = None if long is None else as_names(long)
    meaning = Meaning.of(kind, scale, whole)
    raw = asked_columns(text, image, encoder)
    raw_names = [column.name for column in raw]
    not_ids = [group or "group", *categorical, *raw_names]
    named = [*id_names(id), rater, background, meaning.whole_column, *([group, *raw_names] if features is None else [])]
    texts = [*filter(None, [id, rater]), *id_names(id), *not_ids, *(long or ())[:1]]
    expected = [*(long or expected_names(labels)), *filter(None, named)]
    hints = Hints(expected, ignore, sheet, header_row, decimal, encoding, texts)
    main = Roles(read_table(file, hints), ignore)
    other = None
    if features is not None:
        own_hints = replace(hints, names=id_names(id), header_row=None, features_only=True)
        other = Roles(read_table(features, own_hints), ignore)
    _refuse_unknown(main, other, ignore, [*categorical, *raw_names])

    items = None
    if rater is not None or long is not None:
        needed = [*not_ids, background or "background", *filter(None, [meaning.whole_column])]
        items = average_by_item(main, id, rater, long, labels, needed, meaning.percent)
        main, labels = Roles(items.table), items.label_names
    main.take_ids(id, not_ids)
    chosen = main.take_labels(labels, meaning.percent) if labels or main.table.label_columns else None
    known = main.take_background(background, meaning.most_background)
    wholes = None if meaning.whole_column is None else main.take_numbers(meaning.whole_column)
    groups = main.take_texts(group, "group", required=other is None)
    levels = main.take_categories(categorical)
    own_raw = main.take_raw(raw)
    chosen = chosen or main.guess_labels(other is not None, meaning.percent)

    if other is None:
        rows, parts = np.arange(len(main.table)), [_Part(main.take_features(levels, has_others=bool(raw)))]
    else:
        other.take_ids(shared_id(main.ids, id, other.table), not_ids)
        order = join(main, other, drop=missing is not None)
        rows = np.flatnonzero(order >= 0)
        if groups is None and (theirs := other.take_texts(group, "group", required=True)) is not None:
            groups = theirs[order]
        their_levels = other.take_categories([name for name in categorical if main.table.find(name) is None])
        other.take_raw([column for column in raw if column not in own_raw])
        parts = [_Part(other.take_features(their_levels, has_others=bool(raw)), order[rows])]
        parts += [_Part(Features(main.table, [], levels), rows)] if levels else []
        main.note_left_out(main.free, "the features come from the other file")
    cells = [
        RawCells.read(main.table, column, missing, rows)
        if column in own_raw
        else RawCells.read(parts[0].features.table, column, missing, parts[0].rows)
        for column in raw
    ]
    X, filled, kept = _without_gaps(chosen.take(rows), parts, cells, missing)
    rows = rows[kept]
    chosen = chosen.take(rows)

    def of_rows(values: Array | Sequence[str] | None) -> Array | None:
        return None if values is None else np.asarray(values)[rows]

    data = meaning.dataset(X, chosen, of_rows(known), of_rows(wholes), items.answers if items else None)
    names = [name for part in parts for name in part.features.names]
    notes = [*data.notes, *main.table.notes, *(other.table.notes if other else ())]
    notes += doubts(X, names, has_ids=main.ids is not None and main.table.find("") is None)
    notes += _on_blank_rows(data, chosen)
    data = replace(
        data,
        groups=of_rows(groups),
        test_rows=chosen.table.test_rows,
        label_names=tuple(chosen.names),
        feature_names=tuple(names),
        id_column=main.ids.name if main.ids else None,
        notes=tuple(dict.fromkeys(notes)),
        ids=of_rows(main.ids.values if main.ids else None),
        gaps=filled,
        categories={part.table.names[c]: list(found) for part, _ in parts for c, found in part.levels.items()} or None,
        agreement=items.agreement if items else None,
        raw=np.column_stack([column.items[kept] for column in cells]) if cells else None,
        row_numbers=np.asarray(chosen.table.row_numbers),
        raw_columns=tuple(column.column for column in cells),
    )
    return encoded(data, accelerator) if encode else data


read_unencoded = partial(read, encode=False)  # the workflow encodes in a rule of its own


def _without_gaps(
    labels: Labels, parts: Sequence[_Part], cells: Sequence[RawCells], missing: str | None
) -> tuple[Array, Array | None, Array]:
    """The features of the items that are kept; marks for the cells that were filled, if any may be; and those items."""
    blocks = [features.values() if rows is None else features.values()[rows] for features, rows in parts]
    gaps = [Gaps(np.isnan(labels.values), labels.table, labels.columns)]
    for (features, rows), block in zip(parts, blocks, strict=True):
        gaps.append(Gaps(np.isnan(block), features.table, features.columns, rows, can_be_filled=True))
    kept = complete_rows([*gaps, *(column.gaps for column in cells)], missing)
    X = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
    X = X if kept.all() else X[kept]
    if missing != "impute":
        return X, None, kept
    filled = np.isnan(X)
    return np.where(filled, known_means(X, filled), X), filled, kept


def _on_blank_rows(data: Dataset, labels: Labels) -> list[str]:
    if data.blank is None or not data.blank.any():
        return []
    rows = listing(labels.table.row_numbers[data.blank])
    return [
        f"{data.blank.sum()} rows are all zero: they have no distribution, and teach a background of 1 (rows {rows})."
    ]


def _refuse_unknown(main: Roles, other: Roles | None, ignore: Sequence[str], needed: Sequence[str]) -> None:
    sources = [main] if other is None else [main, other]
    unknown = [name for name in ignore if not any(source.can_ignore(name) for source in sources)]
    unknown += [name for name in needed if all(source.table.find(name) is None for source in sources)]
    if unknown:
        main.table.column(unknown[0])  # raises, naming the columns there are


def as_names(names: str | Sequence[object]) -> list[str]:
    """YAML turns a name such as 25400 into a number, and people write one name without brackets."""
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else map(str, names)) if name.strip()]


def expected_names(labels: Sequence[str]) -> list[str]:
    return [name for label in labels for name in label.split(":")]
