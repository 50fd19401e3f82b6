"""Recover the ratings behind a file of distributions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cdlearn._utils.arrays import Scale, normalise
from cdlearn._utils.spelling import option
from cdlearn.datasets.own.labels import LabelSpec
from cdlearn.datasets.own.reading import expected_names
from cdlearn.datasets.own.roles import Roles, id_names
from cdlearn.datasets.recovery import recover
from cdlearn.errors import InputError, counted
from cdlearn.io.options import ReadOptions
from cdlearn.io.readers import read_table
from cdlearn.io.table import Hints


def recover_file(
    file: Path,
    options: ReadOptions,
    scale: Scale,
    decimals: int | None,
    raters: Sequence[int] | None,
    tolerance: float,
) -> tuple[pd.DataFrame, str]:
    """The ratings, and a summary."""
    table = read_table(file, Hints(options, expected_names(options.labels), id_names(options.id)))
    roles = Roles(table)
    roles.take_ids(options.id)
    roles.refuse_repeated_ids()
    if options.labels or table.label_columns:
        labels = roles.take_labels(options.labels)
    else:
        labels = roles.guess_labels(all_of_them=False)
    labels.refuse_rows(
        np.isnan(labels.values.sum(axis=1)), "a value is missing. Fill it in or remove the row."
    )
    if LabelSpec().check(labels) == "counts":
        raise InputError(
            f"{file}: the rows do not sum to 1 or 100, so there is no normalisation to undo."
        )
    found = recover(
        normalise(labels.values)[0], scale, decimals=decimals, raters=raters, tolerance=tolerance
    )
    ratings = pd.DataFrame(
        found.ratings, columns=[table.names[column] for column in labels.columns]
    )
    background = 1 - found.ratings.mean(axis=1) / scale[1]
    facts = pd.DataFrame(
        {"background": background, "status": found.status, "solutions": found.n_solutions}
    )
    if found.raters is not None:
        facts["raters"] = pd.Series(found.raters, dtype="Int64").where(found.n_solutions > 0)
    ids = [] if roles.ids is None else [pd.DataFrame(roles.ids.columns)]
    unique, ambiguous, unsolved = (
        (found.status == status).sum() for status in ("unique", "ambiguous", "unsolved")
    )
    summary = (
        f"{counted(len(table), 'row')}: {unique} unique, "
        f"{ambiguous} ambiguous (the smallest solution is given), {unsolved} unsolved."
    )
    if unsolved:
        summary += (
            f" Check {option('decimals')} and {option('raters')}; distributions stored with fewer "
            f"than 12 digits need a larger {option('tolerance')}."
        )
    return pd.concat([*ids, ratings, facts], axis=1), summary
