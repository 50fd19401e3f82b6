"""The data files of SPSS and Stata.

Their missing codes become gaps. A column of names, such as an id, a category or a vote, gets its
value labels. Any other keeps its numbers.
"""

import codecs
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from cdlearn._utils.spelling import option
from cdlearn.errors import listing
from cdlearn.io.dataframes import from_frame
from cdlearn.io.file_table import FileTable, Hints
from cdlearn.io.limits import MOST_BYTES, MOST_CELLS, check_bytes, check_cells
from cdlearn.notes import Note

_FOR_ICONV = {"mac-roman": "macintosh", "utf-8-sig": "utf-8"}


def read(path: Path, hints: Hints) -> FileTable:
    """Read a .sav, .zsav or .dta file, once its header shows that it is within the limits."""
    import pyreadstat

    reader: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    encoding = hints.options.encoding and codecs.lookup(hints.options.encoding).name
    if encoding:  # as iconv spells it
        encoding = _FOR_ICONV.get(encoding, encoding).replace("iso8859", "iso-8859")
    _, about = reader(path, metadataonly=True, encoding=encoding)
    check_cells(path, (about.number_rows or 0) * about.number_columns, about.number_columns)
    row_bytes = max(1, sum(about.variable_storage_width.values()))
    check_bytes(path, (about.number_rows or 0) * row_bytes, "unpacks to")
    # A header need not give the number of rows.
    most_rows = min(MOST_CELLS // max(about.number_columns, 1), MOST_BYTES // row_bytes) + 1
    frame, about = reader(path, row_limit=most_rows, encoding=encoding)
    check_cells(path, frame.size)
    check_bytes(path, len(frame) * row_bytes, "unpacks to")
    for name, kind in about.readstat_variable_types.items():
        if kind == "float":  # as it was typed: 99.9, and not 99.90000153
            frame[name] = frame[name].to_numpy("float32").astype(str).astype(float)
    labelled = about.variable_value_labels
    for name in filter(hints.is_text, labelled):
        frame[name] = _with_value_labels(frame[name], labelled[name])
    table = from_frame(path, frame, hints.options.decimal, first_row=1)
    if as_numbers := [name for name in labelled if not hints.is_text(name)]:
        table.notes.append(
            Note(
                "value-labels",
                f"Read as their numbers, though they have value labels: {listing(as_numbers)}. "
                f"Name any categories among them with {option('categorical')}, and any code for "
                f"no answer that the file does not declare with {option('na')}.",
                option="categorical",
            )
        )
    return table


def _with_value_labels(codes: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    return codes.astype(object).map(lambda code: labels.get(code, code))
