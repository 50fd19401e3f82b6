"""The step that trains."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from cdlearn._utils.files import sha256
from cdlearn._utils.importing import step_named
from cdlearn._utils.splitting import Split
from cdlearn.benchmark import checksums
from cdlearn.benchmark.fit_job import MethodOnSplits
from cdlearn.benchmark.reuse import PublishedFit, fits_of, input_fingerprint
from cdlearn.datasets.dataset import Dataset, read_dataset
from cdlearn.errors import listing
from cdlearn.experiment.layout import Layout, first_model, model_of_seed
from cdlearn.experiment.progress_file import showing_progress
from cdlearn.experiment.records import FitRecord, read_splits, write_fits
from cdlearn.methods._context import Checkpoints
from cdlearn.methods.iterative import under_lightning
from cdlearn.training.fitting import fit_all
from cdlearn.training.specification import FitJob, MethodSpec
from cdlearn.training.views import Damage
from cdlearn.workflow.finished_splits import FinishedSplits


def fit(
    dataset: Path,
    splits_file: Path,
    job: Annotated[str, Option(help="The fields of a FitJob, as JSON.")],
    out: Annotated[Path, Option()],
    code: Annotated[str, Option(help="A digest of its code and of the files that it reads.")] = "",
) -> list[Path]:
    """Tune and train one method on every split of one data set, and store its predictions."""
    asked = FitJob(**json.loads(job))
    layout = Layout(asked.experiment)
    ids = asked.dataset, asked.method
    first = layout.model(*ids)
    data = read_dataset(dataset)
    splits = read_splits(splits_file)
    spec = MethodSpec(asked.settings, anchors=asked.anchors, choose_anchors=asked.choose_anchors)
    if asked.reuses and (published := _published_fit(spec, data, splits, asked)):
        _remove_other_models(first, [])
        write_fits(list(published.records(data)), out)
        return [out]
    damage = Damage(**asked.damage or {})
    fits = MethodOnSplits(spec, data, splits, step_named(asked.view), asked.by_groups, damage)
    seeds = range(len(splits))
    if asked.predictions:
        _remove_other_models(first, [])
        folder = Path(asked.predictions)
        write_fits([fits.record_made_elsewhere(folder, seed) for seed in seeds], out)
        return [out]
    # Whether models are kept, or scores could have been reused, changes no fit.
    deciding = asked._replace(n_models=0, reuses=False, probe=None)
    earlier = FinishedSplits(layout.finished_splits(*ids), dataset, splits, *deciding, code)
    models = {seed: model_of_seed(first, seed) for seed in seeds[: asked.n_models]}
    records = _finished_records(earlier, seeds, models)
    _remove_other_models(first, [models[seed] for seed in records if records[seed].model_sha256])
    due = [seed for seed in seeds if seed not in records]

    def checkpoints(seed: int) -> Checkpoints | None:
        return earlier.checkpoints(seed, layout.users_checkpoints(*ids, seed))

    criterion = spec.criterion and spec.criterion.title
    with showing_progress(layout.progress(*ids)) as traces, under_lightning():
        all_fits = fit_all(fits.spec, fits.view, due, traces, checkpoints)
        for seed, fitted in zip(due, all_fits, strict=True):
            record = fits.record_of(fitted, seed)
            if seed in models and fits.keep(fitted, seed, models[seed]):
                record = replace(record, model_sha256=sha256(models[seed]))
            elif seed in models:
                record = replace(record, cannot_be_kept=True)
            earlier.add(seed, [record])
            records[seed] = record
            for trial in fitted.trace.trials:
                print(f"seed {seed}: {trial.in_words(criterion)}")
            print(
                f"seed {seed}: {fitted.seconds:.2f} s",
                fitted.chosen or "",
                *record.remarks,
                flush=True,
            )
        write_fits([records[seed] for seed in seeds], out)
    return [out, *(path for seed, path in models.items() if records[seed].model_sha256)]


def _published_fit(
    spec: MethodSpec, data: Dataset, splits: list[Split], job: FitJob
) -> PublishedFit | None:
    published = fits_of(spec).get(input_fingerprint(data, splits, job.by_groups))
    if published is None:
        print("No published fit has the same data and splits, so it is fitted.")
    elif job.probe and (difference := Path(job.probe).read_text(encoding="utf-8")):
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


def _remove_other_models(first: Path, current: list[Path]) -> None:
    """Remove the models that an earlier job kept, which would pass for this one's."""
    for path in checksums.recorded(first.parent):
        if first_model(path) == first and path not in current:
            checksums.forget(path)
