"""Commands for a user's own data."""

import json
import re
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import cdlearn
from cdlearn._utils.files import is_model_file
from cdlearn._utils.spelling import shell_word
from cdlearn.cli.arguments import File, Files, Force, reading_flags
from cdlearn.errors import InputError, counted
from cdlearn.io.options import ReadOptions, Scope

TableOut = Annotated[Path, Option(metavar="OUT.csv", help="Or .tsv, .xlsx or .parquet.")]


@reading_flags(*Scope)
def inspect(
    file: Annotated[
        list[Path], Argument(metavar="FILE", help="What `fit` reads, or a saved model.")
    ],
    as_json: Annotated[bool, Option("--json", help="Print JSON, for programs.")] = False,
    **reading: Any,
) -> None:
    """Say what was understood of a data file, or describe a saved model."""
    from cdlearn.datasets.description import in_words

    if len(file) == 1 and file[0].is_file() and is_model_file(file[0]):
        from cdlearn.model.storage import read_model

        card = read_model(file[0]).card
        print(json.dumps(card.facts(), indent=1) if as_json else card.in_words())
        return
    facts = cdlearn.datasets.describe(cdlearn.datasets.read(file, need_features=False, **reading))
    print(json.dumps(facts, indent=1) if as_json else in_words(facts))


@reading_flags(*Scope)
def fit(
    file: Files,
    out: Annotated[Path | None, Option(metavar="MODEL", help="Where to save the model.")] = None,
    method: Annotated[str, Option(metavar="ID", help="A method of conf/method.")] = "anchored_all",
    prior: Annotated[
        float | None, Option(metavar="P", help="The mean background, for data with no anchors.")
    ] = None,
    seed: Annotated[
        int, Option(metavar="N", help="Decides the held-out rows, and all that the method draws.")
    ] = 0,
    report: Annotated[
        Path | None, Option(metavar="OUT.html", help="Write a page on how good the model is.")
    ] = None,
    folds: Annotated[
        int | None,
        Option(metavar="K", help="5 unless that is slow. 1 is a single hold-out, and 0 no check."),
    ] = None,
    out_of_fold: Annotated[
        Path | None, Option(metavar="OUT.csv", help="Write each item's held-out prediction.")
    ] = None,
    item_ratings: Annotated[
        Path | None,
        Option(
            metavar="OUT.csv", help="Write a table of norms for the file's items, rated or not."
        ),
    ] = None,
    combine: Annotated[
        bool,
        Option("--combine", help="In that table, weigh each mean against its held-out prediction."),
    ] = False,
    keep_names: Annotated[
        bool, Option("--keep-names", help="Let the model hold ids, texts, raters' names and paths.")
    ] = False,
    verbose: Annotated[
        bool, Option("--verbose", help="Also print ridge regression's scores, and divergences.")
    ] = False,
    force: Force = False,
    **reading: Any,
) -> None:
    """Report cross-validated scores, then fit on all rows and save the model."""
    from cdlearn.datasets.dataset import known_backgrounds
    from cdlearn.io.outputs import TableOutput
    from cdlearn.model.fitting import specify, waiting
    from cdlearn.model.folds import folds_of_all_rows
    from cdlearn.model.prediction import on_panel
    from cdlearn.model.storage import check_storable, model_output

    # All that could stop the saving is checked before the fit, which may be long.
    inputs = [*file, reading["features"], reading["anchors"]]
    if out is None and item_ratings is None:
        raise InputError("Say where to save the model, with --out.")
    if combine and not item_ratings:
        raise InputError("--combine changes the table of --item-ratings, so give that too.")
    if out:
        model_output(out, inputs, force)
    if item_ratings:
        items_file = TableOutput(
            item_ratings, "ratings of items", [*inputs, out, report, out_of_fold], force
        )
    if report:
        from cdlearn.model.report import report_output

        report_output(report, [*inputs, out], force)
    if out_of_fold:
        held_out = TableOutput(out_of_fold, "held-out predictions", [*inputs, out, report], force)
    if folds == 0 and (report or out_of_fold):
        raise InputError("With --folds 0 nothing is held out, so there is nothing to write about.")
    spec = specify(method, prior, reading["accelerator"] or "cpu")
    if item_ratings and not spec.abilities.takes_votes:
        raise InputError(f"{spec.title} gives no --item-ratings. The default method does.")
    check_storable(spec.with_data().build(seed=0))

    warnings.filterwarnings("ignore", "Cut to the encoder|The encoder does not")  # notes say these
    data = cdlearn.datasets.read(
        file,
        need_features=not item_ratings or bool(out),
        keep_unrated=bool(item_ratings),
        **reading,
    )
    if item_ratings and not (data.scale or data.whole):
        raise InputError("--item-ratings needs the ratings' scale: give --scale LOW HIGH.")
    if item_ratings and prior is None and not (known_backgrounds(data) < 1).any():
        raise InputError(
            "--item-ratings needs some rated items (--anchors), or their mean background "
            "(--prior). Shares and votes alone say nothing of how strong an item is."
        )
    if (out_of_fold or combine or data.unrated) and folds is None:
        folds = folds_of_all_rows(data)
    model = cdlearn.fit(data, spec, seed, folds=folds, verbose=2 if verbose else 1)
    if out:
        model.save(out, force, keep_names)
        print(
            f"\nSaved the model, fitted on all {counted(len(data.X), 'item')}, as {out}.",
            flush=True,
        )
    if item_ratings:
        items_file.write_table(model.item_ratings(combine=combine))
        print(f"Wrote the items' ratings to {item_ratings}. Its intervals are of 90%.")
        if data.unrated:
            print(on_panel(model._predictor))
    if report:
        with waiting("Writing the report"):
            model.report(report, force)
        print(f"Open {report}.")
    if out_of_fold:
        if model.validation is None:
            raise InputError("There are too few rows to hold any out, and to predict them.")
        held_out.write_table(model.validation.predictions)
        print(f"Wrote the held-out predictions to {out_of_fold}.")
    if out and data.X.shape[1]:
        print(f"Next, for new items: cdlearn predict {shell_word(str(out))} NEW.csv --out OUT.csv")
    if not report and model.validation:
        print("For figures and a methods paragraph, add --report report.html.")


@reading_flags(Scope.ITEMS, Scope.FILE)
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="Saved by `cdlearn fit`.")],
    file: File,
    out: TableOut,
    units: Annotated[
        str | None,
        Option(metavar="shares|ratings", help="By default, ratings if the model can give them."),
    ] = None,
    interval: Annotated[
        float | None,
        Option(
            metavar="LEVEL", help="Such as 0.9: add limits for the background, and for ratings."
        ),
    ] = None,
    joint: Annotated[
        bool, Option("--joint", help="Widen the intervals to hold all of an item's labels at once.")
    ] = False,
    raters: Annotated[
        int | None,
        Option(metavar="N", help="The intervals are to hold the mean of so many raters."),
    ] = None,
    diagnostics: Annotated[
        bool,
        Option(
            "--diagnostics", help="Add whether each item is unusual, and the nearest known one."
        ),
    ] = False,
    allow: Annotated[
        str | None,
        Option(metavar="CLASS", help="For a network of your own: let its class be imported."),
    ] = None,
    force: Force = False,
    **reading: Any,
) -> None:
    """Predict the labels of new items, as ratings or as shares that sum to 1."""
    from cdlearn.io.outputs import TableOutput

    output = TableOutput(out, "predictions", [file, model], force)
    predictions = cdlearn.Model.load(model, allow).predict_with_notes(
        file, units, interval, joint, diagnostics, raters, **reading
    )
    output.write_table(predictions.table)
    for note in (*predictions.notes, *predictions.warnings):
        print(note.line)
    print(f"Wrote {counted(len(predictions.table), 'prediction')} to {out}.")


@reading_flags(Scope.FILE)
def analyse(
    file: Annotated[
        list[Path],
        Argument(metavar="FILE", help="A table of --item-ratings, and any with further columns."),
    ],
    formula: Annotated[str, Option(metavar="TEXT", help="As in R: 'rt ~ valence + length'.")],
    predicted: Annotated[
        list[str] | None,
        Option(metavar="RATED=PREDICTED", help="Two columns. By default, LABEL=LABEL_predicted."),
    ] = None,
    level: Annotated[float, Option(metavar="P", help="The confidence level.")] = 0.95,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Its groups are resampled whole.")
    ] = None,
    id: Annotated[
        str | None, Option(metavar="COLUMN", help="Joins the files. By default, the first column.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Decides the bootstrap's resamples.")] = 0,
    out: Annotated[Path | None, Option(metavar="OUT.csv", help="Also write the table.")] = None,
    force: Force = False,
    **reading: Any,
) -> None:
    """Estimate a mean, a difference or a regression from rated and predicted values."""
    from cdlearn.io.outputs import TableOutput
    from cdlearn.model.analysis import analysis, in_words

    output = TableOutput(out, "estimates", file, force) if out else None
    pairs = [pair.partition("=") for listed in predicted or () for pair in listed.split(",")]
    if not all(rated and own for rated, _, own in pairs):
        raise InputError("--predicted takes two columns, as in valence=valence_predicted.")
    columns = {rated.strip(): own.strip() for rated, _, own in pairs}
    table, notes = analysis(file, formula, columns, level, seed, group, id, reading)
    print(*(note.line for note in notes), in_words(table, formula, level), sep="\n")
    if output:
        output.write_table(table.reset_index())
        print(f"Wrote the estimates to {out}.")


@reading_flags(*Scope)
def suggest(
    file: Files,
    out: TableOut,
    count: Annotated[
        int, Option(metavar="N", help="How many, beside those that are rated already.")
    ] = 20,
    force: Force = False,
    **reading: Any,
) -> None:
    """Say which items to have rated in absolute terms, from features and distributions alone."""
    from cdlearn.datasets.dataset import known_backgrounds
    from cdlearn.io.outputs import TableOutput
    from cdlearn.methods.anchored.calibration import anchors_needed

    output = TableOutput(
        out, "suggestions", [*file, reading["features"], reading["anchors"]], force
    )
    data = cdlearn.datasets.read(file, **reading)
    output.write_table(cdlearn.suggest(data, count))
    for note in data.notes:
        print(note.line)
    n_rated = int((known_backgrounds(data) < 1).sum())
    if n_rated + count < anchors_needed(0.9):
        print(
            f"Note: A 90% interval needs {anchors_needed(0.9)} rated items; these make "
            f"{n_rated + count}."
        )
    beside = f", beside the {n_rated} rated already," if n_rated else ""
    print(f"Wrote {counted(count, 'item')} to have rated{beside} to {out}, the most useful first.")
    print("Fill in its empty columns, and give it to `fit` with --anchors and --scale.")


@reading_flags(Scope.FILE, also=("labels", "id"))
def recover(
    file: File,
    scale: Annotated[tuple[float, float], Option(metavar="LOW HIGH", help="The rating scale.")],
    decimals: Annotated[
        int | None,
        Option(metavar="N", help="Ratings were rounded to N decimals; 2 if no --raters."),
    ] = None,
    raters: Annotated[
        str | None, Option(metavar="N[-M]", help="Ratings are means over N raters, or over N to M.")
    ] = None,
    tolerance: Annotated[
        float, Option(help="How exactly a solution must give the stored row.")
    ] = 1e-12,
    out: Annotated[
        Path | None, Option(metavar="OUT.csv", help="By default, standard output.")
    ] = None,
    force: Force = False,
    **reading: Any,
) -> None:
    """Recover absolute ratings from normalised ones. Each row is unique, ambiguous or unsolved."""
    from cdlearn.datasets.own.recovering import recover_file
    from cdlearn.io.outputs import TableOutput, spreadsheet_csv

    if raters is None and decimals is None:
        decimals = 2
    counts = None if raters is None else _numbers_of_raters(raters)
    output = TableOutput(out, "ratings", [file], force) if out else None
    table, summary = recover_file(
        file, ReadOptions.from_keywords(reading), scale, decimals, counts, tolerance
    )
    if output:
        output.write_table(table)
        print(summary)
    else:
        sys.stdout.write(spreadsheet_csv(table))
        print(summary, file=sys.stderr)


def _numbers_of_raters(text: str) -> range:
    bounds = re.fullmatch(r"(?P<least>\d{1,4})(?:[-:](?P<most>\d{1,4}))?", text)
    if not bounds:
        raise InputError(f"--raters takes a number, or a range such as 5-30; got '{text}'.")
    return range(int(bounds["least"]), int(bounds["most"] or bounds["least"]) + 1)
