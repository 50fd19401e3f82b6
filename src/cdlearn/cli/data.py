"""Verbs for a user's own data."""

import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from cdlearn.cli import options as o
from cdlearn.errors import InputError

if TYPE_CHECKING:
    from cdlearn.datasets import Dataset

_READING = (
    "scale",
    "kind",
    "id",
    "group",
    "background",
    "features",
    "sheet",
    "header_row",
    "decimal",
    "encoding",
)


def _read(context: Context) -> "Dataset":
    from cdlearn.datasets import read

    given: dict[str, Any] = context.params
    lists: dict[str, Any] = {key: o.names(given[key]) for key in ("labels", "ignore")}
    return read(given["file"], **lists, **{key: given[key] for key in _READING})


def inspect(
    context: Context,
    file: o.File,
    labels: o.Labels = "",
    scale: o.Scale = None,
    kind: o.Kind = None,
    id: o.Id = None,
    group: o.Group = None,
    background: o.Background = None,
    features: o.Features = None,
    ignore: o.Ignore = "",
    sheet: o.Sheet = None,
    header_row: o.HeaderRow = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, for programs.")] = False,
) -> None:
    """Say what was understood of a data file."""
    from cdlearn.tasks.describe import describe, in_words

    facts = describe(_read(context))
    print(json.dumps(facts, indent=1) if as_json else in_words(facts))


def fit(
    context: Context,
    file: o.File,
    out: Annotated[Path, Option(metavar="MODEL", help="Where to save the model.")],
    labels: o.Labels = "",
    scale: o.Scale = None,
    method: Annotated[str, Option(metavar="ID", help="A method of conf/method.")] = "anchored_all",
    prior: Annotated[float | None, Option(help="The mean background, for data with no anchors.")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    kind: o.Kind = None,
    id: o.Id = None,
    group: o.Group = None,
    background: o.Background = None,
    features: o.Features = None,
    ignore: o.Ignore = "",
    sheet: o.Sheet = None,
    header_row: o.HeaderRow = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
) -> None:
    """Report scores on held-out rows, then fit on all rows and save the model."""
    from cdlearn.tasks.fitting import fit_and_save

    o.refuse_overwriting(out, file, features)
    for line in fit_and_save(_read(context), method, prior, seed, out):
        print(line, flush=True)


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="Saved by `cdlearn fit`.")],
    file: o.File,
    out: Annotated[Path, Option(metavar="OUT.csv")],
    interval: Annotated[
        float | None, Option(metavar="LEVEL", help="Add limits for the background, such as 0.9.")
    ] = None,
    id: o.Id = None,
    sheet: o.Sheet = None,
    header_row: o.HeaderRow = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
) -> None:
    """Write a column for each label, then the background. Each row sums to 1."""
    from cdlearn.datasets.readers.table import Hints
    from cdlearn.tasks.predicting import predict_file

    o.refuse_overwriting(out, file, model)
    hints = Hints(sheet=sheet, header_row=header_row, decimal=decimal, encoding=encoding)
    print(*predict_file(model, file, out, id, interval, hints), sep="\n")


def recover(
    file: o.File,
    scale: Annotated[tuple[float, float], Option(metavar="LOW HIGH", help="The rating scale.")],
    decimals: Annotated[
        int | None, Option(metavar="N", help="Ratings were rounded to N decimals; 2 if no --raters.")
    ] = None,
    raters: Annotated[
        str | None, Option(metavar="N[-M]", help="Ratings are means over N raters, or over N to M.")
    ] = None,
    tolerance: Annotated[float, Option(help="How exactly a solution must give the stored row.")] = 1e-12,
    out: Annotated[Path | None, Option(metavar="OUT.csv", help="By default, standard output.")] = None,
    labels: o.Labels = "",
    id: o.Id = None,
    sheet: o.Sheet = None,
    header_row: o.HeaderRow = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
) -> None:
    """Recover absolute ratings from normalised ones. Each row is unique, ambiguous or unsolved."""
    from cdlearn._files import write_text
    from cdlearn.datasets.readers.table import Hints
    from cdlearn.tasks.recovering import recover_file

    counts = None
    if raters is not None:
        if not (bounds := re.fullmatch(r"(\d{1,4})(?:[-:](\d{1,4}))?", raters)):
            raise InputError(f"--raters takes a number, or a range such as 5-30; got '{raters}'.")
        counts = range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1)
    if out is not None:
        o.refuse_overwriting(out, file)
    hints = Hints(o.names(labels), (), sheet, header_row, decimal, encoding)
    table, summary = recover_file(
        file, hints, id, scale, 2 if decimals is None and counts is None else decimals, counts, tolerance
    )
    if out is None:
        sys.stdout.write(table)
    else:
        write_text(out, table)
    print(summary, file=sys.stdout if out else sys.stderr)
