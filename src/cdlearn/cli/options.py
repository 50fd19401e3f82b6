"""Options that several verbs share."""

import csv
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cdlearn.errors import InputError

File = Annotated[Path, Argument(metavar="FILE", help="CSV, TSV, xlsx, .mat, .npz, ARFF or Parquet.")]
Labels = Annotated[str, Option(metavar="A,B", help="The label columns. FIRST:LAST names a run of them.")]
Scale = Annotated[tuple[float, float] | None, Option(metavar="LOW HIGH", help="The rating scale.")]
Kind = Annotated[str | None, Option(help="distributions, percentages, counts or ratings, if the guess is wrong.")]
Id = Annotated[str | None, Option("--id", metavar="COLUMN", help="Names each row.")]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="Rows of one group, such as a person, are held out together.")
]
Background = Annotated[
    str | None, Option(metavar="COLUMN", help="Known backgrounds, from 0 to 1; empty where unknown.")
]
Features = Annotated[Path | None, Option(metavar="FILE", help="A second file with the features, joined on the id.")]
Ignore = Annotated[str, Option(metavar="A,B", help="Columns to leave out.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]
HeaderRow = Annotated[int | None, Option(metavar="N", min=0, help="The row with the column names; 0 for none.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Of a text file, such as cp1251.")]


def names(text: str) -> list[str]:
    """Split at commas, except within double quotes."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), []) if name.strip()]


def refuse_overwriting(out: Path, *inputs: Any) -> None:
    if out.is_dir():
        raise InputError(f"--out is {out}, which is a folder. Name a file.")
    if out.exists() and any(path is not None and path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"--out is {out}, which is also an input. Choose another name.")
