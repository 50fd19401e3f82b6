"""The command of the rule `fit`."""

import json
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

from typer import Option

from cdlearn._utils.files import sha256
from cdlearn.datasets.dataset import read_dataset
from cdlearn.experiment.fit_records import read_splits, write_fits
from cdlearn.experiment.layout import first_model, model_of_seed
from cdlearn.experiment.progress_file import showing_progress
from cdlearn.methods.iterative import under_lightning
from cdlearn.selection.damage import Damage
from cdlearn.selection.specification import Anchors, MethodSpec
from cdlearn.selection.training import fit_all
from cdlearn.workflow.fit_job import MethodOnSplits
from cdlearn.workflow.guards import checksums
from cdlearn.workflow.reuse import fits_of, input_fingerprint


def run(
    dataset: Path,
    splits_file: Path,
    view: Annotated[str, Option(help="The protocol's function that says what training sees.")],
    anchors: Annotated[str, Option(help="How many training backgrounds are shown, or all.")],
    out: Annotated[Path, Option()],
    method: Annotated[str, Option(help="The class and its settings, as JSON.")] = "{}",
    predictions: Annotated[
        Path | None, Option(help="Instead, a folder of seed0.csv and so on, made elsewhere.")
    ] = None,
    by_groups: Annotated[bool, Option("--by-groups", help="Show training the groups.")] = False,
    choose_anchors: Annotated[
        bool, Option("--choose-anchors", help="And do not draw them at random.")
    ] = False,
    model: Annotated[
        Path | None, Option(help="Where to save the first seed's model; the others go beside it.")
    ] = None,
    keep: Annotated[int, Option(help="How many seeds' models to save.")] = 0,
    progress: Annotated[
        Path | None, Option(help="A file that shows the curves while they grow.")
    ] = None,
    damage: Annotated[str, Option(help="What is done to the training rows, as JSON.")] = "{}",
    reuse: Annotated[
        bool, Option("--reuse", help="Take the published scores, if they are of the same fit.")
    ] = False,
) -> list[Path]:
    """Tune and train one method on every split of one data set, and store its predictions."""
    data = read_dataset(dataset)
    count: Anchors = "all" if anchors == "all" else int(anchors)
    spec = MethodSpec(json.loads(method), anchors=count, choose_anchors=choose_anchors)
    splits = read_splits(splits_file)
    if model:
        _remove_earlier_models(model)
    if reuse:
        if published := fits_of(spec).get(input_fingerprint(data, splits, by_groups)):
            print(f"Reused the published scores of {published.method} on {published.dataset}.")
            write_fits(list(published.records(data)), out)
            return [out]
        print("No published fit has the same data and splits, so it is fitted.")
    job = MethodOnSplits(
        spec, data, splits, resolve_name(view), by_groups, Damage(**json.loads(damage))
    )
    if predictions:
        write_fits(
            [job.record_made_elsewhere(predictions, seed) for seed in range(len(job.splits))], out
        )
        return [out]
    records = []
    kept_models = []
    with showing_progress(progress) as traces, under_lightning():
        for seed, fit in enumerate(fit_all(job.spec, job.view, range(len(job.splits)), traces)):
            record = job.record_of(fit, seed)
            if model and seed < keep and job.keep(fit, seed, model_of_seed(model, seed)):
                kept_models.append(model_of_seed(model, seed))
                record = replace(record, model_sha256=sha256(kept_models[-1]))
            records.append(record)
            for trial in fit.trace.trials:
                print(f"seed {seed}: validation KL {trial.validation_kl:.6g} with {trial.chosen}")
            print(
                f"seed {seed}: {fit.seconds:.2f} s", fit.chosen or "", *record.remarks, flush=True
            )
        write_fits(records, out)
    return [out, *kept_models]


def _remove_earlier_models(first: Path) -> None:
    """Remove the models that an earlier job kept, which would pass for this one's."""
    for path in checksums.recorded(first.parent):
        if first_model(path) == first:
            checksums.forget(path)
