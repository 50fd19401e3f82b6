"""Recover the ratings behind a file of distributions."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cdlearn._types import Scale
from cdlearn.datasets.rating_search import recover
from cdlearn.datasets.ratings import normalise
from cdlearn.datasets.readers import read_table
from cdlearn.datasets.readers.table import Hints
from cdlearn.datasets.roles import Roles
from cdlearn.datasets.user_files import expected_names
from cdlearn.errors import InputError
from cdlearn.reporting.table import spreadsheet_csv


def recover_file(
    file: Path,
    hints: Hints,
    id: str | None,
    scale: Scale,
    decimals: int | None,
    raters: Sequence[int] | None,
    tolerance: float,
) -> tuple[str, str]:
    """The CSV of ratings, and a summary."""
    table = read_table(file, replace(hints, names=expected_names(hints.names)))
    roles = Roles(table, id)
    labels = (
        roles.take_labels(hints.names) if hints.names or table.label_columns else roles.guess_labels(all_of_them=False)
    )
    if labels.check(None, None, None) == "counts":
        raise InputError(f"{file}: the rows do not sum to 1 or 100, so there is no normalisation to undo.")
    found = recover(normalise(labels.values)[0], scale, decimals=decimals, raters=raters, tolerance=tolerance)
    ratings = pd.DataFrame(found.ratings, columns=[table.names[column] for column in labels.columns])
    background = 1 - found.ratings.mean(axis=1) / scale[1]
    facts = pd.DataFrame({"background": background, "status": found.status, "solutions": found.n_solutions})
    if found.raters is not None:
        facts["raters"] = pd.Series(found.raters, dtype="Int64").where(found.n_solutions > 0)
    ids = [] if roles.ids is None else [pd.Series(roles.ids.values, name=roles.ids.name)]
    unique, ambiguous, unsolved = ((found.status == status).sum() for status in ("unique", "ambiguous", "unsolved"))
    summary = (
        f"{len(table)} rows: {unique} unique, {ambiguous} ambiguous (the smallest solution is given), "
        f"{unsolved} unsolved."
    )
    if unsolved:
        summary += (
            " Check --decimals and --raters; distributions stored with fewer than 12 digits need a larger --tolerance."
        )
    return spreadsheet_csv(pd.concat([*ids, ratings, facts], axis=1)), summary
