"""Verbs for a user's own data."""

import json
import re
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cdlearn import datasets
from cdlearn.cli.options import ENCODING, LAYOUT, READING, File, names, reading_options
from cdlearn.errors import InputError


def _read(file: Path, **reading: Any) -> "datasets.Dataset":
    lists: dict[str, Any] = {key: names(reading[key]) for key in ("labels", "ignore", "categorical")}
    return datasets.read(file, **reading | lists)


@reading_options(*READING)
def inspect(
    file: File, as_json: Annotated[bool, Option("--json", help="Print JSON, for programs.")] = False, **reading: Any
) -> None:
    """Say what was understood of a data file."""
    from cdlearn.datasets.description import describe, in_words

    facts = describe(_read(file, **reading))
    print(json.dumps(facts, indent=1) if as_json else in_words(facts))


@reading_options(*READING)
def fit(
    file: File,
    out: Annotated[Path, Option(metavar="MODEL", help="Where to save the model.")],
    method: Annotated[str, Option(metavar="ID", help="A method of conf/method.")] = "anchored_all",
    prior: Annotated[float | None, Option(help="The mean background, for data with no anchors.")] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    report: Annotated[Path | None, Option(metavar="OUT.html", help="Write a page on how good the model is.")] = None,
    **reading: Any,
) -> None:
    """Report scores on held-out rows, then fit on all rows and save the model."""
    from cdlearn.model.fitting import fit_and_save, free_paths

    warnings.filterwarnings("ignore", "Cut to the encoder")  # a note says it once, for all rows
    out, report = free_paths(out, report, [file, reading["features"]])
    for line in fit_and_save(_read(file, **reading), method, prior, seed, out, report, reading["accelerator"] or "cpu"):
        print(line, flush=True)


@reading_options("id", "missing", *ENCODING, *LAYOUT)
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="Saved by `cdlearn fit`.")],
    file: File,
    out: Annotated[Path, Option(metavar="OUT.csv", help="Or .tsv, .xlsx or .parquet.")],
    units: Annotated[str, Option(metavar="shares|ratings", help="ratings gives the labels on their scale.")] = "shares",
    interval: Annotated[
        float | None, Option(metavar="LEVEL", help="Such as 0.9: add limits for the background, and for ratings.")
    ] = None,
    allow: Annotated[
        str | None, Option(metavar="CLASS", help="For a network of your own: let its class be imported.")
    ] = None,
    **reading: Any,
) -> None:
    """Write a column for each label, then the background. As shares, each row sums to 1."""
    from cdlearn.io.file_table import Hints
    from cdlearn.model.prediction import Request, predict_file

    asked = Request(reading.pop("id"), reading.pop("missing"), units, interval, *map(reading.pop, ENCODING))
    print(*predict_file(model, file, out, allow, Hints(**reading), asked), sep="\n")


@reading_options(*READING)
def suggest(
    file: File,
    out: Annotated[Path, Option(metavar="OUT.csv", help="Or .tsv, .xlsx or .parquet.")],
    count: Annotated[int, Option(metavar="N", min=1, help="How many, beside those that are rated already.")] = 20,
    **reading: Any,
) -> None:
    """Say which items to have rated in absolute terms, from features and distributions alone."""
    from cdlearn.selection import items_to_rate as task

    path = task.free_path_for_suggestions(out, [file, reading["features"]])
    print(*task.suggest(_read(file, **reading), count, path, out), sep="\n")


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
    from cdlearn.datasets.own.recovered_ratings import recover_file
    from cdlearn.io.file_table import Hints
    from cdlearn.io.writing import free_table_path, spreadsheet_csv, write_table

    counts = None
    if raters is not None:
        if not (bounds := re.fullmatch(r"(\d{1,4})(?:[-:](\d{1,4}))?", raters)):
            raise InputError(f"--raters takes a number, or a range such as 5-30; got '{raters}'.")
        counts = range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1)
    elif decimals is None:
        decimals = 2
    path = out and free_table_path(out, [file], lambda old: {"status", "solutions"} <= set(old.names), "ratings")
    labels, id_column = names(reading.pop("labels")), reading.pop("id")
    table, summary = recover_file(file, Hints(labels, **reading), id_column, scale, decimals, counts, tolerance)
    if out and path:
        write_table(table, path, out)
    else:
        sys.stdout.write(spreadsheet_csv(table))
    print(summary, file=sys.stdout if out else sys.stderr)
