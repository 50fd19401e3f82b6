"""Verbs for a user's own data."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cdlearn import datasets
from cdlearn._files import write_text
from cdlearn.cli.options import LAYOUT, READING, File, names, reading_options, refuse_overwriting
from cdlearn.errors import InputError


def _read(file: Path, labels: str | None, ignore: str | None, **reading: Any) -> "datasets.Dataset":
    return datasets.read(file, labels=names(labels), ignore=names(ignore), **reading)


@reading_options(*READING)
def inspect(
    file: File, as_json: Annotated[bool, Option("--json", help="Print JSON, for programs.")] = False, **reading: Any
) -> None:
    """Say what was understood of a data file."""
    from cdlearn.tasks.inspect import describe, in_words

    facts = describe(_read(file, **reading))
    print(json.dumps(facts, indent=1) if as_json else in_words(facts))


@reading_options(*READING)
def fit(
    file: File,
    out: Annotated[Path, Option(metavar="MODEL", help="Where to save the model.")],
    method: Annotated[str, Option(metavar="ID", help="A method of conf/method.")] = "anchored_all",
    prior: Annotated[float | None, Option(help="The mean background, for data with no anchors.")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    **reading: Any,
) -> None:
    """Report scores on held-out rows, then fit on all rows and save the model."""
    from cdlearn.tasks.fit import fit_and_save

    refuse_overwriting(out, file, reading["features"])
    for line in fit_and_save(_read(file, **reading), method, prior, seed, out):
        print(line, flush=True)


@reading_options("id", *LAYOUT)
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="Saved by `cdlearn fit`.")],
    file: File,
    out: Annotated[Path, Option(metavar="OUT.csv")],
    interval: Annotated[
        float | None, Option(metavar="LEVEL", help="Add limits for the background, such as 0.9.")
    ] = None,
    allow: Annotated[
        str | None, Option(metavar="CLASS", help="For a network of your own: let its class be imported.")
    ] = None,
    **reading: Any,
) -> None:
    """Write a column for each label, then the background. Each row sums to 1."""
    from cdlearn.datasets.readers.table import Hints
    from cdlearn.tasks.predict import predict_file

    refuse_overwriting(out, file, model)
    id_column = reading.pop("id")
    print(*predict_file(model, file, out, id_column, interval, allow, Hints(**reading)), sep="\n")


@reading_options("labels", "id", *LAYOUT)
def recover(
    file: File,
    scale: Annotated[tuple[float, float], Option(metavar="LOW HIGH", help="The rating scale.")],
    decimals: Annotated[
        int | None, Option(metavar="N", help="Ratings were rounded to N decimals; 2 if no --raters.")
    ] = None,
    raters: Annotated[
        str | None, Option(metavar="N[-M]", help="Ratings are means over N raters, or over N to M.")
    ] = None,
    tolerance: Annotated[float, Option(help="How exactly a solution must give the stored row.")] = 1e-12,
    out: Annotated[Path | None, Option(metavar="OUT.csv", help="By default, standard output.")] = None,
    **reading: Any,
) -> None:
    """Recover absolute ratings from normalised ones. Each row is unique, ambiguous or unsolved."""
    from cdlearn.datasets.readers.table import Hints
    from cdlearn.tasks.recover import recover_file

    counts = None
    if raters is not None:
        if not (bounds := re.fullmatch(r"(\d{1,4})(?:[-:](\d{1,4}))?", raters)):
            raise InputError(f"--raters takes a number, or a range such as 5-30; got '{raters}'.")
        counts = range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1)
    elif decimals is None:
        decimals = 2
    if out is not None:
        refuse_overwriting(out, file)
    labels, id_column = names(reading.pop("labels")), reading.pop("id")
    table, summary = recover_file(file, Hints(labels, **reading), id_column, scale, decimals, counts, tolerance)
    if out is None:
        sys.stdout.write(table)
    else:
        write_text(out, table)
    print(summary, file=sys.stdout if out else sys.stderr)
