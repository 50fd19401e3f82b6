"""The command of the rule `fit`."""

import json
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

from typer import Option

from cdlearn._utils.files import sha256
from cdlearn.datasets.dataset import Dataset, read_dataset
from cdlearn.errors import listing
from cdlearn.experiment.fit_records import FitRecord, read_splits, write_fits
from cdlearn.experiment.layout import first_model, model_of_seed
from cdlearn.experiment.progress_file import showing_progress
from cdlearn.methods.iterative import under_lightning
from cdlearn.selection.damage import Damage
from cdlearn.selection.specification import Anchors, MethodSpec
from cdlearn.selection.splits import Split
from cdlearn.selection.training import fit_all
from cdlearn.workflow.finished_splits import FinishedSplits
from cdlearn.workflow.fit_job import MethodOnSplits
from cdlearn.workflow.guards import checksums
from cdlearn.workflow.reuse import PublishedFit, fits_of, input_fingerprint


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
    probe: Annotated[
        Path | None, Option(help="With --reuse, the probe's finding, if the code has changed.")
    ] = None,
    finished: Annotated[Path | None, Option(help="The folder of its finished splits.")] = None,
    code: Annotated[str, Option(help="A digest of its code and of the files that it reads.")] = "",
) -> list[Path]:
    """Tune and train one method on every split of one data set, and store its predictions."""
    data = read_dataset(dataset)
    count: Anchors = "all" if anchors == "all" else int(anchors)
    spec = MethodSpec(json.loads(method), anchors=count, choose_anchors=choose_anchors)
    splits = read_splits(splits_file)
    if reuse and (published := _published_fit(spec, data, splits, by_groups, probe)):
        _remove_other_models(model, [])
        write_fits(list(published.records(data)), out)
        return [out]
    job = MethodOnSplits(
        spec, data, splits, resolve_name(view), by_groups, Damage(**json.loads(damage))
    )
    seeds = range(len(splits))
    if predictions:
        _remove_other_models(model, [])
        write_fits([job.record_made_elsewhere(predictions, seed) for seed in seeds], out)
        return [out]
    settings = method, view, anchors, choose_anchors, by_groups, damage, code
    earlier = FinishedSplits(finished, dataset, splits, *settings)
    models = {seed: model_of_seed(model, seed) for seed in seeds[:keep]} if model else {}
    records = _finished_records(earlier, seeds, models)
    _remove_other_models(model, [models[seed] for seed in records if records[seed].model_sha256])
    due = [seed for seed in seeds if seed not in records]
    with showing_progress(progress) as traces, under_lightning():
        for seed, fit in zip(due, fit_all(job.spec, job.view, due, traces), strict=True):
            record = job.record_of(fit, seed)
            if seed in models and job.keep(fit, seed, models[seed]):
                record = replace(record, model_sha256=sha256(models[seed]))
            elif seed in models:
                record = replace(record, cannot_be_kept=True)
            earlier.add(seed, [record])
            records[seed] = record
            for trial in fit.trace.trials:
                print(f"seed {seed}: validation KL {trial.validation_kl:.6g} with {trial.chosen}")
            print(
                f"seed {seed}: {fit.seconds:.2f} s", fit.chosen or "", *record.remarks, flush=True
            )
        write_fits([records[seed] for seed in seeds], out)
    return [out, *(path for seed, path in models.items() if records[seed].model_sha256)]


def _published_fit(
    spec: MethodSpec, data: Dataset, splits: list[Split], by_groups: bool, probe: Path | None
) -> PublishedFit | None:
    published = fits_of(spec).get(input_fingerprint(data, splits, by_groups))
    if published is None:
        print("No published fit has the same data and splits, so it is fitted.")
    elif probe and (difference := probe.read_text(encoding="utf-8")):
        print(f"Its code no longer behaves as the published one, so it is fitted. {difference}")
    else:
        print(f"Reused the published scores of {published.method} on {published.dataset}.")
        return published
    return None


def _finished_records(
    earlier: FinishedSplits, seeds: range, models: dict[int, Path]
) -> dict[int, FitRecord]:
    """Return the records of the finished splits, but for those that lack a model that is wanted."""
    records = {}
    for seed in seeds:
        for record in earlier.get(seed) or ():
            path = models.get(seed)
            if path is None:
                records[seed] = replace(record, model_sha256=None)
            elif record.cannot_be_kept or (path.exists() and sha256(path) == record.model_sha256):
                records[seed] = record
    if records:
        print(f"Finished earlier, and not fitted again: seeds {listing(records)}.", flush=True)
    return records


def _remove_other_models(first: Path | None, current: list[Path]) -> None:
    """Remove the models that an earlier job kept, which would pass for this one's."""
    for path in checksums.recorded(first.parent) if first else ():
        if first_model(path) == first and path not in current:
            checksums.forget(path)
