"""Build a data set from a user's own files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cdlearn._types import Scale
from cdlearn.datasets.dataset import Dataset
from cdlearn.datasets.ratings import check_scale, from_ratings, normalise
from cdlearn.datasets.readers import read_table
from cdlearn.datasets.readers.table import Hints
from cdlearn.datasets.roles import Roles, join
from cdlearn.errors import listing


def read(
    file: str | Path,
    *,
    labels: Sequence[str] = (),
    scale: Scale | None = None,
    kind: str | None = None,
    id: str | None = None,
    group: str | None = None,
    background: str | None = None,
    features: str | Path | None = None,
    ignore: Sequence[str] = (),
    sheet: str | None = None,
    header_row: int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read a data set from CSV, TSV, xlsx, .mat, .npz, ARFF or Parquet.

    The arguments are the options of `cdlearn inspect`. Numeric columns without another role are the
    features, unless `features` names a second file. The result's `notes` say what was assumed.
    """
    labels, ignore = (as_names(names) for names in (labels, ignore))
    scale = None if scale is None else check_scale(scale)
    expected = [*expected_names(labels), *filter(None, (id, background, None if features else group))]
    hints = Hints(expected, ignore, sheet, header_row, decimal, encoding)
    main = Roles(read_table(Path(file), hints), id, ignore, group)
    other = None
    if features is not None:
        other = Roles(
            read_table(Path(features), replace(hints, names=[id] if id else [], header_row=None)), id, ignore, group
        )
    sources = [main] if other is None else [main, other]
    for name in ignore:
        if not any(source.ignored(name) for source in sources):
            main.table.column(name)  # raises, naming the columns there are

    chosen = main.take_labels(labels) if labels or main.table.label_columns else None
    known = main.take_background(background)
    order = slice(None) if other is None else join(main, other)
    groups = main.take_texts(group, "group", required=other is None)
    if other is not None and groups is None and (theirs := other.take_texts(group, "group", required=True)) is not None:
        groups = theirs[order]
    chosen = chosen or main.guess_labels(all_of_them=other is not None)
    X, feature_names = sources[-1].take_features()
    if other is not None:
        main.note_left_out(main.free, "the features come from the other file")

    kind = chosen.check(kind, scale, known)
    data = from_ratings(X[order], chosen.values, scale) if scale and kind == "ratings" else None
    D, blank = (data.D, data.blank) if data else normalise(chosen.values)
    notes = [f"The labels were read as {kind}.", *(note for source in sources for note in source.table.notes)]
    if kind == "counts":
        notes.append("Each row was divided by its sum. If these are ratings, give --scale to learn their intensity.")
    if blank is not None and blank.any():
        rows = listing(main.table.row_numbers[row] for row in np.flatnonzero(blank).tolist())
        notes.append(
            f"{blank.sum()} rows are all zero: they have background 1 and no distribution, so they are not "
            f"trained on (rows {rows})."
        )
    return Dataset(
        X[order],
        D,
        background=data.background if data and known is None else known,
        groups=groups,
        scale=scale,
        blank=blank,
        test_rows=main.table.test_rows,
        label_names=tuple(main.table.names[column] for column in chosen.columns),
        feature_names=feature_names,
        id_column=main.ids.name if main.ids else None,
        notes=tuple(notes),
    )


def as_names(names: str | Sequence[object]) -> list[str]:
    """YAML turns a name such as 25400 into a number, and people write one name without brackets."""
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else map(str, names)) if name.strip()]


def expected_names(labels: Sequence[str]) -> list[str]:
    return [name for label in labels for name in label.split(":")]
