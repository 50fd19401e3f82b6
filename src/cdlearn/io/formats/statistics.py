"""The data files of SPSS and Stata.

Their missing codes become gaps. A column of names, such as an id, a category or a vote, gets its
value labels. Any other keeps its numbers.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn.errors import listing
from cdlearn.io.dataframes import from_frame
from cdlearn.io.file_table import FileTable, Hints
from cdlearn.io.limits import MOST_CELLS, check_cells


def read(path: Path, hints: Hints) -> FileTable:
    """Read a .sav, .zsav or .dta file, once its header shows that it is within the limits."""
    import pyreadstat

    reader: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    _, about = reader(path, metadataonly=True, encoding=hints.options.encoding)
    check_cells(path, (about.number_rows or 0) * about.number_columns, about.number_columns)
    # A header need not give the number of rows.
    most_rows = MOST_CELLS // max(about.number_columns, 1) + 1
    frame, about = reader(path, row_limit=most_rows, encoding=hints.options.encoding)
    check_cells(path, frame.size)
    labelled = about.variable_value_labels
    for name in filter(hints.is_text, labelled):
        frame[name] = _with_value_labels(frame[name], labelled[name])
    table = from_frame(path, frame, hints.options.decimal, first_row=1)
    if as_numbers := [name for name in labelled if not hints.is_text(name)]:
        table.notes.append(
            f"Read as their numbers, though they have value labels: {listing(as_numbers)}. Name "
            f"any categories among them with {option('categorical')}, and any code for no answer "
            f"that the file does not declare with {option('na')}."
        )
    return table


def _with_value_labels(codes: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    return codes.astype(object).map(lambda code: labels.get(code, code))
